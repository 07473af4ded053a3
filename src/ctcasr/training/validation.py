"""Measuring a network on held-out clips, and choosing the search that it gets by default."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

import torch

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import log
from ctcasr.core.types import Frames
from ctcasr.heads.search import HeadSearch
from ctcasr.lm.load import BUNDLED, bundled_lm, load_lm
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import ModelConfig
from ctcasr.scoring.counts import ErrorCounts, character_counts, word_counts
from ctcasr.search.ctc import CtcSearch
from ctcasr.search.options import DecodeOptions
from ctcasr.search.results import Search
from ctcasr.search.tuning import tune
from ctcasr.text.normalize import normalize_basic_batch
from ctcasr.training.features import Example, collate, group_by_length
from ctcasr.training.transcripts import is_english

FIRST_WEIGHTS: dict[str, Any] = {"lm_weight": 1.0, "word_bonus": -1.5, "letter_prior": 0.6, "beam": 256}
"""Where tuning starts for a new model. A small BLSTM spells poorly, so it relies heavily on the LM."""
TUNING_CLIPS = 500
ENOUGH_WORDS = 2000
"""Weights tuned on fewer words would fit their chance errors."""


def greedy_errors(
    blstm: Blstm, alphabet: Alphabet, examples: Sequence[Example], budget: int, *, use_head: bool = True
) -> tuple[ErrorCounts, ErrorCounts]:
    """The word and character errors of `transcribe --greedy`, whatever the case and punctuation."""
    search: Search = CtcSearch(alphabet, DecodeOptions(greedy=True))
    if blstm.head and use_head:
        head = deepcopy(blstm.head).cpu().requires_grad_(False)
        search = HeadSearch(alphabet, DecodeOptions(greedy=True), head, blstm.shape.emit)
    references, hypotheses = [], []
    for text, frames in _frames(blstm, examples, budget):
        references.append(text)
        hypotheses.append(search.decode(frames).text)
    pairs = list(zip(normalize_basic_batch(references), normalize_basic_batch(hypotheses), strict=True))
    return (
        sum((word_counts(*pair) for pair in pairs), ErrorCounts()),
        sum((character_counts(*pair) for pair in pairs), ErrorCounts()),
    )


def best_decoding(
    blstm: Blstm, config: ModelConfig, examples: Sequence[Example], budget: int
) -> dict[str, Any]:
    """The bundled trigram with tuned weights if it helps on these examples, and otherwise no LM.

    Tuning starts from `config.decoding`, which is that of the model that was fine-tuned, if it has an LM.
    """
    alphabet, examples = config.alphabet, examples[:TUNING_CLIPS]
    if not is_english([example.text for example in examples]):
        return {"lm": None}
    outputs = [(text, frames.log_probs) for text, frames in _frames(blstm, examples, budget)]
    references, log_probs = (
        normalize_basic_batch([text for text, _ in outputs]),
        [each for _, each in outputs],
    )
    words = len(" ".join(references).split())

    def errors(hypotheses: list[str]) -> int:
        pairs = zip(references, normalize_basic_batch(hypotheses), strict=True)
        return sum(word_counts(*pair).errors for pair in pairs)

    def errors_of(search: CtcSearch) -> int:
        return errors([result.text for result in search.decode_batch(log_probs)])

    first = dict(config.decoding)
    if first.pop("lm", None) != BUNDLED:
        first = FIRST_WEIGHTS
    search = CtcSearch(alphabet, DecodeOptions(**first), load_lm(bundled_lm()))
    weights: dict[str, Any] = tune(search, log_probs, errors) if words >= ENOUGH_WORDS else {}
    with_lm = errors_of(search.with_options(**weights))
    if with_lm > errors_of(CtcSearch(alphabet, DecodeOptions(greedy=True))):
        return {"lm": None}
    log.info("With the bundled trigram, validation WER is %.1f %%.", 100 * with_lm / words)
    return {"lm": BUNDLED} | first | weights


@torch.no_grad()
def _frames(blstm: Blstm, examples: Sequence[Example], budget: int) -> Iterator[tuple[str, Frames]]:
    """Each example's text and the network's output for it, shortest first."""
    for part in group_by_length(examples, budget):
        batch = collate(part, blstm)
        encoded = blstm(batch.frames, batch.steps)
        log_probs, lengths = batch.transcribed(blstm.logits(encoded).log_softmax(2))
        states = batch.transcribed(encoded.repeat_interleave(blstm.shape.emit, 0))[0] if blstm.head else None
        for clip, (example, length) in enumerate(zip(part, lengths, strict=True)):
            for_head = None if states is None else states[:length, clip].contiguous().cpu().numpy()
            yield example.text, Frames(log_probs[:length, clip].contiguous().cpu().numpy(), for_head)
