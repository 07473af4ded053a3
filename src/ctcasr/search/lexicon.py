"""Word lists: reading them as people and toolkits write them, and spelling them in a model's labels."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.text.normalize import normalize_basic
from ctcasr.text.spoken_english import spoken_words
from ctcasr.text.totals import is_total_row

type Row = list[str]

WORD_HEADING = re.compile(r"(?i)(hot ?|key)?words?|(term|token|phrase|name|lemma)s?|entry|written( form)?")
_COMMENT = re.compile(r"\s*(#|;;;|sep=|```)")
_NUMBER = re.compile(r"[-+(]?\.?\d[-+\d.,'’\s%)]*([eE][-+]?\d+)?")
_SEPARATOR = re.compile(r'[\s;"|]|(?<!\d),|,(?!\d{3})')
_NO_WORD = re.compile(r"<.*>|\[.*\]|!SIL")
_VARIANT = re.compile(r"\(\d+\)$")
_PHONE = re.compile(r"[^\d_]{1,4}\d?(_[BIES])?")
_SURE_PHONE = re.compile(r"[^\W\d]{2,}[0-5]|.*_[BIES]|.*[æðθŋ\u0250-\u02ff].*|\|")
_LONG_TABLE = 20
"""With this many lines of a word and a number, the numbers are surely counts."""


def read_lexicon(path: Path, encoding: str = "utf-8") -> list[str]:
    """Every word of the file, without counts, pronunciations, headings or totals."""
    rows = read_rows(path, encoding)
    if all(len(row) == 1 for row in rows):
        rows = _split_off_counts([row[0] for row in rows], path) or rows
    rows = _without_pronunciations(word_column(rows))
    words = [word for row in rows for cell in row for word in _SEPARATOR.split(cell)]
    if not (words := [_VARIANT.sub("", word) for word in words if word and not _NO_WORD.fullmatch(word)]):
        raise CtcasrError(f"The lexicon {path} has no words. Give one word a line.")
    return words


def read_rows(path: Path, encoding: str) -> list[Row]:
    """The cells of each line that is not empty or a comment. Tabs, semicolons, commas or bars part them."""
    lines = [line for line in read_text(path, encoding).split("\n") if not _COMMENT.match(line)]
    lines = [line for line in lines if line.strip(' \t,;"')]
    # These are not separators: a comma in 1,000, flashlight's closing bar, and the bars of spoken forms.
    signs = {"\t": r"\S\t+\S", ";": ";", ",": r"(?<!\d),|,(?!\d{3}\b)", "|": r"^[^=]*\|\s*\S"}
    shares = {sign: sum(bool(re.search(pattern, line)) for line in lines) for sign, pattern in signs.items()}
    delimiter = next((sign for sign, count in shares.items() if count and 2 * count >= len(lines)), "\t")
    try:
        ended = (line.rstrip() + "\n" for line in lines)
        rows = list(csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:  # The quotation marks are text, as in CMU's entry "CLOSE-QUOTE.
        rows = [line.split(delimiter) for line in lines]
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    rows = [row for row in rows if row]
    while len(rows) > 1 and _is_total(rows[-1], rows[:-1]):
        rows.pop()
    return rows


def word_column(rows: list[Row]) -> list[Row]:
    """Only the words, if the rows are a table with numbers or with a heading such as `word`. Else all."""
    counted = [row for row in rows if len({bool(_NUMBER.fullmatch(cell)) for cell in row if cell}) == 2]
    heading = heading_row(rows)
    if heading is not None:
        column = next(at for at, cell in enumerate(rows[heading]) if WORD_HEADING.fullmatch(cell))
        rows = rows[heading + 1 :]
    elif len(rows) > 1 and 2 * len(counted) >= len(rows):
        firsts = (next(at for at, c in enumerate(row) if c and not _NUMBER.fullmatch(c)) for row in counted)
        [(column, _)] = Counter(firsts).most_common(1)
        above = rows[: rows.index(counted[0])]
        if above and (len(above[-1]) > 1 or " " in above[-1][0]) and not _NUMBER.fullmatch(above[-1][-1]):
            rows = rows[len(above) :]  # They are a title and headings, and not words that lack a count.
    else:
        return rows
    return [row[column : column + 1] if len(row) > 1 else row for row in rows]


def heading_row(rows: list[Row]) -> int | None:
    """The row that names a table's columns, if one is called `word` or the like. Titles may precede it."""
    at = next((at for at, row in enumerate(rows[:4]) if len(row) > 1), None)
    if at is None or any(map(_NUMBER.fullmatch, rows[at])):
        return None
    names = [cell for cell in rows[at] if WORD_HEADING.fullmatch(cell)]
    others = r"(?i)(count|freq|spoken|pronun|sounds|note|comment|weight|boost|rank|categ|phon|type).*|id|n"
    below = rows[at + 1 :]
    is_sure = any(re.fullmatch(others, cell) for cell in rows[at]) or (
        below and any(name.lower() in ("word", "words", "hotword", "term") for name in names)
    )
    return at if names and is_sure and all(len(row) <= len(rows[at]) for row in below) else None


def _is_total(row: Row, above: list[Row]) -> bool:
    """Whether a last row sums up those above. `total` may also be a word with its own count."""
    label, *figures = filter(None, row)
    if not figures or not is_total_row(row):
        return False
    others = [cells for cells in above if len(cells) == len(row) and _NUMBER.fullmatch(cells[-1])]
    same_case = any(
        (cells[0].islower(), cells[0].isupper()) == (label.islower(), label.isupper()) for cells in others
    )
    counts = [re.sub(r"\D", "", cells[-1]) for cells in (row, *others)]
    return not same_case or not counts[0] or (len(others) > 1 and int(counts[0]) == sum(map(int, counts[1:])))


def _split_off_counts(lines: list[str], path: Path) -> list[Row] | None:
    """The rows of lines like `the 51` or `51 the`, unless the numbers are spoken, as in `channel 1`."""
    rows = [line.split() for line in lines]
    numbered = [len(row) > 1 and any(map(_NUMBER.fullmatch, row)) for row in rows]
    first = numbered.index(True) if any(numbered) else len(rows)
    body = rows[first:]
    if first > 2 or len(body) < 2 or not all(numbered[first:]):
        return None
    if _are_pronounced([[cell for cell in row if not _NUMBER.fullmatch(cell)] for row in body]):
        return [[" ".join(cell for cell in row if not _NUMBER.fullmatch(cell))] for row in body]
    if _is_total(body[-1], body[:-1]):
        body.pop()
    place = 0 if all(_NUMBER.fullmatch(row[0]) for row in body) else -1
    pairs = [(" ".join(row[1:] if place == 0 else row[:-1]), row[place]) for row in body]
    if not all(_NUMBER.fullmatch(number) for _, number in pairs) or len(dict(pairs)) < 0.9 * len(pairs):
        return None
    has_heading = first > 0 and len(rows[first - 1]) > 1 and any(map(WORD_HEADING.fullmatch, rows[first - 1]))
    if len(pairs) < _LONG_TABLE and not has_heading:
        counts = [int(re.sub(r"\D", "", number)) for _, number in pairs]
        if first or counts != sorted(counts, reverse=True):
            log.warning("%s: the numbers are read as words. If they are counts, put a tab before each.", path)
            return None
        log.warning(
            "%s: the numbers are read as counts. If they are spoken, give them lines of their own.", path
        )
    return [[" ".join(w for w in words.split() if not _NUMBER.fullmatch(w)) or words] for words, _ in pairs]


def _without_pronunciations(rows: list[Row]) -> list[Row]:
    """Only each line's first word, if the rest are its phones or pieces, as in CMU, Kaldi and flashlight."""
    fields = [" ".join(row).split() for row in rows]
    is_list = 2 * sum(len(row) > 2 for row in rows) > len(rows)  # Commas do not part phones.
    return [row[:1] for row in fields] if not is_list and _are_pronounced(fields) else rows


def _are_pronounced(rows: list[Row]) -> bool:
    def is_pronounced(word: str, *rest: str) -> bool:
        if len(rest) > 1 and re.sub("[▁|_]", "", "".join(rest)).lower() == word.lower():
            return True
        if not rest or not all(map(_PHONE.fullmatch, rest)):
            return False
        # Short words, as in `go to it`, look like phones. But few of them are a single consonant.
        consonants = sum(len(phone) == 1 and phone.lower() not in "aeiouy" for phone in rest)
        likely = 1 < len(rest) <= len(word) + (len(word) > 2) and 4 * consonants >= len(rest)
        return (likely and max(map(len, rest)) <= 3) or any(map(_SURE_PHONE.fullmatch, rest))

    sample = [row for row in rows[:: 1 + len(rows) // 1000] if row]
    return 2 * sum(is_pronounced(*row) for row in sample) > len(sample)


def spellable(entries: Iterable[str], alphabet: Alphabet) -> list[str]:
    """A lexicon's entries as the labels would write them, with numbers also in words."""
    result, lost = [], []
    for entry in filter(str.strip, entries):
        forms = [form for text in (entry, *readings(entry)) if (form := spell(text, alphabet))]
        result += forms
        if not forms:
            lost.append(entry)
    report_unspellable("lexicon entry", lost)
    return result


def spell(text: str, alphabet: Alphabet) -> str | None:
    """The text in the alphabet's characters, or None if some sound in it has no label."""
    text = alphabet.fold(text)
    if not alphabet.characters.issuperset(text) and (missing := alphabet.missing(text)):
        text = alphabet.fold("".join(_stand_in(c) if c in missing else c for c in text))
        if alphabet.missing(text):
            return None
    return " ".join(text.split()) or None


def readings(text: str) -> list[str]:
    """How a text with digits or signs is read aloud in English: `911` as one number, and digit by digit."""
    if text.isalpha() or not re.search(r"[\d&%+@°]", text):
        return []
    if any(character.isalpha() and not character.isascii() for character in without_accents(text)):
        return []
    by_digit = re.sub(r"(?<![\d.,:$£€])\d{3,}(?![\d.,:])", lambda number: " ".join(number[0]), text)
    return [" ".join(words) for words in spoken_words(list(dict.fromkeys([text, by_digit])))]


def without_accents(text: str) -> str:
    """The text without the accents of Latin, Greek and Cyrillic letters."""
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))


def _stand_in(character: str) -> str:
    """A letter loses its accents, a dash becomes a space, and other silent punctuation goes."""
    kind = unicodedata.category(character)
    if kind == "Pd" or character in "/_":
        return " "
    plain = "".join(c for c in unicodedata.normalize("NFKD", character) if not unicodedata.combining(c))
    return "" if kind[0] == "P" and normalize_basic(character) == "" else plain


def report_unspellable(kind: str, entries: list[str]) -> None:
    if entries:
        more = f" and {len(entries) - 5:,} more" if entries[5:] else ""
        _warn_once(f"The model has no labels for the {kind} {', '.join(map(repr, entries[:5]))}{more}")


@lru_cache(16)
def _warn_once(message: str) -> None:
    log.warning("%s, which will not be used. Spell it as it is spoken.", message)
