"""Live transcription with any CTC model, by running it again on a window that slides along the audio.

Each window holds some seconds of the past, a new chunk and a little look-ahead. Only the chunk's frames go
to the incremental search. Positions are in frames from the start of the stream.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from numbers import Real

import numpy as np

from ctcasr.audio.activity import STEP, active_steps, band_powers
from ctcasr.audio.loudness import Loudness
from ctcasr.audio.read import array_blocks, to_model_input
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import AcousticModel, Frames, Word, join_words
from ctcasr.pipeline.timing import timed_words, widened
from ctcasr.pipeline.transcription import as_plain
from ctcasr.search.results import Search, Span

# These constants are in seconds.
_LONGEST_SETTING = 20.0
_LONGEST_UNSETTLED = 10.0
"""After this much speech without an endpoint, the words that can no longer change are made final."""
_SHORTEST_WINDOW = 1.0
_BOUNDARY_REACH = 0.12
"""A chunk may end this much later than it is due."""


@dataclass(frozen=True)
class LiveOptions:
    """All in seconds. A sound reaches the text at most `chunk + look_ahead` after it is made."""

    chunk: float = 0.32
    look_ahead: float = 0.64
    context: float = 5.0
    endpoint: float = 0.6

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, Real) or not 0 <= float(value) <= _LONGEST_SETTING:
                raise CtcasrError(
                    f"`{field.name}` is in seconds, from 0 to {_LONGEST_SETTING:g}, not {value!r}."
                )


@dataclass(frozen=True)
class Update:
    """The words since the last final update. Final words never change; a partial replaces the last."""

    words: tuple[Word, ...]
    final: bool
    time: float
    """How many seconds of audio had been used."""

    @property
    def text(self) -> str:
        return join_words(self.words)


class LiveTranscriber:
    """Call `feed` with mono samples at the model's rate, then `finish`. Block sizes change nothing."""

    def __init__(
        self,
        model: AcousticModel,
        network: Callable[[np.ndarray], Frames],
        decoder: Search,
        options: LiveOptions,
        plain: bool,
    ) -> None:
        self._model, self._network, self._decoder, self._plain = model, network, decoder, plain
        self._frame_seconds = model.frame_samples / model.sample_rate
        self._chunk = max(self._frames(options.chunk), 1)
        self._look_ahead = self._frames(options.look_ahead)
        self._context = max(self._frames(options.context), self._frames(_SHORTEST_WINDOW))
        self._endpoint = max(self._frames(options.endpoint), 1)
        self._is_spoken = np.array([bool(label.strip(" .,?!")) for label in model.alphabet.labels])
        self._samples = np.zeros(0, np.float32)
        self._loudness = Loudness(model.sample_rate)
        self._samples_measured = 0
        self._first = 0  # The samples that are held start at this frame.
        self._due = self._chunk  # The next chunk ends at this frame.
        self._searched = 0
        self._search = decoder.begin()
        self._origin = 0  # The current search began at this frame.
        self._last_label: int | None = None  # This is None until the search has been given a label.
        self._settled = 0.0  # The last final word ends at this time, in seconds.
        self._partial = ""

    def feed(self, samples: np.ndarray) -> list[Update]:
        rate, size = self._model.sample_rate, self._model.frame_samples
        blocks = to_model_input(array_blocks(np.asarray(samples)), rate, rate, name="The stream")
        self._samples = np.concatenate([self._samples, *blocks])
        updates = []
        while (needed := (self._due + self._look_ahead - self._first) * size) <= len(self._samples):
            updates += self._step(self._samples[:needed])
            self._due += self._chunk
            old = max(self._due - self._chunk - self._context - self._first, 0)
            self._samples, self._first = self._samples[old * size :], self._first + old
        return updates

    def finish(self) -> list[Update]:
        """Use the audio that was still waiting for its look-ahead, and make everything final."""
        if self._may_hold_speech(self._samples):
            self._advance(self._network(self._samples)[self._searched - self._first :])
        return self._end_utterance(self._move_clock(self._samples))

    def _step(self, window: np.ndarray) -> list[Update]:
        now = self._move_clock(window)
        if self._may_hold_speech(window):
            frames = self._network(window)
            self._advance(frames[self._searched - self._first : self._chunk_end(frames.log_probs)])
        else:
            self._searched = self._origin = max(self._due, self._searched)
        if self._last_label is None or self._searched - self._last_label > self._endpoint:
            return self._end_utterance(now)
        updates = []
        unsettled = now - max(self._settled, self._origin * self._frame_seconds)
        if unsettled > _LONGEST_UNSETTLED and (spans := self._search.take()):
            updates.append(self._update(spans, True, now))
            self._partial = ""
        partial = self._search.partial()
        if partial.text != self._partial:
            self._partial = partial.text
            updates.append(self._update(partial.words, False, now))
        return updates

    def _may_hold_speech(self, window: np.ndarray) -> bool:
        """Between utterances, the network is not run until there is voice activity."""
        if self._last_label is not None:
            return True
        new = int((self._searched - self._first) * self._frame_seconds / STEP)
        return bool(active_steps(band_powers(window, self._model.sample_rate))[new:].any())

    def _chunk_end(self, log_probs: np.ndarray) -> int:
        """Where in the window the chunk ends: a little late if that is between two surer blanks.

        The next window may move a label by a frame, so one at the boundary may be lost or doubled.
        """
        due = self._due - self._first
        reach = min(self._frames(_BOUNDARY_REACH), self._look_ahead // 2, self._chunk - 1)
        blanks = np.exp(log_probs[due - 1 : due + reach + 1, self._model.alphabet.blank])
        return due + int(np.argmax(np.round(blanks[:-1] * blanks[1:], 2))) if len(blanks) > 1 else due

    def _advance(self, frames: Frames) -> None:
        labels = np.flatnonzero(self._is_spoken[frames.log_probs.argmax(axis=1)])
        if len(labels):
            self._last_label = self._searched + int(labels[-1])
        self._searched += len(frames)
        if self._last_label is not None:
            self._search.feed(frames)

    def _end_utterance(self, now: float) -> list[Update]:
        updates = []
        if self._last_label is not None:
            spans = self._search.finish().words
            if spans or self._partial:
                updates.append(self._update(spans, True, now))
            self._search, self._last_label, self._partial = self._decoder.begin(), None, ""
        self._origin = self._searched
        return updates

    def _update(self, spans: Iterable[Span], final: bool, now: float) -> Update:
        size, rate = self._model.frame_samples, self._model.sample_rate
        origin = self._origin * size
        words = timed_words(spans, size, rate, lambda start, end: (origin + start, origin + end))
        timed = widened(words, self._loudness, self._settled, now)
        if final and timed:
            self._settled = timed[-1].end
        return Update(as_plain(timed) if self._plain else timed, final, now)

    def _move_clock(self, window: np.ndarray) -> float:
        """Take in the window's new samples, and return the time at its end."""
        new = window[self._samples_measured - self._first * self._model.frame_samples :]
        self._loudness.add(new)
        self._samples_measured += len(new)
        return self._samples_measured / self._model.sample_rate

    def _frames(self, seconds: float) -> int:
        return math.floor(seconds / self._frame_seconds + 0.5)
