"""The entries of a Kaldi `wav.scp`: files, places in archives, and piped commands.

A command that only converts one file is understood without running it. Others run on request.
"""

import atexit
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from ctcasr.core.errors import CtcasrError
from ctcasr.core.outputs import note_input
from ctcasr.formats.audio_files import listed_path


class _Converter(NamedTuple):
    """Regular expressions for a program's arguments."""

    harmless: str
    """The options that change only the encoding, which our own reader settles."""
    channel: str = "(?!)"
    """The option that picks one channel, whose number is the first group that matches."""
    first_channel: int = 1
    mix: str = "(?!)"
    """The option that mixes the channels."""


_CONVERTERS = {
    "cat": _Converter("(?!)"),
    "wav-copy": _Converter("(?!)"),
    "flac": _Converter(r"-[cdsfF]+|--(stdout|decode|force|(totally-)?silent)|-o(?= -)"),
    "sph2pipe": _Converter(r"-f ?\w+|-p", channel=r"-c ?(\d)"),
    "sox": _Converter(
        r"-[trbec] ?[\w.-]+|--(type|rate|bits|encoding|channels)[= ]\S+|-[qRGDsL2]|-V\d?|--no-dither"
        r"|rate( -[qlmhv])? \d+k?|channels \d|dither( -s)?|remix (-|1[,-]2)",
        channel=r"remix ([1-9]\d?)",
        mix=r"(-c|--channels|channels)[= ]?1|remix (-|1[,-]2)",
    ),
    "ffmpeg": _Converter(
        r"-(f|ar|ac|ab|b:a|acodec|c:a|codec:a|sample_fmt|loglevel|v|threads) \S+|-map 0:a(:0)?"
        r"|-(i|y|vn|nostdin|nostats|hide_banner)",
        channel=r"-map_channel 0\.0\.(\d\d?)|-(?:af|filter:a) pan=(?:mono|1c)\|c0=c(\d\d?)",
        first_channel=0,
        mix=r"-ac 1",
    ),
    "mpg123": _Converter(r"-[qm]|--(quiet|mono)|-w|--wav|-r ?\d+", mix=r"-m|--mono"),
    "lame": _Converter(r"--(decode|quiet|silent)|-S"),
    "oggdec": _Converter(r"-Q|--quiet|-o|-b ?\d+"),
    "opusdec": _Converter(r"--(force-wav|quiet|no-dither)|--rate[= ]\d+"),
}
_STANDARD_STREAMS = ("-", "pipe:", "pipe:0", "pipe:1", "/dev/stdin", "/dev/stdout")
_RATE_OPTION = re.compile(r"-a?r|--rate")
_DISCARDED_MESSAGES = re.compile(r"\s2>\s*(/dev/null|NUL)\b")
_ARCHIVE_PLACE = re.compile(r"(.+):(\d{1,18})")


class Conversion(NamedTuple):
    file: str
    channel: int | None = None
    mixes: bool = False


def read_entry(key: str, value: str, scp: Path, run_commands: bool) -> tuple[Path, int | None, bool]:
    """An entry's audio file, the channel that it picks, and whether it asks for the channels to be mixed."""
    if not value:
        raise CtcasrError(f"{scp}: {key[:80]!r} names no file. Write an id, a space and a path on each line.")
    conversion = parse_conversion(value[:-1]) if value.endswith("|") else Conversion(value)
    if conversion is None and run_commands:
        return _run_command(value[:-1], key, scp), None, False
    if conversion is None:
        raise CtcasrError(
            f"{scp}: {key!r} is {value[:200]!r}, which is more than a plain conversion of one file. "
            "If you trust the file, let a shell run its commands with `run_commands=True`."
        )
    folders = Path(), scp.parent  # Kaldi starts at the working directory.
    path = listed_path(conversion.file, *folders)
    if (place := _ARCHIVE_PLACE.fullmatch(conversion.file)) and not os.path.exists(path):  # noqa: PTH110
        path = _extract(listed_path(place[1], *folders), int(place[2]), key)
    return path, conversion.channel, conversion.mixes


def parse_conversion(command: str) -> Conversion | None:
    """What a command, or a chain of them, does if it only converts one file."""
    lexer = shlex.shlex(_DISCARDED_MESSAGES.sub("", command), posix=True, punctuation_chars="|;&<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    if re.search(r"[\w:.]\\\w", command):  # These backslashes part the folders of a Windows path.
        lexer.escape = ""
    try:
        stages = [_parse_stage(*words) for is_bar, words in groupby(lexer, "|".__eq__) if not is_bar]
    except ValueError, KeyError:
        return None
    channels = [stage.channel for stage in stages if stage.channel is not None]
    if not stages or not stages[0].file or any(stage.file for stage in stages[1:]) or len(channels) > 1:
        return None
    return Conversion(stages[0].file, channels[0] if channels else None, any(stage.mixes for stage in stages))


def _parse_stage(program: str, *words: str) -> Conversion:
    """Raise KeyError or ValueError for a program or an argument that may change the sound."""
    name = PureWindowsPath(program).name.removesuffix(".exe")
    converter = _CONVERTERS[name]
    rest = " ".join(word.replace(" ", "\0") for word in words if word != "<") + " "
    file, channel, mixes, has_input = "", None, False, False
    while rest.strip():
        word = rest.partition(" ")[0]
        mixes |= bool(re.match(rf"(?:{converter.mix}) ", rest))
        if _RATE_OPTION.match(word) and not has_input and name in ("sox", "ffmpeg"):
            raise ValueError("A rate before the input changes the speed.")
        if channel is None and (option := re.match(rf"(?:{converter.channel}) ", rest)):
            channel = int(next(filter(None, option.groups()))) - converter.first_channel
        elif not (option := re.match(rf"(?:{converter.harmless}) ", rest)):
            has_input = True
            if word not in _STANDARD_STREAMS:
                if file or word.startswith("-") or re.search(r"[$`;&>]", word):
                    raise ValueError("This is an effect, a second file or work for the shell.")
                file = word.replace("\0", " ")
        rest = rest[option.end() if option else len(word) + 1 :]
    return Conversion(file, channel, mixes)


def _extract(archive: Path, offset: int, key: str) -> Path:
    """Copy out one recording of an archive: WAV as Kaldi stores it, or any format as kaldiio does."""
    note_input(archive)
    try:
        with archive.open("rb") as file, _scratch_audio(archive) as copy:
            file.seek(offset)
            start = file.read(16)
            if start.startswith(b"RIFF"):
                first, length = 0, 8 + int.from_bytes(start[4:8], "little")
            elif start.startswith(b"AUDIO") and len(start) == 16:
                first = 6 + start[5]
                length = int.from_bytes(start[6:first], "little")
            else:
                raise CtcasrError(
                    f"{archive} holds no audio at byte {offset}, for {key!r}. Is it an archive of features?"
                )
            file.seek(offset + first)
            copy.write(file.read(min(length, archive.stat().st_size)))
    except OSError as error:
        raise CtcasrError(f"Cannot read {key!r} from {archive}: {error.strerror}. Check the path.") from None
    return Path(copy.name)


def _run_command(command: str, key: str, scp: Path) -> Path:
    """Run a command in a shell, as Kaldi would."""
    with _scratch_audio(scp) as file:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE
        )
    if done.returncode:
        reason = (
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
        )
        raise CtcasrError(f"{scp}: the command of {key!r} failed ({reason}). Try it in a shell.")
    return Path(file.name)


@contextmanager
def _scratch_audio(origin: Path) -> Iterator[IO[bytes]]:
    """A file that lasts until the program ends. It gets the date of its origin, so it does not seem new."""
    with tempfile.NamedTemporaryFile(suffix=".wav", dir=_scratch_folder(), delete=False) as file:
        yield file
    status = origin.stat()
    os.utime(file.name, ns=(status.st_atime_ns, status.st_mtime_ns))


@cache
def _scratch_folder() -> str:
    folder = tempfile.mkdtemp(prefix="ctcasr-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
