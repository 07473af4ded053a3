"""The rows of the paper's table: one search for each, all run on one pass of the network."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.lm.model import NgramModel
from ctcasr.pipeline.emissions import Emissions, emissions_job
from ctcasr.pipeline.sources import as_source
from ctcasr.pipeline.workers import run
from ctcasr.search import tuning
from ctcasr.search.ctc import CtcSearch
from ctcasr.search.options import DecodeOptions

type Method = Callable[[Utterance, np.ndarray], str]
"""Gives an utterance's text from its log-probabilities."""

_ORDERS = {1: "unigram", 2: "bigram", 3: "trigram"}


class Outcome(NamedTuple):
    texts: list[str]
    speed: float
    """Times real time, for the network and this method together."""


def table_searches(full: CtcSearch, lm: NgramModel) -> dict[str, CtcSearch]:
    """The search of each row, by name. The last is `full`, which has the whole LM."""
    alphabet, options = full.alphabet, full.options
    rows = {
        "no LM": CtcSearch(alphabet, DecodeOptions(greedy=True)),
        "lexicon": CtcSearch(alphabet, options.changed(word_bonus=0.0), None, lm.vocabulary),
    }
    for order in range(1, lm.order + 1):
        search = CtcSearch(alphabet, options, lm.truncated(order)) if order < lm.order else full
        rows[_ORDERS.get(order, f"{order}-gram")] = search
    return rows


def search_weights(search: CtcSearch) -> dict[str, float]:
    """The weights that have an effect on this search."""
    names = list(tuning.WEIGHTS) if search.lm else ["word_bonus"]
    return {} if search.options.greedy else {name: getattr(search.options, name) for name in names}


def run_methods(
    methods: dict[str, Method], model: AcousticModel, utterances: Sequence[Utterance], threads: int
) -> tuple[dict[str, Outcome], float]:
    """What each method heard, and the seconds of audio. No frames are kept."""

    def decode(part: Utterance, emissions: Emissions) -> tuple[float, list[str], list[float]]:
        texts, seconds = [], []
        for method in methods.values():
            before = time.thread_time()
            texts.append(method(part, emissions.log_probs))
            seconds.append(time.thread_time() - before)
        return emissions.duration, texts, seconds

    labels = len(model.alphabet)
    for method in methods.values():  # This loads the compiled kernels, which is no part of a search's time.
        method(utterances[0], np.full((1, labels), -np.log(labels), np.float32))
    start, sources = time.perf_counter(), [as_source(part, model.sample_rate) for part in utterances]
    durations, texts, seconds = zip(*run(emissions_job(model, decode), sources, threads), strict=True)
    searches = np.sum(seconds, axis=0) / min(threads, len(utterances))
    network = max(time.perf_counter() - start - searches.sum(), 1e-6)
    outcomes = {
        name: Outcome([each[row] for each in texts], float(sum(durations) / (network + searches[row])))
        for row, name in enumerate(methods)
    }
    return outcomes, sum(durations)
