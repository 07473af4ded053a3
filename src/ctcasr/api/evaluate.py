"""`ctcasr.evaluate`: the paper's table for one model and corpus, from one run of the network."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctcasr.api import tuned
from ctcasr.api.decoder import Decoder
from ctcasr.api.recognizer import Recognizer
from ctcasr.api.rescorer import Rescorer
from ctcasr.api.score import score
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import NBest
from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.formats.corpus import read_corpus
from ctcasr.formats.nbest.read import read_nbest
from ctcasr.lm.load import bundled_lm, load_lm
from ctcasr.lm.model import NgramModel
from ctcasr.pipeline.emissions import Emissions, emissions_job
from ctcasr.pipeline.sources import Source
from ctcasr.pipeline.workers import run
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.result import Score
from ctcasr.search import tuning

type Corpus = str | PathLike[str] | Sequence[Utterance]
type Method = Callable[[Utterance, np.ndarray], str]

EXTERNAL = "external system"
_ORDERS = {1: "unigram", 2: "bigram", 3: "trigram"}


@dataclass(frozen=True)
class Row:
    score: Score
    speed: float | None
    """Times real time, for the network and this row's search together. None for the external system."""
    weights: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    rows: dict[str, Row]
    utterances: int
    seconds: float


class _Decoded(NamedTuple):
    duration: float
    texts: dict[str, str]
    search_seconds: dict[str, float]


def evaluate(
    corpus: Corpus,
    *,
    model: str | Path | AcousticModel = "blstm",
    lm: str | Path | NgramModel | None = None,
    tune: Corpus | None = None,
    save: bool = False,
    nbest: str | PathLike[str] | None = None,
    normalize: str = "basic",
    threads: int | None = None,
    encoding: str = "utf-8",
    run_commands: bool = False,
    **options: Any,
) -> Evaluation:
    """Score a model with no LM, with the LM's words alone, and with each order of the LM.

    `lm` is by default the bundled trigram. `tune` is another corpus, on which each row's weights are chosen;
    `save` keeps the last row's for `transcribe`. `nbest` holds another system's lists for the corpus.
    A model with a second head gets a last row for that head's search with the LM.
    `options` are those of `ctcasr.Decoder`.
    """
    ScoreOptions(normalize)
    utterances = _transcribed(corpus, encoding, run_commands)
    others = [] if tune is None else _transcribed(tune, encoding, run_commands)
    if shared := set(map(Utterance.place, utterances)) & set(map(Utterance.place, others)):
        raise CtcasrError(f"{len(shared)} recording(s) are in both corpora. Tune on speech of its own.")
    lists = None if nbest is None else _lists(Path(nbest), utterances, encoding)

    ngrams = lm if isinstance(lm, NgramModel) else load_lm(lm or bundled_lm(), encoding)
    if not isinstance(ngrams, NgramModel):
        raise CtcasrError(f"{lm} is a KenLM binary, which hides its lower orders. Give the ARPA file.")
    recognizer = Recognizer(model, ngrams, threads=threads, **options)
    decoders = _decoders(recognizer.decoder, ngrams)
    if others:
        decoders = _tuned(decoders, recognizer, others, normalize)
    weights = {name: _weights(decoder) for name, decoder in decoders.items()}
    if others and save:
        tuned.remember(tuned.decoding_key(model, ngrams), [*weights.values()][-1])
    methods = {name: _decoding(decoder) for name, decoder in decoders.items()}
    if lists:
        format, by_id = lists
        methods[EXTERNAL] = lambda part, frames: by_id[part.id].entries[0].text
        for name, add_own in [("combination", False), ("combination + own", True)]:
            rescorer = Rescorer(
                format, list(by_id.values()), model, ngrams, add_own=add_own, loaded=recognizer.model
            )
            rescorer.override(tuned.recall(rescorer.key))
            methods[name], weights[name] = _rescoring(rescorer, by_id), rescorer.weights

    decoded, speeds = _run(methods, recognizer, utterances)
    said, vocabulary = [part.text or "" for part in utterances], ngrams.vocabulary
    rows = {
        name: Row(
            score(said, [each.texts[name] for each in decoded], lexicon=vocabulary, normalize=normalize),
            None if name == EXTERNAL else speeds[name],
            weights.get(name, {}),
        )
        for name in methods
    }
    if head := getattr(recognizer.model, "head", None):
        start = time.perf_counter()
        heard = [transcript.text for transcript in recognizer.transcribe_all(utterances)]
        speed = sum(each.duration for each in decoded) / (time.perf_counter() - start)
        name = "transducer" if head == "transducer" else "joint"
        rows[name] = Row(score(said, heard, lexicon=vocabulary, normalize=normalize), speed, {})
    return Evaluation(rows, len(utterances), sum(each.duration for each in decoded))


def _transcribed(corpus: Corpus, encoding: str, run_commands: bool) -> list[Utterance]:
    if isinstance(corpus, str | PathLike):
        name, parts = str(corpus), read_corpus(Path(corpus), encoding, run_commands=run_commands)
    else:
        name, parts = "The corpus", list(corpus)
    kept = [part for part in parts if part.text is not None]
    if not kept:
        raise CtcasrError(f"{name} has no transcripts. Give a folder with a 'text' file of 'id words' lines.")
    if len(kept) < len(parts):
        log.warning("%s: %d recording(s) have no transcript, and are left out.", name, len(parts) - len(kept))
    return kept


def _lists(path: Path, utterances: list[Utterance], encoding: str) -> tuple[str, dict[str, NBest]]:
    ids = [part.id for part in utterances]
    source = read_nbest(path, encoding, ids=lambda: ids)
    by_id = {nbest.id: nbest for nbest in source.lists}
    if missing := [name for name in ids if name not in by_id]:
        raise CtcasrError(f"{path} has no list for {len(missing)} utterance(s), such as {missing[0]!r}.")
    return source.format, {name: by_id[name] for name in ids}


def _decoders(full: Decoder, lm: NgramModel) -> dict[str, Decoder]:
    """The rows of the table. The last is the search that `transcribe` runs with this LM."""
    alphabet, options = full.alphabet, vars(full.options)
    rows = {
        "no LM": Decoder(alphabet, greedy=True),
        "lexicon": Decoder(alphabet, lexicon=lm.vocabulary, **options).with_options(word_bonus=0.0),
    }
    for order in range(1, lm.order + 1):
        lower = Decoder(alphabet, lm=lm.truncated(order), **options) if order < lm.order else None
        rows[_ORDERS.get(order, f"{order}-gram")] = lower or full
    return rows


def _weights(decoder: Decoder) -> dict[str, float]:
    names = list(tuning.WEIGHTS) if decoder.lm else ["word_bonus"]
    return {} if decoder.options.greedy else {name: getattr(decoder.options, name) for name in names}


def _tuned(
    decoders: dict[str, Decoder], recognizer: Recognizer, utterances: list[Utterance], normalize: str
) -> dict[str, Decoder]:
    frames = list(recognizer.map_log_probs(lambda part, log_probs: log_probs, utterances))
    said = [part.text or "" for part in utterances]

    def errors(texts: list[str]) -> int:
        return score(said, texts, normalize=normalize).counts.errors

    return {name: each.with_options(**tuning.tune(each, frames, errors)) for name, each in decoders.items()}


def _decoding(decoder: Decoder) -> Method:
    return lambda part, frames: decoder.decode(frames).text


def _rescoring(rescorer: Rescorer, lists: dict[str, NBest]) -> Method:
    return lambda part, frames: rescorer.table(lists[part.id], frames).best(rescorer.weights)


def _run(
    methods: dict[str, Method], recognizer: Recognizer, utterances: list[Utterance]
) -> tuple[list[_Decoded], dict[str, float]]:
    """Each utterance's frames go through every method, and are then dropped."""

    def decode(part: Utterance, emissions: Emissions) -> _Decoded:
        result = _Decoded(emissions.duration, {}, {})
        for name, method in methods.items():
            before = time.thread_time()
            result.texts[name] = method(part, emissions.log_probs)
            result.search_seconds[name] = time.thread_time() - before
        return result

    labels = len(recognizer.model.alphabet)
    for method in methods.values():  # loads the compiled kernels, which is no part of a search's time
        method(utterances[0], np.full((1, labels), -np.log(labels), np.float32))
    start, threads = time.perf_counter(), min(recognizer.threads, len(utterances))
    decoded = list(
        run(emissions_job(recognizer.model, decode), list(map(Source, utterances)), recognizer.threads)
    )
    searches = {name: sum(each.search_seconds[name] for each in decoded) / threads for name in methods}
    network = max(time.perf_counter() - start - sum(searches.values()), 1e-6)
    seconds = sum(each.duration for each in decoded)
    return decoded, {name: seconds / (network + search) for name, search in searches.items()}
