"""Files that may be compressed with gzip, bzip2, xz or Zstandard."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import naming_faults, replacing
from ctcasr.core.outputs import note_input

_READERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"(\xb5/\xfd": zstd.open,
}
_WRITERS: dict[str, Any] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".zst": lambda file: zstd.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
}


@contextmanager
def decompressing(path: Path, encoding: str) -> Iterator[IO[bytes]]:
    """Read a file or pipe, compressed or not, by its first bytes.

    A fault in the block, be it in reading or in decoding as `encoding`, becomes an error that names the file.
    """
    note_input(path)
    try:
        with naming_faults(path, encoding), ExitStack() as stack:
            file = raw = stack.enter_context(path.open("rb"))
            for signature, reader in _READERS.items():
                if raw.peek(8).startswith(signature):
                    file = stack.enter_context(reader(raw))
            yield file
    except (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise CtcasrError(f"Cannot read {path}: {error}. Get a fresh copy.") from None


def asks_for_compression(path: Path) -> bool:
    return path.suffix.lower() in _WRITERS


@contextmanager
def compressing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file whole or not at all, compressed if its extension asks for that."""
    with replacing(path) as scratch, ExitStack() as stack:
        file = stack.enter_context(scratch.open("wb"))
        yield stack.enter_context(_WRITERS[path.suffix.lower()](file)) if asks_for_compression(path) else file
