"""Cutting a recording of any length into chunks that a network can take, without its long silences.

A chunk ends at the best pause in reach. Two chunks overlap only where speech or noise leaves no clear pause,
so most samples pass through the network once. The constants here count steps of 20 ms.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from ctcasr.audio.activity import BACKGROUND_STEPS, active_steps, band_powers, step_samples
from ctcasr.audio.loudness import Loudness

_SHORTEST, _LONGEST = 350, 700
_LONGEST_LAST = 1000
"""The last chunk may be longer than the others, so that an ordinary clip reaches the network whole."""
_LONG_SILENCE = 75
_MARGIN = 20
"""This much silence is kept beside speech, for its soft onsets and endings."""
_OVERLAP = 50
"""Overlapping chunks share this much on each side of their cut."""
_CLEAR_PAUSE, _CLEAR_DEPTH = 6, 10 ** (-20 / 10)
"""A pause is clear if its power stays this far below that of the speech, for this long on each side."""
_SURROUNDINGS = 100
_SHORT_CLIP, _PADDING = 100, 15
"""A recording with no more sound than the first gets the second as silence on each side."""
_SHORTEST_WORD, _ONE_WORD = 3, 35
"""A sound of such a length may be speech throughout, with no background for it to rise above."""
_AUDIBLE = 10 ** (-50 / 20)
"""The ends of a short clip count as silence while they stay below this share of its peak."""
_LONGEST_PACKED = 1500


@dataclass(frozen=True)
class Chunk:
    """Samples from position `start` of a recording, which is negative if they begin with padding.

    The first `lead` and the last `tail` samples are only context: they belong to the neighbouring chunks.
    """

    samples: np.ndarray
    start: int
    lead: int = 0
    tail: int = 0
    splices: tuple[tuple[int, int], ...] = ()
    """Where silence was left out: the index of the next sample, and its position in the recording."""
    is_short_clip: bool = False
    """Whether this is a whole recording of a word or two, with padding."""

    def position(self, index: int) -> int:
        """Where a sample of the chunk lies in the recording."""
        passed = bisect_right(self.splices, index, key=lambda splice: splice[0])
        first, position = self.splices[passed - 1] if passed else (0, self.start)
        return position + index - first

    def positions(self, start: int, end: int) -> tuple[int, int]:
        """Where a range of samples lies in the recording. The range is cut short at a splice."""
        end = min([end, *(index for index, _ in self.splices if index > start)])
        return self.position(start), self.position(start) + end - start


class Chunker:
    """Iterates once over the chunks of `blocks`, holding under a minute of audio at a time."""

    def __init__(self, blocks: Iterable[np.ndarray], rate: int, pads_short_clips: bool = True) -> None:
        self._pads_short_clips = pads_short_clips
        self.loudness = Loudness(rate)
        self._blocks = iter(blocks)
        self._rate = rate
        self._step = step_samples(rate)
        self._samples = np.zeros(0, np.float32)
        self._powers = band_powers(self._samples, rate)
        self._dropped = 0  # This many steps came before the two buffers above.
        self._done = 0  # This many steps of the buffers are kept only to measure the background.
        self._ended = False

    @property
    def seconds(self) -> float:
        """How much has been read. After the last chunk, this is the length of the recording."""
        return (self._dropped * self._step + len(self._samples)) / self._rate

    def __iter__(self) -> Iterator[Chunk]:
        self._refill()
        if self._pads_short_clips and self._ended and (clip := self._short_clip()):
            yield clip
            return
        lead = 0
        while True:
            active = active_steps(self._powers)[self._done :]
            speech = np.flatnonzero(active)
            if not len(speech) and self._ended:
                return
            silence = int(speech[0]) if len(speech) else len(active) - BACKGROUND_STEPS
            at_start = self._dropped + self._done == 0
            if not lead and silence > (_LONG_SILENCE if at_start else _MARGIN):
                self._done += silence - _MARGIN
            else:
                end, tail = self._next_cut(speech, len(active))
                yield self._chunk(end, lead, tail)
                self._done += end
                lead = tail
            self._refill()

    def _short_clip(self) -> Chunk | None:
        """A recording of a word or two, with a fixed length of silence on each side.

        Models learn from clips that start and end in silence, and miss a word that is cut tightly. Any
        silence that the clip has is replaced, so its text does not depend on how it was cut.
        """
        levels = np.abs(self._samples)
        audible = levels > _AUDIBLE * levels.max(initial=0)
        if not audible.any():
            return None
        first, last = int(audible.argmax()), len(audible) - int(audible[::-1].argmax())
        steps = (last - first) / self._step
        may_be_speech = _SHORTEST_WORD <= steps <= _ONE_WORD or active_steps(self._powers).any()
        if steps > _SHORT_CLIP or not may_be_speech:
            return None
        # Resampling blurs a cut by some samples. So the ends move inwards to whole steps from the peak, which
        # leaves nearly every clip with the very same samples whether or not silence surrounded it.
        peak, padding = int(levels.argmax()), _PADDING * self._step
        first, last = first + (peak - first) % self._step, last - (last - peak - 1) % self._step
        return Chunk(np.pad(self._samples[first:last], padding), first - padding, is_short_clip=True)

    def _refill(self) -> None:
        """Forget old audio, and read far enough to judge the longest chunk."""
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
        """After how many steps the next chunk ends, and by how many it overlaps the one after."""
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

    def _chunk(self, end: int, lead: int, tail: int) -> Chunk:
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


def packed(chunks: Iterable[Chunk], rate: int) -> Iterator[Chunk]:
    """Join chunks into longer ones that always overlap, for a model that writes punctuation.

    Such a model starts its input with a capital and ends it with a full stop, so it must hear both sides of
    every pause. Long silences are spliced out. Each chunk starts at a pause, and the one before it runs on
    for two seconds past that pause.
    """
    overlap, longest = _OVERLAP * step_samples(rate), _LONGEST_PACKED * step_samples(rate)
    held: list[Chunk] = []
    lead = 0
    for chunk in chunks:
        if chunk.is_short_clip:
            yield chunk
            return
        own = chunk.samples[chunk.lead : len(chunk.samples) - chunk.tail]
        held.append(Chunk(own, chunk.start + chunk.lead))
        while (ends := list(accumulate(len(part.samples) for part in held)))[-1] > longest:
            count = max(bisect_right(ends, longest - 2 * overlap), 1)
            yield _spliced(held, ends[count - 1] + 2 * overlap, lead, overlap)
            held, lead = held[count:], overlap
    if held:
        yield _spliced(held, longest, lead, 0)


def _spliced(parts: list[Chunk], length: int, lead: int, tail: int) -> Chunk:
    """The first `length` samples of the parts, as one chunk."""
    splices, index, position = [], 0, parts[0].start
    for part in parts:
        if part.start != position and index < length:
            splices.append((index, part.start))
        index, position = index + len(part.samples), part.start + len(part.samples)
    samples = np.concatenate([part.samples for part in parts])[:length]
    return Chunk(samples, parts[0].start, lead, tail, tuple(splices))
