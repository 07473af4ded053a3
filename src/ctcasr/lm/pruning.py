"""Pruning to a number of n-grams, by how much each one's removal changes the model (Stolcke, 1998)."""

from functools import partial

import numpy as np

from ctcasr.lm.counting import ContextValues, Level, Part, ngram_words, sums
from ctcasr.lm.kneser_ney import Estimate, KneserNey
from ctcasr.lm.workspace import StoredArray, Workspace

_RANK_SHIFT = 11
"""Positive float32 values sort like their bits. The leading 20 give a rank that is right within 0.03 %."""


class EntropyPruner:
    def __init__(self, parts: list[Part], part_of: np.ndarray, workspace: Workspace) -> None:
        self._parts, self._workspace = parts, workspace
        self._context_worth = ContextValues(part_of, workspace)
        self._worth: list[list[StoredArray]] = []
        """For each part and level, what removing each n-gram that is still kept would cost."""
        self._contexts: list[list[StoredArray]] = []

    def prune(self, model: KneserNey, count_weights: np.ndarray, limit: int) -> bool:
        """Keep at most `limit` n-grams, and say if any went. `count_weights` turn counts into rates."""
        for worths, contexts in self._workspace.map(
            "Ranking", partial(self._weigh, model, count_weights), self._parts
        ):
            self._worth.append(worths)
            self._contexts.append(contexts)
        orders = range(len(self._worth[0]) + 1, 1, -1)
        everywhere = range(len(self._parts))
        ranks = np.zeros(1 << (31 - _RANK_SHIFT), np.int64)
        for order in orders:
            for worth in self._workspace.map("Ranking", partial(self._inherit, order), everywhere):
                ranks += np.bincount(_rank(worth), minlength=len(ranks))
        lowest_rank = int(np.count_nonzero(np.cumsum(ranks[::-1]) > limit))
        for part, worths in zip(self._parts, self._worth, strict=True):
            for order, (level, stored) in enumerate(zip(part.levels(), worths, strict=True), 2):
                kept = level.kept.copy()
                kept[level.kept] = _rank(stored.get()) >= lowest_rank
                part.set_kept(order, self._workspace.keep(kept))
        return lowest_rank > 0

    def _weigh(
        self, model: KneserNey, count_weights: np.ndarray, part: Part
    ) -> tuple[list[StoredArray], list[StoredArray]]:
        levels = part.levels()
        worth, contexts = [], []
        for level, estimate in zip(levels, model.estimates(levels), strict=True):
            worth.append(self._workspace.keep(_relative_entropy(level, estimate, count_weights)))
            contexts.append(self._workspace.keep(estimate.context[level.kept]))
        return worth, contexts

    def _inherit(self, order: int, part: int) -> np.ndarray:
        """Make each n-gram worth as much as any that it starts or ends, since a model needs it for those."""
        levels = self._parts[part].levels()
        level, by_level = levels[order - 2], self._worth[part]
        chosen = np.flatnonzero(level.kept)
        ngrams = ngram_words(levels[: order - 1], chosen)
        worth = np.maximum(by_level[order - 2].get(), self._context_worth.take(part, ngrams))
        if order - 1 < len(levels):
            above = levels[order - 1]
            ended = _largest(above.suffix[above.kept], by_level[order - 1].get(), len(level))
            worth = np.maximum(worth, ended[chosen])
        by_level[order - 2] = self._workspace.keep(worth)
        if order > 2:
            context = self._contexts[part][order - 2].get()
            self._context_worth.put(ngrams, context, _largest(context, worth, len(level)))
        return worth


def _relative_entropy(level: Level, estimate: Estimate, count_weights: np.ndarray) -> np.ndarray:
    """What removing each kept n-gram costs. A context's probability is its relative frequency."""
    seen = sums(estimate.context, np.einsum("s,sn", count_weights, level.counts), len(estimate.left_over))
    context = estimate.context[level.kept]
    probability, lower = estimate.probability[level.kept], estimate.lower[level.kept]
    left_over, lower_left_over = estimate.left_over[context], estimate.lower_left_over[context]
    new_backoff = (left_over + probability) / (lower_left_over + lower)
    itself = probability * np.log(probability / (new_backoff * lower))
    others = left_over * np.log(left_over / (new_backoff * lower_left_over))
    return np.abs(seen[context] * (itself + others)).astype(np.float32)


def _largest(ids: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    largest = np.zeros(size, np.float32)
    np.maximum.at(largest, ids, values)
    return largest


def _rank(worth: np.ndarray) -> np.ndarray:
    return worth.view(np.int32) >> _RANK_SHIFT
