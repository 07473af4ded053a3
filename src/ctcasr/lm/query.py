"""Back-off queries: a state and a word in, a score and a state out."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ctcasr.core.jit import find, inner, kernel
from ctcasr.lm.model import NO_CONTEXT, NgramTrie

_SEARCHES = 256
"""How many binary searches `descend` runs together."""


@inner
def child(lm: NgramTrie, state: int, word: int) -> int:
    """The node of the n-gram that continues `state` with `word`, or -1."""
    if state == NO_CONTEXT:
        return word
    return find(lm.word, lm.children[state], lm.children[state + 1], word)


@inner
def matters(lm: NgramTrie, node: int) -> bool:
    """Whether this n-gram, as a history, predicts anything other than its shorter history does."""
    return node < len(lm.backoff) and (lm.children[node + 1] > lm.children[node] or lm.backoff[node] != 0)


@kernel
def query(lm: NgramTrie, state: int, word: int) -> tuple[float, int]:
    """log10 P(word | state), and the state after the word. Histories that predict alike share a state."""
    backoff = 0.0
    node = child(lm, state, word)
    while node < 0:
        backoff += lm.backoff[state]
        state = lm.shorter[state]
        node = child(lm, state, word)
    score = backoff + lm.log_prob[node]
    while node < 0 or not matters(lm, node):
        if state == NO_CONTEXT:
            return score, NO_CONTEXT
        state = lm.shorter[state]
        node = child(lm, state, word)
    return score, node


@kernel
def _query_each(lm: NgramTrie, states: np.ndarray, words: np.ndarray, scores: np.ndarray) -> None:
    for at in range(len(words)):
        scores[at], states[at] = query(lm, np.int64(states[at]), np.int64(words[at]))


def query_each(lm: NgramTrie, states: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`query` for arrays of states and words."""
    scores, states = np.empty(len(words)), states.astype(np.int32)
    _query_each(lm, states, np.ascontiguousarray(words, np.int32), scores)
    return scores, states


@intrinsic
def _prefetch_address(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        # The constants ask for a read of data, to be kept in every level of the cache.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)])

    return types.void(types.uint64), generate


@inner
def prefetch(values: np.ndarray, at: int) -> None:
    """Start loading an element, without waiting for it. Any index is harmless."""
    _prefetch_address(np.uint64(values.ctypes.data) + np.uint64(values.itemsize) * np.uint64(at))


@kernel
def _descend(lm: NgramTrie, nodes: np.ndarray, words: np.ndarray, scratch: np.ndarray) -> None:
    lows, sizes, unfinished = scratch[0], scratch[1], scratch[2]
    for first in range(0, len(nodes), len(lows)):
        block, wanted, count = nodes[first : first + len(lows)], words[first:], 0
        for node in block:
            prefetch(lm.children, node)
        for at, node in enumerate(block):
            parent = np.uint64(max(node, 0))
            lows[at] = lm.children[parent]
            sizes[at] = (lm.children[parent + np.uint64(1)] - lows[at]) * (node >= 0)
            prefetch(lm.word, lows[at] + (sizes[at] >> 1))
            unfinished[np.uint64(count)] = at
            count += sizes[at] > 1
        while count:
            searches, count = unfinished[:count], 0
            for search in searches:
                half = sizes[search] >> np.uint32(1)
                # The sign bit picks the half. A comparison would be compiled to a branch.
                difference = np.uint32(lm.word[lows[search] + half] - wanted[search] - 1)
                low, size = lows[search] + half * np.uint32(difference >> np.uint32(31)), sizes[search] - half
                prefetch(lm.word, low + (size >> np.uint32(1)))
                lows[search], sizes[search], unfinished[np.uint64(count)] = low, size, search
                count += size > 1
        for at in range(len(block)):
            low = min(lows[at], np.uint32(len(lm.word) - 1))
            block[at] = (low + 1) * ((sizes[at] > 0) & (lm.word[low] == wanted[at])) - 1


def descend(lm: NgramTrie, nodes: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The child of each node for its word, or -1. A node of -1 has no children.

    The binary searches advance together and without branches, so the processor waits for many cache misses
    at once. That is several times as fast as one search after another.
    """
    children = nodes.astype(np.int32)
    _descend(lm, children, np.ascontiguousarray(words, np.int32), np.empty((3, _SEARCHES), np.uint32))
    return children


@kernel
def _lengthen(lm: NgramTrie, contexts: np.ndarray, nodes: np.ndarray, scores: np.ndarray) -> None:
    """Take each longer n-gram's probability, or else add its context's back-off weight."""
    for at in range(len(scores)):
        prefetch(lm.log_prob, nodes[min(at + _SEARCHES // 8, len(nodes) - 1)])
        # Factors of 0 or 1 stand in for branches, which the processor could not predict.
        found, backs_off = nodes[at] >= 0, (nodes[at] < 0) & (contexts[at] >= 0)
        longer = lm.log_prob[np.uint64(nodes[at] * found)]
        backoff = lm.backoff[np.uint64(contexts[at] * backs_off)]
        scores[at] = found * longer + (1 - found) * scores[at] + backs_off * backoff


def score_text(lm: NgramTrie, order: int, words: np.ndarray, ends: np.ndarray, start: int) -> np.ndarray:
    """The score of each word, in sentences that begin in the state `start` and end at the indexes `ends`."""
    firsts = np.append(0, ends).astype(int)
    nodes, scores = words.astype(np.int32), lm.log_prob.take(words).astype(float)
    for length in range(2, order + 1):
        contexts = np.roll(nodes, 1)
        contexts[firsts[firsts < len(words)]] = start if length == 2 else -1
        nodes = descend(lm, contexts, words)
        _lengthen(lm, contexts, nodes, scores)
    return scores
