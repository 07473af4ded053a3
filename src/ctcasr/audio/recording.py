"""An open recording, whichever library decodes it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctcasr.core.errors import CtcasrError

BLOCK_SAMPLES = 1 << 17


@dataclass(frozen=True)
class Recording:
    """`blocks` yields float32 arrays, frames by channels, from frame `position` on."""

    rate: int
    channels: int
    duration: float | None
    """What the header claims, which may be wrong."""
    blocks: Iterator[np.ndarray]
    position: int = 0
    loudspeakers: tuple[str, ...] = ()
    """FFmpeg's name for each channel, such as `FC` for front centre, if a surround file has them."""


def block_frames(channels: int) -> int:
    """The length of a block. Surround sound gets some seconds, in which the mixer can find the dialogue."""
    return BLOCK_SAMPLES // channels if channels <= 2 else 8 * BLOCK_SAMPLES // channels


def damaged(name: str, reason: str | None) -> CtcasrError:
    return CtcasrError(f"{name} is damaged ({str(reason).rstrip('.')}). Copy or export it again.")
