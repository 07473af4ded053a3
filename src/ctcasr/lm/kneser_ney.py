"""Interpolated modified Kneser-Ney estimates (Chen and Goodman, 1998), pruned the way KenLM's lmplz prunes.

Each source gets its own model, and the models are mixed by weight. Arrays of counts and probabilities
have a row for each source and a column for each n-gram.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctcasr.lm.corpus import TextCorpus
from ctcasr.lm.counting import Level, Part, number_pairs, sums
from ctcasr.lm.tokenizer import BOS
from ctcasr.lm.workspace import Workspace

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
_TINY = 1e-14
_PRIOR_COUNT = 3
"""How often a source must have seen a context before that outweighs its given share."""


@dataclass
class Estimate:
    """The mixed model at one level of one part."""

    probability: np.ndarray
    lower: np.ndarray
    """The probability of each n-gram's suffix."""
    context: np.ndarray
    """For each n-gram, an index into the two arrays below."""
    left_over: np.ndarray
    """The probability of the words that have no n-gram after each context."""
    lower_left_over: np.ndarray
    """The probability of the same words one order lower. The back-off weight is the ratio of the two."""


class KneserNey:
    """Finds the discounts and the unigrams from all the parts, and then estimates one part at a time.

    With `revised`, a pruned n-gram hands its whole count to its suffix, which now has to predict those
    words (Siivola, Hirsimäki and Virpioja, 2007). That matters once most n-grams are pruned.
    """

    def __init__(
        self,
        corpus: TextCorpus,
        vocabulary: np.ndarray,
        parts: list[Part],
        workspace: Workspace,
        revised: bool,
    ) -> None:
        self._weights, self._revised = corpus.weights, revised
        self._shape, self._sizes = corpus.counts.shape, corpus.counts.sum(axis=1, keepdims=True)
        counts = np.zeros_like(corpus.counts) if parts else corpus.counts.copy()
        higher = 0
        for unigram_counts, histograms in workspace.map("Discounting", self._count_of_counts, parts):
            counts += unigram_counts
            higher += histograms
        counts[:, BOS] = 0
        self._discounts, self.fell_back = _discounts(
            np.array([_histogram(counts), *(higher if parts else [])])  # type: ignore[misc]
        )
        predicted = vocabulary.copy()
        predicted[BOS] = False
        uniform = np.broadcast_to(predicted / predicted.sum(), counts.shape)
        self._unigrams = self._interpolate(1, counts, predicted, np.zeros(len(predicted), np.int32), uniform)
        self.unigrams = np.einsum("s,sn", self._weights, self._unigrams)

    def estimates(self, levels: list[Level]) -> Iterator[Estimate]:
        """The estimate of each level of a part, from the bigrams up."""
        _, *counts = self._adjusted_counts(levels)
        probabilities, mixed = self._unigrams, self.unigrams
        context = np.zeros(len(mixed), np.int32)
        for order, (level, adjusted) in enumerate(zip(levels, counts, strict=True), 2):
            context, contexts = number_pairs(context.take(level.suffix), level.first_word)
            lower, mixed_lower = probabilities.take(level.suffix, axis=1), mixed.take(level.suffix)
            probabilities = self._interpolate(order, adjusted, level.kept, context, lower)
            mixed = self._mix(probabilities, level.counts, context)
            listed = np.where(level.kept, context, np.int32(-1))
            left_over, lower_left_over = (
                np.maximum(1 - sums(listed, values, contexts.shape[1]), _TINY)
                for values in (mixed, mixed_lower)
            )
            yield Estimate(mixed, mixed_lower, context, left_over, lower_left_over)

    def _mix(self, probabilities: np.ndarray, counts: np.ndarray, context: np.ndarray) -> np.ndarray:
        """Bayesian interpolation: a source's weight after a context grows with how typical of it that is."""
        if len(probabilities) == 1:
            return probabilities[0]
        seen = sums(context, counts, int(context.max(initial=0)) + 1)
        overall = np.einsum("s,sn", self._weights, seen / self._sizes)
        weights = self._weights[:, None] * (seen + _PRIOR_COUNT) / (self._sizes * overall + _PRIOR_COUNT)
        weights /= weights.sum(axis=0)
        return np.einsum("sn,sn->n", probabilities, weights.take(context, axis=1))

    def _interpolate(
        self, order: int, counts: np.ndarray, kept: np.ndarray, context: np.ndarray, lower: np.ndarray
    ) -> np.ndarray:
        """p(w | c) = (count - discount) / total(c) + what that leaves of 1, times p(w | shorter c)."""
        contexts = int(context.max(initial=0)) + 1
        probabilities = np.empty(counts.shape)
        for source, row in enumerate(counts):
            share = row - self._discounts[order - 1, source].take(row, mode="clip")
            share *= kept
            share /= np.maximum(sums(context, row, contexts), 1).take(context)
            left_over = 1 - sums(context, share, contexts)
            np.add(share, left_over.take(context) * lower[source], out=probabilities[source])
        return probabilities

    def _adjusted_counts(self, levels: list[Level]) -> list[np.ndarray]:
        """The counts of each order, from the unigrams up.

        Below the top order, an n-gram counts the distinct words that precede it, unless it starts with `<s>`.
        """
        adjusted = [levels[-1].counts]
        for level, below in zip(levels[::-1], [*levels[-2::-1], None], strict=True):
            handed = np.minimum(adjusted[0], 1)
            if self._revised:
                handed = np.where(level.kept, handed, adjusted[0])
            if below is None:
                adjusted.insert(0, sums(level.suffix, handed, self._shape[1]))
            else:
                preceding = sums(level.suffix, handed, len(below))
                adjusted.insert(0, np.where(below.first_word == BOS, below.counts, preceding))
        return adjusted

    def _count_of_counts(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        unigrams, *higher = self._adjusted_counts(part.levels())
        return unigrams, np.array([_histogram(counts) for counts in higher])


def _histogram(counts: np.ndarray) -> np.ndarray:
    """How many n-grams of each source have a count of 1, 2, 3 and 4."""
    return np.array([[np.count_nonzero(row == count) for count in range(1, 5)] for row in counts])


def _discounts(histograms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By order and source: the discounts of the counts 0, 1, 2 and 3 or more, and whether they fell back."""
    counts = np.arange(1, 4)
    with np.errstate(divide="ignore", invalid="ignore"):
        y = histograms[..., :1] / (histograms[..., :1] + 2 * histograms[..., 1:2])
        discounts = counts - (counts + 1) * y * histograms[..., 1:] / histograms[..., :3]
    fell_back = ~((histograms[..., :3] > 0) & (discounts > 0)).all(axis=-1)
    discounts[fell_back] = FALLBACK_DISCOUNTS
    return np.insert(discounts, 0, 0, axis=-1), fell_back
