"""Mixing channels to mono so that the speech survives."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ctcasr.core.errors import log

_CANCELLED = 0.02
"""A mix has cancelled itself below this share of the power that unrelated channels would give."""
_POWER_SAMPLES = 2000
"""About this many samples of a block are enough to measure its power."""
_ANALYSIS_RATE = 4000
_FRAME = 200  # samples at the analysis rate
_MEMORY = 10 * _ANALYSIS_RATE
_ACTIVE = 3.0
"""A frame is active if it has this many times the power of its channel's background."""
_FEWEST_ACTIVE_FRAMES = 3
_FAINT = 0.01
"""A channel with less than this share of the loudest one's power does not hold the main speech."""
_STEADY_GAIN = 0.03
_UNDER_DIALOGUE = 0.04
"""The amplitude that each other channel may have, against the centre's, while the centre speaks."""


def mix(
    blocks: Iterable[np.ndarray], rate: int, name: str, loudspeakers: Sequence[str] = ()
) -> Iterator[np.ndarray]:
    """Mix blocks of frames by channels. Two channels count alike, and more are weighted towards speech."""
    balance, warned = _Balance(rate, loudspeakers), False
    for block in blocks:
        channels = block.shape[1]
        if channels == 1:
            yield np.ascontiguousarray(block[:, 0])
            continue
        gains = balance.gains(block.T) if channels > 2 else np.ones(channels, np.float32)
        # A matrix product would start BLAS's own threads, whatever number the user chose.
        mono = np.zeros(len(block), np.float32)
        for samples, gain in zip(block.T, gains / channels, strict=True):
            mono += samples * gain
        step = len(block) // _POWER_SAMPLES | 1
        powers = np.square(block[::step] * gains).sum(axis=0)
        if np.square(mono[::step]).sum() < _CANCELLED * powers.sum() / channels**2:
            if not warned:
                log.warning("%s: the channels cancel each other, so only one is used.", name)
            warned = True
            mono = block[:, np.argmax(powers >= powers.max() / 2)].copy()
        yield mono


class _Balance:
    """A gain for each of three or more channels, judged from the last ten seconds.

    A film has its dialogue in the centre, but a recorder with a microphone on each channel may write the
    same layout. So no channel is dropped for its name. It is turned down if it holds only a steady sound
    while another holds more, or if it is loud while the centre speaks.
    """

    def __init__(self, rate: int, loudspeakers: Sequence[str]) -> None:
        self._step = max(rate // _ANALYSIS_RATE, 1)
        self._loudspeakers = loudspeakers
        self._recent: np.ndarray | None = None

    def gains(self, rows: np.ndarray) -> np.ndarray:
        """The gains for the next block, which is channels by frames."""
        gains = np.ones(len(rows), np.float32)
        powers = self._frame_powers(rows)
        if powers.shape[1] <= _FEWEST_ACTIVE_FRAMES:
            return gains
        active = powers > _ACTIVE * np.quantile(powers, 0.1, axis=1, keepdims=True)
        varies = active.sum(axis=1) >= _FEWEST_ACTIVE_FRAMES
        peaks = powers.max(axis=1)
        speaks = varies & (peaks >= _FAINT * peaks.max())
        if speaks.any():
            gains[~varies] = _STEADY_GAIN
        centre = self._centre(len(rows))
        if centre is not None and speaks[centre]:
            speech = active[centre] & (powers[centre] >= _FAINT * peaks[centre])
            levels = np.median(powers[:, speech], axis=1)
            gains = np.minimum(gains, _UNDER_DIALOGUE * np.sqrt(levels[centre] / np.maximum(levels, 1e-20)))
            gains[centre] = 1.0
        return gains

    def _centre(self, channels: int) -> int | None:
        """Without names, players take six or eight channels for 5.1 or 7.1."""
        if len(self._loudspeakers) == channels:
            return self._loudspeakers.index("FC") if "FC" in self._loudspeakers else None
        return 2 if channels in (6, 8) else None

    def _frame_powers(self, rows: np.ndarray) -> np.ndarray:
        """The power of each channel in each recent frame. Taking differences removes rumble."""
        new = np.diff(rows[:, :: self._step].copy())
        recent = new if self._recent is None else np.concatenate([self._recent, new], axis=1)
        self._recent = recent = recent[:, -max(_MEMORY, new.shape[1]) :]
        count = recent.shape[1] // _FRAME
        frames = recent[:, recent.shape[1] - count * _FRAME :].reshape(len(rows), count, _FRAME)
        return np.einsum("cfs,cfs->cf", frames, frames)
