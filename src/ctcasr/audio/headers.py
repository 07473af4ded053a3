"""Recognising files whose header covers only their first part. libsndfile would silently drop the rest."""

import os
import re
import struct
from typing import BinaryIO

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
