"""Telling whether a file is still the one that a stored result was made from."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import cache_dir, write_text

_QUICK_TO_HASH = 2**24
"""Bytes. The digest of a larger file is remembered."""
_SAMPLES, _SAMPLE_BYTES = 256, 1 << 14


def file_stamp(path: Path) -> str | None:
    """A text that changes whenever a regular file is changed or replaced, and that needs no reading.

    It includes the time of the last change to the inode, which a program cannot set back. An equal stamp
    means equal bytes, but a copy of the file has another stamp. A pipe or a missing file has none.
    """
    if not path.is_file():
        return None
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def file_sha256(path: Path) -> str:
    """The hash of a file's bytes. A process does not read an unchanged file again."""
    return _sha256(path, file_stamp(path))


@lru_cache(maxsize=1 << 16)
def _sha256(path: Path, stamp: str | None) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sampled_hash(path: Path) -> str:
    """A hash of a file's size and content, which takes a few milliseconds for any size.

    Above 4 MB, it covers the first block, the last block and evenly spaced ones between them.
    """
    size = path.stat().st_size
    hasher = hashlib.sha256(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for offset in [*range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)), max(size - _SAMPLE_BYTES, 0)]:
            file.seek(offset)
            hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()[:16]


def content_digest(path: Path) -> str:
    """The SHA-256 of a file. That of a large one is kept in the cache while the file is untouched."""
    try:
        if path.stat().st_size <= _QUICK_TO_HASH:
            return file_sha256(path)
        record, stamp = cache_dir() / "models" / f"{digest(str(path.resolve()))}.sha256", file_stamp(path)
        with suppress(OSError, ValueError, KeyError):
            return json.loads(record.read_bytes())[stamp]
        checksum = file_sha256(path)
    except OSError as error:
        raise CtcasrError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    with suppress(CtcasrError):
        write_text(record, json.dumps({stamp: checksum}))
    return checksum


def digest(*parts: object) -> str:
    """A short name for some values. Stored checkpoints and labels hold these, so it must not change."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
