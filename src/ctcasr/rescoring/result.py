"""What rescoring returns: the re-ranked lists, and their error rates against references."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from ctcasr.core.errors import log
from ctcasr.rescoring.scores import ScoredList
from ctcasr.rescoring.weights import FOLDS, fit, spread, unseen_weights
from ctcasr.scoring.counts import error_rate
from ctcasr.scoring.options import ScoreOptions
from ctcasr.text.normalize import NORMALIZERS


class Ranked(NamedTuple):
    text: str
    total: float
    scores: dict[str, float]
    """Unweighted, in natural logarithms."""
    rank: int | None
    """Its place in the external list, from 1. None for a text that was added."""


@dataclass(frozen=True)
class Report:
    """Word error rates. `rescored` is measured only on utterances that its weights were not tuned on."""

    utterances: int
    words: int
    first_best: float
    untuned: float
    rescored: float
    oracle: float
    """Of the external lists, without any added text."""
    folds: int
    """0 if nothing was tuned."""


@dataclass(frozen=True, repr=False)
class Rescored:
    weights: dict[str, float]
    """After tuning, those that were fitted on all the utterances."""
    report: Report | None
    _lists: dict[str, tuple[ScoredList, Mapping[str, float]]]

    def __repr__(self) -> str:
        return f"Rescored({len(self._lists)} lists, weights={self.weights}, report={self.report})"

    @property
    def texts(self) -> dict[str, str]:
        """The best text for each id."""
        return {id: scored.best(weights) for id, (scored, weights) in self._lists.items()}

    def ranked(self, id: str) -> list[Ranked]:
        """One list with all its scores, the best first."""
        scored, weights = self._lists[id]
        totals = scored.totals(weights)
        return [
            Ranked(
                scored.texts[at],
                float(totals[at]),
                {name: float(scored.scores[name][at]) for name in weights},
                at + 1 if at < scored.listed else None,
            )
            for at in np.argsort(-totals, stable=True).tolist()
        ]

    def format(self, as_json: bool = False) -> str:
        """A line of `id text` for each list, or a line of JSON with all its entries and scores."""
        if not as_json:
            return "".join(f"{id} {text}".rstrip() + "\n" for id, text in self.texts.items())
        records = (
            {"id": id, "text": text, "entries": [entry._asdict() for entry in self.ranked(id)]}
            for id, text in self.texts.items()
        )
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def with_report(
    lists: list[ScoredList],
    weights: dict[str, float],
    references: Sequence[str],
    options: ScoreOptions,
    tune: bool,
) -> Rescored:
    """Measure lists against references. With `tune`, each is ranked by weights fitted on other lists."""
    normalize = NORMALIZERS[options.normalization].apply
    said = [text.split() for text in normalize(references)]
    errors = [
        np.array([Levenshtein.distance(words, text.split()) for text in normalize(scored.texts)])
        for scored, words in zip(lists, said, strict=True)
    ]
    fitted, unseen, folds = weights, [weights] * len(lists), 0
    if tune and len(lists) < FOLDS:
        log.warning("Tuning needs at least %d utterances, so the default weights stay.", FOLDS)
    elif tune:
        scores = [np.column_stack([scored.scores[name] for name in weights]) for scored in lists]
        prior = np.array(list(weights.values())), np.array([spread(*item) for item in weights.items()])
        fitted, *unseen = (
            {name: float(f"{weight:.3g}") for name, weight in zip(weights, found, strict=True)}
            for found in [fit(scores, errors, *prior), *unseen_weights(scores, errors, *prior)]
        )
        folds = FOLDS
    counts = [
        (
            wrong[0],
            wrong[scored.totals(weights).argmax()],
            wrong[scored.totals(others).argmax()],
            wrong[: scored.listed].min(),
        )
        for scored, wrong, others in zip(lists, errors, unseen, strict=True)
    ]
    words = sum(map(len, said))
    first_best, untuned, rescored, oracle = (
        error_rate(count, words) for count in np.sum(counts, axis=0).tolist()
    )
    report = Report(len(lists), words, first_best, untuned, rescored, oracle, folds)
    return Rescored(
        fitted, report, {scored.id: (scored, others) for scored, others in zip(lists, unseen, strict=True)}
    )
