"""Keeping held-out sentences, and near copies of them, out of a text."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ctcasr.lm.tokenizer import BOS, EOS, GOLDEN
from ctcasr.text.normalize import normalize_basic

RUN = 7
"""How many words in a row make a near copy. The start and the end of a sentence count as words."""
SIMILARITY = 0.8
"""The share of characters that a misheard copy has in common with its original."""
_FILTER_BITS = 24
_BATCH = 500


class HeldOut:
    """Finds held-out sentences in a corpus. Sentences are word ids with `<s>` and `</s>` around each."""

    def __init__(self, sentences: np.ndarray) -> None:
        self._hashes = np.unique(np.concatenate([hashes for _, hashes in _runs(sentences)]))
        self._filter = np.zeros(1 << _FILTER_BITS, bool)
        self._filter[_top_bits(self._hashes)] = True

    def found_in(self, sentences: np.ndarray) -> np.ndarray:
        """For each sentence, whether it is held out or shares a run of words with one that is."""
        firsts = np.flatnonzero(sentences == BOS)
        found = np.zeros(len(firsts), bool)
        for starts, hashes in _runs(sentences):
            likely = self._filter[_top_bits(hashes)]
            shared = starts[likely][np.isin(hashes[likely], self._hashes)]
            found[np.searchsorted(firsts, shared, "right") - 1] = True
        return found

    def remove_from(self, sentences: np.ndarray) -> np.ndarray:
        return sentences[~self.found_in(sentences)[np.cumsum(sentences == BOS, dtype=np.int32) - 1]]


def overlapping(texts: Sequence[str], held_out: Iterable[str]) -> list[bool]:
    """Whether each transcript is a near copy of a held-out one, case and punctuation aside.

    A recogniser's mistakes break up runs of words, so a text that is spelled much the same counts too.
    """
    from rapidfuzz.distance.Indel import normalized_similarity
    from rapidfuzz.process import cdist

    texts, held = [*map(normalize_basic, texts)], [*filter(None, map(normalize_basic, held_out))]
    if not texts or not held:
        return [False] * len(texts)
    numbers: dict[str, int] = {}

    def ids(lines: Sequence[str]) -> np.ndarray:
        words = (
            [numbers.setdefault(word, len(numbers) + EOS + 1) for word in line.split()] for line in lines
        )
        return np.array([word for sentence in words for word in (BOS, *sentence, EOS)], np.int32)

    found = HeldOut(ids(held)).found_in(ids(texts))
    for start in range(0, len(texts), _BATCH):
        batch = slice(start, start + _BATCH)
        found[batch] |= cdist(texts[batch], held, scorer=normalized_similarity, score_cutoff=SIMILARITY).any(
            axis=1
        )
    return found.tolist()


def _top_bits(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(64 - _FILTER_BITS)).view(np.int64)


def _runs(words: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The position and hash of each run of `RUN` words inside a sentence, and of each shorter sentence."""
    starts, ends = np.flatnonzero(words == BOS), np.flatnonzero(words == EOS)
    lengths = ends - starts + 1
    values = words.astype(np.uint64)
    hashes = values * GOLDEN
    for length in range(2, RUN + 1):
        hashes = (hashes[:-1] + values[length - 1 :]) * GOLDEN
        if length < RUN:
            short = starts[lengths == length]
            yield short, hashes[short]
    inside = np.flatnonzero(np.repeat(ends, lengths) - np.arange(len(words)) >= RUN - 1)
    yield inside, hashes[inside]
