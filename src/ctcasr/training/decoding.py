"""Choosing how a trained model is decoded by default."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import log
from ctcasr.lm.load import BUNDLED, bundled_lm, load_lm, models_lm
from ctcasr.scoring.counts import word_counts
from ctcasr.search.decoder import Decoder
from ctcasr.search.options import DecodeOptions
from ctcasr.search.tuning import tune

START: dict[str, Any] = {"lm_weight": 1.0, "word_bonus": -1.5, "letter_prior": 0.6, "beam": 256}
"""Near the best for a small BLSTM, which spells poorly and leans on the LM."""
ENOUGH_WORDS = 2000
"""Weights tuned on fewer words would fit their chance errors."""


def default_decoder(alphabet: Alphabet, decoding: dict[str, Any]) -> Decoder:
    """The search that a model's `decoding` settings describe."""
    options = dict(decoding)
    lm = options.pop("lm", None)
    return Decoder(alphabet, DecodeOptions(**options), lm and load_lm(models_lm(lm)))


def best_decoding(alphabet: Alphabet, heard: Sequence[tuple[str, np.ndarray]]) -> dict[str, Any]:
    """The bundled trigram with tuned weights if it helps on these texts and frames, and else no LM."""
    texts, frames = zip(*heard, strict=True)
    words = " ".join(texts).split()

    def errors(hypotheses: list[str]) -> int:
        return sum(word_counts(*pair).errors for pair in zip(texts, hypotheses, strict=True))

    def errors_of(decoder: Decoder) -> int:
        return errors([result.text for result in decoder.decode_batch(frames)])

    lm = load_lm(bundled_lm())
    vocabulary = set(lm.vocabulary)
    if sum(word in vocabulary for word in words) < 0.8 * len(words):  # another language
        return {"lm": None}
    decoder = Decoder(alphabet, DecodeOptions(**START), lm)
    weights = tune(decoder, frames, errors) if len(words) >= ENOUGH_WORDS else {}
    with_lm = errors_of(decoder.with_options(**weights))
    if with_lm > errors_of(Decoder(alphabet, DecodeOptions(greedy=True))):
        return {"lm": None}
    log.info("With the bundled trigram, validation WER is %.1f %%.", 100 * with_lm / len(words))
    return {"lm": BUNDLED} | START | weights
