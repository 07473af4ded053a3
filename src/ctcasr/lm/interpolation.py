"""Interpolating a domain's n-gram model with a general one, into a single back-off model.

The interpolation is Bayesian (Allauzen and Riley, 2011). After a history h, a model's weight is its prior
weight times its own probability of h, so the domain counts for little once the words have left it.
As in SRILM, the result has the n-grams of both models, and its back-off weights are worked out anew.

Ordinary speech backs off to the same short n-grams as the domain does, so two rules protect it. The general
model always keeps a share of the weight. And the domain's key words are listed as bigrams after each of the
domain's words, in place of being made likely after every word.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from ctcasr.lm.arpa import EntryFormatter, write_arpa
from ctcasr.lm.arpa_kernels import LOG_ZERO
from ctcasr.lm.model import NO_CONTEXT, NgramModel, NgramTrie
from ctcasr.lm.query import query_each
from ctcasr.lm.tokenizer import BOS, EOS, MARKS, UNK

DEFAULT_WEIGHT = 0.3
"""The domain's weight if its text is too short to hold any of it out."""
LEAST_WEIGHT = 0.1
"""Even a text that is much like the general model's must make its new words likely enough to be heard."""
MOST_WEIGHT = 0.5
"""The general model keeps the rest after any history, unless the caller gives the domain more."""
_KEY_WORD_PROBABILITY, _KEY_WORD_RATIO = 1e-3, 5
"""A key word has at least this probability in the domain, and is this many times as likely there."""
_KEY_WORD_UNIGRAM = 0.01
"""The part of its share of the domain's probability that a key word keeps as a unigram."""
_MOST_ADDED_BIGRAMS = 500_000
_EM_STEPS = 30
_TINY = 1e-9
_LINES_A_BLOCK = 200_000


def choose_weight(domain: NgramModel, general: NgramModel, words: list[str], held_out: np.ndarray) -> float:
    """The domain's weight that best predicts its held-out text, found by expectation maximisation.

    `held_out` is sentences of indexes into `words`.
    """
    predicted = held_out[held_out != BOS]
    ends = np.flatnonzero(predicted == EOS) + 1
    probabilities = []
    for model in (domain, general):
        numbers = model.numbers(words).take(predicted)
        probabilities.append(10 ** model.score_numbers(numbers, ends) * (numbers != model.unknown))
    in_domain, in_general = np.compress(np.any(probabilities, axis=0), probabilities, axis=1)
    weight = DEFAULT_WEIGHT
    for _ in range(_EM_STEPS):
        weight = np.mean(weight * in_domain / (weight * in_domain + (1 - weight) * in_general))
    return min(max(round(float(weight), 2), LEAST_WEIGHT), MOST_WEIGHT)


def interpolate(domain: NgramModel, general: NgramModel, weight: float) -> NgramModel:
    """`weight` is the domain's prior weight. A model gives no probability to the words that it lacks."""
    spellings = [_in_case_of(general, _with_marks(domain)), _with_marks(general)]
    words = MARKS + sorted(set().union(*spellings) - set(MARKS))
    numbers = {word: number for number, word in enumerate(words)}
    components = [
        _Component.of(model, np.array([numbers[word] for word in spelled]), len(words), prior)
        for model, spelled, prior in zip((domain, general), spellings, (weight, 1 - weight), strict=True)
    ]
    context, word = np.zeros(len(words), np.int64), np.arange(len(words), dtype=np.int32)
    unigrams = _mix(components, context, word)
    top_order = max(domain.order, general.order)
    key_words = _key_words(*components) if top_order > 1 else np.zeros(0, np.int64)
    unigrams[key_words] -= (1 - _KEY_WORD_UNIGRAM) * components[0].weights[key_words]
    added = np.add.outer(np.setdiff1d(components[0].to_mixed, [UNK, EOS]) * len(words), key_words).ravel()
    # The words that the domain lacks are the general model's, so its `<unk>` has nothing to stand for.
    unigrams[UNK], unigrams[BOS] = components[1].weights[UNK], 0
    unigrams /= unigrams.sum()
    unigrams[BOS] = 1
    for component in components:
        component.weights[BOS] = component.prior
    none = np.zeros(0, np.int32)
    trie = NgramTrie(word, _log(unigrams), none.view(np.float32), np.full(1, len(words), np.int32), none)
    starts, shorter = [0, len(words)], np.full(len(words), NO_CONTEXT, np.int32)
    for order in range(2, top_order + 1):
        if order > 2:
            shorter = query_each(trie, shorter[context], word)[1]
        context, word = _merge_ngrams(components, order, len(words), added if order == 2 else added[:0])
        trie = _with_order(trie, shorter, context, word, _mix(components, context, word))
        starts.append(len(trie.word))
    text = np.frombuffer("\n".join([*words, ""]).encode(), np.uint8)
    return NgramModel(trie, text, starts, bos=BOS, eos=EOS, unknown=UNK)


def write_model(model: NgramModel, file: IO[bytes], digits: int) -> None:
    """Write a model as an ARPA file, with `digits` decimals in each number."""
    formatter, trie, parents = EntryFormatter(model.words, digits), model.trie, _parents(model.trie)

    def section(order: int) -> Iterator[np.ndarray]:
        for first in range(model.starts[order - 1], model.starts[order], _LINES_A_BLOCK):
            nodes = np.arange(first, min(first + _LINES_A_BLOCK, model.starts[order]))
            values = [trie.log_prob[nodes], *([trie.backoff[nodes]] if order < model.order else [])]
            ngrams = np.empty((order, len(nodes)), np.int32)
            for row in ngrams[::-1]:
                row[:], nodes = trie.word[nodes], parents[nodes]
            yield formatter.lines(ngrams, np.stack(values))

    write_arpa(file, np.diff(model.starts).tolist(), map(section, range(1, model.order + 1)))


@dataclass
class _Component:
    """One of the two models, and where it stands after each n-gram of the order that was mixed last."""

    model: NgramModel
    prior: float
    to_mixed: np.ndarray
    """The mixed model's number for each of this model's words."""
    from_mixed: np.ndarray
    """This model's number for each word of the mixed model, or -1."""
    places: np.ndarray
    """Where each of this model's n-grams of that order stands among the mixed model's."""
    states: np.ndarray
    weights: np.ndarray
    """The prior weight times this model's probability of the n-gram's words, up to a common factor."""

    @classmethod
    def of(cls, model: NgramModel, to_mixed: np.ndarray, words: int, prior: float) -> _Component:
        """The component before any word, with the empty history as its only n-gram."""
        from_mixed = np.full(words, -1, np.int32)
        from_mixed[to_mixed] = np.arange(len(to_mixed))
        return cls(model, prior, to_mixed, from_mixed, to_mixed, np.array([NO_CONTEXT]), np.array([prior]))


def _key_words(domain: _Component, general: _Component) -> np.ndarray:
    """The words that are common in the domain and far rarer outside it. Call it after the unigrams."""
    inside, outside = domain.weights / domain.prior, general.weights / general.prior
    is_key = (inside >= _KEY_WORD_PROBABILITY) & (inside >= _KEY_WORD_RATIO * outside)
    is_key[[UNK, BOS]] = False
    commonest = np.argsort(-inside * is_key, stable=True)[: np.count_nonzero(is_key)]
    return commonest[: _MOST_ADDED_BIGRAMS // len(domain.to_mixed)]


def _merge_ngrams(
    components: list[_Component], order: int, words: int, added: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The context and the last word of each n-gram of this order that either model has, in a trie's order.

    `added` has more n-grams, each as its context times `words` plus its last word.
    """
    keys = []
    for component in components:
        model = component.model
        if order > model.order:
            keys.append(np.zeros(0, np.int64))
            continue
        contexts, first, end = model.starts[order - 2 : order + 1]
        context = np.repeat(component.places, np.diff(model.trie.children[contexts : first + 1]))
        keys.append(context * words + component.to_mixed[model.trie.word[first:end]])
    distinct, places = np.unique(np.concatenate([*keys, added]), return_inverse=True)
    components[0].places, components[1].places, _ = np.split(places, np.cumsum(list(map(len, keys))))
    return distinct // words, (distinct % words).astype(np.int32)


def _mix(components: list[_Component], context: np.ndarray, word: np.ndarray) -> np.ndarray:
    """The probability of each word after its context. The components move on to these n-grams."""
    domain, general = components
    posterior = domain.weights / np.maximum(domain.weights + general.weights, np.finfo(float).tiny)
    domain_share = np.minimum(posterior, max(domain.prior, MOST_WEIGHT))
    mixed = np.zeros(len(word))
    for component, share, exact in zip(
        components, (domain_share, 1 - domain_share), (posterior, 1 - posterior), strict=True
    ):
        model, numbers = component.model, component.from_mixed[word]
        asked = np.where(numbers < 0, model.unknown, numbers)
        scores, component.states = query_each(model.trie, component.states[context], asked)
        probability = 10**scores * (numbers >= 0)
        mixed += share[context] * probability
        component.weights = exact[context] * probability
    return mixed


def _with_order(
    trie: NgramTrie, shorter: np.ndarray, context: np.ndarray, word: np.ndarray, probability: np.ndarray
) -> NgramTrie:
    """Add n-grams below the trie's top order, whose nodes back off to the states `shorter`."""
    lower = 10 ** query_each(trie, shorter[context], word)[0]
    left_over, lower_left_over = (
        np.maximum(1 - np.bincount(context, values * (word != BOS), len(shorter)), _TINY)
        for values in (probability, lower)
    )
    ends = len(trie.word) + np.cumsum(np.bincount(context, minlength=len(shorter)))
    added = NgramTrie(
        word, _log(probability), _log(left_over / lower_left_over), ends.astype(np.int32), shorter
    )
    return NgramTrie(*map(np.concatenate, zip(trie, added, strict=True)))


def _log(values: np.ndarray) -> np.ndarray:
    return np.log10(np.maximum(values, 10**LOG_ZERO)).astype(np.float32)


def _parents(trie: NgramTrie) -> np.ndarray:
    """The context of each node. That of a unigram is -1."""
    return np.repeat(np.arange(-1, len(trie.backoff), dtype=np.int32), np.diff(trie.children, prepend=0))


def _with_marks(model: NgramModel) -> list[str]:
    """The model's words, with its three symbols spelled as ours are."""
    marks = dict(zip((model.unknown, model.bos, model.eos), MARKS, strict=True))
    return [marks.get(number, word) for number, word in enumerate(model.words)]


def _in_case_of(general: NgramModel, words: list[str]) -> list[str]:
    """The words in the general model's letter case, unless that would make two of them the same."""
    taken, spelled = set(words), []
    for word in words:
        form = general.spelling(word) or general.fold(word)
        spelled.append(word if form in taken or word in MARKS else form)
        taken.add(form)
    return spelled
