"""Reads lexicons, hotwords and keywords, which are three views of one kind of file: a list or a table."""

import csv
import math
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats.records import TITLE_ROWS, read_lines
from ctcasr.text.pronunciations import are_pronounced, headword
from ctcasr.text.totals import is_total_row

type Row = list[str]

_WORD_HEADING = re.compile(
    r"(?i)((hot ?|key ?)?(word|term|phrase)s?|(token|name|lemma)s?|entry|written( form)?):?"
)
_SURE_HEADING = re.compile(r"(?i)(hot ?|key ?)?(word|term|phrase)s?:?")
"""The names of a column of words that are seldom entries themselves."""
_SPOKEN_HEADING = re.compile(r"(?i)spoken|pronun|sounds")
_OTHER_HEADING = re.compile(
    r"(?i)(count|freq|spoken|pronun|sounds|note|comment|weight|boost|rank|categ|phon|type).*|id|n"
)
_COMMENT = re.compile(r"\s*(#|;;;|sep=|```)")
_HASHTAG = re.compile(r"\s*#\w\S*\s*$")
_NUMBER = re.compile(r"[-+(]?\.?\d[-+\d.,'’\s%)]*([eE][-+]?\d+)?")
_SEPARATOR = re.compile(r'[\s;"|]|(?<!\d),|,(?!\d{3})')
_LONG_TABLE = 20
"""With this many lines of a word and a number, the numbers are surely counts."""


class _Table(NamedTuple):
    heading: Row
    """The names of the columns, or nothing."""
    rows: list[Row]
    """What follows the heading, without empty rows and totals."""


def read_lexicon(path: Path, encoding: str = "utf-8") -> list[str]:
    """Every word of the file, without counts, pronunciations, headings or totals."""
    table = _read_table(path, encoding, one_heading=False)
    if not table.heading and all(len(row) == 1 for row in table.rows):
        table = _Table([], _split_off_counts([row[0] for row in table.rows], path) or table.rows)
    rows = _without_pronunciations(_word_column(table))
    words = (headword(word) for row in rows for cell in row for word in _SEPARATOR.split(cell))
    if not (found := list(filter(None, words))):
        raise CtcasrError(f"The lexicon {path} has no words. Give one word a line.")
    return found


def read_hotwords(path: Path | str, encoding: str = "utf-8") -> list[str]:
    """The entries of a file with one hotword a line, each perhaps followed by `=` and its spoken forms.

    A table may give the spoken forms in a column headed `spoken`, `pronunciation` or `sounds like`.
    """
    table = _read_table(Path(path), encoding)
    rows = _word_column(table)
    if len(table.heading) > 1:
        spoken = [at for at, cell in enumerate(table.heading) if _SPOKEN_HEADING.match(cell)]
        entries = [
            " = ".join(filter(None, [word[0], " | ".join(row[n] for n in spoken if n < len(row) and row[n])]))
            for word, row in zip(rows, table.rows, strict=True)
            if any(word)
        ]
    else:
        entries = [entry for row in rows for entry in _row_entries(row)]
        pairs = sum(len(row) == 2 and "=" not in row[0] for row in rows)
        if len(rows) > 1 and 2 * pairs >= len(rows):
            raise CtcasrError(
                f"{path} has two columns, and the second could be more hotwords or spoken forms. "
                "Give one hotword a line, as in: Siobhan = shiv awn"
            )
    if not entries:
        raise CtcasrError(f"{path} has no hotwords. Give one a line.")
    return entries


def read_keywords(path: Path, encoding: str = "utf-8") -> list[str]:
    """The entries as they are written. The spoken forms in a file of hotwords are left out."""
    entries = []
    for row in _word_column(_read_table(path, encoding, hashtags=True)):
        written = "\t".join(row).partition("=")[0]
        cells = list(filter(None, (cell.strip(" ,;") for cell in written.split("\t"))))
        words = [cell for cell in cells if not _NUMBER.fullmatch(cell)] or cells[:1]
        if len(words) > 1:
            raise CtcasrError(
                f"{path} has {words[0][:40]!r} and {words[1][:40]!r} on one line. Give one keyword a line, "
                "in quotes if it has a comma, or head the column of keywords with 'keyword'."
            )
        entries += words
    return entries


def _read_table(path: Path, encoding: str, *, one_heading: bool = True, hashtags: bool = False) -> _Table:
    """`one_heading` lets a line such as `Names` head a single column. To a lexicon, that is a word.

    `hashtags` makes a line such as `#metoo` an entry, and not a comment.
    """
    lines = read_lines(path, encoding)
    rows = _cut_rows([x for x in lines if not _COMMENT.match(x) or (hashtags and _HASHTAG.match(x))])
    at = _find_headings(rows)
    if at is None and one_heading and (at := _find_one_heading(rows)) is not None:
        log.info("%s: %r is read as a heading.", path, rows[at][0])
    heading, rows = ([], rows) if at is None else (rows[at], rows[at + 1 :])
    rows = [row for row in rows if row and not (len(heading) > 1 and row == heading)]
    while len(rows) > 1 and _is_total(rows[-1], rows[:-1]):
        rows.pop()
    return _Table(heading, [row for row in rows if not (heading and _is_subtotal(row))])


def _cut_rows(lines: list[str]) -> list[Row]:
    """The cells of each line, which are parted by tabs, semicolons, commas or bars if half the lines are."""
    lines = [line.rstrip() if line.strip(' \t,;"') else "" for line in lines]
    filled = list(filter(None, lines))
    # These are not separators: a comma in 1,000, flashlight's closing bar, and the bars of spoken forms.
    signs = {"\t": r"\S\t+\S", ";": ";", ",": r"(?<!\d),|,(?!\d{3}\b)", "|": r"^[^=]*\|\s*\S"}
    shares = {sign: sum(bool(re.search(pattern, line)) for line in filled) for sign, pattern in signs.items()}
    if 2 * shares[","] == len(filled) and any(re.search(r", \D", line) for line in filled):
        del shares[","]  # It belongs to a name such as `Washington, D.C.`
    delimiter = next((sign for sign, count in shares.items() if count and 2 * count >= len(filled)), "\t")
    try:
        ended = (line + "\n" for line in lines)
        rows = list(csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:  # The quotation marks are text, as in CMU's entry "CLOSE-QUOTE.
        rows = [line.split(delimiter) for line in lines]
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return rows


def _find_headings(rows: list[Row]) -> int | None:
    """The row that names a table's columns, if one is called `word` or the like. Titles may precede it."""
    wide = [at for at, row in enumerate(rows[:TITLE_ROWS]) if len(row) > 1]
    for at in wide:
        row, below = rows[at], rows[at + 1 :]
        if any(map(_NUMBER.fullmatch, row)) or not any(map(_WORD_HEADING.fullmatch, row)):
            continue
        if any(re.match("(?i)hot|key", cell) for cell in filter(_SURE_HEADING.fullmatch, row)) and any(below):
            return at
        # The further down a row is, the more it takes to tell it from a line of a list with commas.
        at_top = at == wide[0] and sum(map(bool, rows[:at])) < 4
        is_named = any(below) and any(map(_SURE_HEADING.fullmatch, row))
        has_others = any(map(_OTHER_HEADING.fullmatch, row))
        if at_top + is_named + has_others >= 2 and all(len(other) <= len(row) for other in below):
            return at
    return None


def _find_one_heading(rows: list[Row]) -> int | None:
    """A heading that stands alone, at the top or after a title and an empty line."""
    filled = list(islice((at for at, row in enumerate(rows) if row), 5))
    for at in filled[:-1]:
        follows_title = at < 5 and not rows[at - 1] and rows[at + 1]
        among_its_like = rows[at][0].islower() and rows[filled[-1]][0].islower()  # As `token` may be.
        names = _WORD_HEADING if at == filled[0] and not among_its_like else _SURE_HEADING
        if (at == filled[0] or follows_title) and len(rows[at]) == 1 and names.fullmatch(rows[at][0]):
            return at
    return None


def _is_total(row: Row, above: list[Row]) -> bool:
    """Whether a last row sums up those above. `total` may also be a word with its own count."""
    label, *figures = filter(None, row)
    if not figures or not is_total_row(row):
        return False
    others = [cells for cells in above if len(cells) == len(row) and _NUMBER.fullmatch(cells[-1])]
    same_case = any(
        (cells[0].islower(), cells[0].isupper()) == (label.islower(), label.isupper()) for cells in others
    )
    if not same_case or not _NUMBER.fullmatch(row[-1]) or re.search(r"Average|Mean|[ :]", label):
        return True
    return len(others) > 1 and math.isclose(_value(row[-1]), sum(_value(cells[-1]) for cells in others))


def _is_subtotal(row: Row) -> bool:
    """Within a table, only a label with a capital is taken for that of a sum."""
    return is_total_row(row) and sum(map(bool, row)) > 1 and next(filter(None, row)).istitle()


def _value(number: str) -> float:
    """A point or a comma marks decimals, unless three digits follow it."""
    decimals = re.search(r"[.,](\d\d?|\d{4,})$", number)
    return float(re.sub(r"\D", "", number)) / 10 ** (len(decimals[1][:20]) if decimals else 0)


def _word_column(table: _Table) -> list[Row]:
    """Only the words, if the table has headings or numbers. Otherwise every cell."""
    heading, rows = table
    if len(heading) > 1:
        names = _SURE_HEADING if any(map(_SURE_HEADING.fullmatch, heading)) else _WORD_HEADING
        column = next(at for at, cell in enumerate(heading) if names.fullmatch(cell))
        return [row[column : column + 1] for row in rows]
    counted = [row for row in rows if len({bool(_NUMBER.fullmatch(cell)) for cell in row if cell}) == 2]
    if len(rows) < 2 or 2 * len(counted) < len(rows):
        return rows
    firsts = (next(at for at, c in enumerate(row) if c and not _NUMBER.fullmatch(c)) for row in counted)
    [(column, _)] = Counter(firsts).most_common(1)
    above = rows[: rows.index(counted[0])]
    if above and (len(above[-1]) > 1 or " " in above[-1][0]) and not _NUMBER.fullmatch(above[-1][-1]):
        rows = rows[len(above) :]  # They are a title and headings, and not words that lack a count.
    return [row[column : column + 1] if len(row) > 1 else row for row in rows]


def _row_entries(row: list[str]) -> list[str]:
    """A line's hotwords. Commas part hotwords, or after `=` they part spoken forms."""
    if len(row) == 1 and "=" not in row[0] and row[0].count(",") == 1:  # A name such as `Acme, Inc.`
        return row
    parts = [part.strip() for cell in row for part in re.split(r";|(?<!\d),|,(?!\d)", cell) if part.strip()]
    return [" | ".join(parts)] if "=" in row[0] and "=" not in "".join(parts[1:]) else parts


def _split_off_counts(lines: list[str], path: Path) -> list[Row] | None:
    """The rows of lines like `the 51` or `51 the`, unless the numbers are spoken, as in `channel 1`."""
    rows = [line.split() for line in lines]
    numbered = [len(row) > 1 and any(map(_NUMBER.fullmatch, row)) for row in rows]
    first = numbered.index(True) if any(numbered) else len(rows)
    body = rows[first:]
    if first > 2 or len(body) < 2 or not all(numbered[first:]):
        return None
    if are_pronounced([[cell for cell in row if not _NUMBER.fullmatch(cell)] for row in body]):
        return [[" ".join(cell for cell in row if not _NUMBER.fullmatch(cell))] for row in body]
    if _is_total(body[-1], body[:-1]):
        body.pop()
    place = 0 if all(_NUMBER.fullmatch(row[0]) for row in body) else -1
    pairs = [(" ".join(row[1:] if place == 0 else row[:-1]), row[place]) for row in body]
    if not all(_NUMBER.fullmatch(number) for _, number in pairs) or len(dict(pairs)) < 0.9 * len(pairs):
        return None
    has_heading = (
        first > 0 and len(rows[first - 1]) > 1 and any(map(_WORD_HEADING.fullmatch, rows[first - 1]))
    )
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
    return [row[:1] for row in fields] if not is_list and are_pronounced(fields) else rows
