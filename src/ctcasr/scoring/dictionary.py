"""The bundled English dictionary: how words sound, what they are forms of, and which are names."""

import gzip
from bisect import bisect_left
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

DICTIONARY = Path(__file__).with_name("data") / "english.tsv.gz"
"""Sorted lines of a word, its status, its pronunciations (one letter for each phone) and its stems."""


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
def _lines() -> list[str]:
    return gzip.decompress(DICTIONARY.read_bytes()).decode().split("\n")


def look_up(words: Iterable[str]) -> Entries:
    """The entries of lower-case words."""
    lines, keys = _lines(), [word + "\t" for word in words]
    nearest = map(lines.__getitem__, map(bisect_left, repeat(lines), keys, repeat(0), repeat(len(lines) - 1)))
    found = [line if line.startswith(key) else "\t0\t\t" for key, line in zip(keys, nearest, strict=True)]
    fields = "\t".join(found).split("\t")
    return Entries(list(map(int, fields[1::4])), fields[2::4], fields[3::4])
