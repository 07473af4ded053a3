"""Opening a recording: with libsndfile where it is reliable, and with FFmpeg for everything else."""

import io
import os
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import soundfile

from ctcasr.audio.recording import Recording, block_frames, damaged
from ctcasr.core.errors import CtcasrError
from ctcasr.core.outputs import note_input

type AudioFile = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
"""A recording's path, its bytes, or an open binary file, which is read from its start if it can seek."""

_UNKNOWN_LENGTH = 1 << 60


def audio_name(audio: AudioFile, name: str | None = None) -> str:
    """What messages call a recording: `name` if it is given, else the file's own name."""
    own = os.fspath(audio) if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    return name or (own if isinstance(own, str) else "The audio")


@contextmanager
def open_recording(audio: AudioFile, start: float = 0.0, name: str | None = None) -> Iterator[Recording]:
    """Open a recording at `start` seconds, or earlier if its format cannot seek exactly."""
    name = audio_name(audio, name)
    with ExitStack() as stack:
        file = _seekable_file(audio, name, stack)
        if not file.seek(0, os.SEEK_END):
            raise CtcasrError(f"{name} is empty (0 bytes). Record or copy it again.")
        file.seek(0)
        if name.lower().endswith((".raw", ".pcm")) and file.read(4) != b"RIFF":
            raise CtcasrError(f"{name} has no header to give its rate. Use: ctcasr stream --rate HZ < FILE")
        outgrown = wav_outgrew_header(file)
        if not (outgrown or ogg_is_chained(file) or name.lower().endswith(".mp3")):
            file.seek(0)
            # Given a path, libsndfile reads without calling back into Python.
            by_path = isinstance(audio, str | os.PathLike) and Path(audio).is_file()
            sound = _open_sndfile(file.name if by_path else file)
            if sound is not None and _suits_sndfile(stack.enter_context(sound), start):
                yield _sndfile_recording(sound, file, name, start)
                return
        from ctcasr.audio import ffmpeg

        with ffmpeg.open_recording(file, name, start, ignore_length=outgrown) as recording:
            yield recording


def _seekable_file(audio: AudioFile, name: str, stack: ExitStack) -> BinaryIO:
    """A binary file for any kind of input. `stack` closes it, unless the caller opened it."""
    if isinstance(audio, bytes | bytearray | memoryview):
        return io.BytesIO(audio)
    try:
        if isinstance(audio, str | os.PathLike):
            note_input(Path(audio))
            audio = stack.enter_context(Path(audio).open("rb"))  # noqa: SIM115
        elif not hasattr(audio, "seekable"):
            raise CtcasrError(f"Audio must be a path, bytes or an open file, not {type(audio).__name__}.")
        elif isinstance(audio, io.TextIOBase) or audio.closed or not audio.readable():
            raise CtcasrError(f"{name} is not open for reading bytes. Open it with the mode 'rb'.")
        if audio.seekable():
            return audio
        # A pipe is copied, since formats such as m4a may keep their index at the end.
        copy = stack.enter_context(TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(audio, copy)
        return copy
    except OSError as error:
        raise CtcasrError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from None


def _open_sndfile(source: str | BinaryIO) -> soundfile.SoundFile | None:
    try:
        return soundfile.SoundFile(source, "r")
    except soundfile.SoundFileError, TypeError, UnicodeError:
        return None


def _suits_sndfile(sound: soundfile.SoundFile, start: float) -> bool:
    """libsndfile stops at the declared length, which is a guess for MP3 and is missing in piped files.

    In Ogg it is slower than FFmpeg, closes up gaps and orders surround channels differently, but it can
    seek exactly.
    """
    if sound.format == "OGG" and (not start or sound.channels > 2):
        return False
    return not sound.subtype.startswith("MPEG") and 0 < sound.frames < _UNKNOWN_LENGTH


def _sndfile_recording(sound: soundfile.SoundFile, file: BinaryIO, name: str, start: float) -> Recording:
    # GSM and G.72x can be decoded only from their start.
    first = min(round(start * sound.samplerate), sound.frames) if sound.seekable() else 0
    loudspeakers: tuple[str, ...] = ()
    if sound.channels > 2:
        from ctcasr.audio.ffmpeg import read_loudspeakers

        loudspeakers = read_loudspeakers(file)
    blocks = _sndfile_blocks(sound, name, first)
    duration = sound.frames / sound.samplerate
    return Recording(sound.samplerate, sound.channels, duration, blocks, first, loudspeakers)


def _sndfile_blocks(sound: soundfile.SoundFile, name: str, first: int) -> Iterator[np.ndarray]:
    try:
        if first:
            sound.seek(first)
        while len(block := sound.read(block_frames(sound.channels), dtype="float32", always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise damaged(name, error.error_string) from None


_CHUNK_NAME = re.compile(rb"\0?([\w ]{4}|ID3|TAG)")
_PADDING = 4096
_LONGEST_OGG_PAGE = 65_307


def wav_outgrew_header(file: BinaryIO) -> bool:
    """Whether samples follow the declared length, as when a recorder was cut off or passed 4 GB."""
    total = file.seek(0, os.SEEK_END)
    file.seek(0)
    if file.read(12)[:4] not in (b"RIFF", b"RF64"):
        return False
    long_size = None
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name == b"ds64":
            long_size = min(int.from_bytes(file.read(16)[8:], "little"), total)
            size = max(size - 16, 0)
        elif name == b"data" and long_size is not None:
            size = long_size
        end = file.seek(size + size % 2 * (name != b"data"), os.SEEK_CUR)
        if name == b"data":
            return total - end > _PADDING and not starts_a_chunk(file.read(9), total - end)
        if not _CHUNK_NAME.match(name):
            break
    return False


def starts_a_chunk(data: bytes, room: int) -> bool:
    """Whether these bytes, after a WAV's declared samples, are tags of at most `room` bytes and not sound."""
    name = _CHUNK_NAME.match(data)
    return bool(name and (len(name[1]) == 3 or int.from_bytes(data[name.end() :][:4], "little") <= room))


def ogg_is_chained(file: BinaryIO) -> bool:
    """Whether the file ends in another logical stream than it starts in, as joined files do."""
    total = file.seek(0, os.SEEK_END)
    file.seek(0)
    first = file.read(18)
    if not first.startswith(b"OggS"):
        return False
    file.seek(max(total - _LONGEST_OGG_PAGE, 0))
    tail = file.read()
    last = tail.rfind(b"OggS\0")
    return tail[last + 14 : last + 18] != first[14:]
