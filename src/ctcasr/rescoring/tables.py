"""Every score of every entry of one list, unweighted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.nbest import NBest
from ctcasr.rescoring.lm_scores import LmScorer
from ctcasr.rescoring.spelling import Speller

IMPOSSIBLE = -1e6
"""The CTC score of a text that cannot fit its audio. It is finite, so the other scores still rank those."""


@dataclass(frozen=True)
class Table:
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

    def extended(self, texts: list[str], scores: Mapping[str, np.ndarray]) -> Table:
        columns = {name: np.append(column, scores[name]) for name, column in self.scores.items()}
        return Table(self.id, self.texts + texts, columns, self.listed)


@dataclass(frozen=True)
class TextScorer:
    """Our own scores of texts, with one utterance's frames or with none."""

    lm: LmScorer | None
    speller: Speller | None = None
    log_probs: np.ndarray | None = None

    def __call__(self, texts: list[str]) -> dict[str, np.ndarray]:
        words = self.speller.words if self.speller else self.lm.words if self.lm else str.split
        scores = {"words": np.array([len(words(text)) for text in texts], float)}
        if self.lm:
            scores["lm"] = self.lm.log_probs(texts)
        if self.lm and self.lm.letters:
            scores["letters"] = self.lm.letter_log_probs(texts)
        if self.speller and self.log_probs is not None:
            scores["ctc"] = np.maximum(self.speller.ctc_scores(texts, self.log_probs), IMPOSSIBLE)
        return scores


def score_list(nbest: NBest, score_texts: TextScorer) -> Table:
    texts, *columns = zip(*nbest.entries, strict=True)
    theirs = dict(zip(("external", "external_lm", "external_bonus"), map(np.array, columns), strict=True))
    return Table(nbest.id, list(texts), theirs | score_texts(list(texts)), len(texts))


def with_exact_scores(nbest: NBest, alphabet: Alphabet, log_probs: np.ndarray) -> NBest:
    """A list from our own search, with the CTC scores that rescoring will find for it.

    The search loses the paths that its beam drops. It also counts other spellings of a text, such as one with
    a space too many; what they add is kept as a bonus.
    """
    exact = Speller(alphabet).ctc_scores([entry.text for entry in nbest.entries], log_probs).tolist()
    entries = [
        entry._replace(acoustic=score, bonus=entry.bonus + max(entry.acoustic - score, 0))
        if score > IMPOSSIBLE
        else entry
        for entry, score in zip(nbest.entries, exact, strict=True)
    ]
    return replace(nbest, entries=sorted(entries, key=nbest.total, reverse=True))
