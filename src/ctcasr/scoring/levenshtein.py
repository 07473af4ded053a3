"""The default alignment, with the fewest edits. Ties fall as in jiwer, which also uses RapidFuzz."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
from rapidfuzz.distance import Editops, Levenshtein
from rapidfuzz.process import cpdist

from ctcasr.scoring.alignment import Edits, WordAlignment
from ctcasr.scoring.word_ids import WordIds, batches, count_words

LONG_WORDS = 2048
"""With this many edits, RapidFuzz splits a problem in the same way whether or not it is given a hint."""
LONG_CHARACTERS = 10_000
LAST_CHARACTER = 0x10FFFF


def align_words(references: list[str], hypotheses: list[str]) -> WordAlignment:
    """Align each pair of texts, which must have single spaces."""
    ids, parts = WordIds(), []
    lengths = count_words(references + hypotheses).reshape(2, -1)
    for batch in batches(lengths.sum(axis=0)):
        utterances, *rest = _errors(ids.encode(references[batch] + hypotheses[batch]), lengths[:, batch])
        parts.append((utterances + batch.start, *rest))
    edits = Edits(np.array(ids.words, object), *np.concatenate(parts, axis=1))
    return WordAlignment(references, hypotheses, lengths[0], edits)


def _errors(ids: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arrays of `Edits` for one batch. `ids` holds all its references, then all its hypotheses."""
    size = lengths.shape[1]
    starts = np.append(0, np.cumsum(lengths))
    ids = np.append(ids, 0)  # An insertion at the very end refers to the position after the last word.
    symbols = _as_symbols(ids)
    texts = [symbols[start:end] for start, end in pairwise(starts.tolist())]
    align = Levenshtein.editops if lengths.max(initial=0) < LONG_WORDS else _long_editops
    editops = list(map(Editops.as_list, map(align, texts[:size], texts[size:], strict=True)))

    fields = list(chain.from_iterable(chain.from_iterable(editops)))
    utterances = np.repeat(np.arange(size), np.fromiter(map(len, editops), int, size))
    tags = np.fromiter(fields[::3], object, len(utterances))
    rows, columns = (np.fromiter(fields[offset::3], int, len(utterances)) for offset in (1, 2))
    said = ids[starts[utterances] + rows] * (tags != "insert")
    heard = ids[starts[size + utterances] + columns] * (tags != "delete")
    return utterances, rows, said, heard


def _as_symbols(ids: np.ndarray) -> str | list[int]:
    """RapidFuzz reads a string fastest, so each word becomes one character if there are enough of them."""
    if ids.max() > LAST_CHARACTER:
        return ids.tolist()
    return ids.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _long_editops(said: Sequence[str | int], heard: Sequence[str | int]) -> Editops:
    """For long texts, RapidFuzz is faster if the common symbols are below 256 and it knows the distance."""
    if len(said) < LONG_WORDS:
        return Levenshtein.editops(said, heard)
    ranks = {symbol: rank for rank, (symbol, _) in enumerate(Counter(chain(said, heard)).most_common())}
    first, second = ([ranks[symbol] for symbol in side] for side in (said, heard))
    distance = Levenshtein.distance(first, second, score_hint=LONG_WORDS)
    return Levenshtein.editops(first, second, score_hint=distance if distance > LONG_WORDS else None)


def character_distances(references: list[str], hypotheses: list[str], edits: Edits) -> np.ndarray:
    """The fewest character edits for each pair. For long texts, their word `edits` narrow the search."""
    if max(map(len, references)) < LONG_CHARACTERS or not len(edits):
        return cpdist(references, hypotheses, scorer=Levenshtein.distance, dtype=np.int64)
    said, heard = edits.words[edits.said].tolist(), edits.words[edits.heard].tolist()
    costs = cpdist(said, heard, scorer=Levenshtein.distance) + ~edits.substituted
    hints = np.bincount(edits.utterances, costs, len(references)).astype(int).tolist()
    pairs = zip(references, hypotheses, hints, strict=True)
    return np.array([Levenshtein.distance(first, second, score_hint=hint) for first, second, hint in pairs])
