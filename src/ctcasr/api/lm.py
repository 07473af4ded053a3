"""Building language models and word lists from text, and measuring models on text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from ctcasr.api.heads import load_any_lm
from ctcasr.core.compressed import asks_for_compression, compressing
from ctcasr.core.errors import CtcasrError
from ctcasr.core.outputs import refuse_to_overwrite
from ctcasr.formats.corpus import corpus_files
from ctcasr.formats.transcripts import nist
from ctcasr.formats.transcripts.lines import settle
from ctcasr.formats.transcripts.read import read_transcripts
from ctcasr.lm import text_corpus
from ctcasr.lm.build import BuildReport, build
from ctcasr.lm.build_options import BuildOptions, Normalization, TextOptions
from ctcasr.lm.model import LanguageModel
from ctcasr.lm.perplexity import Perplexity, measure
from ctcasr.lm.spelling import sentence_lists
from ctcasr.lm.text_blocks import file_blocks, line_blocks
from ctcasr.lm.text_corpus import Source
from ctcasr.lm.workspace import Workspace

File = str | PathLike[str]
Text = File | Iterable[str]
"""A file, a folder, or lines of text."""
Texts = File | Sequence[Text]

_STRUCTURED = (".json", ".jsonl", ".ndjson", ".manifest", ".tsv", ".csv", ".stm", ".ctm", ".srt", ".vtt")
_CORPUS_LISTS = ("text", "metadata.csv", "validated.tsv", "train.tsv")
_TEXT_FILES = (".txt", ".txt.gz", ".txt.bz2", ".txt.xz", ".md", ".rst")


def build_lm(
    texts: Texts,
    output: File,
    *,
    weights: Sequence[float] | None = None,
    exclude: Texts = (),
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> BuildReport:
    """Write a modified Kneser-Ney model as an ARPA file. `options` are the fields of `BuildOptions`.

    The texts are counted together, unless `weights` gives each its share of a mixture.
    Sentences that overlap the `exclude` texts are left out.
    """
    settings, reading, output = BuildOptions(**options), TextOptions(normalize, ids, encoding), Path(output)
    texts, exclude = _listed(texts), _listed(exclude)
    refuse_overwrite([*texts, *exclude], output)
    sources = [_source(texts, reading)] if weights is None else _weighted_sources(texts, weights, reading)
    with closing(Workspace(settings.memory, settings.threads)) as workspace, compressing(output) as file:
        corpus = text_corpus.read(sources, normalize, workspace, _source(exclude, reading).blocks)
        return build(corpus, settings, workspace, file, sort=asks_for_compression(output))


def train_lm(
    texts: Texts,
    output: File,
    *,
    exclude: Texts = (),
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> float:
    """Train a character LSTM into a folder, or go on with a stopped run. `options` are those of `lm train`.

    Returns its bits a character on the end of the texts, which it does not learn from.
    """
    from ctcasr.training.character_lm import LmSettings, train

    settings, reading = LmSettings(**options), TextOptions(normalize, ids, encoding)
    source, held_out = _source(_listed(texts), reading), _source(_listed(exclude), reading)
    with closing(Workspace()) as workspace:
        return train(
            text_corpus.read([source], normalize, workspace, held_out.blocks), Path(output), settings
        )


def build_lexicon(
    texts: Texts,
    *,
    min_count: int = 1,
    max_words: int | None = None,
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
) -> dict[str, int]:
    """The words of some texts with their counts, commonest first."""
    limits = BuildOptions(max_words=max_words)
    source = _source(_listed(texts), TextOptions(normalize, ids, encoding))
    with closing(Workspace()) as workspace:
        corpus = text_corpus.read([source], normalize, workspace)
    counts = corpus.counts[0].tolist()
    ranked = corpus.by_frequency()[: limits.max_words].tolist()
    return {corpus.words[word]: counts[word] for word in ranked if counts[word] >= min_count}


def evaluate_lm(
    lm: File | LanguageModel,
    texts: Texts,
    *,
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
) -> Perplexity:
    """The perplexity and the unknown words of a model on some texts."""
    source = _source(_listed(texts), TextOptions(normalize, ids, encoding))
    model = lm if isinstance(lm, LanguageModel) else load_any_lm(Path(lm))
    with closing(Workspace()) as workspace:
        return measure(model, text_corpus.read([source], normalize, workspace), workspace)


def read_sentences(
    texts: Texts, *, normalize: Normalization = "auto", exclude: Texts = ()
) -> Iterator[list[str]]:
    """The sentences that `build_lm` would count, as lists of words."""
    reading = TextOptions(normalize)
    source, held_out = _source(_listed(texts), reading), _source(_listed(exclude), reading)
    with closing(Workspace()) as workspace:
        corpus = text_corpus.read([source], normalize, workspace, held_out.blocks)
        for _, chunk in corpus.chunks:
            yield from sentence_lists(chunk.get(), corpus.words)


def refuse_overwrite(texts: Sequence[Text], output: Path) -> None:
    if output.is_dir():
        raise CtcasrError(f"{output} is a folder. Give -o the name of a file.")
    paths = _paths(texts) if output.is_file() else []
    refuse_to_overwrite([output], (file for path in paths for file in (*corpus_files(path), *_files(path))))


def _paths(texts: Sequence[Text]) -> list[Path]:
    return [Path(text) for text in texts if isinstance(text, str | PathLike)]


def _listed(texts: Texts) -> list[Text]:
    return [texts] if isinstance(texts, str | PathLike) else list(texts)


def _weighted_sources(texts: list[Text], weights: Sequence[float], options: TextOptions) -> list[Source]:
    if len(weights) != len(texts) or not texts or not all(0 < weight < math.inf for weight in weights):
        raise CtcasrError(f"--weights needs one number above 0 for each text, and there are {len(texts)}.")
    return [_source([text], options, weight) for text, weight in zip(texts, weights, strict=True)]


def _source(texts: list[Text], options: TextOptions, weight: float = 1.0) -> Source:
    paths = _paths(texts)
    for path in paths:
        if not path.exists():
            raise CtcasrError(f"There is no file or folder {path}. Check the path.")
    name = ", ".join(map(str, paths)) or "the text"
    return Source(name, chain.from_iterable([_blocks(text, options) for text in texts]), weight)


def _blocks(text: Text, options: TextOptions) -> Iterator[bytes]:
    if not isinstance(text, str | PathLike):
        return line_blocks(text)
    return chain.from_iterable(_file_blocks(file, options) for file in _files(Path(text)))


def _file_blocks(path: Path, options: TextOptions) -> Iterator[bytes]:
    if not path.is_dir() and path.suffix.lower() not in _STRUCTURED:
        return file_blocks(path, options)
    transcripts = settle(read_transcripts(path, options.encoding))
    if transcripts.format != "stm":
        return line_blocks(transcripts.texts)
    segments = chain.from_iterable(transcripts.channels.values())
    return line_blocks(segment.text for segment in segments if not nist.is_ignored(segment))


def _files(path: Path) -> list[Path]:
    """A folder stands for its LibriSpeech transcripts or else its text files, unless it is another corpus."""
    if not path.is_dir() or any((path / name).is_file() for name in _CORPUS_LISTS):
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.name.lower().endswith(_TEXT_FILES) and "/." not in f"/{file.relative_to(path).as_posix()}"
    ]
    return [file for file in files if file.name.endswith(".trans.txt")] or files or [path]
