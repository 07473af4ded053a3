"""What every search takes and returns. Positions are frames, and scores are natural logs."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Protocol

import numpy as np

from ctcasr.core.alphabet import BYTES, Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.text.writing_systems import UNSPACED

_WORD = re.compile("[^ ]+")
_UNSPACED = re.compile(UNSPACED)
_FILLER = "\0"
"""Stands for the later bytes of a character, so that positions in the text still match the labels."""
_OPENERS = frozenset("「『（(〈《【“‘¿¡$£€¥เแโใไເແໂໃໄ")
"""Signs, and Thai and Lao vowels, that belong with the character after them."""
_FOLLOWERS = frozenset("ぁぃぅぇぉっゃゅょァィゥェォッャュョー々ะาำະາຳ" + _FILLER)
"""Letters that belong with the character before them."""


class Span(NamedTuple):
    """A word whose letters lie in the frames `start:end`. `confidence` is their mean peak probability."""

    word: str
    start: int
    end: int
    confidence: float
    attached: bool = False
    """Whether it follows the span before without a space. Japanese and the like come a label at a time."""


def join_spans(words: Iterable[Span]) -> str:
    return "".join([span.word if span.attached else " " + span.word for span in words]).lstrip(" ")


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[Span, ...]
    acoustic: float
    """The probability of the text, summed over the alignments that the search kept.

    This and `lm` are NaN after a `HeadSearch`, which keeps only the total.
    """
    lm: float
    """Unweighted, with the sentence end. A word that the LM lacks is priced by its spelling."""
    score: float
    """`acoustic + lm_weight * lm + word_bonus * len(words)`, plus the letter prior and hotword bonuses.

    With `length_norm`, that is divided by the number of characters.
    """

    @property
    def text(self) -> str:
        return join_spans(self.words)


class Stream(Protocol):
    """One search in progress. How the frames are cut into blocks does not change the result."""

    def feed(self, frames: Frames | np.ndarray) -> None: ...

    def partial(self) -> Hypothesis:
        """The best text so far."""

    def take(self) -> list[Span]:
        """Remove and return the first words, as far as no later frame can change them."""

    def finish(self) -> Hypothesis:
        """The best text that ends here, without the words already taken."""


class Search(ABC):
    """What the pipeline needs of a decoder."""

    @abstractmethod
    def begin(self) -> Stream:
        """Start a search that is fed block by block."""

    def decode(self, frames: Frames | np.ndarray) -> Hypothesis:
        stream = self.begin()
        stream.feed(frames)
        return stream.finish()


def probabilities(frames: Frames | np.ndarray, alphabet: Alphabet) -> np.ndarray:
    """Contiguous float32 probabilities from log-probabilities, probabilities or logits."""
    values = _matrix(frames, alphabet)
    with np.errstate(all="ignore"):
        result = np.exp(values)
        if _sums_to_one(result, 1e-4):
            return result
        if values.min() < 0 or not _sums_to_one(values, 0.02):
            peaks = values.max(axis=1, keepdims=True)
            if not np.isfinite(peaks).all():
                raise CtcasrError(
                    f"Frame {np.isfinite(peaks).argmin()} of the decoder's input has NaN, +inf or only -inf. "
                    "Check the model and the audio."
                )
            values = np.exp(values - peaks)
        return values / values.sum(axis=1, keepdims=True)


def _sums_to_one(rows: np.ndarray, tolerance: float) -> bool:
    return bool(np.abs(np.einsum("ij->i", rows) - 1).max(initial=0) < tolerance)


def _matrix(frames: Frames | np.ndarray, alphabet: Alphabet) -> np.ndarray:
    if isinstance(frames, Frames):
        frames = frames.log_probs
    if hasattr(frames, "detach"):  # a torch tensor
        frames = frames.detach().float().cpu()
    values = np.ascontiguousarray(frames, np.float32)
    if values.ndim == 3 and len(values) == 1:
        values = values[0]
    if values.ndim != 2:
        raise CtcasrError(
            f"The decoder takes a matrix of frames by labels, not the shape {values.shape}. "
            "For several matrices, use decode_batch."
        )
    columns = values.shape[1]
    # A tokenizer may list special tokens that its model never outputs.
    if columns > len(alphabet) or any(alphabet.labels[columns:]) or "" not in alphabet.labels[:columns]:
        raise CtcasrError(
            f"The frames have {columns} columns, but there are {len(alphabet)} labels with the blank. "
            "Give one label for each column, in order, and the blank's column as `blank`."
        )
    return values


EMITTED = np.dtype([("label", "i4"), ("start", "i4"), ("end", "i4"), ("peak", "f4")])
"""A label, its first frame, the frame after its last, and its peak probability."""


def spans(alphabet: Alphabet, emitted: np.ndarray) -> list[Span]:
    """Join labels into words."""
    labels = [alphabet.labels[label] for label in emitted["label"].tolist()]
    text = "".join(labels)
    if len(text) > len(labels):  # Give each character of a subword its own record.
        emitted = emitted.repeat(list(map(len, labels)))
    text = BYTES.sub(_join_bytes, text)
    ranges = [match.span() for match in _WORD.finditer(text) if match[0].strip(_FILLER)]
    if _UNSPACED.search(text):
        label_starts = set(accumulate(map(len, labels)))
        ranges = [unit for first, end in ranges for unit in _units(text, first, end, label_starts)]
    if not ranges:
        return []

    timed = _timed_characters(alphabet, text, ranges)
    places, edges = np.flatnonzero(timed), np.array(ranges).T
    first, end = np.searchsorted(places, edges)
    return list(
        map(
            Span,
            [text[start:stop].replace(_FILLER, "") for start, stop in ranges],
            emitted["start"][places[first]].tolist(),
            emitted["end"][places[end - 1]].tolist(),
            (np.add.reduceat(emitted["peak"] * timed, edges[0], dtype=float) / (end - first)).tolist(),
            [False, *(edges[0, 1:] == edges[1, :-1]).tolist()],
        )
    )


def _join_bytes(match: re.Match[str]) -> str:
    """The characters that a run of bytes makes, padded to its length. Stray bytes leave only padding."""
    characters = match[0].encode(errors="surrogateescape").decode(errors="surrogateescape")
    return "".join(
        _FILLER if BYTES.match(character) else character.ljust(len(character.encode()), _FILLER)
        for character in characters
    )


def _units(text: str, first: int, end: int, label_starts: set[int]) -> Iterator[tuple[int, int]]:
    """Cut `text[first:end]` around each label of an unspaced script, keeping punctuation with its letter."""
    previous = ""
    for at in range(first, end):
        character = text[at]
        if character in _OPENERS or character in _FOLLOWERS or unicodedata.category(character)[0] in "PM":
            continue
        cut = at
        while previous and text[cut - 1] in _OPENERS:
            cut -= 1
        if previous and cut in label_starts and _UNSPACED.search(previous + character):
            yield first, cut
            first = cut
        previous = character
    yield first, end


def _timed_characters(alphabet: Alphabet, text: str, ranges: list[tuple[int, int]]) -> np.ndarray:
    """Which characters give a word its times. Punctuation does not, as models write it late in the pause."""
    if not alphabet.is_written:
        return np.frombuffer(text.encode("utf-32-le"), np.uint32) != ord(" ")
    timed = np.zeros(len(text), bool)
    for first, end in ranges:
        letters = [unicodedata.category(character)[0] != "P" for character in text[first:end]]
        timed[first:end] = letters if any(letters) else True
    return timed


def settled(alphabet: Alphabet, emitted: np.ndarray) -> int:
    """How many of the labels come before the last one that starts a new word."""
    labels = emitted["label"].tolist()
    return next((at for at in reversed(range(len(labels))) if alphabet.labels[labels[at]][0] == " "), 0)
