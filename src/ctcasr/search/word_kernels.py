"""The word LM, the lexicon and the hotwords as a score for each letter."""

import math
from typing import Any

import numpy as np

from ctcasr.core.jit import inner, kernel, lower_bound
from ctcasr.lm.query_kernels import query
from ctcasr.lm.tables import NO_CONTEXT, Tables
from ctcasr.search.layout import Graph
from ctcasr.search.trie import OUTSIDE, ROOT, SPACE

LN10 = math.log(10)


@kernel
def fill_sums(lm: Tables, order: np.ndarray, exponent: float, sums: np.ndarray) -> None:
    """Compute `WordTables.sums`, where `order` sorts each context's n-grams by rank."""
    for context in range(len(lm.backoff)):
        total = 0.0
        for at in range(lm.children[context], lm.children[context + 1]):
            node = order[at]
            backed_off = (
                lm.backoff[context] + query(lm, np.int64(lm.shorter[context]), np.int64(lm.word[node]))[0]
            )
            total += math.exp(exponent * LN10 * lm.log_prob[node]) - math.exp(exponent * LN10 * backed_off)
            sums[at] = total


@inner
def prefix_mass(graph: Graph, state: Any, node: int) -> float:
    """The sum of `P(word | state) ** exponent` over the words below a trie node."""
    lm, ranks, sums, below = graph.lm, graph.words.ranks, graph.words.sums, graph.words.trie[node]
    total, scale = 0.0, 1.0
    while state != NO_CONTEXT:
        start, stop = np.int64(lm.children[state]), np.int64(lm.children[state + 1])
        first = lower_bound(ranks, start, stop, below.first)
        if first < stop and ranks[first] < below.end:
            end = lower_bound(ranks, first, min(stop, first + below.end - below.first), below.end)
            total += scale * (sums[end - 1] - (sums[first - 1] if first > start else 0.0))
        scale *= math.exp(graph.settings.exponent * LN10 * lm.backoff[state])
        state = np.int64(lm.shorter[state])
    return total + scale * below.mass


@inner
def _recall(memo: np.ndarray, state: int, key: int) -> tuple[int, bool]:
    """The memo's place for a look-up, and whether that is yet to be made."""
    at = ((state * 0x9E3779B1 + key) * 0x85EBCA6B >> 20) & (len(memo) - 1)
    entry = memo[at]
    missing = entry.state != state or entry.key != key
    entry.state, entry.key = state, key
    return at, missing


@inner
def word_score(graph: Graph, memo: np.ndarray, state: int, word: int) -> tuple[float, int]:
    at, missing = _recall(memo, state, ~word)
    entry = memo[at]
    if missing:
        score, entry.next = query(graph.lm, np.int64(state), np.int64(word))
        entry.score = score
    return entry.score * LN10, entry.next


@inner
def _child(trie: np.ndarray, node: int, letter: int) -> Any:
    at, size = np.int64(trie[node].children), np.int64(trie[node + 1].children - trie[node].children)
    while size > 1:
        half = size >> 1
        at += half * (trie[np.uint64(at + half)].letter <= letter)
        size -= half
    return at if size and trie[np.uint64(at)].letter == letter else OUTSIDE


@inner
def _follow_hotwords(graph: Graph, node: int, letter: int) -> int:
    while node != OUTSIDE:
        child = _child(graph.hotwords.trie, node, letter)
        if child != OUTSIDE:
            return child
        node = graph.hotwords.links[node].fallback
    return ROOT if letter == SPACE else OUTSIDE


@inner
def _refund_prior(graph: Graph, prefix: Any, letter: int) -> None:
    prior = graph.words.prior
    prefix.past -= (
        graph.settings.prior_weight * prior[np.uint32(prefix.context) % np.uint32(len(prior)), letter]
    )


@inner
def add_letter(graph: Graph, prefix: Any, letter: int) -> None:
    spelling = graph.words.spelling
    _refund_prior(graph, prefix, letter)
    prefix.spelled += spelling[prefix.context, letter]
    prefix.context = np.uint32(prefix.context * spelling.shape[1] + letter) % np.uint32(len(spelling))
    prefix.hot = _follow_hotwords(graph, prefix.hot, letter)
    if prefix.node != OUTSIDE:
        prefix.node = _child(graph.words.trie, prefix.node, letter)


@inner
def start_word(graph: Graph, memo: np.ndarray, prefix: Any, state: int) -> None:
    unknown = graph.settings.unknown
    prefix.surprise = word_score(graph, memo, state, unknown)[0] - graph.lm.log_prob[unknown] * LN10
    prefix.state, prefix.node, prefix.context, prefix.spelled = state, ROOT, 0, 0.0


@inner
def end_word(graph: Graph, memo: np.ndarray, prefix: Any) -> None:
    """Move the unfinished word, if there is one, into the prefix's past."""
    settings = graph.settings
    if prefix.node == ROOT:
        return
    word = -1 if prefix.node == OUTSIDE else graph.words.trie[prefix.node].word
    if word < 0 and settings.closed:
        prefix.past += look_ahead(graph, memo, prefix) - settings.abandon_cost
        prefix.node, prefix.hot, prefix.context = ROOT, ROOT, 0
        return
    prefix.hot = _follow_hotwords(graph, prefix.hot, SPACE)
    score, state = word_score(graph, memo, prefix.state, settings.unknown if word < 0 else word)
    if word < 0:
        score = (
            prefix.surprise
            + prefix.spelled
            + graph.words.spelling[prefix.context, SPACE]
            - settings.unknown_cost
        )
    elif word == settings.unknown:
        score = prefix.surprise + settings.rare_word
    _refund_prior(graph, prefix, SPACE)
    prefix.lm += score if settings.lm_weight > 0 else 0.0
    if prefix.hot > ROOT:
        score = max(score, prefix.surprise + settings.hot_word)
        prefix.past += graph.hotwords.links[prefix.hot].earned
    prefix.past += settings.lm_weight * score + settings.word_bonus
    start_word(graph, memo, prefix, state)


@inner
def add_label(graph: Graph, memo: np.ndarray, prefix: Any, label: int) -> None:
    for at in range(graph.label_starts[label], graph.label_starts[label + 1]):
        letter = graph.symbols[at].letter
        if letter == SPACE:
            end_word(graph, memo, prefix)
        elif letter > SPACE:
            add_letter(graph, prefix, letter)


@inner
def end_sentence(graph: Graph, memo: np.ndarray, prefix: Any) -> None:
    end_word(graph, memo, prefix)
    score = word_score(graph, memo, prefix.state, graph.settings.eos)[0]
    prefix.lm += score
    prefix.past += graph.settings.lm_weight * score


@inner
def look_ahead(graph: Graph, memo: np.ndarray, prefix: Any) -> float:
    """The weighted log score that the unfinished word can expect. `end_word` replaces it by the true one."""
    settings = graph.settings
    if settings.closed and prefix.node == OUTSIDE:
        return -math.inf
    score = -1e30 if settings.closed else prefix.surprise + prefix.spelled - settings.unknown_cost
    if prefix.node != OUTSIDE and settings.lm_weight > 0:
        state = prefix.state if settings.uses_history else NO_CONTEXT
        at, missing = _recall(memo, state, prefix.node + 1)
        if missing:
            mass = prefix_mass(graph, np.int64(state), prefix.node)
            memo[at].score = math.log(max(mass, 1e-300)) / settings.exponent
        score = max(score, memo[at].score)
    if prefix.hot > ROOT:
        score = max(score, prefix.surprise + settings.hot_word)
        return settings.lm_weight * score + graph.hotwords.links[prefix.hot].advance
    return settings.lm_weight * score
