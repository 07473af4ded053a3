"""The piped commands of a Kaldi `wav.scp`: conversions are understood, and others run on request."""

import atexit
import os
import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from itertools import groupby
from pathlib import Path

from ctcasr.core.errors import CtcasrError

# Options that change only the encoding, which our own reader settles, with the number of values each takes.
_ENCODING_OPTIONS = {
    "flac": dict.fromkeys(
        ["-c", "-d", "-s", "-f", "--stdout", "--decode", "--silent", "--totally-silent"], 0
    ),
    "sox": dict.fromkeys(["-t", "-r", "-b", "-e", "-c", "rate", "channels"], 1)
    | dict.fromkeys(["-q", "-R", "-G", "-D", "-V1", "--no-dither"], 0),
    "sph2pipe": {"-f": 1, "-p": 0},
    "ffmpeg": dict.fromkeys(["-f", "-ar", "-ac", "-ab", "-acodec", "-c:a", "-loglevel", "-v"], 1)
    | dict.fromkeys(["-i", "-nostdin", "-y", "-vn", "-hide_banner"], 0),
    "cat": {},
}
_CHANNEL_OPTIONS = {"sox": "remix", "sph2pipe": "-c"}
_STANDARD_STREAMS = ("-", "pipe:", "pipe:1", "/dev/stdout")


def converted_file(command: str) -> tuple[str, int | None] | None:
    """The file and channel of a command, or a chain of them, that only converts one file. Else None."""
    try:
        stages = [list(words) for bar, words in groupby(shlex.split(command), "|".__eq__) if not bar]
        operands = [_operands(Path(program).name, words) for program, *words in stages]
        [file] = [file for files, _ in operands for file in files]
        picked = [channel for _, channels in operands for channel in channels]
    except ValueError, KeyError:
        return None
    return (file, picked[0] if picked else None) if operands[0][0] and len(picked) < 2 else None


def _operands(program: str, words: list[str]) -> tuple[list[str], list[int]]:
    """The channels that one command picks, and every word of it that is not a known option."""
    options = _ENCODING_OPTIONS[program]
    files, channels, inputs = [], [], 0
    rest = iter(words)
    for word in rest:
        if word == _CHANNEL_OPTIONS.get(program):
            channels.append(int(next(rest, "")) - 1)
        elif word in ("-r", "-ar") and not inputs:
            raise ValueError("a rate before the input changes the speed")
        elif options.get(word):
            next(rest, None)
        elif word in _STANDARD_STREAMS:
            inputs += 1
        elif not _only_flags(word, options):
            inputs += 1
            files.append(word)
    return files, channels


def _only_flags(word: str, options: dict[str, int]) -> bool:
    """True for `-c`, and for a cluster such as `-cds`."""
    return word in options or (word.startswith("-") and all(options.get(f"-{c}") == 0 for c in word[1:]))


def run_command(command: str, key: str, scp: Path) -> Path:
    """Run a command in a shell, as Kaldi would, and keep its output in a file until the program ends."""
    with tempfile.NamedTemporaryFile(suffix=".wav", dir=_scratch_folder(), delete=False) as file:
        done = subprocess.run(
            command, shell=True, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE
        )
    if done.returncode:
        reason = (
            done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {done.returncode}"
        )
        raise CtcasrError(f"{scp}: the command of {key!r} failed ({reason}). Try it in a shell.")
    listed = scp.stat()
    os.utime(file.name, ns=(listed.st_atime_ns, listed.st_mtime_ns))  # so that --resume sees no new audio
    return Path(file.name)


@cache
def _scratch_folder() -> str:
    folder = tempfile.mkdtemp(prefix="ctcasr-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
