"""Precision, recall and F1 for punctuation and capitals, over the words that were recognised correctly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctcasr.scoring.alignment import WordAlignment
from ctcasr.scoring.levenshtein import align_words
from ctcasr.scoring.word_ids import WordIds
from ctcasr.text.normalize import NORMALIZERS, tidy_spaces
from ctcasr.text.sentences import ends_clause, ends_sentence
from ctcasr.text.written import asks_question, capitalised_parts, has_capitals, has_punctuation

FEATURES = ("sentence_ends", "question_marks", "commas", "capitals")
_SENTENCE_END, _QUESTION_MARK, _COMMA, _CAPITAL = 1, 2, 4, 8
"""A word's features are bits of one number."""


@dataclass(frozen=True)
class DetectionScore:
    """How often the correct words have one feature, such as a comma after them."""

    in_reference: int
    in_hypothesis: int
    in_both: int

    @property
    def precision(self) -> float:
        return self.in_both / max(self.in_hypothesis, 1)

    @property
    def recall(self) -> float:
        return self.in_both / max(self.in_reference, 1)

    @property
    def f1(self) -> float:
        return 2 * self.in_both / max(self.in_reference + self.in_hypothesis, 1)


def score_punctuation(
    references: Sequence[str], hypotheses: Sequence[str], basic: WordAlignment | None
) -> dict[str, DetectionScore]:
    """The score of each of the `FEATURES` that both sides are written with.

    Words are always compared under the `basic` normalisation, because the others merge and drop words.
    Pass that alignment if it has been made already.
    """
    wanted = 0
    if has_punctuation(hypotheses) and has_punctuation(references):
        wanted |= _SENTENCE_END | _QUESTION_MARK | _COMMA
    if has_capitals(hypotheses) and has_capitals(references):
        wanted |= _CAPITAL
    if not wanted:
        return {}
    said, heard = _features(references), _features(hypotheses)
    alignment = basic or align_words(*map(NORMALIZERS["basic"].apply, (references, hypotheses)))
    said_wrong, heard_wrong = _wrong_words(alignment)
    said, heard = np.delete(said, said_wrong), np.delete(heard, heard_wrong)
    return {
        name: DetectionScore(*(int(np.count_nonzero(side & bit)) for side in (said, heard, said & heard)))
        for name, bit in zip(FEATURES, (_SENTENCE_END, _QUESTION_MARK, _COMMA, _CAPITAL), strict=True)
        if wanted & bit and np.any((said | heard) & bit)
    }


def _wrong_words(alignment: WordAlignment) -> tuple[np.ndarray, np.ndarray]:
    """The places of the wrong words among all reference words, and among all hypothesis words."""
    edits = alignment.edits
    places = (np.cumsum(alignment.lengths) - alignment.lengths)[edits.utterances] + edits.positions
    surplus = (edits.said == 0).astype(int) - (edits.heard == 0)
    return places[edits.said != 0], (places + np.cumsum(surplus) - surplus)[edits.heard != 0]


def _features(texts: Sequence[str]) -> np.ndarray:
    """The features of each word of the normalised texts, in one array.

    A written token, such as `X-ray,`, can give several words. Its punctuation belongs to the last of them.
    A token of punctuation alone, as in French `quoi ?`, gives its marks to the word before it.
    """
    ids = WordIds()
    tokens, lengths = ids.encode(tidy_spaces(texts))
    parts = list(map(str.split, NORMALIZERS["basic"].apply(ids.words)))
    sizes = np.fromiter(map(len, parts), int)
    capitals = [flag for pair in zip(ids.words, parts, strict=True) for flag in capitalised_parts(*pair)]
    ends = np.cumsum(sizes[tokens])
    offsets = np.repeat(np.cumsum(sizes)[tokens] - ends, sizes[tokens])
    features = np.array(capitals, np.uint8)[offsets + np.arange(len(offsets))] * np.uint8(_CAPITAL)

    marks = np.fromiter(map(_marks, ids.words), np.uint8)[tokens]
    utterance_starts = np.repeat(np.append(0, ends)[np.cumsum(lengths) - lengths], lengths)
    marked = np.flatnonzero((marks != 0) & (ends > utterance_starts))
    np.bitwise_or.at(features, ends[marked] - 1, marks[marked])
    return features


def _marks(token: str) -> int:
    if token[-1:].isalnum():
        return 0
    if ends_sentence(token):
        return _SENTENCE_END | _QUESTION_MARK * asks_question(token)
    return _COMMA * ends_clause(token)
