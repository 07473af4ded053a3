"""Finding audio files: those that a folder holds, and those that a list names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError, log

_AUDIO_SUFFIX = re.compile(
    r"\.(3g[2ap]|3gpp|aac|ac3|adts|aif[cf]?|amr|ape|asf|au|avi|awb|bwf|caf|dff|dsf|dss|dts|eac3|ec3|f4[av]|flac"
    r"|flv|m2ts|m4[abprv]|mk[av]|mov|mp[1-4ac]|mpe?g|mpga|mts|mxf|nist|og[agmvx]|oma|opus|qta|ra|rf64|rm|shn|snd"
    r"|sph|spx|tta|vob|voc|w64|wave?|web[am]|wm[av]|wv[12]?)",
    re.IGNORECASE,
)
_AUDIO_START = re.compile(
    rb"(RIF[FX]|RF64|BW64)....(WAVE|AVI )|fLaC|OggS|ID3[\2-\4]|FORM....AIF|NIST_1A|\.snd|caff|#!AMR"
    rb"|....ftyp(?!hei|mif|avif)|\x1aE\xdf\xa3|0&\xb2u|\xff[\xe2\xe3\xf0-\xf3\xf9-\xfd]|G[\0-\x7f][\0-\x1f].{185}G",
    re.DOTALL,
)
"""The first bytes of WAV, FLAC, Ogg, MP3, AIFF, SPHERE, AU, CAF, AMR, MP4, Matroska, ASF, AAC and MPEG-TS."""
_DOCUMENT_TYPE = re.compile(
    r"image/|font/|text/(?!vnd)|application/(pdf|json|msword|vnd\.(openxml|oasis|ms-excel))"
)


def has_audio_suffix(path: Path) -> bool:
    return bool(_AUDIO_SUFFIX.fullmatch(path.suffix))


def select_audio(files: Iterable[Path]) -> list[Path]:
    """The recordings, known by extension or first bytes. A warning names other files that may hold sound."""
    import mimetypes

    recordings, unknown = [], []
    for path in files:
        if has_audio_suffix(path):
            recordings.append(path)
        elif not _DOCUMENT_TYPE.match(mimetypes.guess_file_type(path)[0] or "") and path.is_file():
            start = _first_bytes(path)
            if start and _AUDIO_START.match(start):
                recordings.append(path)
            elif start is None or not _is_text(start):
                unknown.append(path)
    if unknown:
        log.warning(
            "Skipped %d file(s) of no known audio format, such as %s. Name such a file itself to try it.",
            *(len(unknown), unknown[0]),
        )
    return recordings


def _first_bytes(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(512)
    except OSError:
        return None


def _is_text(start: bytes) -> bool:
    """Text has no control characters, unless it is UTF-16. Samples without a header soon have some."""
    has_byte_order_mark = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return has_byte_order_mark or not re.search(rb"[\0-\x08\x0e-\x1a\xfe\xff]", start)


def visible_files(folder: Path) -> Iterator[Path]:
    """The files at any depth, sorted, without hidden ones, and through each linked folder once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_refuse_unreadable):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if not name.startswith("."))
        if real not in seen:
            yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        seen.add(real)


def _refuse_unreadable(error: OSError) -> None:
    raise CtcasrError(f"Cannot list {error.filename}: {error.strerror}. Check its permissions.")


def listed_path(name: str, *folders: Path, moved: bool = False) -> Path:
    """The file that a list names, below the first of `folders` that has it. Windows' paths are understood.

    A file that `moved` with its list is looked for by ever shorter ends of its path. So is one with a drive
    letter on a system that has no drives.
    """
    spellings = [name, name.replace("\\", "/")]
    windows = PureWindowsPath(name)
    if moved or (windows.drive and windows.root and os.name != "nt"):
        spellings += ["/".join(windows.parts[first:]) for first in range(1, len(windows.parts))]
    # Unlike pathlib's, these two functions raise nothing for a name that cannot exist.
    paths = [folder / os.path.expanduser(each) for each in dict.fromkeys(spellings) for folder in folders]  # noqa: PTH111
    return next(filter(os.path.exists, paths), Path(name) if windows.drive else paths[0])


class HeaderInfo(NamedTuple):
    channels: int
    seconds: float


def header_info(path: Path) -> HeaderInfo | None:
    """What a file's header says, if libsndfile can read it."""
    import soundfile

    if not os.path.isfile(path):  # noqa: PTH113 (A pipe must not be opened.)
        return None
    try:
        with path.open("rb") as file, soundfile.SoundFile(file.fileno(), closefd=False) as sound:
            return HeaderInfo(sound.channels, sound.frames / sound.samplerate)
    except OSError, soundfile.SoundFileError:
        return None
