"""The word alignment of a whole test set. Only its errors are stored, since most words are right.

Throughout this package, `said` is the reference's side and `heard` is the hypothesis's.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist

from ctcasr.scoring.counts import ErrorCounts
from ctcasr.text.normalize import tidy_spaces


@dataclass(frozen=True)
class Edits:
    """The substitutions, deletions and insertions. Each array but `words` has an item for each, in order."""

    words: np.ndarray
    """The words that `said` and `heard` index. The first is the empty string."""
    utterances: np.ndarray
    positions: np.ndarray
    """The number of reference words before the error in its utterance."""
    said: np.ndarray
    """The reference word, or 0 for an insertion."""
    heard: np.ndarray
    """The hypothesis word, or 0 for a deletion."""

    def compacted(self) -> Edits:
        """The same errors with only the words that they use, in sorted order for the dictionary."""
        used = np.zeros(len(self.words), bool)
        used[0] = used[self.said] = used[self.heard] = True
        words = self.words[used].tolist()
        order = {word: rank for rank, word in enumerate(sorted(set(words)))}
        ranks = np.zeros(len(used), int)
        ranks[used] = list(map(order.__getitem__, words))
        return replace(
            self, words=np.array(list(order), object), said=ranks[self.said], heard=ranks[self.heard]
        )

    def __len__(self) -> int:
        return len(self.said)

    @cached_property
    def substituted(self) -> np.ndarray:
        return (self.said != 0) & (self.heard != 0)

    @cached_property
    def follows(self) -> np.ndarray:
        """Whether each error comes straight after the one before it, with no correct word between."""
        follows = np.zeros(len(self), bool)
        follows[1:] = (np.diff(self.utterances) == 0) & (np.diff(self.positions) == (self.said[:-1] != 0))
        return follows

    def commonest(self, chosen: np.ndarray, limit: int) -> list[tuple[int, int]]:
        """The commonest word pairs among the chosen errors, each as its first index and its count."""
        pairs = self.said[chosen] * len(self.words) + self.heard[chosen]
        order = np.argsort(pairs)
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        first, times = np.minimum.reduceat(chosen[order], starts), np.diff(starts, append=len(pairs))
        best = np.argsort(first - times * len(self))[:limit]
        return list(zip(first[best].tolist(), times[best].tolist(), strict=True))

    def commonest_phrases(self, chosen: np.ndarray, limit: int) -> list[tuple[tuple[str, str], int]]:
        """Join neighbours among the chosen errors into phrases, and count the commonest pairs of these."""
        if not len(chosen):
            return []
        starts = np.flatnonzero(~self.follows[chosen] | (np.diff(chosen, prepend=-2) > 1))
        said, heard = (
            tidy_spaces(np.add.reduceat(self.words[side[chosen]] + " ", starts).tolist())
            for side in (self.said, self.heard)
        )
        return Counter(zip(said, heard, strict=True)).most_common(limit)


@dataclass(frozen=True)
class WordAlignment:
    """The texts as they were scored, and their errors."""

    references: list[str]
    hypotheses: list[str]
    lengths: np.ndarray
    """The number of words in each reference."""
    edits: Edits

    def counts(self) -> ErrorCounts:
        insertions, deletions = (
            len(side) - int(np.count_nonzero(side)) for side in (self.edits.said, self.edits.heard)
        )
        substitutions = len(self.edits) - insertions - deletions
        correct = int(self.lengths.sum()) - substitutions - deletions
        return ErrorCounts(correct, substitutions, deletions, insertions)


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair of strings, the share of their letters that they have in common, in order."""
    if not len(first):
        return np.zeros(0)
    return cpdist(first.tolist(), second.tolist(), scorer=Indel.normalized_similarity, dtype=np.float64)


def pair_by_similarity(edits: Edits) -> Edits:
    """Move the gaps within each run of errors so that like words face each other. No count changes.

    For `the boutique` against `bootik`, edit distance may delete either word. This deletes `the`.
    """
    if not len(edits):
        return edits
    first = ~edits.follows
    run, starts = np.cumsum(first) - 1, np.flatnonzero(first)
    heard = _move_gaps(edits.words, edits.heard, edits.said, run, starts)
    said = _move_gaps(edits.words, edits.said, heard, run, starts)
    before = np.cumsum(said != 0) - (said != 0)
    positions = (edits.positions - before)[starts][run] + before
    return replace(edits, positions=positions, said=said, heard=heard)


def _move_gaps(
    words: np.ndarray, side: np.ndarray, other: np.ndarray, run: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Cut each run's words on `side` in two, and put all of the run's gaps at the cut.

    The cut is the one that makes the words most like those on the `other` side. A shortest alignment never
    has both an insertion and a deletion in one run, so only one side of a run has gaps.
    """
    gaps = np.bincount(run[side == 0], minlength=len(starts))
    movable = np.flatnonzero((side != 0) & (gaps[run] > 0))
    if not len(movable):
        return side
    firsts = np.flatnonzero(np.diff(run[movable], prepend=-1))
    sizes = np.diff(firsts, append=len(movable))
    rank = np.arange(len(movable)) - np.repeat(firsts, sizes)
    # A word stands at `early` if it is before the cut, and at `late` if it is after it.
    early = starts[run[movable]] + rank
    late = early + gaps[run[movable]]
    text = words[side[movable]]
    gain = np.rint(1000 * (similarity(text, words[other[early]]) - similarity(text, words[other[late]])))
    total = np.cumsum(gain)
    total -= np.repeat((total - gain)[firsts], sizes)  # This is the gain from a cut after each word.
    best = np.repeat(np.maximum.reduceat(total, firsts), sizes)
    cut = np.maximum.reduceat(np.where((total == best) & (best >= 0), rank + 1, 0), firsts)
    moved = side.copy()
    moved[movable] = 0
    moved[np.where(rank < np.repeat(cut, sizes), early, late)] = side[movable]
    return moved
