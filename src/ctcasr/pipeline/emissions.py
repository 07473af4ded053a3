"""A whole recording's label probabilities as one run of frames, for alignment, N-best lists and tuning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ctcasr.audio.chunks import Chunk
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.pipeline.sources import AudioSource
from ctcasr.pipeline.workers import ChunkResults, Job

_IMPOSSIBLE = -30.0


@dataclass(frozen=True)
class Emissions:
    """Log-probabilities, frames by labels, and their starts in seconds. Long silences have no frames."""

    log_probs: np.ndarray
    times: np.ndarray
    duration: float


class ChunkFrames(NamedTuple):
    log_probs: np.ndarray
    times: np.ndarray
    after_pause: bool


def emissions_job[Result](
    model: AcousticModel, use: Callable[[Utterance, Emissions], Result]
) -> Job[ChunkFrames, Result]:
    """A job that gives each recording's emissions to `use`."""

    def join(source: AudioSource, chunks: ChunkResults[ChunkFrames]) -> Result:
        frames: list[np.ndarray] = [np.zeros((0, len(model.alphabet)), np.float32)]
        times = [np.zeros(0)]
        for chunk in with_word_breaks(chunks, model.alphabet):
            frames.append(chunk.log_probs.astype(np.float32, copy=False))
            times.append(chunk.times)
        return use(source.utterance, Emissions(np.concatenate(frames), np.concatenate(times), chunks.seconds))

    return Job(model, partial(chunk_frames, model), join)


def chunk_frames(model: AcousticModel, chunk: Chunk) -> ChunkFrames:
    """The frames of a chunk, without those of the context that it shares with its neighbours."""
    log_probs, size = model.log_probs(chunk.samples), model.frame_samples
    last = round((len(chunk.samples) - chunk.tail) / size) if chunk.tail else len(log_probs)
    own = np.arange(round(chunk.lead / size), min(last, len(log_probs)))
    times = np.maximum(chunk.start + own * size, 0) / model.sample_rate
    return ChunkFrames(log_probs[own], times, not chunk.lead)


def with_word_breaks(chunks: Iterable[ChunkFrames], alphabet: Alphabet) -> Iterator[ChunkFrames]:
    """Add a word break at each pause between two chunks, since a model writes no space at the end of one."""
    last = np.zeros(0)
    for chunk in chunks:
        if chunk.after_pause and len(last):
            yield ChunkFrames(word_break(alphabet), last, False)
        yield chunk
        last = chunk.times[-1:]


def word_break(alphabet: Alphabet) -> np.ndarray:
    """One frame that ends a word: a space, or a blank if the labels themselves start the words."""
    frame = np.full((1, len(alphabet)), _IMPOSSIBLE, np.float32)
    space = space_label(alphabet)
    frame[0, alphabet.blank if space is None else space] = 0.0
    return frame


def space_label(alphabet: Alphabet) -> int | None:
    """The label that follows each word, unless the labels are pieces that themselves start the words."""
    return alphabet.labels.index(" ") if " " in alphabet.labels and not alphabet.pieces_start_words else None
