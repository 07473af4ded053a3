"""Arrays derived from a language model's file, kept on disk and memory-mapped.

An entry is a folder with one `.npy` file for each array, and an index that is written last.
"""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple, Self

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import cache_dir, replacing, write_text
from ctcasr.core.hashing import file_stamp, sampled_hash

FORMAT = 2
MAX_ENTRIES = 32
SMALLEST_FILE = 1 << 16
"""A smaller file is parsed faster than it is looked up."""
_INDEX = "index.json"

type Contents = tuple[dict[str, np.ndarray], Any]
"""Arrays by name, and anything that JSON can hold."""


class CacheKey(NamedTuple):
    """A file's path, and a stamp that changes whenever the file does."""

    path: str
    stamp: str

    @classmethod
    def of(cls, path: Path, encoding: str) -> Self | None:
        """Returns None for a small file or a pipe, which are not cached."""
        if not path.is_file() or (status := path.stat()).st_size < SMALLEST_FILE:
            return None
        # A second write within one tick of the file system's clock would leave the file's times unchanged.
        tick = 0.02 if status.st_ctime_ns % 10**7 else 2.0
        if 0 < (wait := status.st_ctime + tick - time.time()) <= tick:
            time.sleep(wait)
        # Windows and FAT record no time of change, so the content is part of the stamp as well.
        return cls(str(path.resolve()), f"{file_stamp(path)} {sampled_hash(path)} {encoding}")


def cached(key: CacheKey | None, kind: str, build: Callable[[], Contents]) -> Contents:
    """What `build` returns. It comes from the cache if that has an undamaged entry with the key's stamp."""
    if key is None:
        return build()
    folder = cache_dir() / "lm" / hashlib.sha256(ascii((FORMAT, key.path, kind)).encode()).hexdigest()[:24]
    with suppress(OSError, EOFError, ValueError, SyntaxError, TokenError, LookupError):
        return _read(folder, key.stamp)
    contents = build()
    with suppress(OSError, CtcasrError):
        _write(folder, key.stamp, contents)
        for entry in sorted(folder.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)[:-MAX_ENTRIES]:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    return contents


def _read(folder: Path, stamp: str) -> Contents:
    index = json.loads((folder / _INDEX).read_bytes())
    if index["stamp"] != stamp:
        raise ValueError("The entry is for another version of the file.")
    # Copy-on-write arrays are writable, as fresh ones are, so one compiled kernel serves both.
    arrays = {name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c")) for name in index["checksums"]}
    # The kernels do not check their indexes, so a damaged array could crash them.
    if index["checksums"] != {name: _checksum(array) for name, array in arrays.items()}:
        raise ValueError("The entry is damaged.")
    with suppress(OSError):
        folder.touch()  # The entries that were used longest ago are deleted first.
    return arrays, index["metadata"]


def _write(folder: Path, stamp: str, contents: Contents) -> None:
    arrays, metadata = contents
    for name, array in arrays.items():
        with replacing(folder / f"{name}.npy", update=True) as scratch:
            np.save(scratch, array)
    checksums = {name: _checksum(array) for name, array in arrays.items()}
    index = {"stamp": stamp, "checksums": checksums, "metadata": metadata}
    write_text(folder / _INDEX, json.dumps(index), update=True)


def _checksum(array: np.ndarray) -> str:
    """The shape, and the sum of the bytes as 64-bit words, which runs at the speed of memory."""
    data = array.ravel().view(np.uint8)
    whole = len(data) // 8 * 8
    return f"{array.shape} {data[:whole].view(np.uint64).sum()} {data[whole:].tobytes().hex()}"
