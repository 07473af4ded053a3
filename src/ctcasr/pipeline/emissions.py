"""A whole recording's label probabilities as one run of frames, for alignment, N-best lists and tuning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ctcasr.audio.chunks import Chunk
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.pipeline.sources import Source
from ctcasr.pipeline.workers import Job, Parts, Result

_IMPOSSIBLE = -30.0


@dataclass(frozen=True)
class Emissions:
    """Log-probabilities, frames by labels, and their starts in seconds. Long silences have no frames."""

    log_probs: np.ndarray
    times: np.ndarray
    duration: float


class PieceFrames(NamedTuple):
    log_probs: np.ndarray
    times: np.ndarray
    after_pause: bool


def emissions_job(
    model: AcousticModel, use: Callable[[Utterance, Emissions], Result]
) -> Job[PieceFrames, Result]:
    def join(source: Source, parts: Parts[PieceFrames]) -> Result:
        frames: list[np.ndarray] = [np.zeros((0, len(model.alphabet)), np.float32)]
        times = [np.zeros(0)]
        for part in with_word_breaks(parts, model.alphabet):
            frames.append(part.log_probs.astype(np.float32, copy=False))
            times.append(part.times)
        return use(source.utterance, Emissions(np.concatenate(frames), np.concatenate(times), parts.seconds))

    return Job(model.sample_rate, partial(piece_frames, model), join)


def piece_frames(model: AcousticModel, piece: Chunk) -> PieceFrames:
    """The frames of a piece, without those of the context that it shares with its neighbours."""
    log_probs, size = model.log_probs(piece.samples), model.frame_samples
    last = round((len(piece.samples) - piece.tail) / size) if piece.tail else len(log_probs)
    own = np.arange(round(piece.lead / size), min(last, len(log_probs)))
    return PieceFrames(log_probs[own], (piece.start + own * size) / model.sample_rate, not piece.lead)


def with_word_breaks(parts: Iterable[PieceFrames], alphabet: Alphabet) -> Iterator[PieceFrames]:
    """A model writes no space at the end of a piece, so add one at each pause between two pieces."""
    last = np.zeros(0)
    for part in parts:
        if part.after_pause and len(last):
            yield PieceFrames(word_break(alphabet), last, False)
        yield part
        last = part.times[-1:]


def word_break(alphabet: Alphabet) -> np.ndarray:
    """One frame that ends a word: a space, or a blank if the labels themselves start the words."""
    frame = np.full((1, len(alphabet)), _IMPOSSIBLE, np.float32)
    space = space_label(alphabet)
    frame[0, alphabet.blank if space is None else space] = 0.0
    return frame


def space_label(alphabet: Alphabet) -> int | None:
    """The label that follows each word, unless the labels are pieces that themselves start the words."""
    return alphabet.labels.index(" ") if " " in alphabet.labels and not alphabet.pieces_start_words else None
