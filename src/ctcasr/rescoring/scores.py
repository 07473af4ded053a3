"""Every score of every entry of one list, unweighted."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.nbest import NBest
from ctcasr.lm.model import LanguageModel
from ctcasr.rescoring.spelling import CtcScorer, make_speller, word_splitter

IMPOSSIBLE = -1e6
"""The CTC score of a text that cannot fit its audio. It is finite, so the other scores still rank those."""

type WordScore = Callable[[str], float]
_speller = lru_cache(maxsize=4)(make_speller)


@dataclass(frozen=True)
class ScoredList:
    """The first `listed` texts are the external system's, in its order. Any others were added."""

    id: str
    texts: list[str]
    scores: dict[str, np.ndarray]
    listed: int

    def totals(self, weights: Mapping[str, float]) -> np.ndarray:
        weighted = (weights.get(name, 0.0) * column for name, column in self.scores.items())
        return sum(weighted, np.zeros(len(self.texts)))

    def best(self, weights: Mapping[str, float]) -> str:
        return self.texts[self.totals(weights).argmax()]

    def extended(self, texts: list[str], scores: Mapping[str, np.ndarray]) -> ScoredList:
        columns = {name: np.append(column, scores[name]) for name, column in self.scores.items()}
        return ScoredList(self.id, self.texts + texts, columns, self.listed)


class LmScorer:
    """The n-gram scores of texts, as the decoder would give them.

    `spelling` gives the log-probability of a word that the model lacks, in place of that of `<unk>`.
    `letters` gives that of any word's letters in running text, which a CTC model has learnt as well.
    """

    def __init__(self, lm: LanguageModel, spelling: WordScore, letters: WordScore | None) -> None:
        self.lm, self.letters = lm, letters and cache(letters)
        split = word_splitter(lm.__contains__, prefer="plain")
        # Folding a whole text is far quicker than letting the model try each word in each case.
        self.words: Callable[[str], list[str]] = lambda text: split(lm.fold(text))
        unknown = math.log(10) * lm.score(["<unk>"], bos=False, eos=False)
        self._correction = cache(lambda word: 0.0 if word in lm else spelling(word) - unknown)

    def log_probs(self, texts: Sequence[str]) -> np.ndarray:
        sentences = list(map(self.words, texts))
        corrections = [sum(map(self._correction, words)) for words in sentences]
        return math.log(10) * self.lm.score_batch(sentences) + corrections

    def letter_log_probs(self, texts: Sequence[str]) -> np.ndarray:
        assert self.letters
        return np.array([sum(map(self.letters, self.words(text))) for text in texts], float)

    def unknown_share(self, texts: Sequence[str]) -> float:
        known = [word in self.lm for text in texts for word in self.words(text)]
        return known.count(False) / max(len(known), 1)


@dataclass(frozen=True)
class TextScorer:
    """Our own scores of texts. `ctc` is None where there is no audio."""

    words: Callable[[str], list[str]]
    lm: LmScorer | None
    ctc: CtcScorer | None

    def __call__(self, texts: list[str]) -> dict[str, np.ndarray]:
        scores = {"words": np.array([len(self.words(text)) for text in texts], float)}
        if self.lm:
            scores["lm"] = self.lm.log_probs(texts)
        if self.lm and self.lm.letters:
            scores["letters"] = self.lm.letter_log_probs(texts)
        if self.ctc:
            scores["ctc"] = np.maximum(self.ctc(texts), IMPOSSIBLE)
        return scores


def score_list(nbest: NBest, score_texts: TextScorer) -> ScoredList:
    texts, *columns = zip(*nbest.entries, strict=True)
    theirs = dict(zip(("external", "external_lm", "external_bonus"), map(np.array, columns), strict=True))
    return ScoredList(nbest.id, list(texts), theirs | score_texts(list(texts)), len(texts))


def with_exact_scores(nbest: NBest, alphabet: Alphabet, log_probs: np.ndarray) -> NBest:
    """A list from our own search, with the CTC scores that rescoring will find for it.

    The search loses the paths that its beam drops. It also counts other spellings of a text, such as one with
    a space too many; what they add is kept as a bonus.
    """
    exact = _speller(alphabet).scorer(log_probs)([entry.text for entry in nbest.entries]).tolist()
    entries = [
        entry._replace(acoustic=score, bonus=entry.bonus + max(entry.acoustic - score, 0))
        if score > IMPOSSIBLE
        else entry
        for entry, score in zip(nbest.entries, exact, strict=True)
    ]
    return replace(nbest, entries=sorted(entries, key=nbest.total, reverse=True))
