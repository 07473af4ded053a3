"""Normalisation of case, punctuation and spaces, for any script.

For speed, a batch of texts is joined into one string, and each distinct sign in it takes one pass.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from ctcasr.text.writing_systems import UNSPACED

_BATCH_TEXTS = 2000
"""About this many utterances fit in the processor's cache."""
_SHORT_TEXT = 500
"""Below this many characters, NumPy takes longer to start than it saves."""
_PLAIN = (string.ascii_letters + string.digits + " \n").encode()
_SPOKEN = "%‰٪&@#§"  # Unicode calls these punctuation, but each is read aloud.
_INVISIBLE = (
    "\u00ad\u0640\u2060\ufeff"  # soft hyphen, Arabic stretching, word joiners
    "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"  # marks of direction
)
_RESPELLINGS = {
    **dict.fromkeys("’‘ʼ`´′", "'"),
    **dict.fromkeys(_INVISIBLE, ""),
    **{fraction: " " + fraction for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"},  # Without the space, 1½ would become 11⁄2.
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
# These two are slow to compile, so they stay strings until a text needs them.
_PUNCTUATION_IN_UNSPACED = f'(?<={UNSPACED})[,.!?;:"()，．！？；：（）“”‘’…—·・、。〈-】]+(?={UNSPACED})'
_SPACE_BESIDE_UNSPACED = f" (?:(?<={UNSPACED} )|(?={UNSPACED}))"


def normalize_basic(text: str) -> str:
    """Lower-case, compose (NFKC) and drop punctuation, leaving one space between words.

    Accents, vowel signs and symbols stay. So does punctuation that is part of a word or a number:
    `don't`, `col·legi`, `3.5`, `10:30`, `-4`. A hyphen parts two words.
    """
    return normalize_basic_batch([text])[0]


def normalize_basic_batch(texts: Sequence[str]) -> list[str]:
    """`normalize_basic` of each text, many times faster than a loop."""
    return [text for batch in batched(texts, _BATCH_TEXTS, strict=False) for text in _normalize_batch(batch)]


def _normalize_batch(texts: Sequence[str]) -> list[str]:
    text = _as_lines(texts)
    for sign in "`" if text.isascii() else _signs_in(text):
        if sign in _RESPELLINGS:
            text = text.replace(sign, _RESPELLINGS[sign])
        elif _is_silent(unicodedata.normalize("NFKC", sign)):
            # Removing these now often leaves ASCII text, on which the later steps are faster.
            text = text.replace(sign, " ")
    text = unicodedata.normalize("NFKC", text).lower()
    signs = _signs_in(text)
    for sign in filter(_is_silent, signs):
        text = text.replace(sign, " ")
    for sign, misplaced in _MISPLACED.items():
        if sign in signs:
            text = misplaced.sub(" ", text)
    return _tidy_lines(text, signs)


def plain_texts(texts: Sequence[str]) -> list[str]:
    """Written texts in lower case and without punctuation.

    This is `normalize_basic`, except that punctuation within Chinese or Thai text leaves no space behind.
    """
    return normalize_basic_batch(_remove_from_unspaced(_PUNCTUATION_IN_UNSPACED, texts))


def plain_words(word: str) -> list[str]:
    """The plain form of one written word: `["don't"]` for `Don’t,` and `["x", "ray"]` for `X-ray`.

    Punctuation alone gives no word. Digits and signs that are read aloud stay, as in `$3.50` and `12%`.
    """
    return plain_texts([word])[0].split()


def remove_optional_spaces(texts: Sequence[str]) -> list[str]:
    """Remove the spaces beside scripts that need none, since they are only a transcriber's choice."""
    return _remove_from_unspaced(_SPACE_BESIDE_UNSPACED, texts)


def tidy_spaces(texts: Sequence[str]) -> list[str]:
    """Each text with one plain space between words and no other white space."""
    text = _as_lines(texts)
    return _tidy_lines(text, _signs_in(text)) if texts else []


def _remove_from_unspaced(pattern: str, texts: Sequence[str]) -> list[str]:
    if all(map(str.isascii, texts)) or not re.search(UNSPACED, "".join(_signs_in("".join(texts)))):
        return list(texts)
    return [re.sub(pattern, "", text) for text in texts]


def _is_silent(sign: str) -> bool:
    """Whether this is one punctuation mark that is never read aloud, nor part of a word."""
    return len(sign) == 1 and unicodedata.category(sign)[0] == "P" and sign not in _KEPT


def _as_lines(texts: Sequence[str]) -> str:
    lines = "\n".join(texts)
    return lines if lines.count("\n") < len(texts) else "\n".join([text.replace("\n", " ") for text in texts])


def _signs_in(text: str) -> set[str]:
    """The distinct characters other than ASCII letters, digits, spaces and line ends."""
    return set(text.encode("utf-8", "surrogatepass").translate(None, _PLAIN).decode("utf-8", "surrogatepass"))


def _tidy_lines(text: str, signs: set[str]) -> list[str]:
    if len(text) < _SHORT_TEXT:
        return [" ".join(line.split()) for line in text.split("\n")]
    for space in filter(str.isspace, signs):
        text = text.replace(space, " ")
    data = bytearray(text, "utf-8", "surrogatepass")
    codes = np.frombuffer(data, np.uint8)
    spaces = codes == ord(" ")
    if len(doubled := np.flatnonzero(spaces[:-1] & spaces[1:])):
        codes[doubled] = 0xFF  # UTF-8 never uses this byte, so it can mark the spaces to delete.
        text = data.replace(b"\xff", b"").decode("utf-8", "surrogatepass")
    return list(map(str.strip, text.split("\n")))


type Normalize = Callable[[Sequence[str]], list[str]]


@dataclass(frozen=True)
class Normalizer:
    """One of the normalisations that a score can name."""

    apply: Normalize
    version: int
    """This goes up whenever a change can move a score."""


def _basic(texts: Sequence[str]) -> list[str]:
    lower = plain_texts(texts)
    # Case folding goes further than lower case: it makes STRASSE equal to straße.
    return lower if all(map(str.isascii, lower)) else list(map(str.casefold, lower))


def _english(texts: Sequence[str]) -> list[str]:
    from ctcasr.text.english import normalize_english

    return list(map(normalize_english, _basic(texts)))


def _whisper(texts: Sequence[str]) -> list[str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    return tidy_spaces(list(map(EnglishTextNormalizer(), texts)))


NORMALIZERS = {
    "none": Normalizer(tidy_spaces, 1),
    "basic": Normalizer(_basic, 1),
    "english": Normalizer(_english, 2),
    "whisper": Normalizer(_whisper, 1),
}
