"""The errors of an alignment as arrays, so that they can be explained in bulk."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist

from ctcasr.text.normalize import tidy_spaces


def word_numbers() -> dict[str, int]:
    """Gives each word the next number on first sight. 0 is the gap."""
    return defaultdict(count(1).__next__, {"": 0})


@dataclass(frozen=True)
class Edits:
    """Four arrays with an item for each error, in order, and the words that they number."""

    words: np.ndarray
    utterances: np.ndarray
    positions: np.ndarray
    """The number of reference words before the error."""
    said: np.ndarray
    """The reference word, or 0 for an insertion."""
    heard: np.ndarray
    """The hypothesis word, or 0 for a deletion."""

    @classmethod
    def of(cls, numbers: dict[str, int], columns: np.ndarray) -> Edits:
        """From the four arrays. Only the words in use are kept, sorted, for quicker look-ups."""
        words = list(numbers)
        used = np.flatnonzero(np.bincount(np.append(columns[2:], 0))).tolist()
        used.sort(key=words.__getitem__)
        ranks = np.zeros(len(words), int)
        ranks[used] = np.arange(len(used))
        return cls(np.array(words, object)[used], *columns[:2], *ranks[columns[2:]])

    def __len__(self) -> int:
        return len(self.said)

    @property
    def substituted(self) -> np.ndarray:
        return (self.said != 0) & (self.heard != 0)

    def follows(self) -> np.ndarray:
        """Whether each error comes straight after the one before it, with no correct word between."""
        follows = np.zeros(len(self), bool)
        follows[1:] = (np.diff(self.utterances) == 0) & (np.diff(self.positions) == (self.said[:-1] != 0))
        return follows

    def commonest(self, chosen: np.ndarray, limit: int) -> list[tuple[int, int]]:
        """Among the chosen errors, the first place and the count of each of the commonest word pairs."""
        pairs = self.said[chosen] * len(self.words) + self.heard[chosen]
        order = np.argsort(pairs)
        starts = np.flatnonzero(np.diff(pairs[order], prepend=-1))
        first, times = np.minimum.reduceat(chosen[order], starts), np.diff(starts, append=len(pairs))
        best = np.argsort(first - times * len(self))[:limit]
        return list(zip(first[best].tolist(), times[best].tolist(), strict=True))

    def commonest_phrases(self, chosen: np.ndarray, limit: int) -> list[tuple[tuple[str, str], int]]:
        """The commonest pairs of phrases that neighbours among the chosen errors make, with their counts."""
        if not len(chosen):
            return []
        starts = np.flatnonzero(~self.follows()[chosen] | (np.diff(chosen, prepend=-2) > 1))
        said, heard = (
            tidy_spaces(np.add.reduceat(self.words[side[chosen]] + " ", starts).tolist())
            for side in (self.said, self.heard)
        )
        return Counter(zip(said, heard, strict=True)).most_common(limit)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair of strings, the share of their letters that they have in common, in order."""
    if not len(first):
        return np.zeros(0)
    return cpdist(first.tolist(), second.tolist(), scorer=Indel.normalized_similarity, dtype=np.float64)


def pair_by_likeness(edits: Edits) -> Edits:
    """Move the gaps within each run of errors so that like words face each other. No count changes.

    Edit distance is as content with `the -> bootik` and `boutique` deleted as with the reverse.
    """
    if not len(edits):
        return edits
    first = ~edits.follows()
    run, starts = np.cumsum(first) - 1, np.flatnonzero(first)
    heard = _move_gaps(edits.words, edits.heard, edits.said, run, starts)
    said = _move_gaps(edits.words, edits.said, heard, run, starts)
    before = np.cumsum(said != 0) - (said != 0)
    positions = (edits.positions - before)[starts][run] + before
    return replace(edits, positions=positions, said=said, heard=heard)


def _move_gaps(
    words: np.ndarray, side: np.ndarray, other: np.ndarray, run: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """`side` with the gaps of each run gathered at the best cut. A run has gaps on one side at most."""
    gaps = np.bincount(run[side == 0], minlength=len(starts))
    loose = np.flatnonzero((side != 0) & (gaps[run] > 0))
    if not len(loose):
        return side
    heads = np.flatnonzero(np.diff(run[loose], prepend=-1))
    sizes = np.diff(heads, append=len(loose))
    rank = np.arange(len(loose)) - np.repeat(heads, sizes)
    early = starts[run[loose]] + rank  # where a word stands if it is before the cut
    late = early + gaps[run[loose]]
    text = words[side[loose]]
    gain = np.rint(1000 * (likeness(text, words[other[early]]) - likeness(text, words[other[late]])))
    total = np.cumsum(gain)
    total -= np.repeat((total - gain)[heads], sizes)  # the gain from cutting after each word
    best = np.repeat(np.maximum.reduceat(total, heads), sizes)
    cut = np.maximum.reduceat(np.where((total == best) & (best >= 0), rank + 1, 0), heads)
    moved = side.copy()
    moved[loose] = 0
    moved[np.where(rank < np.repeat(cut, sizes), early, late)] = side[loose]
    return moved
