"""Word lists: plain, with counts, or with pronunciations as Kaldi, CMU and flashlight write them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from pathlib import Path

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.text.normalize import normalize_basic

_FIELD = re.compile(r'[^\s,;"|]+')
_COMMENT = re.compile(r"\s*(#|;;;|sep=)")
_NUMBER = re.compile(r"[-+(]?[\d.][-+\d.'eE%)]*")
_PHONE = re.compile(r"[^\d_]{1,2}\d?(_[BIES])?|\W.*")
_VARIANT = re.compile(r"\(\d+\)$")


def read_lexicon(path: Path, encoding: str = "utf-8") -> list[str]:
    """Every word of the file, without counts, pronunciations, or the headings of a table of counts."""
    lines = [line for line in read_text(path, encoding).split("\n") if not _COMMENT.match(line)]
    rows = [row for row in map(_FIELD.findall, lines) if row]
    counted = [row for row in rows if len(row) > 1 and any(map(_NUMBER.fullmatch, row))]
    if 2 * len(counted) > len(rows):
        rows = [_beside_numbers(row) for row in rows[rows.index(counted[0]) :]]
    if 2 * sum(len(row) > 2 and all(map(_PHONE.fullmatch, row[1:])) for row in rows) > len(rows):
        rows = [row[:1] for row in rows]
    if not rows:
        raise CtcasrError(f"The lexicon {path} has no words. Give one word a line.")
    return [_VARIANT.sub("", word) for row in rows for word in row]


def _beside_numbers(row: list[str]) -> list[str]:
    """The first run of fields that are not numbers."""
    runs = groupby(row, key=lambda field: bool(_NUMBER.fullmatch(field)))
    return next((list(run) for numeric, run in runs if not numeric), row[:1])


def spellable(phrases: Iterable[str], alphabet: Alphabet, kind: str) -> list[str]:
    """The phrases as the labels would write them. Those with a sound that no label spells are reported."""
    allowed = alphabet.characters | {" "}
    result, lost = [], []
    for phrase in phrases:
        text = alphabet.fold(phrase)
        if not allowed.issuperset(text):
            text = "".join(c if c in allowed else _stand_in(c) for c in text)
        if text.strip() and allowed.issuperset(text):
            result.append(text)
        elif phrase.strip():
            lost.append(phrase)
    if lost:
        _report(kind, ", ".join(map(repr, lost[:5])) + (f" and {len(lost) - 5:,} more" if lost[5:] else ""))
    return result


def _stand_in(character: str) -> str:
    """A letter loses its accents, a dash becomes a space, and other silent punctuation goes."""
    kind = unicodedata.category(character)
    if character.isspace() or kind == "Pd" or character in "/_":
        return " "
    plain = "".join(c for c in unicodedata.normalize("NFKD", character) if not unicodedata.combining(c))
    return "" if kind[0] == "P" and normalize_basic(character) == "" else plain


@cache
def _report(kind: str, names: str) -> None:
    log.warning(
        "The model has no labels for the %s %s, which will not be used. Spell it as it is spoken.",
        kind,
        names,
    )
