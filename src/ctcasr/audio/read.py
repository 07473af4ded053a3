"""Any recording as mono float32 samples at a model's rate: whole, or in blocks of bounded size."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ctcasr.audio.containers import AudioFile, audio_name, open_recording
from ctcasr.audio.mixing import mix
from ctcasr.audio.recording import BLOCK_SAMPLES, Recording
from ctcasr.core.errors import CtcasrError

_RATES = range(1_000, 768_001)


def read_audio(
    audio: AudioFile,
    sample_rate: int,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    name: str | None = None,
) -> np.ndarray:
    """The samples from `start` to `end` seconds: one `channel` (counted from 0), or all of them mixed.

    Messages call the recording `name`, which is by default the file's own.
    """
    blocks = read_blocks(audio, sample_rate, start=start, end=end, channel=channel, name=name)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def read_blocks(
    audio: AudioFile,
    sample_rate: int,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    name: str | None = None,
) -> Iterator[np.ndarray]:
    """The samples of `read_audio`, some seconds at a time."""
    name = audio_name(audio, name)
    with open_recording(audio, start, name) as recording:
        blocks = _between(recording, start, end, name)
        yield from to_model_input(
            blocks,
            recording.rate,
            sample_rate,
            channel=channel,
            name=name,
            loudspeakers=recording.loudspeakers,
        )


def read_channels(
    audio: AudioFile,
    sample_rate: int,
    *,
    start: float = 0.0,
    end: float | None = None,
    name: str | None = None,
) -> Iterator[np.ndarray]:
    """Every channel, resampled and not mixed, as blocks of frames by channels."""
    name = audio_name(audio, name)
    with open_recording(audio, start, name) as recording:
        blocks = _finite(_between(recording, start, end, name), name)
        yield from resample(blocks, recording.rate, sample_rate, name=name)


def probe(audio: AudioFile, *, name: str | None = None) -> tuple[int, float | None]:
    """The number of channels, and the length in seconds if the header gives one."""
    with open_recording(audio, name=name) as recording:
        return recording.channels, recording.duration


def array_blocks(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Integer or float samples, mono or with channels on either axis, as blocks of frames by channels."""
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fiu":
        raise CtcasrError(
            f"Samples must be a 1-D or 2-D array of numbers, not {samples.dtype}{samples.shape}."
        )
    frames = (
        samples[:, None] if samples.ndim == 1 else samples.T if len(samples) < samples.shape[1] else samples
    )
    scale = 1.0 if samples.dtype.kind == "f" else 2.0 ** (8 * samples.itemsize - 1)
    centre = 1.0 if samples.dtype.kind == "u" else 0.0
    for first in range(0, len(frames), BLOCK_SAMPLES):
        yield frames[first : first + BLOCK_SAMPLES].astype(np.float32) / scale - centre


def to_model_input(
    blocks: Iterable[np.ndarray],
    rate: int,
    sample_rate: int,
    *,
    channel: int | None = None,
    name: str,
    loudspeakers: Sequence[str] = (),
) -> Iterator[np.ndarray]:
    """Mix and resample blocks of frames by channels. Messages call their source `name`."""
    blocks = _finite(blocks, name)
    mono = mix(blocks, rate, name, loudspeakers) if channel is None else _one_channel(blocks, channel, name)
    return resample(mono, rate, sample_rate, name=name)


def resample(blocks: Iterable[np.ndarray], rate: int, sample_rate: int, *, name: str) -> Iterator[np.ndarray]:
    """Convert blocks of mono samples, or of frames by channels, from `rate` to `sample_rate`."""
    if rate not in _RATES:
        raise CtcasrError(f"{name} has a sample rate of {rate} Hz. Use {_RATES[0]} to {_RATES[-1]} Hz.")
    return iter(blocks) if rate == sample_rate else _resampled(blocks, rate, sample_rate)


def _finite(blocks: Iterable[np.ndarray], name: str) -> Iterator[np.ndarray]:
    for block in blocks:
        if not np.isfinite(block).all():
            raise CtcasrError(f"{name} holds samples that are NaN or infinite. Export it again.")
        yield block


def _between(recording: Recording, start: float, end: float | None, name: str) -> Iterator[np.ndarray]:
    first = round(start * recording.rate)
    last = None if end is None else round(end * recording.rate)
    position = recording.position
    for block in recording.blocks:
        part = block[max(first - position, 0) : None if last is None else max(last - position, 0)]
        if len(part):
            yield part
        position += len(block)
        if last is not None and position >= last:
            return
    if first and position <= first:
        raise CtcasrError(
            f"{name} ends at {position / recording.rate:.2f} s, before the part that starts at {start:g} s. "
            "Check the segment's times."
        )


def _one_channel(blocks: Iterable[np.ndarray], channel: int, name: str) -> Iterator[np.ndarray]:
    for block in blocks:
        channels = block.shape[1]
        if not 0 <= channel < channels:
            raise CtcasrError(f"{name} has {channels} channel(s), so there is no channel {channel} (from 0).")
        yield np.ascontiguousarray(block[:, channel])


def _resampled(blocks: Iterable[np.ndarray], rate: int, sample_rate: int) -> Iterator[np.ndarray]:
    import soxr

    stream = None
    for block in blocks:
        stream = stream or soxr.ResampleStream(rate, sample_rate, math.prod(block.shape[1:]), dtype="float32")
        yield stream.resample_chunk(np.ascontiguousarray(block))
    if stream:
        yield stream.resample_chunk(np.ascontiguousarray(block[:0]), last=True)
