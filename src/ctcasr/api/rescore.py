"""`ctcasr.rescore`: from files of lists, audio and references to re-ranked lists."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from ctcasr.api import tuned
from ctcasr.api.recognizer import ModelChoice, Recognizer, as_model
from ctcasr.api.search import load_any_lm, make_search
from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import write_text
from ctcasr.core.nbest import NBest
from ctcasr.core.outputs import check_output, guarding_inputs, note_input
from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.formats import nbest_audio
from ctcasr.formats.audio_files import has_audio_suffix
from ctcasr.formats.corpus import read_corpus
from ctcasr.formats.nbest_reader import from_pairs, read_nbest
from ctcasr.formats.pairing import texts_by_id
from ctcasr.formats.transcript_reader import read_transcripts
from ctcasr.formats.transcripts import Transcripts
from ctcasr.lm.load import bundled_lm
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.models.spec import DEFAULT_MODEL, NAMED_MODELS, ModelSpec
from ctcasr.rescoring.rescorer import Rescorer, Scorers, lm_scorer_for, require_short, speller_for
from ctcasr.rescoring.result import Rescored, with_report
from ctcasr.rescoring.scores import ScoredList
from ctcasr.rescoring.weights import ModelKind, parse_weights
from ctcasr.scoring.options import ScoreOptions
from ctcasr.search.options import DecodeOptions

type File = str | PathLike[str]
type Lists = File | Mapping[str, Sequence[tuple[str, float]]]

AUTO = "auto"
"""The default of `audio` and `lm`, which `rescore` explains."""


@guarding_inputs()
def rescore(
    nbest: Lists,
    audio: File | Sequence[Utterance] | None = AUTO,
    *,
    model: ModelChoice = DEFAULT_MODEL,
    lm: str | Path | LanguageModel | None = AUTO,
    neural_lm: str | Path | None = None,
    add_own: bool = False,
    weights: str | Mapping[str, float] | None = None,
    ref: File | Mapping[str, str] | None = None,
    tune: bool = True,
    save: bool = False,
    normalize: str = "basic",
    subset: bool = False,
    format: str | None = None,
    list_size: int | None = None,
    output: File | None = None,
    as_json: bool = False,
    device: str | None = None,
    threads: int | None = None,
    encoding: str = "utf-8",
    run_commands: bool = False,
) -> Rescored:
    """Re-rank N-best lists: a file, a folder, or `(text, natural-log score)` pairs by id.

    `audio` is a corpus, or None for none; by default it is what the lists name, or what lies beside them.
    `lm` is by default the bundled trigram, unless the lists are in another language or have our LM scores.
    `ref` adds a report and, unless `weights` are given, tunes them. `save` keeps those for later runs.
    `output` is a file for the best texts or, with `as_json`, for every entry and score.
    """
    given = None if weights is None else parse_weights(weights)
    options = ScoreOptions(normalize)
    if output is not None and (Path(output).is_dir() or has_audio_suffix(Path(output))):
        raise CtcasrError(f"{output} is no place for text. Give `output` the name of a text file.")
    read = partial(read_corpus, encoding=encoding, run_commands=run_commands)
    corpus = None if audio == AUTO else read(Path(audio)) if isinstance(audio, str | PathLike) else audio
    references = _references(ref, encoding)

    def ids() -> Sequence[str]:
        if corpus or not references:
            return [part.id for part in corpus or ()]
        return list(texts_by_id(references))

    source = (
        from_pairs(nbest)
        if isinstance(nbest, Mapping)
        else read_nbest(Path(nbest), encoding, format, ids, list_size)
    )
    lists = source.lists
    if corpus is not None:
        lists = nbest_audio.from_corpus(
            lists, corpus, audio if isinstance(audio, str | PathLike) else "the corpus", subset
        )
    elif audio is not None and not isinstance(nbest, Mapping):
        lists = nbest_audio.named_or_beside(lists, source.path, read, subset)
    said = texts_by_id(references, [nbest.id for nbest in lists]) if references else None
    if references and said is not None:
        lists = nbest_audio.covered(lists, said, f"reference in {references.source}", subset)
    heard = audio is not None and lists[0].audio is not None
    if heard:
        require_short(lists)
    elif add_own:
        raise CtcasrError("`add_own` needs the recordings. Say where they are with `audio`.")

    loaded = as_model(model, device) if heard else None
    rescorer, setting = make_rescorer(source.format, lists, loaded, lm, neural_lm, add_own, encoding)
    tuning = tune and said is not None and given is None
    if not tuning:
        rescorer.override(setting.recall() if given is None else given)
    if output is not None:
        note_input(tuned.FILE)
        check_output(Path(output), overwrite=True)
    if not heard:
        log.info("No audio is given or named, so the lists are rescored with the language model alone.")

    scored = _score_all(rescorer, lists, loaded, threads)
    if said is None:
        result = Rescored(rescorer.weights, None, {each.id: (each, rescorer.weights) for each in scored})
    else:
        result = with_report(scored, rescorer.weights, [said[each.id] for each in scored], options, tuning)
    if save and result.report and result.report.folds:
        setting.remember(result.weights)
    if output is not None:
        write_text(Path(output), result.format(as_json))
    return result


def make_rescorer(
    format: str,
    lists: Sequence[NBest],
    model: AcousticModel | None,
    lm: str | Path | LanguageModel | None = AUTO,
    neural_lm: str | Path | None = None,
    add_own: bool = False,
    encoding: str = "utf-8",
) -> tuple[Rescorer, tuned.Setting]:
    """A rescorer with the default weights, and the setting that tuned ones are saved under.

    `model` is None where there is no audio.
    """
    spec: ModelSpec | None = getattr(model, "spec", None)
    alphabet = model.alphabet if model else None
    speller = speller_for(lists, alphabet) if alphabet else None
    parts = {"model": tuned.model_identity(model)} if model else {}

    lm_scorer = None
    has_lm_scores = format == "ctcasr" and lists[0].lm_weight > 0 and not add_own
    if lm is not None and not (lm == AUTO and has_lm_scores):
        if isinstance(lm, LanguageModel):
            loaded = lm
        else:
            loaded = load_any_lm(bundled_lm()) if lm == AUTO else load_any_lm(lm, encoding)
        cost = (spec.search if spec else {}).get("unknown_cost", DecodeOptions.unknown_cost)
        if lm_scorer := lm_scorer_for(lists, loaded, alphabet, cost, asked_for=lm != AUTO):
            parts["lm"] = tuned.lm_identity(loaded)

    search = None
    if add_own and model:
        ngrams = lm_scorer.lm if lm_scorer and isinstance(lm_scorer.lm, NgramModel) else None
        search = make_search(model, ngrams, ctc_weight=1, greedy=False).ctc

    neural = None
    if neural_lm:
        from ctcasr.models.causal_lm import CausalLm

        neural, parts["neural_lm"] = CausalLm(neural_lm).log_probs, tuned.lm_identity(neural_lm)

    note_input(*(file for part in parts.values() if part for file in part.files))
    kind: ModelKind = "large" if spec and spec.name in NAMED_MODELS else "small"
    if alphabet and alphabet.case == "mixed":
        kind = "written"
    rescorer = Rescorer(format, lists, Scorers(speller, lm_scorer, neural, search), kind)
    return rescorer, tuned.Setting(
        {"command": "rescore", "format": format, "scores": [*rescorer.weights]}, parts
    )


def _score_all(
    rescorer: Rescorer, lists: Sequence[NBest], model: AcousticModel | None, threads: int | None
) -> list[ScoredList]:
    if model:
        by_id, audio = {nbest.id: nbest for nbest in lists}, [nbest.audio for nbest in lists if nbest.audio]
        recognizer = Recognizer(model, greedy=True, ctc_weight=1, threads=threads)
        return rescorer.finish(
            list(recognizer.map_log_probs(lambda part, frames: rescorer.score(by_id[part.id], frames), audio))
        )
    scored = []
    with progress.task("Rescoring", len(lists)) as advance:
        for nbest in lists:
            scored.append(rescorer.score(nbest))
            advance(1)
    return rescorer.finish(scored)


def _references(ref: File | Mapping[str, str] | None, encoding: str) -> Transcripts | None:
    if isinstance(ref, Mapping):
        return Transcripts("the references", "json", list(ref.values()), list(ref))
    return None if ref is None else read_transcripts(Path(ref), encoding)
