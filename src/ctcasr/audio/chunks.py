"""Cutting a recording of any length into pieces that a network can take, without its long silences.

A piece ends at the best pause in reach. Only where speech or noise leaves no clear pause do two pieces
overlap, so most samples pass through the network once. Lengths here are in steps of 20 ms.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ctcasr.audio.activity import BACKGROUND_STEPS, active_steps, band_powers, step_samples
from ctcasr.audio.loudness import Loudness

_SHORTEST, _LONGEST = 350, 700
_LONGEST_LAST = 1000  # an ordinary clip reaches the network whole
_LONG_SILENCE = 75
_MARGIN = 20  # kept beside speech, for its soft onsets and endings
_OVERLAP = 50  # on each side of a cut that is not in a clear pause
_CLEAR_PAUSE, _CLEAR_DEPTH = 6, 10 ** (-20 / 10)  # this far each way, this much below the speech around it
_SURROUNDINGS = 100


@dataclass(frozen=True)
class Chunk:
    """Samples from position `start` of a recording. The first `lead` and the last `tail` are only context:
    they belong to the pieces before and after.
    """

    samples: np.ndarray
    start: int
    lead: int = 0
    tail: int = 0


class Chunker:
    """Iterates once over the pieces of `blocks`, holding under a minute of audio at a time."""

    def __init__(self, blocks: Iterable[np.ndarray], rate: int) -> None:
        self.loudness = Loudness(rate)
        self._blocks = iter(blocks)
        self._rate = rate
        self._step = step_samples(rate)
        self._samples = np.zeros(0, np.float32)
        self._powers = band_powers(self._samples, rate)
        self._dropped = 0  # steps before the two buffers
        self._done = 0  # steps of the buffers that are only history
        self._ended = False

    @property
    def seconds(self) -> float:
        """How much has been read: after the last piece, the length of the recording."""
        return (self._dropped * self._step + len(self._samples)) / self._rate

    def __iter__(self) -> Iterator[Chunk]:
        lead = 0
        while True:
            self._refill()
            active = active_steps(self._powers)[self._done :]
            speech = np.flatnonzero(active)
            if not len(speech) and self._ended:
                return
            silence = int(speech[0]) if len(speech) else len(active) - BACKGROUND_STEPS
            untouched = self._dropped + self._done == 0
            if not lead and silence > (_LONG_SILENCE if untouched else _MARGIN):
                self._done += silence - _MARGIN
                continue
            end, tail = self._next_cut(speech, len(active))
            yield self._piece(end, lead, tail)
            self._done += end
            lead = tail

    def _refill(self) -> None:
        """Forget old audio, and read far enough to judge the longest piece."""
        old = max(self._done - BACKGROUND_STEPS, 0)
        self._dropped += old
        self._done -= old
        parts = [self._samples[old * self._step :]]
        missing = (self._done + _LONGEST_LAST + BACKGROUND_STEPS) * self._step - len(parts[0])
        while missing > 0 and not self._ended:
            block = next(self._blocks, None)
            self._ended = block is None
            if block is not None:
                self.loudness.add(block)
                parts.append(block)
                missing -= len(block)
        self._samples = np.concatenate(parts)
        known = self._powers[old:]
        new = band_powers(self._samples[len(known) * self._step :], self._rate)
        self._powers = np.concatenate([known, new])

    def _next_cut(self, speech: np.ndarray, available: int) -> tuple[int, int]:
        """After how many steps the next piece ends, and by how many it overlaps the one after."""
        marks = np.append(speech if len(speech) else 0, available)
        silences = marks[:-1][np.diff(marks) > _LONG_SILENCE]
        reach = _LONGEST_LAST if self._ended and available <= _LONGEST_LAST else _LONGEST
        if len(silences) and silences[0] < reach:
            return int(silences[0]) + _MARGIN, 0
        if available <= reach:
            return available, 0
        power = self._powers[self._done : self._done + _LONGEST_LAST].sum(axis=1, dtype=np.float64) + 1e-20
        cut = _best_pause(power)
        return cut, 0 if _is_clear(power, cut) else _OVERLAP

    def _piece(self, end: int, lead: int, tail: int) -> Chunk:
        first, last = self._done - lead, self._done + end + tail
        stop = None if last >= len(self._powers) else last * self._step
        samples = self._samples[first * self._step : stop].copy()
        return Chunk(samples, (self._dropped + first) * self._step, lead * self._step, tail * self._step)


def _best_pause(power: np.ndarray) -> int:
    """The middle of the quietest half second, measured against the seconds around it."""
    near = np.convolve(power, np.hanning(31) ** 2, mode="same")
    around = np.convolve(power, np.ones(2 * _SURROUNDINGS + 1), mode="same")
    return _SHORTEST + int(np.argmin((near / around)[_SHORTEST:_LONGEST]))


def _is_clear(power: np.ndarray, cut: int) -> bool:
    speech = min(power[cut - _SURROUNDINGS : cut].mean(), power[cut : cut + _SURROUNDINGS].mean())
    return bool(power[cut - _CLEAR_PAUSE : cut + _CLEAR_PAUSE].max() < _CLEAR_DEPTH * speech)
