"""Telling by content whether two clips hold the same speech, so that test data stays out of training."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from math import inf
from pathlib import Path

import numpy as np

from ctcasr.audio.read import read_audio
from ctcasr.core.errors import CtcasrError
from ctcasr.core.hashing import file_sha256
from ctcasr.core.types import Utterance
from ctcasr.text.normalize import normalize_basic_batch

_RATE = 4000
"""Waveforms are compared below 2 kHz, which every speech codec preserves."""
_COMPARED_SECONDS = 30
_ENVELOPE_POINTS = 32
_CANDIDATES, _SIMILAR_ENVELOPE = 3, 0.9
_SAME_WAVEFORM = 0.95
"""The least correlation of a copy with its original. Two takes of a word by one speaker average 0.3."""


def content_hash(path: Path) -> str:
    """The hash of a recording's bytes, or an empty string if it cannot be read."""
    try:
        return file_sha256(path) if path.is_file() else ""
    except OSError:
        return ""


def find_copies(clips: Sequence[Utterance], held_out: Sequence[Utterance]) -> list[bool]:
    """For each clip, whether it holds the sound of a held-out clip, whatever the files are called.

    That is so if the two overlap in files with the same bytes. It is also so if their waveforms match, as
    they do after a change of format, rate or volume. Waveforms are compared only if the transcripts have the
    same words or the clip has none, so most audio is never decoded.
    """
    in_file, with_text = defaultdict(list), defaultdict(list)
    for number, (other, text) in enumerate(zip(held_out, _words(held_out), strict=True)):
        in_file[content_hash(other.audio)].append(other)
        with_text[text].append(number)
    in_file.pop("", None)
    with_text[""] = list(range(len(held_out)))
    waveforms = _HeldOutWaveforms(held_out)
    return [
        any(_overlap(clip, other) for other in in_file.get(content_hash(clip.audio), ()))
        or waveforms.match(clip, with_text.get(text, []))
        for clip, text in zip(clips, _words(clips), strict=True)
    ]


def _words(clips: Sequence[Utterance]) -> list[str]:
    return normalize_basic_batch([clip.text or "" for clip in clips])


def _overlap(one: Utterance, other: Utterance) -> bool:
    """Whether two parts of a recording share more than the margins that neighbouring segments often do."""
    if None not in (one.channel, other.channel) and one.channel != other.channel:
        return False
    ends = [inf if part.end is None else part.end for part in (one, other)]
    shorter = min(ends[0] - one.start, ends[1] - other.start)
    return min(ends) - max(one.start, other.start) > min(1.0, shorter / 2)


class _HeldOutWaveforms:
    """Envelopes pick the few held-out clips that are worth a comparison of waveforms."""

    def __init__(self, held_out: Sequence[Utterance]) -> None:
        self._envelopes = np.full((len(held_out), _ENVELOPE_POINTS), np.nan, np.float32)
        self._samples = lru_cache(maxsize=256)(lambda number: _samples(held_out[number]))

    def match(self, clip: Utterance, numbers: list[int]) -> bool:
        """Whether the clip has the waveform of one of the held-out clips with these numbers."""
        if not numbers:
            return False
        rows, samples = np.array(numbers), _samples(clip)
        for number in rows[np.isnan(self._envelopes[rows, 0])]:
            self._envelopes[number] = _envelope(self._samples(number))
        similarity = self._envelopes[rows] @ _envelope(samples)
        return any(
            _correlation(samples, self._samples(rows[place])) >= _SAME_WAVEFORM
            for place in np.argsort(-similarity)[:_CANDIDATES]
            if similarity[place] >= _SIMILAR_ENVELOPE
        )


def _samples(clip: Utterance) -> np.ndarray:
    """The first difference of the samples, in which hum and a voice's pitch weigh less than its formants."""
    end = min(clip.start + _COMPARED_SECONDS, inf if clip.end is None else clip.end)
    try:
        return np.diff(read_audio(clip.audio, _RATE, start=clip.start, end=end, channel=clip.channel))
    except CtcasrError:  # Whoever goes on to use the clip reports it.
        return np.zeros(0, np.float32)


def _envelope(samples: np.ndarray) -> np.ndarray:
    """The loudness over time as a unit vector. It leaves out the quiet ends, so padding has no effect."""
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    if not len(energy) or not energy[-1] > 0:
        return np.zeros(_ENVELOPE_POINTS)
    first, last = np.searchsorted(energy, [0.01 * energy[-1], 0.99 * energy[-1]])
    shares = np.diff(energy[np.linspace(first, last, _ENVELOPE_POINTS + 1).astype(int)])
    return np.sqrt(shares / (shares.sum() + 1e-30))


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    """The normalised cross-correlation at the best delay, which is found to a quarter of a sample."""
    size = 1 << (len(one) + len(other)).bit_length()
    products = np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size).conj(), 4 * size) * 4
    return float(np.abs(products).max() / (np.linalg.norm(one) * np.linalg.norm(other)))
