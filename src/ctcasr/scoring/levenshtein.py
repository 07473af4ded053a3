"""The default alignment, with the fewest edits. Ties fall as in jiwer, which also uses RapidFuzz."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from rapidfuzz.distance import Editops, Levenshtein
from rapidfuzz.process import cpdist

from ctcasr.scoring.alignment import Edits, WordAlignment
from ctcasr.scoring.word_ids import WordIds, as_sequences, batches

LONG_WORDS = 2048
"""With this many edits, RapidFuzz splits a problem in the same way whether or not it is given a hint."""
LONG_CHARACTERS = 10_000


def align_words(references: list[str], hypotheses: list[str]) -> WordAlignment:
    """Align each pair of texts, which must have single spaces."""
    ids, lengths, errors = WordIds(), [], []
    for batch in batches(references, hypotheses):
        words, (utterances, *rest) = _align_batch(ids.encode_batch(references[batch] + hypotheses[batch]))
        lengths.append(words)
        errors.append((utterances + batch.start, *rest))
    edits = Edits(np.array(ids.words, object), *np.concatenate(errors, axis=1))
    return WordAlignment(references, hypotheses, np.concatenate(lengths), edits)


def _align_batch(ids: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """The references' lengths and the arrays of `Edits`. `ids` has the references, then the hypotheses."""
    starts = np.concatenate(([0], (ids == 0).nonzero()[0] + 1))
    size = len(starts) // 2
    lengths, texts = starts[1 : size + 1] - starts[:size] - 1, as_sequences(ids)
    align = Levenshtein.editops if lengths.max(initial=0) < LONG_WORDS else _long_editops
    editops = list(map(Editops.as_list, map(align, texts[:size], texts[size:], strict=True)))

    fields = list(chain.from_iterable(chain.from_iterable(editops)))
    utterances = np.arange(size).repeat(np.fromiter(map(len, editops), int, size))
    tags = np.fromiter(fields[::3], object, len(utterances))
    rows, columns = (np.fromiter(fields[offset::3], int, len(utterances)) for offset in (1, 2))
    said = ids[starts[utterances] + rows] * (tags != "insert")
    heard = ids[starts[size + utterances] + columns] * (tags != "delete")
    return lengths, (utterances, rows, said, heard)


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
