"""Building language models and word lists from text, and measuring models on text."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from os import PathLike
from pathlib import Path

from ctcasr.api.search import load_any_lm
from ctcasr.core.compressed import asks_for_compression, compressing
from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import write_text
from ctcasr.core.outputs import check_output, guarding_inputs, note_input
from ctcasr.formats import transcript_reader
from ctcasr.lm.build import BuildOptions, BuildReport, build, build_mixed
from ctcasr.lm.corpus import TextCorpus, WeightedText, read_texts
from ctcasr.lm.load import find_lm, load_lm
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.lm.perplexity import Perplexity, measure
from ctcasr.lm.text_files import Normalization, TextOptions, file_blocks, line_blocks
from ctcasr.lm.tokenizer import sentence_lists
from ctcasr.lm.workspace import Workspace

type File = str | PathLike[str]
type Text = File | Iterable[str]
"""A file, a folder, or lines of text."""
type Texts = File | Sequence[Text]

_STRUCTURED = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".manifest",
    ".tsv",
    ".csv",
    ".stm",
    ".ctm",
    ".srt",
    ".vtt",
    ".textgrid",
)
_CORPUS_LISTS = ("text", "metadata.csv", "validated.tsv", "train.tsv")
_TEXT_FILES = (".txt", ".txt.gz", ".txt.bz2", ".txt.xz", ".txt.zst", ".md", ".rst")


@guarding_inputs()
def build_lm(
    texts: Texts,
    output: File,
    *,
    order: int = 3,
    prune: Sequence[int] = (0,),
    max_words: int | None = None,
    max_ngrams: int | None = None,
    weights: Sequence[float] | None = None,
    mix: File | None = None,
    mix_weight: float | None = None,
    exclude: Texts = (),
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
    digits: int = 6,
    memory: int | None = None,
    threads: int | None = None,
) -> BuildReport:
    """Write a modified Kneser-Ney model as an ARPA file. `memory` is in bytes.

    The texts are counted together, unless `weights` gives each its share of a mixture. Sentences that
    overlap the `exclude` texts are left out. `mix` is an ARPA model to interpolate the result with, and
    `mix_weight` is the texts' weight in that, which by default is chosen on a tenth of their sentences.
    """
    options = BuildOptions(order, tuple(prune), max_words, max_ngrams, digits, memory, threads)
    reading, output = TextOptions(normalize, ids, encoding), Path(output)
    if mix_weight is not None and (mix is None or not 0 < mix_weight < 1):
        raise CtcasrError("`mix_weight` must be above 0 and below 1, and needs a model as `mix`.")
    general = None if mix is None else load_lm(Path(mix))
    if general and not isinstance(general, NgramModel):
        raise CtcasrError(f"{mix} is a KenLM binary, which hides its n-grams. Give `mix` the ARPA file.")
    with Workspace(memory, threads) as workspace:
        corpus = _read(texts, reading, workspace, exclude, weights, output)
        with compressing(output) as file:
            if isinstance(general, NgramModel):
                return build_mixed(corpus, options, workspace, file, general, mix_weight)
            return build(corpus, options, workspace, file, sort=asks_for_compression(output))


@guarding_inputs()
def train_lm(
    texts: Texts,
    output: File,
    *,
    layers: int = 1,
    cells: int = 512,
    steps: int | None = None,
    learning_rate: float = 0.008,
    seed: int = 0,
    exclude: Texts = (),
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
    device: str | None = None,
    threads: int | None = None,
) -> float:
    """Train a character LSTM into a folder, or go on with a stopped run.

    Returns its bits a character on the end of the texts, which it does not learn from.
    """
    from ctcasr.training.character_lm import LmSettings, train

    settings = LmSettings(layers, cells, steps, learning_rate, seed, device, threads)
    with Workspace() as workspace:
        corpus = _read(texts, TextOptions(normalize, ids, encoding), workspace, exclude)
        return train(corpus, Path(output), settings)


@guarding_inputs()
def build_lexicon(
    texts: Texts,
    output: File | None = None,
    *,
    min_count: int = 1,
    max_words: int | None = None,
    counts: bool = False,
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
) -> dict[str, int]:
    """The words of some texts with their counts, commonest first.

    They are also written to `output`, one a line, and with their `counts` if that is set.
    """
    limits, path = BuildOptions(max_words=max_words), None if output is None else Path(output)
    with Workspace() as workspace:
        corpus = _read(texts, TextOptions(normalize, ids, encoding, headwords=True), workspace, output=path)
    seen = corpus.counts[0].tolist()
    ranked = corpus.by_frequency()[: limits.max_words].tolist()
    words = {corpus.words[word]: seen[word] for word in ranked if seen[word] >= min_count}
    if path:
        write_text(path, format_lexicon(words, counts))
    return words


def format_lexicon(words: Mapping[str, int], counts: bool = False) -> str:
    """The text of a lexicon file, which must have at least one word."""
    if not words:
        raise CtcasrError("No word occurs often enough. Lower `min_count`.")
    return "".join(f"{word}\t{count}\n" if counts else f"{word}\n" for word, count in words.items())


def evaluate_lm(
    lm: File | LanguageModel,
    texts: Texts,
    *,
    normalize: Normalization = "auto",
    ids: bool | None = None,
    encoding: str = "utf-8",
) -> Perplexity:
    """The perplexity and the unknown words of a model on some texts."""
    found = lm if isinstance(lm, LanguageModel) else find_lm(Path(lm))
    with Workspace() as workspace, ThreadPoolExecutor(1) as pool:
        loading = pool.submit(lambda: load_any_lm(found) if isinstance(found, Path) else found)
        corpus = _read(texts, TextOptions(normalize, ids, encoding), workspace)
        return measure(loading.result(), corpus, workspace)


def read_sentences(
    texts: Texts, *, normalize: Normalization = "auto", exclude: Texts = ()
) -> Iterator[list[str]]:
    """The sentences that `build_lm` would count, as lists of words."""
    with Workspace() as workspace:
        corpus = _read(texts, TextOptions(normalize), workspace, exclude)
        for _, chunk in corpus.chunks:
            yield from sentence_lists(chunk.get(), corpus.words)


def _read(
    texts: Texts,
    options: TextOptions,
    workspace: Workspace,
    exclude: Texts = (),
    weights: Sequence[float] | None = None,
    output: Path | None = None,
) -> TextCorpus:
    """Read the texts, after checking that they exist and that `output` can take the result."""
    listed = _listed(texts)
    if weights is None:
        sources = [_pooled(listed, options)]
    elif listed and len(weights) == len(listed) and all(0 < weight < math.inf for weight in weights):
        sources = [_pooled([text], options, weight) for text, weight in zip(listed, weights, strict=True)]
    else:
        raise CtcasrError(f"`weights` needs one number above 0 for each text, and there are {len(listed)}.")
    held_out = _pooled(_listed(exclude), options)
    if output and output.is_dir():
        raise CtcasrError(f"{output} is a folder. Give `output` the name of a file.")
    if output:
        check_output(output, overwrite=True)
    return read_texts(sources, options.normalize, workspace, held_out.blocks)


def _listed(texts: Texts) -> list[Text]:
    return [texts] if isinstance(texts, str | PathLike) else list(texts)


def _pooled(texts: list[Text], options: TextOptions, weight: float = 1.0) -> WeightedText:
    """Texts that are counted together. Their files are found now, and read later."""
    names, parts = [], []
    for text in texts:
        if not isinstance(text, str | PathLike):
            parts.append(line_blocks(text))
            continue
        if not Path(text).exists():
            raise CtcasrError(f"There is no file or folder {text}. Check the path.")
        names.append(str(text))
        note_input(*(files := _files(Path(text))))
        parts += [_blocks(file, options) for file in files]
    return WeightedText(", ".join(names) or "the text", chain.from_iterable(parts), weight)


def _blocks(path: Path, options: TextOptions) -> Iterator[bytes]:
    if path.is_dir() or path.suffix.lower() in _STRUCTURED:
        yield from line_blocks(transcript_reader.read_sentences(path, options.encoding))
    else:
        yield from file_blocks(path, options)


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
