"""N-gram counts, in parts that can be worked on alone.

A part holds the n-grams whose last word but one lies in a range of the vocabulary. An n-gram, its suffixes
and all that share its context therefore meet in one part, which is all that Kneser-Ney needs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctcasr.lm import build_kernels
from ctcasr.lm.build_kernels import EOS
from ctcasr.lm.grouping import number_pairs, sums
from ctcasr.lm.shelf import Shelved
from ctcasr.lm.text_corpus import TextCorpus
from ctcasr.lm.workspace import Workspace

PART_SIZE = 400_000
"""Words of text in a part, so that its hash tables stay in the processor's cache."""
MAX_PARTS = 128


@dataclass
class Level:
    """A part's n-grams of one order. Each is a word in front of an n-gram of the level below."""

    suffix: np.ndarray
    """Indexes into the level below. For bigrams that is the vocabulary."""
    first_word: np.ndarray
    counts: np.ndarray
    """Sources by n-grams."""
    kept: np.ndarray

    def __len__(self) -> int:
        return len(self.suffix)


class Part:
    """The levels of one part, from the bigrams up, while they wait on the shelf."""

    def __init__(self, levels: list[Level], workspace: Workspace) -> None:
        self._arrays = [[workspace.keep(array) for array in vars(level).values()] for level in levels]

    def levels(self) -> list[Level]:
        return [Level(*(array.get() for array in arrays)) for arrays in self._arrays]

    def set_kept(self, order: int, kept: Shelved) -> None:
        self._arrays[order - 2][-1] = kept


def spelled_out(levels: list[Level], chosen: np.ndarray) -> np.ndarray:
    """The words of some n-grams of the last level, one n-gram a column."""
    rows = []
    for level in reversed(levels):
        rows.append(level.first_word[chosen])
        chosen = level.suffix[chosen]
    return np.stack([*rows, chosen])


def assign_parts(corpus: TextCorpus) -> tuple[np.ndarray, int]:
    """The part of each word, and the words of text in the largest part."""
    followed = corpus.counts.sum(axis=0)
    followed[EOS] = 0
    size = max(PART_SIZE, int(followed.sum()) // MAX_PARTS)
    ends = np.cumsum(followed)
    starts_part = np.diff(ends // size, prepend=ends[0] // size) > 0
    part_of = np.cumsum(starts_part, dtype=np.int32)
    return part_of, int(np.bincount(part_of, followed).max())


def count_parts(
    corpus: TextCorpus,
    part_of: np.ndarray,
    thresholds: list[int],
    vocabulary: np.ndarray,
    workspace: Workspace,
) -> list[Part]:
    """Count orders 2 to `len(thresholds) + 1`, using up the corpus's chunks.

    An n-gram is kept if it occurs more often than its threshold and `vocabulary` is true for all its words.
    """
    sources = [source for source, _ in corpus.chunks]
    pieces = list(zip(*_deal(corpus, part_of, len(thresholds) + 1, workspace), strict=True))

    def count(part: int) -> Part:
        windows = [piece.get() for piece in pieces[part]]
        pieces[part] = ()
        ends = np.cumsum(np.bincount(sources, [piece.shape[1] for piece in windows])).astype(np.int64)
        *earlier, ids = np.concatenate(windows, axis=1)
        del windows
        levels, kept = [], vocabulary
        for words, threshold in zip(reversed(earlier), thresholds, strict=True):
            ids, (suffix, first_word) = number_pairs(ids, words)
            counts = np.stack([sums(own, np.ones_like(own), len(suffix)) for own in np.split(ids, ends[:-1])])
            kept = kept.take(suffix) & vocabulary.take(first_word) & (counts.sum(axis=0) > threshold)
            levels.append(Level(suffix, first_word, counts, kept))
        return Part(levels, workspace)

    return list(workspace.map("Counting", count, range(len(pieces))))


def _deal(
    corpus: TextCorpus, part_of: np.ndarray, order: int, workspace: Workspace
) -> Iterator[list[Shelved]]:
    """For each chunk, the windows of `order` words that go to each part."""
    chunks = dict(enumerate(corpus.chunks))
    corpus.chunks.clear()

    def deal(index: int) -> list[Shelved]:
        words = chunks.pop(index)[1].get()
        sizes = sums(part_of.take(words), (words != EOS).astype(np.int32), part_of[-1] + 1)
        ends = np.cumsum(sizes, dtype=np.int64)
        windows = np.empty((order, ends[-1]), np.int32)
        build_kernels.deal(words, part_of, ends - sizes, windows)
        return [workspace.keep(piece) for piece in np.split(windows, ends[:-1], axis=1)]

    return workspace.map("Dividing", deal, range(len(chunks)))
