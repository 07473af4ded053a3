"""Tells from the output of Granite's first half whether speech is English, and if not, what it is.

A naive Bayes classifier reads the likeliest pieces. Granite writes speech in a language that it does not
know as words of the ones that it does, but with little confidence.
"""

from functools import cache

import numpy as np
from safetensors.numpy import load_file

from ctcasr.core.files import bundled

UNDETERMINED = "und"
"""The ISO 639 code for a language that could not be named."""
_MARGIN = 8.0
"""The natural log of how much likelier than English another language must be. English reaches about 5."""
_BORROWED = 0.03
"""The share of pieces, such as those of names, that may come from any language."""
_LEAST_CONFIDENCE = 0.6
"""The mean probability of the pieces. It is about 0.95 in a known language, and 0.5 in an unknown one."""
_FEWEST_PIECES = 6
"""A few doubtful pieces are more often a noise or a mumble than an unknown language."""


def other_language(pieces: np.ndarray, probabilities: np.ndarray) -> str | None:
    """None for English or too little speech, else an ISO 639-1 code or `UNDETERMINED`.

    The arguments are the likeliest piece of each frame, and its probability.
    """
    codes, log_probabilities = _piece_models()
    starts = np.flatnonzero(np.diff(pieces, prepend=-1))
    said, peaks = pieces[starts], np.maximum.reduceat(probabilities, starts)
    has_letters = log_probabilities[:, said].any(0)
    if has_letters.sum() >= _FEWEST_PIECES and peaks[has_letters].mean() < _LEAST_CONFIDENCE:
        return UNDETERMINED
    own = np.exp(log_probabilities[:, said[has_letters]], dtype=np.float64)
    scores = np.log((1 - _BORROWED) * own + _BORROWED * own.mean(0)).sum(1)
    return codes[scores.argmax()] if scores.max() > scores[codes.index("en")] + _MARGIN else None


@cache
def _piece_models() -> tuple[list[str], np.ndarray]:
    """Each language's code, and its log-probability for each piece. A piece without letters has 0."""
    tables = load_file(bundled("lm") / "pieces.safetensors")
    return list(tables), np.stack(list(tables.values()))
