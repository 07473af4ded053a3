"""Opening a recording: libsndfile where it is reliable, FFmpeg (the `av` wheel) for everything else."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from ctcasr.audio.headers import ogg_is_chained, wav_outgrew_header
from ctcasr.core.errors import CtcasrError, log

BLOCK_SAMPLES = 1 << 17
_UNKNOWN_LENGTH = 1 << 60
_LONGEST_DELAY = 3600.0
_EXACT_SEEKERS = ("mp3", "mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm")
_PRE_ROLL = 1.0  # seconds in which a lossy decoder settles after a seek


@dataclass(frozen=True)
class Recording:
    """An open recording. `blocks` yields float32 arrays, frames by channels, from frame `position` on."""

    rate: int
    channels: int
    duration: float | None
    """What the header claims, which may be wrong."""
    blocks: Iterator[np.ndarray]
    position: int = 0


@contextmanager
def open_recording(path: Path, start: float = 0.0) -> Iterator[Recording]:
    """Open `path` at `start` seconds, or earlier if its format cannot seek exactly."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise CtcasrError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        regular = path.is_file()
        if regular and not path.stat().st_size:
            raise CtcasrError(f"{path} is empty (0 bytes). Record or copy it again.")
        if path.suffix.lower() in (".raw", ".pcm") and not file.peek(4).startswith(b"RIFF"):
            raise CtcasrError(f"{path} has no header to give its rate. Use: ctcasr stream --rate HZ < FILE")
        outgrown = regular and wav_outgrew_header(file)
        sound = _open_sndfile(path, start) if regular and not outgrown and not ogg_is_chained(file) else None
        if sound is None:
            if regular:
                file.seek(0)
            container = stack.enter_context(_open_container(path, file, outgrown))
            yield _ffmpeg_recording(path, container, start if regular else 0.0)
        else:
            stack.enter_context(sound)
            first = min(round(start * sound.samplerate), sound.frames)
            blocks = _sndfile_blocks(path, sound, first)
            yield Recording(sound.samplerate, sound.channels, sound.frames / sound.samplerate, blocks, first)


def _open_sndfile(path: Path, start: float) -> soundfile.SoundFile | None:
    """libsndfile stops at the declared length, which is a guess for MP3 and missing in piped files.

    It decodes Opus at a third of FFmpeg's speed, but can seek in it exactly.
    """
    if path.suffix.lower() == ".mp3":
        return None
    try:
        sound = soundfile.SoundFile(path)
    except soundfile.SoundFileError, TypeError, UnicodeError:
        return None
    if sound.format != "MP3" and (start or sound.subtype != "OPUS") and 0 < sound.frames < _UNKNOWN_LENGTH:
        return sound
    sound.close()
    return None


def _sndfile_blocks(path: Path, sound: soundfile.SoundFile, first: int) -> Iterator[np.ndarray]:
    try:
        if first:
            sound.seek(first)
        while len(block := sound.read(BLOCK_SAMPLES // sound.channels, dtype="float32", always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise _damaged(path, error.error_string) from None


def _open_container(path: Path, file: BinaryIO, ignore_length: bool) -> Any:
    import av

    # With no protocol allowed, a playlist cannot make FFmpeg open other files or the network.
    options = {"protocol_whitelist": "none"} | ({"ignore_length": "1"} if ignore_length else {})
    # Before version 19, PyAV refuses tags that are not UTF-8 unless told.
    tags: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        return av.open(file, "r", options=options, **tags)
    except av.FFmpegError, OSError:
        raise CtcasrError(
            f"{path} is not audio in a known format. Use WAV, FLAC, MP3, Ogg, m4a or a video file."
        ) from None


def _ffmpeg_recording(path: Path, container: Any, start: float) -> Recording:
    if not container.streams.audio:
        raise CtcasrError(f"{path} has no audio track.")
    stream = container.streams.audio[0]
    codec = stream.codec_context
    if codec is None or not codec.rate or not codec.channels:
        raise CtcasrError(f"{path} has a codec or sample size that cannot be read. Convert it to 16-bit WAV.")
    duration = container.duration / 1e6 if container.duration else None
    delay = _track_delay(container, stream)
    if start - delay > _PRE_ROLL and container.format.name in _EXACT_SEEKERS:
        frames, skipped = _seek(path, container, stream, start - delay - _PRE_ROLL)
        blocks = _float_blocks(frames, codec, 0)
        return Recording(codec.rate, codec.channels, duration, blocks, round((delay + skipped) * codec.rate))
    blocks = _float_blocks(_frames(path, container, stream), codec, delay)
    return Recording(codec.rate, codec.channels, duration, blocks)


def _seek(path: Path, container: Any, stream: Any, seconds: float) -> tuple[Iterator[Any], float]:
    """The frames from about `seconds` on, and exactly when the first of them starts."""
    import av

    if (first := next(_frames(path, container, stream), None)) is None:
        return iter(()), 0.0
    try:
        container.seek(first.pts + int(seconds / stream.time_base), stream=stream)
    except av.FFmpegError as error:
        raise _damaged(path, error.strerror) from None
    frames = _frames(path, container, stream)
    if (frame := next(frames, None)) is None:
        return frames, (container.duration or 0) / 1e6
    return chain([frame], frames), float((frame.pts - first.pts) * stream.time_base)


def _float_blocks(frames: Iterator[Any], codec: Any, silence: float) -> Iterator[np.ndarray]:
    """`silence` seconds of zeros, then the frames in the rate and channels that the stream began with."""
    import av

    rate, layout, channels = codec.rate, codec.layout, codec.channels
    size = BLOCK_SAMPLES // channels
    zeros = round(silence * rate)
    for done in range(0, zeros, size):
        yield np.zeros((min(size, zeros - done), channels), np.float32)
    for _, alike in groupby(frames, _frame_format):  # joined files and broadcasts change on the way
        resampler = av.AudioResampler("flt", layout, rate)
        for frame in chain(_gathered(alike, size), [None]):
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(-1, channels)


def _gathered(frames: Iterator[Any], size: int) -> Iterator[Any]:
    """Frames of `size` samples, which are far cheaper to convert than a codec's own of some milliseconds."""
    import av

    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        while queue.samples >= size:
            yield queue.read(size)
    if queue.samples:
        yield queue.read()


def _frame_format(frame: Any) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _track_delay(container: Any, stream: Any) -> float:
    """How long a video plays before its sound starts, so that subtitles match the picture."""
    if not container.streams.video or stream.start_time is None or container.start_time is None:
        return 0.0
    delay = float(stream.start_time * stream.time_base) - container.start_time / 1e6
    return delay if 0 < delay < _LONGEST_DELAY else 0.0


def _frames(path: Path, container: Any, stream: Any) -> Iterator[Any]:
    """Decode past damaged packets, as players do."""
    import av

    good = bad = 0
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                bad += 1
                continue
            good += len(frames)
            yield from frames
    except av.FFmpegError as error:
        raise _damaged(path, error.strerror) from None
    if bad and not good:
        raise _damaged(path, "no packet decodes")
    if bad:
        log.warning("%s: skipped %d damaged audio packet(s).", path, bad)


def _damaged(path: Path, reason: str | None) -> CtcasrError:
    return CtcasrError(f"{path} is damaged ({str(reason).rstrip('.')}). Copy or export it again.")
