"""The word LM, the lexicon and the hotwords as a score for each label that a hypothesis adds."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.jit import find, inner, lower_bound
from ctcasr.lm.model import NO_CONTEXT, NgramModel, NgramTrie
from ctcasr.lm.query import query
from ctcasr.search.hotwords import HotwordList, HotwordTables, hotword_tables
from ctcasr.search.options import DecodeOptions
from ctcasr.search.results import Span, join_spans
from ctcasr.search.spelling import BYTE, DECIMAL_MARK, FIGURE, IDEOGRAPH, JOINER, LETTER
from ctcasr.search.vocabulary import (
    LN10,
    OUTSIDE,
    ROOT,
    SPACE,
    LabelTables,
    Vocabulary,
    WordTables,
    trie_child,
)

_HOT_WORD, _HOT_TOTAL = 1e-4, 0.02
"""The probability that a hotword is raised to, and the most that a long list of them shares."""
_FULL_LENGTH = 8
"""In written text, a hotword with fewer letters than this earns less than the whole weight."""
_WORD_END = 0
"""The letter models' column for the end of a word."""

PREFIX = np.dtype(
    [
        ("blank", "f8"),  # the acoustic probability of the text, by the paths that end in a blank,
        ("label", "f8"),  # and by those that end in its last label; both relative to STATUS.acoustic
        ("factor", "f8"),  # all other scores, look-ahead included, as a factor relative to STATUS.weight
        ("past", "f8"),  # the weighted log score of the finished words, and of the letter prior
        ("lm", "f8"),  # their unweighted log probability
        ("text", "u8"),  # a hash of the text
        ("recent", "u8"),  # a byte for each of its last characters
        ("key", "u8"),  # its key in the beam search's hash table
        ("spelled", "f4"),  # the letter model's log probability of the unfinished word,
        ("context", "i4"),  # and that model's context
        ("unknown_offset", "f4"),  # log P(<unk> | state) - log P(<unk>)
        ("state", "i4"),  # the LM's state
        ("node", "i4"),  # the unfinished word's node in the vocabulary's trie
        ("hot", "i4"),  # the unfinished match's node in the hotwords' trie
        ("held", "i4"),  # 1 + the symbol of a mark that joins the word only if the word goes on, or 0
        ("utf8", "i4"),  # the bytes of an unfinished character
        ("last", "i4"),  # the last label
        ("trace", "i4"),  # that label's record of frames
        ("slot", "i4"),  # its slot in the hash table
        ("fresh", "i2"),  # whether the last label starts at this frame, and has no trace yet
        ("in_number", "i2"),  # whether the unfinished word ends in a figure
    ]
)
"""The start of a text: one hypothesis of a search."""
MEMO = np.dtype([("state", "i4"), ("key", "i4"), ("score", "f4"), ("next", "i4")])
"""A remembered look-up. A key is a trie node plus 1, or the complement of a word."""


def new_memo() -> np.ndarray:
    return np.zeros(4096, MEMO)


class Weights(NamedTuple):
    """The options, in the form in which the kernels use them."""

    lm_weight: float
    word_bonus: float
    unknown_cost: float
    prior_weight: float
    exponent: float
    """The power to which the look-ahead raises each probability that it sums."""
    uses_history: bool
    closed: bool
    abandon_cost: float
    """The cost of giving up a word outside a closed vocabulary, which keeps a search from getting stuck."""
    rare_word: float
    """The log probability of a word that only the lexicon has."""
    hot_word: float
    """The least log probability of a word in a hotword."""
    eos: int
    unknown: int
    beam_ratio: float
    least_label: float
    """The probability below which a label is not tried."""
    slack: float
    """The most that a label's letters are expected to multiply a prefix's score by."""


class Graph(NamedTuple):
    """Everything that a search reads but never changes."""

    weights: Weights
    lm: NgramTrie
    words: WordTables
    hotwords: HotwordTables
    labels: LabelTables


class WordScorer:
    """Joins an alphabet, an LM, a lexicon and options into the `graph` that the kernels read.

    `earlier` is a scorer for the same alphabet, LM and lexicon, whose tables may be reused.
    """

    vocabulary: Vocabulary
    graph: Graph

    def __init__(
        self,
        alphabet: Alphabet,
        options: DecodeOptions,
        lm: NgramModel | None,
        lexicon: Sequence[str] | None,
        earlier: WordScorer | None = None,
    ) -> None:
        self._given = lm, lexicon
        if lm is None or not options.lm_weight:
            lm, options = NgramModel.empty(), replace(options, lm_weight=0.0)
        self.hotwords = HotwordList(options.hotwords, alphabet)
        forms = self.hotwords.forms if options.hotword_weight else []
        if lexicon is not None:
            lexicon = [*lexicon, *forms]
        self.alphabet, self.options, self.lm, self._lexicon = alphabet, options, lm, lexicon
        exponent = float(options.lm_weight if options.look_ahead == "exact" and options.lm_weight else 1)
        self._vocabulary_key: tuple = (options.lm_weight > 0, lexicon, exponent)
        if earlier and earlier._vocabulary_key != self._vocabulary_key:
            earlier = None
        self.vocabulary = earlier.vocabulary if earlier else Vocabulary(alphabet, lm, lexicon, exponent)

        phrases = [phrase for form in forms if (phrase := " ".join(self.vocabulary.words(form)))]
        weights = self._weights(len(phrases))
        if alphabet.is_written:
            phrases += [phrase + "'s" for phrase in phrases]
        characters = "".join(phrases)
        if earlier and (characters.isascii() or not alphabet.has_bytes):
            labels = earlier.graph.labels
        else:
            labels = self.vocabulary.label_tables(characters)
        hotwords = hotword_tables(phrases, options.hotword_weight, _FULL_LENGTH if alphabet.is_written else 1)
        self.graph = Graph(weights, lm.trie, self.vocabulary.tables, hotwords, labels)

    def with_options(self, options: DecodeOptions) -> Self:
        return type(self)(self.alphabet, options, *self._given, self)

    def allowed(self, words: list[Span]) -> list[Span]:
        """The words without those that a search in a closed vocabulary began and gave up."""
        if self._lexicon is None:
            return words
        if not self.alphabet.is_written:  # An unspaced word has several spans, and is judged as a whole.
            starts = [at for at, span in enumerate(words) if not span.attached]
            groups = [words[start:end] for start, end in pairwise([*starts, len(words)])]
        else:
            groups = [[span] for span in words]
        return [
            span
            for group in groups
            if self._listed.issuperset(self.vocabulary.words(join_spans(group)))
            for span in group
        ]

    @cached_property
    def _listed(self) -> set[str]:
        return set(self.vocabulary.words("\n".join(self._lexicon or ())))

    def _weights(self, hotwords: int) -> Weights:
        options, margin, closed = self.options, self.options.beam_margin, self._lexicon is not None
        if hotwords and self.alphabet.is_written and options.margin is None:
            # An unusual spelling falls far behind before it has earned its bonus.
            margin += min(options.hotword_weight, 15) / 3
        prior_weight = options.lm_weight * options.letter_prior
        hot_gain = options.hotword_weight / 2 if hotwords else 0
        gain = max(options.word_bonus, 0) + hot_gain + 2 * prior_weight
        if options.look_ahead != "context":  # The others can rise from one letter to the next.
            gain += 5 * options.lm_weight
        least_label = min(math.exp(-0.8 * margin - hot_gain), 0.9 / len(self.alphabet))
        return Weights(
            lm_weight=float(options.lm_weight),
            word_bonus=float(options.word_bonus),
            unknown_cost=float(options.unknown_cost),
            prior_weight=float(prior_weight),
            exponent=self.vocabulary.exponent,
            uses_history=options.look_ahead != "unigram",
            closed=closed,
            abandon_cost=float(margin),
            rare_word=self.vocabulary.rarest * LN10,
            hot_word=math.log(min(_HOT_WORD, _HOT_TOTAL / max(hotwords, 1))),
            eos=self.lm.eos,
            unknown=self.lm.unknown,
            beam_ratio=math.exp(-margin),
            least_label=0.0 if closed else least_label,
            slack=math.exp(gain),
        )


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
        scale *= math.exp(graph.weights.exponent * LN10 * lm.backoff[state])
        state = np.int64(lm.shorter[state])
    return total + scale * below.mass


@inner
def _memo_slot(memo: np.ndarray, state: int, key: int) -> tuple[int, bool]:
    """The place in `memo` for a look-up, and whether its result has yet to be stored there."""
    at = ((state * 0x9E3779B1 + key) * 0x85EBCA6B >> 20) & (len(memo) - 1)
    entry = memo[at]
    missing = entry.state != state or entry.key != key
    entry.state, entry.key = state, key
    return at, missing


@inner
def word_score(graph: Graph, memo: np.ndarray, state: int, word: int) -> tuple[float, int]:
    at, missing = _memo_slot(memo, state, ~word)
    entry = memo[at]
    if missing:
        score, entry.next = query(graph.lm, np.int64(state), np.int64(word))
        entry.score = score
    return entry.score * LN10, entry.next


@inner
def _follow_hotwords(graph: Graph, node: int, code: int) -> int:
    while node != OUTSIDE:
        child = trie_child(graph.hotwords.trie, node, code)
        if child != OUTSIDE:
            return child
        node = graph.hotwords.links[node].fallback
    return ROOT if code == SPACE else OUTSIDE


@inner
def _refund_prior(graph: Graph, prefix: Any, letter: int) -> None:
    prior = graph.words.prior
    prefix.past -= (
        graph.weights.prior_weight * prior[np.uint32(prefix.context) % np.uint32(len(prior)), letter]
    )


@inner
def _add_letter(graph: Graph, prefix: Any, symbol: Any) -> None:
    spelling, letter = graph.words.spelling, symbol.letter
    _refund_prior(graph, prefix, letter)
    prefix.spelled += spelling[prefix.context, letter]
    prefix.context = np.uint32(prefix.context * spelling.shape[1] + letter) % np.uint32(len(spelling))
    prefix.hot = _follow_hotwords(graph, prefix.hot, symbol.folded)
    if prefix.node != OUTSIDE:
        prefix.node = trie_child(graph.words.trie, prefix.node, symbol.folded)


@inner
def start_word(graph: Graph, memo: np.ndarray, prefix: Any, state: int) -> None:
    unknown = graph.weights.unknown
    prefix.unknown_offset = word_score(graph, memo, state, unknown)[0] - graph.lm.log_prob[unknown] * LN10
    prefix.state, prefix.node, prefix.context, prefix.spelled = state, ROOT, 0, 0.0


@inner
def end_word(graph: Graph, memo: np.ndarray, prefix: Any) -> None:
    """Move the unfinished word, if there is one, into the prefix's past."""
    weights = graph.weights
    if prefix.node == ROOT:
        return
    word = -1 if prefix.node == OUTSIDE else graph.words.trie[prefix.node].word
    if word < 0 and weights.closed:
        prefix.past += look_ahead(graph, memo, prefix) - weights.abandon_cost
        prefix.node, prefix.hot, prefix.context = ROOT, ROOT, 0
        return
    prefix.hot = _follow_hotwords(graph, prefix.hot, SPACE)
    score, state = word_score(graph, memo, prefix.state, weights.unknown if word < 0 else word)
    if word == weights.unknown:
        score = prefix.unknown_offset + weights.rare_word
    variant = -1 if word < 0 else graph.words.variants[word]
    while variant >= 0:
        variant_score, variant_state = word_score(graph, memo, prefix.state, variant)
        if variant_score > score:
            score, state = variant_score, variant_state
        variant = graph.words.variants[variant]
    if word < 0 or prefix.in_number:
        ending = graph.words.spelling[prefix.context, _WORD_END]
        as_unknown = prefix.unknown_offset + prefix.spelled + ending - weights.unknown_cost
        score = as_unknown if word < 0 else max(score, as_unknown)
    _refund_prior(graph, prefix, _WORD_END)
    prefix.lm += score if weights.lm_weight > 0 else 0.0
    if prefix.hot > ROOT:
        score = max(score, prefix.unknown_offset + weights.hot_word)
        prefix.past += graph.hotwords.links[prefix.hot].earned
    prefix.past += weights.lm_weight * score + weights.word_bonus
    start_word(graph, memo, prefix, state)


@inner
def _add_byte(labels: LabelTables, prefix: Any, byte: int) -> int:
    """Returns the symbol of the character that this byte completes, or -1."""
    utf8 = np.int64(byte) if byte >= 0xC0 else (np.int64(prefix.utf8) << 8) | byte
    if not (0xC000 <= utf8 < 0xE000 or 0xE00000 <= utf8 < 0xF00000 or utf8 >= 0xF0000000):
        prefix.utf8 = utf8 & 0xFFFFFF
        return -1
    prefix.utf8 = 0
    found = find(labels.utf8, 0, len(labels.utf8), utf8)
    return labels.starts[-1] + (found if found >= 0 else len(labels.utf8))


@inner
def _add_symbol(graph: Graph, memo: np.ndarray, prefix: Any, at: int) -> None:
    """Add a character by the rule of `spelling.find_words`."""
    symbols = graph.labels.symbols
    kind, held = symbols[at].kind, prefix.held
    prefix.held = 0
    if not held and prefix.node != ROOT and (kind == JOINER or (kind == DECIMAL_MARK and prefix.in_number)):
        prefix.held = at + 1
        return
    goes_on = kind == FIGURE or (kind == LETTER and not (held and symbols[held - 1].kind == DECIMAL_MARK))
    if goes_on and held:
        _add_letter(graph, prefix, symbols[held - 1])
    # An ideograph ends the word before it and then its own. The loop keeps one copy of the inlined code.
    for step in range(2 if kind == IDEOGRAPH else 1):
        if not goes_on:
            end_word(graph, memo, prefix)
        if step == 0 and (goes_on or kind == LETTER or kind == IDEOGRAPH):  # noqa: SIM109
            _add_letter(graph, prefix, symbols[at])
        prefix.in_number = kind == FIGURE


@inner
def add_label(graph: Graph, memo: np.ndarray, prefix: Any, label: int) -> None:
    labels = graph.labels
    for at in range(labels.starts[label], labels.starts[label + 1]):
        symbol = labels.symbols[at]
        whole = _add_byte(labels, prefix, symbol.code & 0xFF) if symbol.kind == BYTE else at
        if whole >= 0:
            _add_symbol(graph, memo, prefix, whole)


@inner
def end_sentence(graph: Graph, memo: np.ndarray, prefix: Any) -> None:
    end_word(graph, memo, prefix)
    score = word_score(graph, memo, prefix.state, graph.weights.eos)[0]
    prefix.lm += score
    prefix.past += graph.weights.lm_weight * score


@inner
def look_ahead(graph: Graph, memo: np.ndarray, prefix: Any) -> float:
    """The weighted log score that the unfinished word can expect. `end_word` replaces it by the true one."""
    weights = graph.weights
    if weights.closed and prefix.node == OUTSIDE:
        return -math.inf
    score = -1e30 if weights.closed else prefix.unknown_offset + prefix.spelled - weights.unknown_cost
    if prefix.node != OUTSIDE and weights.lm_weight > 0:
        state = prefix.state if weights.uses_history else NO_CONTEXT
        at, missing = _memo_slot(memo, state, prefix.node + 1)
        if missing:
            mass = prefix_mass(graph, np.int64(state), prefix.node)
            memo[at].score = math.log(max(mass, 1e-300)) / weights.exponent
        score = max(score, memo[at].score)
    if prefix.hot > ROOT:
        score = max(score, prefix.unknown_offset + weights.hot_word)
        return weights.lm_weight * score + graph.hotwords.links[prefix.hot].advance
    return weights.lm_weight * score
