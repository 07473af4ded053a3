"""The bundled English dictionary: how words sound, what they are forms of, and which are names."""

from collections.abc import Sequence
from compression import zstd
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

DICTIONARY = Path(__file__).with_name("data") / "english.tsv.zst"
"""Sorted lines of a word, its status, its pronunciations (one letter for each phone) and its stems."""
_KEY_BYTES = 32
"""This many bytes from the start of a line are enough to tell the words apart."""


class WordStatus(IntEnum):
    UNKNOWN = 0
    NAME_OR_RARE = 1
    ORDINARY = 2


class Entries(NamedTuple):
    """One item for each word that was looked up. Several sounds or stems are parted by spaces."""

    statuses: list[int]
    sounds: list[str]
    stems: list[str]


@cache
def _load() -> tuple[bytes, np.ndarray, np.ndarray]:
    """The file's text, where each line starts, and the first bytes of each line for a binary search.

    Splitting the text into lines would take several times as long as these arrays do.
    """
    data = zstd.decompress(DICTIONARY.read_bytes()) + bytes(_KEY_BYTES)
    starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    windows = np.ndarray(len(data) - _KEY_BYTES, f"S{_KEY_BYTES}", data, strides=(1,))
    return data, starts, windows[starts[:-1]]


def look_up(words: Sequence[str]) -> Entries:
    """The entries of lower-case words."""
    data, starts, beginnings = _load()
    keys = [f"{word}\t".encode(errors="replace") for word in words]
    nearest = beginnings[:-1].searchsorted(np.array(keys, beginnings.dtype))
    found = [
        data[start : end - 1] if data.startswith(key, start) else b"\t0\t\t"
        for key, start, end in zip(keys, starts[nearest].tolist(), starts[nearest + 1].tolist(), strict=True)
    ]
    fields = b"\t".join(found).decode().split("\t")
    return Entries(list(map(int, fields[1::4])), fields[2::4], fields[3::4])
