"""The scores that rank an entry, and their default weights."""

import math
import re
from collections.abc import Mapping

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import NBest

SCORES = ("external", "external_lm", "external_bonus", "ctc", "lm", "letters", "neural", "words", "edits")
_ALIASES = {"lm_weight": "lm", "word_bonus": "words", "acoustic": "external"}
_PAPERS_ORDER = ("external", "ctc", "lm", "words")
_LARGEST = 1e6

_WITH_AUDIO = {"external": 1.0, "ctc": 0.37, "lm": 0.7, "letters": -0.3, "words": -0.8, "edits": -4.5}
_WITH_LARGE_MODEL = {"external": 1.0, "ctc": 0.8, "lm": 0.7, "words": 0.0, "edits": -2.5}
_WITHOUT_AUDIO = {"external": 1.0, "lm": 0.4, "words": 0.0}
_HMM_WITH_AUDIO = {"external": 0.02, "ctc": 1.0, "lm": 1.1, "letters": -0.3, "words": 0.0, "edits": -1.5}
_HMM_WITHOUT_AUDIO = {"external": 1.0, "lm": 0.3, "words": -0.5}
_NEURAL = 0.2
_LEAST_SPREAD = {"external": 0.0, "external_lm": 0.0, "words": 1.0, "edits": 1.0}


def default_weights(format: str, example: NBest, used: frozenset[str], large_model: bool) -> dict[str, float]:
    """A weight for each of the `used` scores. Those for ESPnet and PocketSphinx were tuned on real lists."""
    heard = "ctc" in used
    weights = dict(_WITHOUT_AUDIO if not heard else _WITH_LARGE_MODEL if large_model else _WITH_AUDIO)
    if format == "pocketsphinx":
        weights = dict(_HMM_WITH_AUDIO if heard else _HMM_WITHOUT_AUDIO)
    elif format == "kaldi":  # its total is in nats once the acoustic cost is divided by the LM weight
        weights |= {"external": 1 / example.lm_weight, "external_lm": 0.7 if "lm" in used else 1.0}
    elif format == "ctcasr":
        weights |= {"external": 0.5, "ctc": 0.5} if heard else {}
        weights |= {"external_bonus": 1.0, "letters": 0.0}  # the bonus holds the search's own letter prior
        if example.lm_weight:
            weights |= {"lm" if "lm" in used else "external_lm": example.lm_weight}
        if example.lm_weight or "lm" not in used:
            weights["words"] = example.word_bonus
    if "letters" not in used and weights.get("letters"):
        weights["words"] = 0.0  # it only offsets what the letters earn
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
                f"Cannot read the weight {written!r}. Write --weights as in ctc=0.5,lm=0.3, with decimal "
                f"points and these names: {', '.join(SCORES)}."
            )
    return weights
