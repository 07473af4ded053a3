"""N-gram counts, in parts that can be worked on alone.

A part holds the n-grams whose last word but one lies in a range of the vocabulary. An n-gram, its suffixes
and all that share its context therefore meet in one part, which is all that Kneser-Ney needs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ctcasr.core.jit import kernel
from ctcasr.lm.corpus import TextCorpus
from ctcasr.lm.tokenizer import BOS, EOS, GOLDEN
from ctcasr.lm.workspace import StoredArray, Workspace

PART_SIZE = 400_000
"""How many words of text go to one part. Its hash tables then stay in the processor's cache."""
MAX_PARTS = 128


@dataclass
class Level:
    """A part's n-grams of one order. Each is a word in front of an n-gram of the level below."""

    suffix: np.ndarray
    """Indexes into the level below. For bigrams that is the vocabulary."""
    first_word: np.ndarray
    counts: np.ndarray
    """A row for each source and a column for each n-gram."""
    kept: np.ndarray

    def __len__(self) -> int:
        return len(self.suffix)


class Part:
    """The levels of one part, from the bigrams up, as they are stored between the stages of a build."""

    def __init__(self, levels: list[Level], workspace: Workspace) -> None:
        self._arrays = [[workspace.keep(array) for array in vars(level).values()] for level in levels]

    def levels(self) -> list[Level]:
        return [Level(*(array.get() for array in arrays)) for arrays in self._arrays]

    def set_kept(self, order: int, kept: StoredArray) -> None:
        self._arrays[order - 2][-1] = kept


def ngram_words(levels: list[Level], chosen: np.ndarray) -> np.ndarray:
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
    pieces = list(zip(*_partition(corpus, part_of, len(thresholds) + 1, workspace), strict=True))

    def count(part: int) -> Part:
        windows = [piece.get() for piece in pieces[part]]
        pieces[part] = ()
        ends = np.cumsum(np.bincount(sources, [piece.shape[1] for piece in windows])).astype(np.int64)
        *earlier, ids = np.concatenate(windows, axis=1)
        del windows
        levels, kept = [], vocabulary
        for words, threshold in zip(reversed(earlier), thresholds, strict=True):
            ids, (suffix, first_word) = number_pairs(ids, words)
            counts = np.stack(
                [sums(source, np.ones_like(source), len(suffix)) for source in np.split(ids, ends[:-1])]
            )
            kept = kept.take(suffix) & vocabulary.take(first_word) & (counts.sum(axis=0) > threshold)
            levels.append(Level(suffix, first_word, counts, kept))
        return Part(levels, workspace)

    return list(workspace.map("Counting", count, range(len(pieces))))


def _partition(
    corpus: TextCorpus, part_of: np.ndarray, order: int, workspace: Workspace
) -> Iterator[list[StoredArray]]:
    """For each chunk, the windows of `order` words that go to each part."""
    chunks = dict(enumerate(corpus.chunks))
    corpus.chunks.clear()

    def partition(index: int) -> list[StoredArray]:
        words = chunks.pop(index)[1].get()
        sizes = sums(part_of.take(words), (words != EOS).astype(np.int32), part_of[-1] + 1)
        ends = np.cumsum(sizes, dtype=np.int64)
        windows = np.empty((order, ends[-1]), np.int32)
        _write_windows(words, part_of, ends - sizes, windows)
        return [workspace.keep(piece) for piece in np.split(windows, ends[:-1], axis=1)]

    return workspace.map("Dividing", partition, range(len(chunks)))


@kernel
def _write_windows(words: np.ndarray, part_of: np.ndarray, cursors: np.ndarray, windows: np.ndarray) -> None:
    """Write the n-gram that ends at each word to the next free column of its part. -1 pads before `<s>`."""
    order = len(windows)
    start = 0
    for at in range(len(words)):
        if words[at] == BOS:
            start = at
            continue
        part = part_of[words[at - 1]]
        column = cursors[part]
        cursors[part] += 1
        for back in range(order):
            windows[order - 1 - back, column] = words[at - back] if at - back >= start else -1


class ContextValues:
    """Passes a value for each context, such as its back-off weight, to the part that holds it as an n-gram.

    Several threads may `put` at once. They `take` only after all have finished with that.
    """

    def __init__(self, part_of: np.ndarray, workspace: Workspace) -> None:
        self._part_of, self._workspace = part_of.astype(np.uint8), workspace
        self._pending: dict[tuple[int, int], list[tuple[StoredArray, StoredArray]]] = {}

    def put(self, ngrams: np.ndarray, context: np.ndarray, values: np.ndarray) -> None:
        """Store `values[c]` for each context `c` that one of the n-grams (columns of word ids) has."""
        example = np.full(len(values), -1, np.int32)
        example[context] = np.arange(len(context), dtype=np.int32)
        used = np.flatnonzero(example >= 0)
        prefixes, values = ngrams[:-1].take(example[used], axis=1), values[used].astype(np.float32)
        parts = self._part_of.take(prefixes[-2]) if len(prefixes) > 1 else np.zeros(len(used), np.uint8)
        by_part = np.argsort(parts, kind="stable")
        keep = self._workspace.keep
        for part, chosen in enumerate(np.split(by_part, np.cumsum(np.bincount(parts))[:-1])):
            if len(chosen):
                batch = keep(prefixes.take(chosen, axis=1)), keep(values.take(chosen))
                self._pending.setdefault((len(prefixes), part), []).append(batch)

    def take(self, part: int, ngrams: np.ndarray) -> np.ndarray:
        """Remove and return the value of each of a part's n-grams, or 0. Part 0 has the unigrams, by id."""
        values = np.zeros(ngrams.shape[1], np.float32)
        if batches := self._pending.pop((len(ngrams), part), []):
            prefixes = np.concatenate([prefixes.get() for prefixes, _ in batches], axis=1)
            found = (
                _positions(ngrams, prefixes) if len(ngrams) > 1 else np.searchsorted(ngrams[0], prefixes[0])
            )
            values[found] = np.concatenate([stored.get() for _, stored in batches])
        return values


def number_pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The id of each pair (-1 where `right` is negative), and the distinct pairs as two rows."""
    slots = np.zeros(1 << (len(left) * 3 // 2).bit_length(), np.int32)
    pairs, ids = np.empty((len(left), 2), np.int32), np.empty(len(left), np.int32)
    found = _number_pairs(left, right, slots, pairs, ids)
    return ids, np.ascontiguousarray(pairs[:found].T)


def sums(ids: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The total of the values of each id, along the last axis."""
    if values.ndim > 1:
        return np.stack([sums(ids, row, size) for row in values])
    totals = np.zeros(size, values.dtype)
    _add_at(totals, ids, values)
    return totals


def _positions(table: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each column of `wanted` stands among the distinct columns of `table`, which holds them all."""
    ids, *rows = np.concatenate([table, wanted], axis=1)
    for row in rows:
        ids, _ = number_pairs(ids, row)
    return ids[table.shape[1] :]


@kernel
def _number_pairs(
    left: np.ndarray, right: np.ndarray, slots: np.ndarray, pairs: np.ndarray, ids: np.ndarray
) -> int:
    """Number the distinct pairs in order of appearance, and return how many there are."""
    mask = len(slots) - 1
    found = 0
    for index in range(len(left)):
        a, b = left[index], right[index]
        if b < 0:
            ids[index] = -1
            continue
        code = (np.uint64(a) * GOLDEN + np.uint64(b)) * GOLDEN
        slot = np.int64(code >> np.uint64(32)) & mask
        while slots[slot] and (pairs[slots[slot] - 1, 0] != a or pairs[slots[slot] - 1, 1] != b):
            slot = (slot + 1) & mask
        if not slots[slot]:
            pairs[found, 0], pairs[found, 1] = a, b
            found += 1
            slots[slot] = found
        ids[index] = slots[slot] - 1
    return found


@kernel
def _add_at(totals: np.ndarray, ids: np.ndarray, values: np.ndarray) -> None:
    """`np.add.at` that skips negative ids and lets other threads run."""
    for index in range(len(ids)):
        if ids[index] >= 0:
            totals[ids[index]] += values[index]
