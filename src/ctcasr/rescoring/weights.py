"""The scores that rank an entry, their default weights, and the tuning of those."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import NBest

SCORES = ("external", "external_lm", "external_bonus", "ctc", "lm", "letters", "neural", "words", "edits")
_ALIASES = {"lm_weight": "lm", "word_bonus": "words", "acoustic": "external"}
_PAPERS_ORDER = ("external", "ctc", "lm", "words")
_LARGEST = 1e6

type ModelKind = Literal["small", "large", "written"]
"""A written model has capitals and punctuation. Of the others, the named ones on the hub are large."""

_WITH_AUDIO: dict[ModelKind, dict[str, float]] = {
    "small": {"external": 1.0, "ctc": 0.37, "lm": 0.7, "letters": -0.3, "words": -0.8, "edits": -4.5},
    "large": {"external": 1.0, "ctc": 0.8, "lm": 0.7, "words": 0.0, "edits": -2.5},
    "written": {"external": 1.0, "ctc": 1.0, "lm": 0.25, "letters": -0.1, "words": -0.7, "edits": -2.5},
}
_WITHOUT_AUDIO = {"external": 1.0, "lm": 0.4, "words": 0.0}
_HMM_WITH_AUDIO = {"external": 0.02, "ctc": 1.0, "lm": 1.1, "letters": -0.3, "words": 0.0, "edits": -1.5}
_HMM_WITHOUT_AUDIO = {"external": 1.0, "lm": 0.3, "words": -0.5}
_NEURAL = 0.2
_LEAST_SPREAD = {"external": 0.0, "external_lm": 0.0, "words": 1.0, "edits": 1.0}
FOLDS = 5
_STEPS = 25
_SMALLEST_GAIN = 1e-4


def default_weights(format: str, example: NBest, used: frozenset[str], kind: ModelKind) -> dict[str, float]:
    """A weight for each of the `used` scores. Those for ESPnet and PocketSphinx were tuned on real lists."""
    heard = "ctc" in used
    weights = dict(_WITH_AUDIO[kind] if heard else _WITHOUT_AUDIO)
    if format == "pocketsphinx":
        weights = dict(_HMM_WITH_AUDIO if heard else _HMM_WITHOUT_AUDIO)
    elif format == "kaldi":  # Its total is in nats once the acoustic cost is divided by the LM weight.
        weights |= {"external": 1 / example.lm_weight, "external_lm": 0.7 if "lm" in used else 1.0}
    elif format == "ctcasr":
        weights |= {"external": 0.5, "ctc": 0.5} if heard else {}
        weights |= {"external_bonus": 1.0, "letters": 0.0}  # The bonus holds the search's letter prior.
        if example.lm_weight:
            weights |= {"lm" if "lm" in used else "external_lm": example.lm_weight}
        if example.lm_weight or "lm" not in used:
            weights["words"] = example.word_bonus
    if "letters" not in used and weights.get("letters"):
        weights["words"] = 0.0  # The word penalty only offsets what the letters earn.
    weights["neural"] = _NEURAL
    return {name: weights.get(name, 0.0) for name in SCORES if name in used}


def spread(name: str, weight: float) -> float:
    """How far tuning may expect a weight to lie from its default."""
    return max(abs(weight), _LEAST_SPREAD.get(name, 0.3))


def parse_weights(given: str | Mapping[str, float]) -> dict[str, float]:
    """`ctc=0.5,lm=0.3`, or plain numbers in the paper's order."""
    pairs: list[tuple[str, str | float]]
    if not isinstance(given, str):
        pairs = list(given.items())
    elif fields := re.findall(r"[^\s,;]+", re.sub(r"\s*[=:]\s*", "=", given)):
        named = any("=" in field for field in fields) or not 3 <= len(fields) <= len(_PAPERS_ORDER)
        pairs = [field.partition("=")[::2] for field in fields]
        pairs = pairs if named else list(zip(_PAPERS_ORDER, [*fields, 0.0], strict=False))
    else:
        pairs = []
    weights = {}
    for written, value in pairs:
        name = written.lower().replace("-", "_")
        name = _ALIASES.get(name, name)
        try:
            weights[name] = float(value)
        except TypeError, ValueError:
            weights[name] = math.nan
        if name not in SCORES or not abs(weights[name]) <= _LARGEST:
            raise CtcasrError(
                f"Cannot read the weight {written!r}. Write `weights` as in ctc=0.5,lm=0.3, with decimal "
                f"points and these names: {', '.join(SCORES)}."
            )
    return weights


def fit(
    scores: Sequence[np.ndarray], errors: Sequence[np.ndarray], start: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """The weights for the columns of each list's `scores` that give the least expected number of `errors`.

    The weighted totals are read as log-probabilities within a list. Moving a weight by its `spread` from
    `start` costs as much as one error, so that a few utterances change little.
    """
    if not scores:
        return start
    sizes = np.array(list(map(len, scores)))
    heads = np.cumsum(sizes) - sizes
    table = np.concatenate([each - each[0] for each in scores])
    base, scaled, wrong = table @ start, table * spread, np.concatenate(errors)

    def by_list(reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.repeat(reduce.reduceat(values, heads), sizes, axis=0)

    def risk(move: np.ndarray) -> tuple[float, np.ndarray]:
        totals = base + scaled @ move
        chances = np.exp(totals - by_list(np.maximum, totals))
        chances /= by_list(np.add, chances)
        return chances @ wrong + move @ move, chances

    move = np.zeros(len(start))
    cost, chances = risk(move)
    for _ in range(_STEPS):  # Each step follows the natural gradient, with a line search.
        centred = scaled - by_list(np.add, scaled * chances[:, None])
        curvature = (centred.T * chances) @ centred + 2 * np.eye(len(move))
        step = np.linalg.solve(curvature, centred.T @ (chances * wrong) + 2 * move)
        for length in (4, 1, 1 / 4, 1 / 16):
            lower, new_chances = risk(move - length * step)
            if lower < cost * (1 - _SMALLEST_GAIN):
                cost, chances, move = lower, new_chances, move - length * step
                break
        else:
            break
    return start + spread * move


def unseen_weights(
    scores: Sequence[np.ndarray], errors: Sequence[np.ndarray], start: np.ndarray, spread: np.ndarray
) -> list[np.ndarray]:
    """For each list, the weights fitted without its fold. A fold is consecutive, as speakers' lists are."""
    weights = []
    for fold in np.array_split(np.arange(len(scores)), min(FOLDS, len(scores))):
        others = [*range(fold[0]), *range(fold[-1] + 1, len(scores))]
        weights += [fit([scores[i] for i in others], [errors[i] for i in others], start, spread)] * len(fold)
    return weights
