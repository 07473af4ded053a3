"""`ctcasr.rescore`: from files of lists, audio and references to re-ranked lists."""

from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from ctcasr.api import tuned
from ctcasr.api.rescorer import AUTO, Rescorer
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import NBest
from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.formats.corpus import read_corpus
from ctcasr.formats.nbest import audio as recordings
from ctcasr.formats.nbest.read import from_pairs, read_nbest
from ctcasr.formats.transcripts.lines import settle, settle_pair
from ctcasr.formats.transcripts.model import Transcripts
from ctcasr.formats.transcripts.read import read_transcripts
from ctcasr.lm.model import LanguageModel
from ctcasr.rescoring.report import with_report
from ctcasr.rescoring.result import Rescored
from ctcasr.rescoring.weights import parse_weights
from ctcasr.scoring.options import ScoreOptions

type File = str | PathLike[str]
type Lists = File | Mapping[str, Sequence[tuple[str, float]]]


def rescore(
    nbest: Lists,
    audio: File | Sequence[Utterance] | None = AUTO,
    *,
    model: str | Path | AcousticModel = "blstm",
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
    threads: int | None = None,
    encoding: str = "utf-8",
    run_commands: bool = False,
) -> Rescored:
    """Re-rank N-best lists: a file, a folder, or `(text, natural-log score)` pairs by id.

    `audio` is a corpus, or None for none; by default it is what the lists name, or what lies beside them.
    `ref` adds a report and, unless `weights` are given, tunes them. `save` keeps those for later runs.
    """
    given = None if weights is None else parse_weights(weights)
    options = ScoreOptions(normalize)
    read = partial(read_corpus, encoding=encoding, run_commands=run_commands)
    corpus = None if audio == AUTO else read(Path(audio)) if isinstance(audio, str | PathLike) else audio
    references = _references(ref, encoding)

    def ids() -> Sequence[str]:
        if corpus or not references:
            return [part.id for part in corpus or ()]
        return list(settle(references).by_id())

    source = (
        from_pairs(nbest)
        if isinstance(nbest, Mapping)
        else read_nbest(Path(nbest), encoding, format, ids, list_size)
    )
    lists = source.lists
    if corpus is not None:
        lists = recordings.from_corpus(
            lists, corpus, audio if isinstance(audio, str | PathLike) else "the corpus", subset
        )
    elif audio is not None and not isinstance(nbest, Mapping):
        lists = recordings.named_or_beside(lists, source.path, read, subset)
    said = _by_id(references, lists) if references else None
    if references and said is not None:
        lists = recordings.covered(lists, said, f"reference in {references.source}", subset)
    heard = audio is not None and lists[0].audio is not None
    if not heard:
        if add_own:
            raise CtcasrError("--add-own needs the recordings. Say where they are with --audio.")
        log.info("No audio is given or named, so the lists are rescored with the language model alone.")

    rescorer = Rescorer(
        source.format,
        lists,
        model if heard else None,
        lm,
        neural_lm=neural_lm,
        add_own=add_own,
        encoding=encoding,
    )
    tuning = tune and said is not None and given is None
    if not tuning:
        rescorer.override(tuned.recall(rescorer.key) if given is None else given)
    tables = rescorer.tables(lists, threads)
    if said is None:
        return Rescored(rescorer.weights, None, {table.id: (table, rescorer.weights) for table in tables})
    result = with_report(tables, rescorer.weights, [said[table.id] for table in tables], options, tuning)
    if save and result.report and result.report.folds:
        tuned.remember(rescorer.key, result.weights)
    return result


def _references(ref: File | Mapping[str, str] | None, encoding: str) -> Transcripts | None:
    if isinstance(ref, Mapping):
        return Transcripts("the references", "json", list(ref.values()), list(ref))
    return None if ref is None else read_transcripts(Path(ref), encoding)


def _by_id(references: Transcripts, lists: list[NBest]) -> dict[str, str]:
    """Lines without ids pair with the lists in order."""
    ids = [nbest.id for nbest in lists]
    references, _ = settle_pair(references, Transcripts("", "json", [""] * len(ids), ids))
    if references.ids is None and len(references.texts) == len(ids):
        return dict(zip(ids, references.texts, strict=True))
    return references.by_id()
