"""Opening a recording: libsndfile where it is reliable, FFmpeg (the `av` wheel) for everything else."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from ctcasr.audio.headers import ogg_is_chained, wav_outgrew_header
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.outputs import note_input

type AudioFile = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
"""A recording's path, its bytes, or an open binary file, which is read from its start if it can seek."""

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


def audio_name(audio: AudioFile, name: str | None = None) -> str:
    """What messages call a recording: `name` if it is given, else the file's own name."""
    own = os.fspath(audio) if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    return name or (own if isinstance(own, str) else "The audio")


@contextmanager
def open_recording(audio: AudioFile, start: float = 0.0, name: str | None = None) -> Iterator[Recording]:
    """Open a recording at `start` seconds, or earlier if its format cannot seek exactly."""
    name = audio_name(audio, name)
    with ExitStack() as stack:
        file = stack.enter_context(_open_file(audio, name))
        regular = file.seekable()
        if regular and not file.seek(0, os.SEEK_END):
            raise CtcasrError(f"{name} is empty (0 bytes). Record or copy it again.")
        if regular and name.lower().endswith((".raw", ".pcm")):
            file.seek(0)
            if file.read(4) != b"RIFF":
                raise CtcasrError(
                    f"{name} has no header to give its rate. Use: ctcasr stream --rate HZ < FILE"
                )
        outgrown = regular and wav_outgrew_header(file)
        sound = None
        if regular and not outgrown and not ogg_is_chained(file) and not name.lower().endswith(".mp3"):
            file.seek(0)
            sound = _open_sndfile(Path(audio) if isinstance(audio, str | os.PathLike) else file, start)
        if sound is None:
            if regular:
                file.seek(0)
            container = stack.enter_context(_open_container(name, file, outgrown))
            yield _ffmpeg_recording(name, container, start if regular else 0.0)
        else:
            stack.enter_context(sound)
            first = min(round(start * sound.samplerate), sound.frames)
            blocks = _sndfile_blocks(name, sound, first)
            yield Recording(sound.samplerate, sound.channels, sound.frames / sound.samplerate, blocks, first)


def _open_file(audio: AudioFile, name: str) -> AbstractContextManager[BinaryIO]:
    """A binary file for any kind of input. A file that the caller opened is left open."""
    if isinstance(audio, bytes | bytearray | memoryview):
        return io.BytesIO(audio)
    if isinstance(audio, str | os.PathLike):
        note_input(Path(audio))
        try:
            return Path(audio).open("rb")
        except OSError as error:
            raise CtcasrError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    if not hasattr(audio, "seekable"):
        raise CtcasrError(f"Audio must be a path, bytes or an open file, not {type(audio).__name__}.")
    if isinstance(audio, io.TextIOBase) or audio.closed or not audio.readable():
        raise CtcasrError(f"{name} is not open for reading bytes. Open it with the mode 'rb'.")
    return nullcontext(audio)


def _open_sndfile(source: Path | BinaryIO, start: float) -> soundfile.SoundFile | None:
    """libsndfile stops at the declared length, which is a guess for MP3 and missing in piped files.

    It decodes Opus at a third of FFmpeg's speed, but can seek in it exactly.
    """
    try:
        sound = soundfile.SoundFile(source, "r")
    except soundfile.SoundFileError, TypeError, UnicodeError:
        return None
    if sound.format != "MP3" and (start or sound.subtype != "OPUS") and 0 < sound.frames < _UNKNOWN_LENGTH:
        return sound
    sound.close()
    return None


def _sndfile_blocks(name: str, sound: soundfile.SoundFile, first: int) -> Iterator[np.ndarray]:
    try:
        if first:
            sound.seek(first)
        while len(block := sound.read(BLOCK_SAMPLES // sound.channels, dtype="float32", always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise _damaged(name, error.error_string) from None


def _open_container(name: str, file: BinaryIO, ignore_length: bool) -> Any:
    import av

    # With no protocol allowed, a playlist cannot make FFmpeg open other files or the network.
    options = {"protocol_whitelist": "none"} | ({"ignore_length": "1"} if ignore_length else {})
    try:
        return av.open(file, "r", options=options)
    except av.FFmpegError, OSError:
        raise CtcasrError(
            f"{name} is not audio in a known format. Use WAV, FLAC, MP3, Ogg, m4a or a video file."
        ) from None


def _ffmpeg_recording(name: str, container: Any, start: float) -> Recording:
    if not container.streams.audio:
        raise CtcasrError(f"{name} has no audio track.")
    stream = container.streams.audio[0]
    codec = stream.codec_context
    if codec is None or not codec.rate or not codec.channels:
        raise CtcasrError(f"{name} has a codec or sample size that cannot be read. Convert it to 16-bit WAV.")
    duration = container.duration / 1e6 if container.duration else None
    delay = _track_delay(container, stream)
    if start - delay > _PRE_ROLL and container.format.name in _EXACT_SEEKERS:
        frames, skipped = _seek(name, container, stream, start - delay - _PRE_ROLL)
        blocks = _float_blocks(frames, codec, 0)
        return Recording(codec.rate, codec.channels, duration, blocks, round((delay + skipped) * codec.rate))
    blocks = _float_blocks(_frames(name, container, stream), codec, delay)
    return Recording(codec.rate, codec.channels, duration, blocks)


def _seek(name: str, container: Any, stream: Any, seconds: float) -> tuple[Iterator[Any], float]:
    """The frames from about `seconds` on, and exactly when the first of them starts."""
    import av

    if (first := next(_frames(name, container, stream), None)) is None:
        return iter(()), 0.0
    try:
        container.seek(first.pts + int(seconds / stream.time_base), stream=stream)
    except av.FFmpegError as error:
        raise _damaged(name, error.strerror) from None
    frames = _frames(name, container, stream)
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


def _frames(name: str, container: Any, stream: Any) -> Iterator[Any]:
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
        raise _damaged(name, error.strerror) from None
    if bad and not good:
        raise _damaged(name, "no packet decodes")
    if bad:
        log.warning("%s: skipped %d damaged audio packet(s).", name, bad)


def _damaged(name: str, reason: str | None) -> CtcasrError:
    return CtcasrError(f"{name} is damaged ({str(reason).rstrip('.')}). Copy or export it again.")
