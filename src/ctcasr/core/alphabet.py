"""A model's output labels, with every vocabulary dialect reduced to one form."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from ctcasr.core.errors import CtcasrError
from ctcasr.text.writing_systems import UNSPACED

_SPECIAL = re.compile(r"<[^<>]+>|\[[A-Z]+\]")
_BLANKS = ("_", "-", "^", "ε", "[blank]", "[pad]")
_WORD_BREAKS = ("|", "<space>", "<sp>")


@dataclass(frozen=True)
class Alphabet:
    """What each output column spells.

    A space marks a word boundary: it is a whole label for a character model, and starts a piece for a
    subword model. The blank and special tokens such as `<unk>` spell the empty string.
    """

    labels: tuple[str, ...]
    blank: int

    @classmethod
    def from_tokens(cls, tokens: Sequence[str], blank: int | None = 0) -> Alphabet:
        """Read a vocabulary in which `|`, a space or `▁` marks words, or `##` marks a word's later pieces.

        The blank may follow the last token. With None, it does unless a token looks like a blank.
        """
        if blank is None:
            ends = [at for at in (0, len(tokens) - 1) if tokens and tokens[at] in _BLANKS]
            special = any(not token or _SPECIAL.fullmatch(token) for token in tokens)
            blank = ends[0] if ends and not special else len(tokens)
        if not -len(tokens) <= blank <= len(tokens):
            raise CtcasrError(f"The blank is label {blank}, but there are only {len(tokens)} labels.")
        word_pieces = any(re.fullmatch(r"##\w+", token) for token in tokens)
        labels = [_spelling(token, word_pieces) for token in tokens]
        if blank == len(labels):
            labels.append("")
        labels[blank] = ""
        return cls(tuple(labels), blank % len(labels))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def characters(self) -> frozenset[str]:
        """Every character that some label holds, except the space."""
        return frozenset("".join(self.labels)) - {" "}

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
        """Whether most characters are of a script that runs its words together."""
        return 2 * len(re.findall(UNSPACED, "".join(self.characters))) > len(self.characters)

    def fold(self, text: str) -> str:
        """The text in this alphabet's letter case, Unicode composition and apostrophe."""
        if self.case != "mixed":
            text = text.lower() if self.case == "lower" else text.upper()
        if text.isascii():
            return text
        decomposed = any(map(unicodedata.combining, self.characters)) and unicodedata.is_normalized(
            "NFD", " ".join(self.characters)
        )
        text = unicodedata.normalize("NFD" if decomposed else "NFC", text)
        return text if "’" in self.characters else text.replace("’", "'")

    def missing(self, text: str) -> set[str]:
        """The characters of the folded text that no label spells, and that `encode` therefore skips."""
        return set("".join(self.fold(text).split())) - self.characters

    def encode(self, text: str) -> list[int]:
        """The labels that spell a text, as byte-pair encoding would, or else by the longest pieces."""
        known = "".join(c for c in self.fold(text) if c in self.characters or c.isspace())
        spelled = " ".join(known.split())
        if spelled and self.pieces_start_words:
            spelled = " " + spelled
        if not self._is_byte_pair:
            return [self._numbers[piece] for piece in self._pieces.findall(spelled)]
        return [label for word in re.findall(" ?[^ ]+", spelled) for label in self._merged(word)]

    def decode(self, labels: Iterable[int]) -> str:
        """The text that labels spell. Repeats are kept."""
        return " ".join("".join(self.labels[label] for label in labels).split())

    def _merged(self, word: str) -> list[int]:
        """Join neighbouring pieces, those that make the lowest label first."""
        numbers, pieces = self._numbers, list(word)
        while joins := [
            (numbers[a + b], at) for at, (a, b) in enumerate(pairwise(pieces)) if a + b in numbers
        ]:
            label, at = min(joins)
            pieces[at : at + 2] = [self.labels[label]]
        return [numbers[piece] for piece in pieces]

    @cached_property
    def _is_byte_pair(self) -> bool:
        """Whether there are subwords, and each is two other labels joined."""
        known = self._numbers
        subwords = [label for label in known if len(label) > 1]
        joined = (any(s[:at] in known and s[at:] in known for at in range(1, len(s))) for s in subwords)
        return " " in known and bool(subwords) and all(joined)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {label: number for number, label in reversed(list(enumerate(self.labels))) if label}

    @cached_property
    def _pieces(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self._numbers, key=len, reverse=True))) or "(?!)")


def _spelling(token: str, word_pieces: bool) -> str:
    if token in _WORD_BREAKS:
        return " "
    if _SPECIAL.fullmatch(token):
        return ""
    if word_pieces and token:
        return token[2:] if token.startswith("##") else " " + token
    return token.replace("▁", " ")
