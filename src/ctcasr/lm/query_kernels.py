"""Back-off queries: a state and a word in, a score and a state out."""

import numpy as np

from ctcasr.core.jit import find, inner, kernel
from ctcasr.lm.tables import NO_CONTEXT, Tables


@inner
def child(lm: Tables, state: int, word: int) -> int:
    """The node of the n-gram that continues `state` with `word`, or -1."""
    if state == NO_CONTEXT:
        return word
    return find(lm.word, lm.children[state], lm.children[state + 1], word)


@inner
def matters(lm: Tables, node: int) -> bool:
    """Whether this n-gram, as a history, predicts anything other than its shorter history does."""
    return node < len(lm.backoff) and (lm.children[node + 1] > lm.children[node] or lm.backoff[node] != 0)


@kernel
def query(lm: Tables, state: int, word: int) -> tuple[float, int]:
    """log10 P(word | state), and the state after the word. Histories with equal futures share a state."""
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
def raise_order(
    lm: Tables, contexts: np.ndarray, words: np.ndarray, scores: np.ndarray, room: np.ndarray
) -> None:
    """Rescore each word with its n-gram of the next order, whose node (or -1) replaces its context's.

    A text's searches do not depend on each other. A block of them takes each halving together, so that
    the processor waits for many cache misses at once. `room` is three uint32 rows of a block's length.
    """
    lows, sizes, open_ones = room[0], room[1], room[2]
    for first in range(0, len(words), len(lows)):
        nodes, wanted, count = contexts[first:][: len(lows)], words[first:], 0
        for at, node in enumerate(nodes):
            lows[at] = lm.children[max(node, 0)]
            sizes[at] = (lm.children[max(node, 0) + 1] - lows[at]) * (node >= 0)
            open_ones[count] = at
            count += sizes[at] > 1
        while count:
            searches, count = open_ones[:count], 0
            for each in searches:
                half = sizes[each] >> np.uint32(1)
                lows[each] += half * (lm.word[lows[each] + half] <= wanted[each])
                sizes[each] -= half
                open_ones[count] = each
                count += sizes[each] > 1
        for at, node in enumerate(nodes):
            if sizes[at] and lm.word[lows[at]] == wanted[at]:
                scores[first + at], nodes[at] = lm.log_prob[lows[at]], lows[at]
            elif node >= 0:
                scores[first + at] += lm.backoff[node]
                nodes[at] = -1
