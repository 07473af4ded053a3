"""Sorted strings as a tree of characters, in one flat array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcasr.core.jit import inner
from ctcasr.search.spelling import code_points

ROOT, OUTSIDE = 0, -1
SPACE = ord(" ")

NODE = np.dtype(
    [("code", "i4"), ("children", "i4"), ("first", "i4"), ("end", "i4"), ("word", "i4"), ("mass", "f4")]
)
"""A prefix of the strings `first:end`. Its children run from `children` to the next node's `children`.

`code` is its last character. `word` is the number of the string that ends here, or -1. `mass` is left at 0.
"""


def build_trie(strings: Sequence[str]) -> np.ndarray:
    """The nodes of distinct, sorted strings, level by level, and one more to end the last one's children."""
    text = code_points("".join(strings))
    lengths = np.array([len(string) for string in strings], np.int64)
    starts = lengths.cumsum() - lengths
    levels = [np.array([(SPACE, 0, 0, len(strings), -1, 0)], NODE)]
    parents = [np.array([-1])]
    active, nodes = np.arange(len(strings)), np.zeros(len(strings), np.int64)
    count = 1
    for depth in range(lengths.max(initial=0)):
        longer = lengths[active] > depth
        active, nodes = active[longer], nodes[longer]
        letter = text[starts[active] + depth]
        is_new = np.diff((nodes << 32) + letter, prepend=-1) != 0
        new = np.flatnonzero(is_new)
        level = np.zeros(len(new), NODE)
        level["code"], level["first"] = letter[new], active[new]
        level["end"] = active[np.append(new[1:], len(active)) - 1] + 1
        level["word"] = np.where(lengths[active[new]] == depth + 1, active[new], -1)
        levels.append(level)
        parents.append(nodes[new])
        nodes = count + is_new.cumsum() - 1
        count += len(new)
    trie = np.concatenate([*levels, np.zeros(1, NODE)])
    trie["children"] = np.searchsorted(np.concatenate(parents), np.arange(count + 1))
    return trie


@inner
def trie_child(trie: np.ndarray, node: int, code: int) -> Any:
    """The node that continues `node` with a character, or `OUTSIDE`."""
    at, size = np.int64(trie[node].children), np.int64(trie[node + 1].children - trie[node].children)
    while size > 1:
        half = size >> 1
        at += half * (trie[np.uint64(at + half)].code <= code)
        size -= half
    return at if size and trie[np.uint64(at)].code == code else OUTSIDE
