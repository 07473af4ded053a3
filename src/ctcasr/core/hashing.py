"""Telling whether a file is still the one that a stored result was made from."""

import hashlib
from functools import lru_cache
from pathlib import Path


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
