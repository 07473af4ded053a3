"""Measuring re-ranked lists against references, with or without tuning on them."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from ctcasr.core.errors import log
from ctcasr.rescoring.result import Report, Rescored
from ctcasr.rescoring.tables import Table
from ctcasr.rescoring.tuning import FOLDS, fit, unseen_weights
from ctcasr.rescoring.weights import spread
from ctcasr.scoring.counts import error_rate
from ctcasr.scoring.options import ScoreOptions
from ctcasr.text.normalize import NORMALIZERS


def with_report(
    tables: list[Table],
    weights: dict[str, float],
    references: Sequence[str],
    options: ScoreOptions,
    tune: bool,
) -> Rescored:
    """With `tune`, each list is ranked by weights that were fitted on other lists."""
    normalize = NORMALIZERS[options.normalization].apply
    said = [text.split() for text in normalize(references)]
    errors = [
        np.array([Levenshtein.distance(words, text.split()) for text in normalize(table.texts)])
        for table, words in zip(tables, said, strict=True)
    ]
    fitted, unseen, folds = weights, [weights] * len(tables), 0
    if tune and len(tables) < FOLDS:
        log.warning("Tuning needs at least %d utterances, so the default weights stay.", FOLDS)
    elif tune:
        scores = [np.column_stack([table.scores[name] for name in weights]) for table in tables]
        prior = np.array(list(weights.values())), np.array([spread(*item) for item in weights.items()])
        fitted, *unseen = (
            {name: float(f"{weight:.3g}") for name, weight in zip(weights, found, strict=True)}
            for found in [fit(scores, errors, *prior), *unseen_weights(scores, errors, *prior)]
        )
        folds = FOLDS
    counts = [
        (
            wrong[0],
            wrong[table.totals(weights).argmax()],
            wrong[table.totals(own).argmax()],
            wrong[: table.listed].min(),
        )
        for table, wrong, own in zip(tables, errors, unseen, strict=True)
    ]
    words = sum(map(len, said))
    first_best, untuned, rescored, oracle = (
        error_rate(count, words) for count in np.sum(counts, axis=0).tolist()
    )
    report = Report(len(tables), words, first_best, untuned, rescored, oracle, folds)
    return Rescored(
        fitted, report, {table.id: (table, own) for table, own in zip(tables, unseen, strict=True)}
    )
