"""Choosing a decoder's weights on speech with known text."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import cast

import numpy as np

from ctcasr.core.progress import task
from ctcasr.search.ctc import CtcSearch
from ctcasr.search.options import DecodeOverrides

WEIGHTS = {
    "lm_weight": (0.2, 0.05, 3.0),
    "word_bonus": (1.0, -8.0, 8.0),
    "letter_prior": (0.2, 0.0, 0.8),
    "unknown_cost": (2.0, -4.0, 20.0),
}
"""The first step, and the range, of each weight."""


def tune(
    decoder: CtcSearch, frames: Sequence[np.ndarray], count_errors: Callable[[list[str]], float]
) -> dict[str, float]:
    """The weights with the fewest errors, for `decoder.with_options`, by a pattern search from its own.

    `count_errors` is given a text for each matrix of `frames`.
    """
    if decoder.options.greedy:
        return {}
    names = ["word_bonus"] if decoder.lm is None else list(WEIGHTS)[: 4 if decoder.lexicon is None else 3]
    quick = decoder.with_options(look_ahead="context")
    with task("Tuning the decoder") as advance:

        def errors(weights: dict[str, float]) -> float:
            results = quick.with_options(**cast(DecodeOverrides, weights)).decode_batch(frames)
            advance(1)
            return count_errors([result.text for result in results])

        return pattern_search({name: float(getattr(decoder.options, name)) for name in names}, errors)


def pattern_search(start: dict[str, float], errors: Callable[[dict[str, float]], float]) -> dict[str, float]:
    """Step along each weight for as long as that lowers the errors, and then again with half the steps."""
    steps, lowest, highest = np.array([WEIGHTS[name] for name in start]).T
    moves = list(np.diag(steps))
    moves += [moves[0] + other for other in moves[1:3]]  # A heavier LM needs a larger bonus or prior.
    errors_at = cache(lambda point: errors(dict(zip(start, point, strict=True))))
    best = tuple(start.values())
    for scale in (1.0, 0.5):
        centre = None
        while best != centre:
            centre = best
            for move in (*moves, *np.negative(moves)):
                point = np.clip(best + scale * move, lowest, highest).round(3)
                best = min(best, tuple(point.tolist()), key=errors_at)
    return dict(zip(start, best, strict=True))
