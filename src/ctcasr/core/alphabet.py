"""A model's output labels, with every vocabulary dialect reduced to one form."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

from ctcasr.core.errors import CtcasrError
from ctcasr.text.writing_systems import UNSPACED

_SPECIAL = re.compile(r"<[^<>]+>|\[[A-Z]+\]")
_BLANKS = ("_", "-", "^", "ε", "[blank]", "[pad]")
_WORD_BREAKS = ("|", "<space>", "<sp>")
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
BYTES = re.compile("[\udc80-\udcff]+")
"""Bytes that are only part of a character. Labels hold them as Python's `surrogateescape` writes them."""
_PRINTABLE_BYTES = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_LEVEL = {chr(byte): byte for byte in _PRINTABLE_BYTES} | {
    chr(256 + at): byte for at, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE_BYTES)))
}
"""The character that stands for each byte in a byte-level vocabulary, such as GPT-2's."""


@dataclass(frozen=True)
class Alphabet:
    """What each output column spells.

    A space marks a word boundary: it is a whole label for a character model, and starts a piece for a
    subword model. The blank and special tokens such as `<unk>` spell the empty string.
    """

    labels: tuple[str, ...]
    blank: int
    fallback: frozenset[int] = frozenset()
    """The labels such as `<0x41>`, which are used only for characters that no piece holds."""

    @classmethod
    def from_tokens(cls, tokens: Sequence[str], blank: int | None = 0, *, phonemes: bool = False) -> Alphabet:
        """Read a vocabulary in which `|`, a space, `▁` or `Ġ` marks words, or `##` a word's later pieces.

        The blank may follow the last token. With None, it does unless a token looks like a blank.
        With `phonemes`, every token is written as a word of its own.
        """
        if blank is None:
            ends = [at for at in (0, len(tokens) - 1) if tokens and tokens[at] in _BLANKS]
            special = any(not token or _SPECIAL.fullmatch(token) for token in tokens)
            blank = ends[0] if ends and not special else len(tokens)
        if not -len(tokens) <= blank <= len(tokens):
            raise CtcasrError(f"The blank is label {blank}, but there are only {len(tokens)} labels.")
        labels = _spellings(tokens, phonemes)
        fallback = frozenset(at for at, token in enumerate(tokens) if _FALLBACK_BYTE.fullmatch(token))
        if blank == len(labels):
            labels.append("")
        labels[blank] = ""
        return cls(tuple(labels), blank % len(labels), fallback)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def characters(self) -> frozenset[str]:
        """Every whole character that some piece holds, except the space."""
        pieces = (label for number, label in enumerate(self.labels) if number not in self.fallback)
        return frozenset(BYTES.sub("", "".join(pieces))) - {" "}

    @cached_property
    def has_bytes(self) -> bool:
        """Whether some labels are bytes, with which any character can be spelled."""
        return bool(BYTES.search("".join(self.labels)))

    @cached_property
    def is_written(self) -> bool:
        """Whether the labels can write more than plain words: both letter cases, or punctuation."""
        marks = (unicodedata.category(character)[0] == "P" for character in self.characters - set("'’-"))
        return self.case == "mixed" or self.has_bytes or any(marks)

    @cached_property
    def case(self) -> str:
        """`lower` or `upper` if the labels have letters of that case only, else `mixed`."""
        letters = "".join(self.characters)
        return "lower" if letters == letters.lower() else "upper" if letters == letters.upper() else "mixed"

    @cached_property
    def pieces_start_words(self) -> bool:
        """Whether a word's first piece holds the space before it, as in a subword model."""
        return any(label.startswith(" ") and label != " " for label in self.labels)

    @cached_property
    def is_unspaced(self) -> bool:
        """Whether most labels are in a script that runs its words together."""
        pieces = [label for label in self.labels if label.strip()]
        return 2 * sum(bool(re.search(UNSPACED, piece)) for piece in pieces) > len(pieces)

    def fold(self, text: str) -> str:
        """The text in this alphabet's letter case, Unicode composition and apostrophe."""
        if self.case != "mixed":
            text = text.lower() if self.case == "lower" else text.upper()
        if text.isascii():
            return text
        text = unicodedata.normalize(self._composition, text)
        return text if "’" in self.characters else text.replace("’", "'")

    def missing(self, text: str) -> set[str]:
        """The characters of the folded text that no label spells, and that `encode` therefore skips."""
        return set() if self.has_bytes else set("".join(self.fold(text).split())) - self.characters

    def spelling(self, text: str) -> str:
        """The folded text, in which a character that no label holds becomes bytes or is dropped."""
        return " ".join("".join(map(self._spelled, self.fold(text))).split())

    def encode(self, text: str) -> list[int]:
        """The labels that spell a text, as byte-pair encoding would, or else by the longest pieces."""
        spelled = self.spelling(text)
        if spelled and self.pieces_start_words:
            spelled = " " + spelled
        if not self._is_byte_pair:
            return [self._numbers[piece] for piece in self._pieces.findall(spelled)]
        return [label for word in re.findall(" ?[^ ]+", spelled) for label in self._merged(word)]

    def decode(self, labels: Iterable[int]) -> str:
        """The text that labels spell. Repeats are kept, and bytes that make no character are dropped."""
        data = _to_bytes("".join(self.labels[label] for label in labels))
        return " ".join(data.decode(errors="ignore").split())

    def _spelled(self, character: str) -> str:
        if self.has_bytes and character not in self._numbers and not character.isspace():
            spelled = _to_bytes(character).decode("ascii", "surrogateescape")
            return spelled if all(byte in self._numbers for byte in spelled) else ""
        return character if self.has_bytes or character in self.characters or character.isspace() else ""

    def _merged(self, word: str) -> list[int]:
        """Join neighbouring pieces, those that make the lowest label first.

        A capitalised piece ranks with its lower-case twin, as in vocabularies that add the capitals last.
        """
        numbers, pieces = self._numbers, list(word)
        while joins := [
            (min(numbers[joined], numbers.get(joined.lower(), len(self))), at, joined)
            for at, (a, b) in enumerate(pairwise(pieces))
            if (joined := _from_bytes(_to_bytes(a + b)) if self.has_bytes else a + b) in numbers
        ]:
            _, at, piece = min(joins)
            pieces[at : at + 2] = [piece]
        return [numbers[piece] for piece in pieces]

    @cached_property
    def _is_byte_pair(self) -> bool:
        """Whether there are subwords, and each is two other labels joined."""
        known = self._numbers
        subwords = [label for label in known if len(label) > 1]
        joined = (any(s[:at] in known and s[at:] in known for at in range(1, len(s))) for s in subwords)
        return " " in known and bool(subwords) and (self.has_bytes or all(joined))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """The first column of each label, and a fallback byte's only if no piece spells the same."""
        columns = sorted(range(len(self)), key=self.fallback.__contains__)
        return {self.labels[number]: number for number in reversed(columns) if self.labels[number]}

    @cached_property
    def _composition(self) -> Literal["NFC", "NFD"]:
        has_accents = any(map(unicodedata.combining, self.characters))
        return "NFD" if has_accents and unicodedata.is_normalized("NFD", " ".join(self.characters)) else "NFC"

    @cached_property
    def _pieces(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self._numbers, key=len, reverse=True))) or "(?!)")


def _spellings(tokens: Sequence[str], phonemes: bool) -> list[str]:
    """What each token spells, in the dialect that the vocabulary as a whole shows."""
    word_pieces = any(re.fullmatch(r"##\w+", token) for token in tokens)
    byte_level = any(token.startswith("Ġ") and len(token) > 1 for token in tokens)
    marks_words = byte_level or any(token.startswith("▁") for token in tokens)

    def spelling(token: str) -> str:
        if token in _WORD_BREAKS and not (marks_words and token == "|"):
            return " "
        if byte := _FALLBACK_BYTE.fullmatch(token):
            return _printable(bytes.fromhex(byte[1]))
        if not token or _SPECIAL.fullmatch(token):
            return ""
        if phonemes:
            return " " + token.strip()
        if byte_level and set(token) <= _BYTE_LEVEL.keys():
            return _printable(bytes(map(_BYTE_LEVEL.__getitem__, token)))
        if word_pieces and not marks_words:
            return token[2:] if token.startswith("##") else " " + token
        return token.replace("▁", " ")

    return list(map(spelling, tokens))


def _printable(data: bytes) -> str:
    """The label for some bytes. Line ends and tabs part words, and other control characters spell nothing."""
    return _from_bytes(re.sub(rb"[\x00-\x1f\x7f]", b"", re.sub(rb"\s", b" ", data)))


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _from_bytes(data: bytes) -> str:
    return data.decode(errors="surrogateescape")
