"""Intervals and p-values for error rates, by a studentised block bootstrap.

Errors come in bursts, so words are not independent samples. The samples are blocks: whole utterances or, if
there are only a few long ones, stretches of them. An interval and its p-value come from the same resamples,
so the interval leaves out zero exactly when p is below 0.05. Neither depends on the utterances' order.
"""

import math
from typing import NamedTuple

import numpy as np

SEED = 0
RESAMPLES = 1000
SIGNIFICANCE = 0.05
FEWEST_BLOCKS = 6
"""Fewer blocks give no interval: of two equal systems, one would win all of five blocks one time in 16."""
WANTED_BLOCKS = 20
"""Long utterances are cut to make about this many blocks. The longer they are, the more independent."""
SHORTEST_BLOCK = 50
"""The fewest words in a block that is cut from an utterance."""
MOST_GROUPS = 200
"""For speed, more blocks than this are dealt at random into this many groups before they are resampled."""
_EXTRA_VARIANCE = 2
"""This is added to the error count's variance, so that no errors in n words give an interval up to 3/n."""
_NORMAL_QUANTILE = 1.959963984540054


class Estimate(NamedTuple):
    interval: tuple[float, float] | None
    """The 95 % interval, or None if there is too little data."""
    p_value: float
    """The two-sided p-value for a true rate of zero. It is 1 if there is too little data."""


def blocks_per_utterance(lengths: np.ndarray) -> np.ndarray:
    """The number of blocks that each utterance is cut into, given the utterances' word counts."""
    return np.maximum(lengths // max(lengths.sum() // WANTED_BLOCKS, SHORTEST_BLOCK), 1)


def errors_by_block(
    utterances: np.ndarray, positions: np.ndarray, lengths: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Count the errors in each block. An error is given by its utterance and its position in that."""
    within = positions * blocks[utterances] // np.maximum(lengths, 1)[utterances]
    lasts = np.cumsum(blocks)[utterances] - 1
    return np.bincount(np.minimum(lasts + 1 - blocks[utterances] + within, lasts), minlength=blocks.sum())


def estimate_rate(errors: np.ndarray, lengths: np.ndarray, blocks: np.ndarray) -> Estimate:
    """Estimate errors per word. `errors` has an item for each block, and the others for each utterance.

    To compare two systems, pass the differences of their errors.
    """
    if blocks[lengths > 0].sum() < FEWEST_BLOCKS:
        return Estimate(None, 1.0)
    words = np.repeat(lengths / blocks, blocks)
    order = np.lexsort((errors, words))
    errors, words, total = errors[order], words[order], int(lengths.sum())
    rate = int(errors.sum()) / total
    residuals = errors - rate * words
    standard_error = math.sqrt(np.sum(residuals**2) + _EXTRA_VARIANCE) / total
    statistics = _resampled_t(residuals, words)

    # Where errors are rare the resamples vary too little, so the normal distribution is the lower limit.
    t = abs(rate) / standard_error
    p_value = max((1 + int(np.sum(statistics >= t))) / (RESAMPLES + 1), math.erfc(t / math.sqrt(2)))
    quantile = max(float(statistics[-round(SIGNIFICANCE * RESAMPLES)]), _NORMAL_QUANTILE)
    return Estimate((rate - quantile * standard_error, rate + quantile * standard_error), p_value)


def _resampled_t(residuals: np.ndarray, words: np.ndarray) -> np.ndarray:
    """How far the rate of each resample is from the observed one, in its own standard errors, sorted."""
    rng = np.random.default_rng(SEED)
    if len(words) > MOST_GROUPS:
        groups = rng.permutation(len(words)) % MOST_GROUPS
        residuals, words = np.bincount(groups, residuals), np.bincount(groups, words)
    draws = rng.integers(len(words), size=(RESAMPLES, len(words)))
    residuals, words = residuals[draws], words[draws]
    excess = residuals.sum(axis=1)
    residuals -= words * (excess / np.maximum(words.sum(axis=1), 1))[:, None]
    return np.sort(np.abs(excess) / np.sqrt(np.sum(residuals**2, axis=1) + _EXTRA_VARIANCE))
