"""Removing the speech that bleeds from one speaker's channel into the others.

A first pass over the recording finds how each channel leaks into each other one, from the moments when it
alone is loud. A second pass subtracts that leak, frequency by frequency, and then mutes a channel wherever
its own speaker is silent. The muting removes what subtraction cannot, such as the echo of a room.
"""

from collections.abc import Iterable, Iterator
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
_NO_LEAK = 1e-6
_ABOVE_LEAK = 4.0
"""A channel's own speaker is talking when its power is this many times what the leak explains."""
_REMAINDER = 0.25
"""Subtraction may leave this share of a leak's power."""
_ECHO, _HANGOVER = 4, 10
"""A leak is allowed to linger for the first number of hops. The second number is kept around speech."""
_TINY = 1e-12


@dataclass(frozen=True)
class Crosstalk:
    """How the channels of one recording leak into each other."""

    transfer: np.ndarray
    """The complex gain of each leak, by frequency, receiving channel and source channel."""
    floors: np.ndarray
    """By spectrum and channel, the power below which what is left is muted."""

    @classmethod
    def measure(cls, blocks: Iterable[np.ndarray], channels: int, name: str) -> Crosstalk:
        """Read blocks of samples by channels. Messages call the recording `name`."""
        cross = np.zeros((_HOP + 1, channels, channels), complex)
        own = np.full(cross.shape, _TINY)
        powers = [np.zeros((0, channels))]
        for spectra in _spectra(blocks, channels, name):
            squared = spectra.real**2 + spectra.imag**2
            powers.append(power := squared.sum(axis=2) + _TINY)
            for receiver, source in permutations(range(channels), 2):
                # This is weighted least squares. Moments when the receiver's speaker talks count little.
                weights = (power[:, source] > _DOMINANT * power[:, receiver]) / power[:, receiver]
                cross[:, receiver, source] += weights @ (spectra[:, receiver] * spectra[:, source].conj())
                own[:, receiver, source] += weights @ squared[:, source]
        return cls(cross / own, _floors(np.concatenate(powers), name))

    def isolate(self, blocks: Iterable[np.ndarray], channel: int, name: str) -> Iterator[np.ndarray]:
        """One speaker's samples, from the same blocks as were measured."""
        channels = self.floors.shape[1]
        gains = (np.eye(channels)[channel] - self.transfer[:, channel]).T.astype(np.complex64)
        received = done = 0

        def counted() -> Iterator[np.ndarray]:
            nonlocal received
            for block in blocks:
                received += len(block)
                yield block

        carried = np.zeros((1, _HOP), np.float32)
        for spectra in _spectra(counted(), channels, name):
            left = (spectra * gains).sum(axis=1)
            kept = (np.abs(left) ** 2).sum(axis=1) >= self.floors[done : done + len(spectra), channel]
            windows = np.fft.irfft(left * kept[:, None]) * _WINDOW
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


def _floors(powers: np.ndarray, name: str) -> np.ndarray:
    """A channel is muted far from where it holds more than the leak. Nearby, only what is weaker is muted."""
    loud = powers > _LOUD * np.percentile(powers, 99, axis=0) + 2 * _TINY
    leaked, explained = np.zeros_like(powers), np.zeros_like(powers)
    for receiver, source in permutations(range(powers.shape[1]), 2):
        ratios = powers[:, receiver] / powers[:, source]
        if loud[:, source].any() and np.abs(np.log(ratios[loud[:, source]])).max() < np.log(_DOMINANT) / 2:
            raise CtcasrError(f"The channels of {name} hold the same sound. Leave out `speakers`.")
        alone = loud[:, source] & (ratios < 1 / _DOMINANT)
        # The lower quartile is little affected by the moments when both speakers talk.
        if alone.any() and (leak := np.percentile(ratios[alone], 25)) > _NO_LEAK:
            recent = np.convolve(powers[:, source], np.ones(_ECHO))[: len(powers)]
            typical = np.median(powers[alone, source]) / _ABOVE_LEAK
            leaked[:, receiver] += leak * recent / _ECHO
            explained[:, receiver] += leak * np.maximum(recent, typical)
    talking = powers > _ABOVE_LEAK * explained
    near = [np.convolve(column, np.ones(2 * _HANGOVER + 1))[_HANGOVER:-_HANGOVER] for column in talking.T]
    return np.where(np.stack(near, axis=1) > 0, _REMAINDER * leaked, np.inf)
