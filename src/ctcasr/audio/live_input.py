"""Live audio from a pipe, as WAV or raw samples, or from a microphone. It is passed on as it arrives."""

import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from queue import SimpleQueue
from typing import Any

import numpy as np
import soundfile

from ctcasr.audio.containers import starts_a_chunk
from ctcasr.core.errors import CtcasrError, log

SAMPLE_FORMATS = {
    "s16le": ("PCM_16", 2),
    "s24le": ("PCM_24", 3),
    "s32le": ("PCM_32", 4),
    "u8": ("PCM_U8", 1),
    "f32le": ("FLOAT", 4),
    "f64le": ("DOUBLE", 8),
    "mulaw": ("ULAW", 1),
    "alaw": ("ALAW", 1),
}
_WAV_CODES = {
    (1, 1): "u8",
    (1, 2): "s16le",
    (1, 3): "s24le",
    (1, 4): "s32le",
    (3, 4): "f32le",
    (3, 8): "f64le",
    (6, 1): "alaw",
    (7, 1): "mulaw",
}
_EXTENSIBLE = 0xFFFE
_LONGEST_HEADER_CHUNK = 1 << 24
_OTHER_CONTAINER = re.compile(
    rb"fLaC|OggS|ID3|FORM|RIFX|\.snd|caff|NIST_|\x1aE\xdf\xa3|....ftyp|\xff.{12,35}(Xing|Info)", re.DOTALL
)


@dataclass(frozen=True)
class Layout:
    """How the bytes of a stream hold its samples."""

    rate: int = 16_000
    channels: int = 1
    sample_format: str = "s16le"

    def __post_init__(self) -> None:
        if self.sample_format not in SAMPLE_FORMATS:
            raise CtcasrError(
                f"Unknown sample format {self.sample_format!r}. Use {', '.join(SAMPLE_FORMATS)}."
            )
        if not 1 <= self.channels <= 256:
            raise CtcasrError(f"A stream has 1 to 256 channels, not {self.channels}.")


def read_pipe(pipe: io.BufferedIOBase, raw: Layout) -> tuple[int, Iterator[np.ndarray]]:
    """Return the rate and blocks of frames by channels. Without a WAV header, the layout is `raw`."""
    head = pipe.read(12)
    if _starts_a_wav(head):
        layout, size = _wav_header(pipe)
        return layout.rate, _blocks(_wav_data(pipe, layout, size), layout)
    head += pipe.read(28)
    if _OTHER_CONTAINER.match(head):
        raise _unsupported("is neither WAV nor raw samples")
    return raw.rate, _blocks(chain([head], _arriving(pipe)), raw)


def _starts_a_wav(head: bytes) -> bool:
    return head[:4] in (b"RIFF", b"RF64") and head[8:] == b"WAVE"


def _wav_header(pipe: io.BufferedIOBase) -> tuple[Layout, int]:
    """Read up to the samples, and return how many bytes of them the header declares."""
    layout = None
    while len(header := pipe.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name == b"data" and layout:
            return layout, size
        if size > _LONGEST_HEADER_CHUNK:
            break
        body = pipe.read(size + size % 2)
        if name == b"fmt " and len(body) >= 16:
            code, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", body)
            code = int.from_bytes(body[24:26], "little") if code == _EXTENSIBLE else code
            if (key := (code, frame_bytes // max(channels, 1))) not in _WAV_CODES:
                raise _unsupported("is a WAV of compressed or unusual samples")
            layout = Layout(rate, channels, _WAV_CODES[key])
    raise _unsupported("has a broken WAV header")


def _wav_data(pipe: io.BufferedIOBase, layout: Layout, size: int) -> Iterator[bytes]:
    """Yield the samples' bytes. Tags, another WAV or more samples may follow the declared `size`."""
    yield from _arriving(pipe, size)
    padding = pipe.read(size % 2)
    while head := pipe.read(8):
        if head[:4] in (b"RIFF", b"RF64") and _starts_a_wav(head := head + pipe.read(4)):
            following, size = _wav_header(pipe)
            if following != layout:
                raise _unsupported("changes its rate, channels or sample format")
            yield from _arriving(pipe, size)
            padding = pipe.read(size % 2)
        elif size and starts_a_chunk(head, _LONGEST_HEADER_CHUNK):
            if head.startswith((b"ID3", b"TAG")):
                return
            length = int.from_bytes(head[4:], "little")
            pipe.read(length + length % 2)
        else:
            yield padding + head
            yield from _arriving(pipe)


def _arriving(pipe: io.BufferedIOBase, limit: float = math.inf) -> Iterator[bytes]:
    while limit and (data := pipe.read1(int(min(limit, 1 << 16)))):
        limit -= len(data)
        yield data


def _blocks(parts: Iterator[bytes], layout: Layout) -> Iterator[np.ndarray]:
    subtype, width = SAMPLE_FORMATS[layout.sample_format]
    frame_bytes, held = width * layout.channels, b""
    for data in parts:
        held += data
        whole = len(held) // frame_bytes * frame_bytes
        if whole:
            yield soundfile.read(
                io.BytesIO(held[:whole]),
                dtype="float32",
                always_2d=True,
                format="RAW",
                subtype=subtype,
                endian="LITTLE",
                samplerate=1,
                channels=layout.channels,
            )[0]
        held = held[whole:]


def _unsupported(fault: str) -> CtcasrError:
    return CtcasrError(
        f"The stream {fault}. Convert it on the way, as in: ffmpeg -i INPUT -f wav - | ctcasr stream"
    )


def read_microphone(device: str | None, channels: int) -> tuple[int, Iterator[np.ndarray]]:
    """The device's own rate, and blocks of frames by channels. Recording starts with the first block."""
    try:
        import sounddevice
    except ImportError:
        raise CtcasrError("The microphone needs an extra. In the clone, run: pip install '.[mic]'") from None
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
