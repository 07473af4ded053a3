"""The normalisations that a report can name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctcasr.text.normalize import plain_texts, tidy_spaces

Normalize = Callable[[Sequence[str]], list[str]]


@dataclass(frozen=True)
class Normalizer:
    apply: Normalize
    version: int
    """Goes up whenever a change can move a score."""


def _basic(texts: Sequence[str]) -> list[str]:
    lower = plain_texts(texts)
    # Folding goes beyond lower case: STRASSE is straße.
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
    "english": Normalizer(_english, 1),
    "whisper": Normalizer(_whisper, 1),
}
