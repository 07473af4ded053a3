"""One plain spelling for both the text and the model's labels, so that written and plain forms match.

The plain spelling has no case, accents or punctuation. `▁The`, `▁the` and `▁"the` are one plain label, and
a label that is only punctuation counts as the blank or as a space.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from rapidfuzz.fuzz import partial_ratio

from ctcasr.core.alphabet import Alphabet
from ctcasr.text.spoken_english import LETTER_SPELLINGS, readings

type Reading = tuple[str, ...]
"""One way to say a written word, as plain words."""

SPOKEN_SIGN = re.compile(r"[\d$£€¥%&@+=°§]")
OTHER_LABEL = "\ufffd"
"""This stands for all labels that the words in question do not need."""
_ACCENT = re.compile("[\u0300-\u036f]")
_WITHIN_A_WORD = re.compile(r"['’ʼ`´\u00ad\u200b-\u200d]|(?<=\d)[.,:](?=\d)")
_KEPT = re.compile(f"[ \udc80-\udcff]|{SPOKEN_SIGN.pattern}")  # The range holds the labels of single bytes.
_WORD_BREAK = re.compile(r"[-‐‑–—/]")
_FEW_LABELS = 64
_LEAST_LIKENESS = 65
"""A guess at how a number is said must be at least this like what was heard, in percent."""


def _plain(text: str, punctuation: str) -> str:
    text = _ACCENT.sub("", unicodedata.normalize("NFKD", _WITHIN_A_WORD.sub("", text)).casefold())
    return "".join(
        LETTER_SPELLINGS.get(sign, sign)
        if unicodedata.category(sign)[0] in "LMN" or _KEPT.match(sign)
        else punctuation
        for sign in unicodedata.normalize("NFC", text)
    )


def plain_parts(text: str) -> Reading:
    """`Well-known,` gives `well` and `known`, and `$3.50` gives `$350`."""
    return (text.lower(),) if text.isascii() and text.isalnum() else tuple(_plain(text, " ").split())


def _plain_label(label: str) -> str:
    if label.isascii() and label.strip().isalnum():
        return label.lower()
    plain = _plain(_WORD_BREAK.sub(" ", label), "")
    return (" " if plain.startswith(" ") else "") + "".join(plain.split())


class PlainSpelling:
    """A model's plain labels, and the ways in which they can spell each word."""

    def __init__(self, alphabet: Alphabet) -> None:
        plain = [_plain_label(label) for label in alphabet.labels]
        self.labels = list(dict.fromkeys(["", *plain]))
        """The first is the blank."""
        self._numbers = {label: number for number, label in enumerate(self.labels)}
        self.label_numbers = np.array([self._numbers[label] for label in plain])
        """For each of the model's labels, the number of its plain label."""
        self._characters = frozenset("".join(self.labels))
        self._longest = max(map(len, self.labels))
        self.readings = cache(self._readings)
        """The readings of a written word that the model can spell, with the likeliest spoken one first."""
        self._needed = cache(self._pieces_of)

    def best_reading(self, word: str, heard: str) -> Reading:
        """The reading that is most like some part of the `heard` plain words. It is empty if none fits."""
        options = self.readings(word)
        if len(options) == 1 and not SPOKEN_SIGN.search(word):
            return options[0]

        def merit(reading: Reading) -> tuple[float, bool, int]:
            spelled = f" {' '.join(reading)} "
            likeness = partial_ratio(spelled, f" {heard} ".ljust(len(spelled), "#"))
            return (
                likeness if likeness == 100 else 0,
                likeness >= _LEAST_LIKENESS,
                round((len(spelled) - 2) * (likeness - 50)),
            )

        best = max(options, key=merit, default=())
        if best and merit(best)[1]:
            return best
        written = self._with_bytes(plain_parts(word))
        return written if written in options and not SPOKEN_SIGN.search(word) else ()

    def labels_for(self, words: Iterable[str]) -> Sequence[int]:
        """The numbers of the plain labels that can be part of these plain words. The blank comes first."""
        if len(self.labels) <= _FEW_LABELS:
            return range(len(self.labels))
        return sorted({0, self._numbers.get(" ", 0)}.union(*map(self._needed, words)))

    def _pieces_of(self, word: str) -> frozenset[int]:
        text = f" {word} "
        pieces = (
            text[start : start + size] for start in range(len(text)) for size in range(1, self._longest + 1)
        )
        return frozenset(self._numbers[piece] for piece in pieces if piece in self._numbers)

    def _readings(self, word: str) -> list[Reading]:
        written = plain_parts(word)
        spoken = [plain_parts(reading) for reading in readings(word)]
        joined = [("".join(written),)] if len(written) > 1 else []  # As in `U.S.` or `e-mail`.
        ordered = [*spoken, written] if SPOKEN_SIGN.search(word) else [written, *spoken]
        return [
            reading
            for reading in dict.fromkeys(map(self._with_bytes, [*ordered, *joined]))
            if reading and self._characters.issuperset("".join(reading))
        ]

    def _with_bytes(self, reading: Reading) -> Reading:
        """A model with byte fallback spells a character that has no label by the bytes of its UTF-8."""
        return tuple(
            "".join(
                sign
                if sign in self._characters
                else sign.encode("utf-8", "replace").decode("ascii", "surrogateescape")
                for sign in part
            )
            for part in reading
        )
