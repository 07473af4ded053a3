"""Back-off queries: a state and a word in, a score and a state out."""

import numpy as np

from ctcasr.core.jit import find, inner, kernel
from ctcasr.lm.model import NO_CONTEXT, NgramTrie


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


@kernel
def _score_text(lm: NgramTrie, words: np.ndarray, ends: np.ndarray, start: int, scores: np.ndarray) -> None:
    first = 0
    for end in ends:
        state = start
        for at in range(first, end):
            scores[at], state = query(lm, state, np.int64(words[at]))
        first = end


def score_text(lm: NgramTrie, words: np.ndarray, ends: np.ndarray, start: int) -> np.ndarray:
    """The score of each word, in sentences that begin in the state `start` and end at the indexes `ends`."""
    scores = np.empty(len(words))
    _score_text(lm, np.asarray(words, np.int32), np.asarray(ends, np.int64), start, scores)
    return scores
