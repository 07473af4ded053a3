"""Text normalisation that is right for any script.

The work is done with one fast pass over a whole batch of texts for each distinct sign in it.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

_PLAIN = (string.ascii_letters + string.digits + " \n").encode()
_SPOKEN = "%‰٪&@#§"  # Unicode calls these punctuation, but each is read aloud
_INVISIBLE = (
    "\u00ad\u0640\u2060\ufeff"  # soft hyphen, Arabic stretching, word joiners
    "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"  # marks of direction
)
_RESPELLINGS = {
    **dict.fromkeys("’‘ʼ`´′", "'"),
    **dict.fromkeys(_INVISIBLE, ""),
    **{fraction: " " + fraction for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"},  # or 1½ would become 11⁄2
    "\u200b": " ",
    "−": "-",
    "İ": "i",
}
# These signs can be part of a word or a number. Each pattern finds the places where its sign is not.
_MISPLACED = {
    **{sign: re.compile(rf"{sign}(?:(?<!\d.)|(?!\d))") for sign in ",:/٫٬"},
    ".": re.compile(r"\.(?:(?<=[^\d\s$£€].)|(?!\d))"),
    "-": re.compile(r"-(?:(?<=\S.)|(?!\d))"),
    **{sign: re.compile(rf"{sign}(?:(?<![^\s{sign}].)|(?![^\s{sign}]))") for sign in "'·׳״"},
}
_KEPT = {*_SPOKEN, *_MISPLACED}


def normalize_basic(text: str) -> str:
    """Lower-case, compose (NFKC) and drop punctuation, leaving one space between words.

    Accents, vowel signs and symbols stay. So does punctuation that is part of a word or a number:
    `don't`, `col·legi`, `3.5`, `10:30`, `-4`. A hyphen parts two words.
    """
    return normalize_basic_batch([text])[0]


def normalize_basic_batch(texts: Sequence[str]) -> list[str]:
    """`normalize_basic` of each text, many times faster than a loop."""
    text = _as_lines(texts)
    for sign in "`" if text.isascii() else signs_in(text):
        if sign in _RESPELLINGS:
            text = text.replace(sign, _RESPELLINGS[sign])
        elif _is_silent(unicodedata.normalize("NFKC", sign)):  # early, since ASCII text is quicker to finish
            text = text.replace(sign, " ")
    text = unicodedata.normalize("NFKC", text).lower()
    signs = signs_in(text)
    for sign in filter(_is_silent, signs):
        text = text.replace(sign, " ")
    for sign, misplaced in _MISPLACED.items():
        if sign in signs:
            text = misplaced.sub(" ", text)
    return _tidy_lines(text, signs) if texts else []


def tidy_spaces(texts: Sequence[str], fold: Callable[[str], str] | None = None) -> list[str]:
    """Each text with one plain space between words and no other white space. `fold` changes its case."""
    text = fold(_as_lines(texts)) if fold else _as_lines(texts)
    return _tidy_lines(text, signs_in(text)) if texts else []


def _is_silent(sign: str) -> bool:
    """Whether this is one punctuation mark that is never read aloud, nor part of a word."""
    return len(sign) == 1 and unicodedata.category(sign)[0] == "P" and sign not in _KEPT


def _as_lines(texts: Sequence[str]) -> str:
    lines = "\n".join(texts)
    return lines if lines.count("\n") < len(texts) else "\n".join([text.replace("\n", " ") for text in texts])


def signs_in(text: str) -> set[str]:
    """The distinct characters other than ASCII letters, digits, spaces and line ends."""
    return set(text.encode("utf-8", "surrogatepass").translate(None, _PLAIN).decode("utf-8", "surrogatepass"))


def _tidy_lines(text: str, signs: set[str]) -> list[str]:
    for space in filter(str.isspace, signs):
        text = text.replace(space, " ")
    data = bytearray(text, "utf-8", "surrogatepass")
    codes = np.frombuffer(data, np.uint8)
    spaces = codes == ord(" ")
    if len(doubled := np.flatnonzero(spaces[:-1] & spaces[1:])):
        codes[doubled] = 0xFF  # which UTF-8 never uses
        text = data.replace(b"\xff", b"").decode("utf-8", "surrogatepass")
    return list(map(str.strip, text.split("\n")))
