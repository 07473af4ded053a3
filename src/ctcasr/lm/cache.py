"""Arrays derived from a file, kept on disk and memory-mapped.

An entry is a checksum, the length of a JSON header, the header, and the arrays, each aligned to 64 bytes.
"""

import hashlib
import json
import mmap
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import cache_dir, replacing

FORMAT = 1
MAX_ENTRIES = 32
SMALLEST_SOURCE = 1 << 16
"""A smaller file is parsed faster than it is looked up."""

_ALIGN = 64
Contents = tuple[dict[str, np.ndarray], Any]
"""Arrays by name, and anything that JSON can hold."""


class Source(NamedTuple):
    """A file, and what any change to it alters. Programs can restore `mtime`, but not `ctime`."""

    path: str
    stamp: str

    @classmethod
    def of(cls, path: Path) -> Source | None:
        """None for what should not be cached: a small file, a pipe."""
        if not path.is_file() or (stat := path.stat()).st_size < SMALLEST_SOURCE:
            return None
        # A second write within one tick of the file system's clock would leave the stamp as it is.
        tick = 0.02 if stat.st_ctime_ns % 10**7 else 2.0
        if 0 < (wait := stat.st_ctime + tick - time.time()) <= tick:
            time.sleep(wait)
        return cls(str(path.resolve()), f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}")


def cached(source: Source | None, kind: str, build: Callable[[], Contents]) -> Contents:
    """What `build` returns, from the cache if that is whole and as new as `source`."""
    if source is None:
        return build()
    name = hashlib.sha256(ascii((FORMAT, source.path, kind)).encode()).hexdigest()[:24]
    path = cache_dir() / "lm" / f"{name}.tables"
    with suppress(OSError, ValueError):
        return _read(path, source.stamp)
    contents = build()
    with suppress(OSError, CtcasrError):
        _write(path, source.stamp, contents)
        entries = sorted(path.parent.glob("*.tables"), key=lambda entry: entry.stat().st_atime)
        for entry in entries[:-MAX_ENTRIES]:
            entry.unlink()
    return contents


def _read(path: Path, stamp: str) -> Contents:
    with path.open("rb") as file:
        # Copy-on-write arrays are writable, as fresh ones are, so one compiled kernel serves both.
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    checksum, length = data[:16].view(np.uint64).tolist()
    if checksum != _checksum(data[8:]):
        raise ValueError("damaged")
    header = json.loads(data[16 : 16 + length].tobytes())
    if header["stamp"] != stamp:
        raise ValueError("stale")
    arrays, at = {}, 16 + length
    for name, (kind, size) in header["arrays"].items():
        at += -at % _ALIGN
        arrays[name] = data[at : at + size].view(kind)
        at += size
    return arrays, header["facts"]


def _write(path: Path, stamp: str, contents: Contents) -> None:
    arrays, facts = contents
    layout = {name: (array.dtype.str, array.nbytes) for name, array in arrays.items()}
    header = json.dumps({"stamp": stamp, "arrays": layout, "facts": facts}).encode()
    parts = [np.frombuffer(np.uint64(len(header)).tobytes() + header, np.uint8)]
    parts += [array.view(np.uint8) for array in arrays.values()]
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(np.uint64(sum(map(_checksum, parts)) % 2**64).tobytes())
        for part in parts:
            file.write(part.data)
            file.write(bytes(-file.tell() % _ALIGN))


def _checksum(data: np.ndarray) -> int:
    """The sum of the bytes as 64-bit words, which runs at the speed of memory."""
    whole = len(data) // 8 * 8
    tail = np.frombuffer(data[whole:].tobytes().ljust(8, b"\0"), np.uint64)
    return (int(data[:whole].view(np.uint64).sum()) + int(tail[0])) % 2**64
