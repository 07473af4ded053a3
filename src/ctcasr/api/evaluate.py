"""`ctcasr.evaluate` and `ctcasr.plot_labels`: the paper's table and picture, for one model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from ctcasr.api import tuned
from ctcasr.api.recognizer import ModelChoice, Recognizer, as_model
from ctcasr.api.rescore import make_rescorer
from ctcasr.api.score import score
from ctcasr.audio.copies import find_copies
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import NBest
from ctcasr.core.outputs import check_output, guarding_inputs, note_input
from ctcasr.core.types import Utterance
from ctcasr.formats import label_plot
from ctcasr.formats.corpus import read_corpus
from ctcasr.formats.nbest_reader import read_nbest
from ctcasr.lm.load import bundled_lm, load_lm
from ctcasr.lm.model import NgramModel
from ctcasr.models.spec import DEFAULT_MODEL
from ctcasr.pipeline.evaluation import Method, run_methods, search_weights, table_searches
from ctcasr.pipeline.sources import Audio, as_source
from ctcasr.rescoring.rescorer import Rescorer, require_short
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.result import Score
from ctcasr.search import tuning
from ctcasr.search.ctc import CtcSearch
from ctcasr.search.options import DecodeOverrides

type File = str | PathLike[str]
type Corpus = File | Sequence[Utterance]

EXTERNAL = "external system"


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


@guarding_inputs()
def evaluate(
    corpus: Corpus,
    *,
    model: ModelChoice = DEFAULT_MODEL,
    lm: str | Path | NgramModel | None = None,
    tune: Corpus | None = None,
    save: bool = False,
    nbest: File | None = None,
    normalize: str = "basic",
    plot: File | None = None,
    device: str | None = None,
    threads: int | None = None,
    encoding: str = "utf-8",
    run_commands: bool = False,
    **options: Unpack[DecodeOverrides],
) -> Evaluation:
    """Score a model with no LM, with the LM's words alone, and with each order of the LM.

    `lm` is by default the bundled trigram. `tune` is another corpus, on which each row's weights are chosen;
    `save` keeps the last row's for `transcribe`. `nbest` holds another system's lists for the corpus.
    A model with a second head gets a last row for that head's search with the LM. `plot` is a file for
    `plot_labels` of the first recording; with it, a corpus without transcripts gives no rows.
    """
    ScoreOptions(normalize)
    everything = _read(corpus, encoding, run_commands)
    if plot is not None and everything and all(part.text is None for part in everything):
        plot_labels(everything[0], plot, as_model(model, device))
        return Evaluation({}, 0, 0.0)
    utterances = _transcribed(everything, corpus)
    others = [] if tune is None else _transcribed(_read(tune, encoding, run_commands), tune)
    if others and (copies := sum(find_copies(others, utterances))):
        raise CtcasrError(f"{copies} recording(s) are in both corpora. Give `tune` speech of its own.")
    lists = None if nbest is None else _lists(Path(nbest), utterances, encoding)

    ngrams = lm if isinstance(lm, NgramModel) else load_lm(lm or bundled_lm(), encoding)
    if not isinstance(ngrams, NgramModel):
        raise CtcasrError(f"{lm} is a KenLM binary, which hides its lower orders. Give the ARPA file.")
    recognizer = Recognizer(model, ngrams, device=device, threads=threads, **options)
    loaded = recognizer.model
    if plot is not None:
        plot_labels(everything[0], plot, loaded)
    searches = table_searches(recognizer.decoder, ngrams)
    if others:
        searches = _tuned(searches, recognizer, others, normalize)
    weights = {name: search_weights(search) for name, search in searches.items()}
    if others and save:
        tuned.decoding_setting(loaded, ngrams).remember([*weights.values()][-1])
    methods = {name: _decoding(search) for name, search in searches.items()}
    if lists:
        format, by_id = lists
        methods[EXTERNAL] = lambda part, frames: by_id[part.id].entries[0].text
        for name, add_own in [("combination", False), ("combination + own", True)]:
            rescorer, setting = make_rescorer(format, list(by_id.values()), loaded, ngrams, add_own=add_own)
            rescorer.override(setting.recall())
            methods[name], weights[name] = _rescoring(rescorer, by_id), rescorer.weights

    def scored(texts: list[str]) -> Score:
        said = [part.text or "" for part in utterances]
        return score(said, texts, lexicon=ngrams.vocabulary, normalize=normalize)

    outcomes, seconds = run_methods(methods, loaded, utterances, recognizer.threads)
    rows = {
        name: Row(scored(texts), None if name == EXTERNAL else speed, weights.get(name, {}))
        for name, (texts, speed) in outcomes.items()
    }
    if head := getattr(loaded, "head", None):
        start = time.perf_counter()
        texts = [transcript.text for transcript in recognizer.transcribe_all(utterances)]
        speed = seconds / (time.perf_counter() - start)
        rows["transducer" if head == "transducer" else "joint"] = Row(scored(texts), speed, {})
    return Evaluation(rows, len(utterances), seconds)


@guarding_inputs()
def plot_labels(audio: Audio, path: File, model: ModelChoice = DEFAULT_MODEL) -> None:
    """Draw the label probabilities of a recording's first ten seconds into a PNG, SVG or PDF file."""
    label_plot.require_picture_name(Path(path))
    model = as_model(model)
    source, most = as_source(audio, model.sample_rate), label_plot.LONGEST * model.sample_rate
    note_input(source.utterance.audio)
    check_output(Path(path), overwrite=True)
    samples = np.zeros(0, np.float32)
    for block in source.blocks(model.sample_rate):
        if len(samples := np.append(samples, block)) > most:
            log.info("The plot shows the first %d seconds of %s.", label_plot.LONGEST, source.utterance.id)
            break
    if not len(samples):
        raise CtcasrError(f"{source.utterance.id} holds no sound to draw. Choose another recording.")
    label_plot.draw_plot(samples[:most], model, Path(path))


def _read(corpus: Corpus, encoding: str, run_commands: bool) -> list[Utterance]:
    if isinstance(corpus, str | PathLike):
        return read_corpus(Path(corpus), encoding, run_commands=run_commands)
    return list(corpus)


def _transcribed(parts: list[Utterance], corpus: Corpus) -> list[Utterance]:
    name = str(corpus) if isinstance(corpus, str | PathLike) else "The corpus"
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
    by_id = {name: by_id[name] for name in ids}
    require_short(list(by_id.values()))
    return source.format, by_id


def _tuned(
    searches: dict[str, CtcSearch], recognizer: Recognizer, utterances: list[Utterance], normalize: str
) -> dict[str, CtcSearch]:
    frames = list(recognizer.map_log_probs(lambda part, log_probs: log_probs, utterances))
    said = [part.text or "" for part in utterances]

    def errors(texts: list[str]) -> int:
        return score(said, texts, normalize=normalize).counts.errors

    return {
        name: each.with_options(**cast(DecodeOverrides, tuning.tune(each, frames, errors)))
        for name, each in searches.items()
    }


def _decoding(search: CtcSearch) -> Method:
    return lambda part, frames: search.decode(frames).text


def _rescoring(rescorer: Rescorer, lists: dict[str, NBest]) -> Method:
    return lambda part, frames: rescorer.score(lists[part.id], frames).best(rescorer.weights)
