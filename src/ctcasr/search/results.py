"""What every search takes and returns. Positions are frames, and scores are natural logs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames


class Span(NamedTuple):
    """A word whose labels lie in the frames `start:end`. `confidence` is their mean peak probability."""

    word: str
    start: int
    end: int
    confidence: float


@dataclass(frozen=True)
class Hypothesis:
    words: tuple[Span, ...]
    acoustic: float
    """The probability of the text, summed over the alignments that the search kept.

    This and `lm` are NaN after a search of `heads/`, which keeps only the total.
    """
    lm: float
    """Unweighted, with the sentence end. A word that the LM lacks is priced by its spelling."""
    score: float
    """`acoustic + lm_weight * lm + word_bonus * len(words)`, plus the letter prior and hotword bonuses.

    With `length_norm`, that is divided by the number of characters.
    """

    @property
    def text(self) -> str:
        return " ".join([span.word for span in self.words])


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
    texts = [alphabet.labels[label] for label in emitted["label"].tolist()]
    text = "".join(texts)
    if len(text) > len(texts):  # subwords: give each character its own copy
        emitted = emitted.repeat(list(map(len, texts)))
    in_word = np.frombuffer(f" {text} ".encode("utf-32-le"), np.uint32) != ord(" ")
    edges = (in_word[1:] != in_word[:-1]).nonzero()[0]
    first, end = edges[::2], edges[1::2]
    confidence = np.add.reduceat(emitted["peak"] * in_word[1:-1], first, dtype=float) / (end - first)
    columns = emitted["start"][first].tolist(), emitted["end"][end - 1].tolist(), confidence.tolist()
    return list(map(Span._make, zip(filter(None, text.split(" ")), *columns, strict=True)))


def settled(alphabet: Alphabet, emitted: np.ndarray) -> int:
    """How many of the labels come before the last one that starts a new word."""
    labels = emitted["label"].tolist()
    return next((at for at in reversed(range(len(labels))) if alphabet.labels[labels[at]][0] == " "), 0)
