"""Removing the speech that bleeds from one speaker's channel into the others.

A first pass over the recording finds how each channel leaks into each other one, from the moments when it
alone is loud. That leak is subtracted, frequency by frequency. A second pass measures what is left,
such as the echo of a room, so that a channel can be muted wherever it holds no more than that.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, permutations

import numpy as np

from ctcasr.core.errors import CtcasrError

_HOP = 512
"""Each spectrum covers twice this many samples. At 16 kHz that is 64 ms, far more than a leak's delay."""
_WINDOW = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP)).astype(np.float32)
_DOMINANT = 2.0
"""A channel with this many times the power of another is taken to be the source of what both hold."""
_LOUD = 0.01
"""A spectrum counts as speech if it has this share of the power of the channel's loud spectra."""
_ABOVE_LEAK = 4.0
"""A channel's own speaker is talking when its power is this many times what the leak explains."""
_LEAST_REMAINDER = 0.01
"""Subtraction is assumed to leave at least this share of a leak's power."""
_ECHO, _HANGOVER = 4, 10
"""A leak is allowed to linger for the first number of hops. The second number is kept around speech."""
_TINY = 1e-12


@dataclass(frozen=True)
class Crosstalk:
    """How the channels of one recording leak into each other."""

    unmixing: np.ndarray
    """Complex gains that subtract the leaks, by speaker, channel and frequency."""
    speaking: np.ndarray
    """Whether each speaker is talking, by spectrum and speaker."""

    @classmethod
    def measure(cls, read: Callable[[], Iterable[np.ndarray]], channels: int, name: str) -> Crosstalk:
        """`read` gives the recording as blocks of samples by channels. Messages call it `name`."""
        cross = np.zeros((channels, channels, _HOP + 1), complex)
        own = np.full(cross.shape, _TINY)
        for spectra in _spectra(read(), channels, name):
            power = _power(spectra)
            for receiver, source in permutations(range(channels), 2):
                # This is weighted least squares. Moments when the receiver's speaker talks count little.
                weights = (power[:, source] > _DOMINANT * power[:, receiver]) / power[:, receiver]
                cross[receiver, source] += weights @ (spectra[:, receiver] * spectra[:, source].conj())
                own[receiver, source] += weights @ np.abs(spectra[:, source]) ** 2
        unmixing = (np.eye(channels)[:, :, None] - cross / own).astype(np.complex64)
        unmixed = (np.einsum("scf,tcf->tsf", unmixing, each) for each in _spectra(read(), channels, name))
        subtracted = (np.abs(cross) ** 2 / own).sum(axis=2) / own.sum(axis=2)
        powers = np.concatenate(list(map(_power, unmixed)))
        return cls(unmixing, _speaking(powers, _LEAST_REMAINDER * subtracted, name))

    def isolate(self, blocks: Iterable[np.ndarray], channel: int, name: str) -> Iterator[np.ndarray]:
        """One speaker's samples, from the same recording as was measured."""
        received = done = 0

        def counted() -> Iterator[np.ndarray]:
            nonlocal received
            for block in blocks:
                received += len(block)
                yield block

        carried = np.zeros((1, _HOP), np.float32)
        for spectra in _spectra(counted(), len(self.unmixing), name):
            kept = self.speaking[done : done + len(spectra), channel, None]
            windows = np.fft.irfft((spectra * self.unmixing[channel]).sum(axis=1) * kept) * _WINDOW
            samples = (windows[:, :_HOP] + np.concatenate([carried, windows[:-1, _HOP:]])).ravel()
            start = (done - 1) * _HOP  # The first window starts a hop before the recording.
            yield samples[max(-start, 0) : max(received - start, 0)]
            carried, done = windows[-1:, _HOP:], done + len(spectra)


def _spectra(blocks: Iterable[np.ndarray], channels: int, name: str) -> Iterator[np.ndarray]:
    """Half-overlapping spectra that cover every sample twice, by time, channel and frequency."""
    held = np.zeros((_HOP, channels), np.float32)
    for block in chain(blocks, [np.zeros((2 * _HOP, channels), np.float32)]):
        if block.shape[1] != channels:
            raise CtcasrError(
                f"{name} has {block.shape[1]} channel(s), but `speakers` has {channels} name(s). "
                "Each speaker needs a channel of their own."
            )
        held = np.concatenate([held, block])
        if len(held) >= 2 * _HOP:
            windows = np.lib.stride_tricks.sliding_window_view(held, 2 * _HOP, axis=0)[::_HOP]
            yield np.fft.rfft(windows * _WINDOW)
            held = held[len(windows) * _HOP :]


def _power(spectra: np.ndarray) -> np.ndarray:
    return (spectra.real**2 + spectra.imag**2).sum(axis=2, dtype=float) + _TINY


def _speaking(powers: np.ndarray, least_leaks: np.ndarray, name: str) -> np.ndarray:
    """Where each channel holds more than is left of the leaks, with the softer sounds close to that."""
    loud = powers > _LOUD * np.percentile(powers, 99, axis=0) + 2 * _TINY
    leaked, typical = np.zeros_like(powers), np.zeros(powers.shape[1])
    for receiver, source in permutations(range(powers.shape[1]), 2):
        ratios = powers[:, receiver] / powers[:, source]
        if loud[:, source].any() and np.abs(np.log(ratios[loud[:, source]])).max() < np.log(_DOMINANT) / 2:
            raise CtcasrError(f"The channels of {name} hold the same sound. Leave out `speakers`.")
        if (alone := loud[:, source] & (ratios < 1 / _DOMINANT)).any():
            # The lower quartile is little affected by the moments when both speakers talk.
            leak = max(np.percentile(ratios[alone], 25), least_leaks[receiver, source])
            leaked[:, receiver] += leak * np.convolve(powers[:, source], np.ones(_ECHO))[: len(powers)]
            typical[receiver] += leak * np.median(powers[alone, source])
    talking = powers > _ABOVE_LEAK * np.maximum(leaked, typical)
    near = [np.convolve(column, np.ones(2 * _HANGOVER + 1))[_HANGOVER:-_HANGOVER] for column in talking.T]
    return (np.stack(near, axis=1) > 0) & (powers > leaked)
