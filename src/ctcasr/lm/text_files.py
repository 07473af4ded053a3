"""Text files as blocks of UTF-8, without ids, speakers' labels or line breaks inside wrapped sentences."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Literal, get_args

from ctcasr.core.compressed import decompressing
from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats.nist import is_trn
from ctcasr.formats.records import TERMINAL_COLOUR
from ctcasr.formats.turns import find_labels, label_of
from ctcasr.text.line_ids import first_words_are_ids, heading_length, looks_like_id, most
from ctcasr.text.pronunciations import are_pronounced, headword

Normalization = Literal["auto", "none", "basic", "english", "characters"]

BLOCK = 1 << 22
"""How many characters are read at a time. A longer line is cut into sentences of about this length."""
MAX_EXPANSION = 1000
"""How many times larger than its file a text may be. Real text shrinks to about a fifth."""

_SAMPLE_LINES = 1000
_ID = re.compile(r"\n[^\S\n]*\S+")
_FINAL_ID = re.compile(r"\([^\s()]*[\d_][^\s()]*\)[^\S\n]*$", re.MULTILINE)
_FINAL_NAME = re.compile(r"\([^\s()]+\)[^\S\n]*$", re.MULTILINE)
"""A trn id that may have no digit, and so could also be a remark."""
_WRAP = re.compile(r"\n(?=[^\S\n]*\S)(?<=[^\n]\n)")
_TRANSCRIPT = "To read its transcripts, unpack it if need be, and end its name in"
_NOT_PROSE = {
    r"(?m)^\s*\\data\\\s+ngram +\d+ *= *\d": "an ARPA model. To combine it with a text, give it as `mix`",
    r"\Ammap lm http": "a KenLM binary. To combine it with a text, give its ARPA file as `mix`",
    r"\Actcasr-nbest\s": "a file of N-best lists. Give the transcripts",
    r"\A\s*(\[\s*)?\{\s*\"[^\"\n]*\"\s*:": f"JSON. {_TRANSCRIPT} .json",
    r"\A\s*webvtt\b": f"a subtitle file. {_TRANSCRIPT} .vtt",
    r"\A\s*\d+\s+[\d:,.]+ *--> *\d": f"a subtitle file. {_TRANSCRIPT} .srt",
    r"\A(\s*;;.*\n)*(\s*\S+ \S+ [\d.]+ \d+\.\d+ \S+( [\d.]+)? *\n){2}": f"a CTM file. {_TRANSCRIPT} .ctm",
    r"\A(\s*;;.*\n)*(\s*\S+ \S+ \S+ \d+\.\d+ \d+\.\d+ .*\n){2}": f"an STM file. {_TRANSCRIPT} .stm",
    r"\A(?=.*\b(id|path|file_?name|audio\w*)\b)(\"?\w+\"?[,;\t]){1,50}\"?(text|sentence|transcript\w*)\"?[,;\t\n]"
    r"(?<!\Aid\ttext\n)": f"a table. {_TRANSCRIPT} .csv",
    r"\A\s*(<\?xml|<!doctype|<html|\{\\rtf|%pdf-|\[script info\]|file type = \"ootextfile)": (
        "a marked-up document. Save its words as plain text"
    ),
    r"\A(\s*(\S+ +)?\S+\.(wav|flac|mp3|opus|ogg|m4a|sph) *\n){2}": "a list of recordings. Give their text",
}
"""How files of other kinds begin. A model of their numbers and field names would be of no use."""


@dataclass(frozen=True)
class TextOptions:
    """How text becomes sentences of words."""

    normalize: Normalization = "auto"
    ids: bool | None = None
    """Whether each line starts with an utterance id. None decides for each file."""
    encoding: str = "utf-8"
    headwords: bool = False
    """Whether a pronunciation dictionary gives its words. Otherwise it is refused."""

    def __post_init__(self) -> None:
        if self.normalize not in get_args(Normalization):
            raise CtcasrError(f"`normalize` must be one of {', '.join(get_args(Normalization))}.")


def file_blocks(path: Path, options: TextOptions) -> Iterator[bytes]:
    """The sentences of a file. Each block ends with a line break."""
    blocks = _cut(_read(path, options.encoding), path)
    first = next(blocks, "")
    top = first.split("\n", _SAMPLE_LINES)
    heading = heading_length(top[:_SAMPLE_LINES])
    lines = [line for line in map(str.strip, top[heading:_SAMPLE_LINES]) if line]
    if options.ids is None and _is_dictionary(lines):
        if not options.headwords:
            raise CtcasrError(
                f"{path} is not prose but a pronunciation dictionary. Give it to the decoder as its lexicon. "
                "If it is prose, add `ids=False`."
            )
        for block in chain(["\n".join(top[heading:])], blocks):
            yield from line_blocks(headword(row[0]) for row in map(str.split, block.split("\n")) if row)
        return
    is_speaker = _find_speakers(lines, path) if options.ids is None else None
    ids = None if is_speaker else _find_ids(lines, path, options.ids)
    wrapped = not ids and options.normalize != "none" and _are_wrapped(lines)
    if wrapped:
        log.info(f"{path}: read as wrapped prose, in which a line break does not end a sentence.")
    for block in chain(["\n".join(top[heading:]) if ids or is_speaker else first], blocks):
        if is_speaker:
            block = "\n".join(_without_label(line, is_speaker) for line in block.split("\n"))
        if ids:
            block = ids.sub("\n", "\n" + block)
        elif wrapped:
            block = _WRAP.sub(" ", re.sub(r"\n[^\S\n]+\n", "\n\n", block))
        yield _encode(block)


def line_blocks(lines: Iterable[str]) -> Iterator[bytes]:
    remaining = iter(lines)
    while batch := list(islice(remaining, 10_000)):
        yield _encode("\n".join(batch))


def _encode(block: str) -> bytes:
    return block.encode(errors="replace") + b"\n"


def _read(path: Path, encoding: str) -> Iterator[str]:
    with decompressing(path, encoding) as file:
        allowed = BLOCK * 16 + MAX_EXPANSION * path.stat().st_size if path.is_file() else float("inf")
        text = io.TextIOWrapper(file, encoding)
        for number, block in enumerate(iter(lambda: text.read(BLOCK), "")):
            if number == 0:
                _require_prose(block, path)
            if "\0" in block:
                raise UnicodeError
            if (allowed := allowed - len(block)) < 0:
                raise CtcasrError(f"{path} expands over {MAX_EXPANSION} times. Unpack and check it first.")
            yield (TERMINAL_COLOUR.sub("", block) if "\x1b" in block else block).replace("\ufeff", "")


def _require_prose(text: str, path: Path) -> None:
    start = re.sub(" +", " ", text[:20_000].removeprefix("\ufeff")) + "\n"
    for signature, kind in _NOT_PROSE.items():
        if re.search(signature, start, re.IGNORECASE):
            raise CtcasrError(f"{path} is not prose but {kind}.")


def _cut(pieces: Iterator[str], path: Path) -> Iterator[str]:
    """Move the ends of blocks to the ends of paragraphs or lines, or failing that of words."""
    rest = next(pieces, "")
    for piece in pieces:
        end = rest.rfind("\n\n", -10_000) + 1 or rest.rfind("\n") + 1 or rest.rfind(" ") + 1
        if not end:
            raise CtcasrError(f"{path} has millions of characters without a space. Is it text?")
        yield rest[:end]
        rest = rest[end:] + piece
    yield rest


def _is_dictionary(lines: list[str]) -> bool:
    """Transcripts in phones or letters are not one: their lines start with an id, or with a phone."""
    rows = [line[:1000].split() for line in lines]
    phones = {phone for row in rows for phone in row[1:]}
    if not most(phone.lstrip("▁") < "\u0400" for phone in phones):
        return False  # Short words of other scripts than Latin, Greek and the IPA are not phones.
    words = [headword(row[0]) for row in rows]
    are_words = most(word not in phones and not looks_like_id(word) for word in words)
    return are_words and 3 * len(set(words)) > len(words) and not label_of(lines[0]) and are_pronounced(rows)


def _find_speakers(lines: list[str], path: Path) -> Callable[[str], bool] | None:
    """The test for a speaker's name, if the lines start as `Agent: text` does."""
    if not (lines and label_of(lines[0]) and (labels := find_labels(lines, (), (), are_subtitles=False))):
        return None
    log.info(f"{path}: {label_of(lines[0])!r} and the like are read as speakers (`ids=False` keeps them).")
    # Where most lines have a label, other speakers may join after the lines that were looked at.
    return bool if most(map(label_of, lines)) else labels.__contains__


def _without_label(line: str, is_speaker: Callable[[str], bool]) -> str:
    """An empty line takes the label's place, so that no sentence runs on into the next turn."""
    return "\n" + line.partition(":")[2] if is_speaker(label_of(line)) else line


def _find_ids(lines: list[str], path: Path, wanted: bool | None) -> re.Pattern[str] | None:
    """What to remove: each line's first word as in Kaldi, a last one in brackets as in trn, or nothing."""
    if wanted is False or not lines:
        return None
    last = {match[0] for line in lines if (match := _FINAL_ID.search(line[-200:]))}
    if len(last) >= 0.9 * len(lines):
        return _FINAL_NAME if ".trn" in path.name.lower() else _FINAL_ID
    if wanted:
        return _ID
    if all(_FINAL_NAME.search(line[-200:]) for line in lines) and is_trn(lines):
        log.info(f"{path}: the bracket that ends each line is read as an id (`ids=False` keeps it).")
        return _FINAL_NAME
    # One tab parts an id from its text, but several are only spaces between words.
    found = first_words_are_ids(line.expandtabs() if line.count("\t") > 1 else line for line in lines)
    if found:
        log.info(f"{path}: the first word of each line is read as an id (`ids=False` keeps it).")
    elif found is None:
        log.warning(f"{path}: the first word of each line is read as speech. If it is an id, add `ids=True`.")
    return _ID if found else None


def _are_wrapped(lines: list[str]) -> bool:
    """Whether this is hard-wrapped prose, whose sentences often end inside a line or span two lines."""
    ending = sum(bool(re.search(r"[.!?]\W*$", line[-10:])) for line in lines)
    inside = sum(bool(re.search(r"[.!?]\W* \W*[A-Z]", line[:200])) for line in lines)
    carrying = sum(line[0].islower() for line in lines)
    return inside * 10 > len(lines) and ending * 2 <= len(lines) <= carrying * 3
