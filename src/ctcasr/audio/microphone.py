"""Live audio from a microphone, through the `mic` extra (sounddevice)."""

from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any

import numpy as np

from ctcasr.core.errors import CtcasrError, log


def read_microphone(device: str | None, channels: int) -> tuple[int, Iterator[np.ndarray]]:
    """The device's own rate, and blocks of frames by channels. Recording starts with the first block."""
    try:
        import sounddevice
    except ImportError:
        raise CtcasrError("The microphone needs an extra: pip install 'ctcasr[mic]'") from None
    except OSError:
        raise CtcasrError("The microphone needs PortAudio. On Debian: apt install libportaudio2") from None

    # Blocks wait in a queue, so that none is lost while the model is busy.
    blocks: SimpleQueue[np.ndarray] = SimpleQueue()
    try:
        stream = sounddevice.InputStream(
            device=int(device) if device and device.isdecimal() else device,
            channels=channels,
            dtype="float32",
            callback=lambda block, *_: blocks.put(block.copy()),
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise CtcasrError(
            f"Cannot open the microphone ({reason}). List devices with: python -m sounddevice"
        ) from None
    return round(stream.samplerate), _record(stream, blocks)


def _record(stream: Any, blocks: SimpleQueue[np.ndarray]) -> Iterator[np.ndarray]:
    with stream:
        log.info("Listening. Press Ctrl-C to stop.")
        while True:
            yield blocks.get()
