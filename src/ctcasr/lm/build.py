"""The stages of a build, from a corpus to an ARPA file."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from ctcasr.core.errors import CtcasrError, log
from ctcasr.lm import interpolation
from ctcasr.lm.arpa import MAX_ORDER, EntryFormatter, read_arpa, write_arpa
from ctcasr.lm.corpus import TextCorpus
from ctcasr.lm.counting import ContextValues, Part, assign_parts, count_parts, ngram_words
from ctcasr.lm.kneser_ney import FALLBACK_DISCOUNTS, KneserNey
from ctcasr.lm.model import NgramModel
from ctcasr.lm.pruning import EntropyPruner
from ctcasr.lm.tokenizer import BOS, EOS, MARKS
from ctcasr.lm.workspace import MEGABYTE, StoredArray, Workspace

_HELD_OUT_EVERY = 10
_PRECISE_DIGITS = 7


@dataclass(frozen=True)
class BuildOptions:
    order: int = 3
    prune: tuple[int, ...] = (0,)
    """For each order, drop n-grams seen at most this often. The last threshold repeats."""
    max_words: int | None = None
    max_ngrams: int | None = None
    """How many n-grams above the unigrams to keep, chosen by relative entropy."""
    digits: int = 6
    memory: int | None = None
    """The most bytes that the whole process may use."""
    threads: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.order <= MAX_ORDER:
            raise CtcasrError(f"`order` must be from 1 to {MAX_ORDER}, not {self.order}.")
        if not 1 <= len(self.prune) <= self.order:
            raise CtcasrError(f"`prune` has {len(self.prune)} thresholds. Give 1 to {self.order} (`order`).")
        if self.prune[0] < 0 or list(self.prune) != sorted(self.prune):
            raise CtcasrError("`prune` thresholds cannot be negative or decrease. An example is 0,1,2.")
        if not 1 <= self.digits <= 9:
            raise CtcasrError(f"`digits` must be from 1 to 9, not {self.digits}.")
        for name in ("max_words", "max_ngrams", "memory", "threads"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise CtcasrError(f"`{name}` must be at least 1, not {value}.")

    def threshold(self, order: int) -> int:
        return self.prune[min(order, len(self.prune)) - 1]


@dataclass(frozen=True)
class BuildReport:
    sentences: int
    words: int
    ngrams: tuple[int, ...]
    """How many the model has of each order."""
    mix_weight: float | None = None
    """The weight of the texts, if they were mixed with another model."""


@dataclass(frozen=True)
class _Entries:
    """One part's share of one section of the file."""

    part: int
    size: int
    ngrams: StoredArray
    log_probabilities: StoredArray


def build(
    corpus: TextCorpus, options: BuildOptions, workspace: Workspace, file: IO[bytes], sort: bool
) -> BuildReport:
    """Write the model of a corpus, whose chunks are used up.

    With `sort`, similar lines are written together, which takes longer and compresses better.
    """
    report, fell_back = _write_estimate(corpus, options, workspace, file, sort)
    _warn_of_fallback(fell_back)
    return report


def build_mixed(
    corpus: TextCorpus,
    options: BuildOptions,
    workspace: Workspace,
    file: IO[bytes],
    general: NgramModel,
    weight: float | None,
) -> BuildReport:
    """Write the model of a corpus, interpolated with a general model. `weight` is the corpus's."""
    with TemporaryDirectory() as folder:
        path, precise = Path(folder, "domain.arpa"), replace(options, digits=_PRECISE_DIGITS)
        if weight is None:
            rest, held_out = corpus.split(_HELD_OUT_EVERY, workspace)
            weight = interpolation.DEFAULT_WEIGHT
            if len(held_out):
                with path.open("wb") as scratch:
                    _write_estimate(rest, precise, workspace, scratch, sort=False)
                weight = interpolation.choose_weight(read_arpa(path)[0], general, corpus.words, held_out)
        with path.open("wb") as scratch:
            report = build(corpus, precise, workspace, scratch, sort=False)
        mixed = interpolation.interpolate(read_arpa(path)[0], general, weight)
    interpolation.write_model(mixed, file, options.digits)
    return replace(report, ngrams=tuple(np.diff(mixed.starts).tolist()), mix_weight=weight)


def _write_estimate(
    corpus: TextCorpus, options: BuildOptions, workspace: Workspace, file: IO[bytes], sort: bool
) -> tuple[BuildReport, np.ndarray]:
    """Also returns, by order and source, whether the discounts had to fall back."""
    vocabulary = _choose_vocabulary(corpus, options)
    part_of, largest = assign_parts(corpus)
    workspace.reserve(corpus.footprint, _bytes_per_thread(largest, options.order, len(corpus.weights)))
    thresholds = [options.threshold(order) for order in range(2, options.order + 1)]
    parts = count_parts(corpus, part_of, thresholds, vocabulary, workspace) if thresholds else []

    model = KneserNey(corpus, vocabulary, parts, workspace, revised=False)
    fell_back = model.fell_back
    if options.max_ngrams and parts:
        count_weights = corpus.weights / corpus.counts.sum(axis=1)
        if EntropyPruner(parts, part_of, workspace).prune(model, count_weights, options.max_ngrams):
            model = KneserNey(corpus, vocabulary, parts, workspace, revised=True)

    backoffs = ContextValues(part_of, workspace)
    sections = _estimate(model, vocabulary, parts, backoffs, workspace)
    formatter = EntryFormatter(corpus.words, options.digits)

    def lines(entries: _Entries) -> np.ndarray:
        ngrams, values = entries.ngrams.get(), entries.log_probabilities.get()[None]
        if len(ngrams) < options.order:
            values = np.stack([values[0], backoffs.take(entries.part, ngrams)])
        if sort:
            places = np.lexsort([ngrams[-1], *ngrams[:-1]])
            ngrams, values = ngrams.take(places, axis=1), values.take(places, axis=1)
        return formatter.lines(ngrams, values)

    sizes = [sum(entries.size for entries in section) for section in sections]
    write_arpa(file, sizes, (workspace.map("Writing", lines, section) for section in sections))
    sentences = int(corpus.counts[:, EOS].sum())
    return BuildReport(sentences, int(corpus.counts.sum()) - 2 * sentences, tuple(sizes)), fell_back


def _choose_vocabulary(corpus: TextCorpus, options: BuildOptions) -> np.ndarray:
    ranked = corpus.by_frequency()
    ranked = ranked[corpus.counts.sum(axis=0)[ranked] > options.threshold(1)]
    if options.threshold(1) and not len(ranked):
        raise CtcasrError(f"`prune={options.threshold(1)}` drops every word. Start it with 0, as in 0,1,2.")
    vocabulary = np.zeros(len(corpus.words), bool)
    vocabulary[ranked[: options.max_words]] = vocabulary[: len(MARKS)] = True
    return vocabulary


def _bytes_per_thread(largest_part: int, order: int, sources: int) -> int:
    """The memory of one thread, as measured in the worst case: text in which hardly an n-gram repeats."""
    return 30 * MEGABYTE + largest_part * (order > 1) * (50 + 28 * order + sources * (16 + 8 * order))


def _warn_of_fallback(fell_back: np.ndarray) -> None:
    if orders := (np.flatnonzero(fell_back.any(axis=1)) + 1).tolist():
        log.warning(
            f"A text is too small or repetitive for the discounts of order {', '.join(map(str, orders))}; "
            f"using the fallback discounts {FALLBACK_DISCOUNTS}."
        )


def _estimate(
    model: KneserNey, vocabulary: np.ndarray, parts: list[Part], backoffs: ContextValues, workspace: Workspace
) -> list[tuple[_Entries, ...]]:
    """The entries of each order. This empties `parts`, and puts each context's weight into `backoffs`."""

    def store(part: int, ngrams: np.ndarray, probabilities: np.ndarray) -> _Entries:
        logs = np.log10(np.minimum(probabilities, 1)).astype(np.float32)
        return _Entries(part, len(logs), workspace.keep(ngrams), workspace.keep(logs))

    def estimate_part(part: int) -> list[_Entries]:
        levels = waiting.pop(part).levels()
        entries = []
        for depth, (level, estimate) in enumerate(zip(levels, model.estimates(levels), strict=True), 1):
            chosen = np.flatnonzero(level.kept)
            ngrams = ngram_words(levels[:depth], chosen)
            backoffs.put(
                ngrams, estimate.context[chosen], np.log10(estimate.left_over / estimate.lower_left_over)
            )
            entries.append(store(part, ngrams, estimate.probability[chosen]))
        return entries

    waiting = dict(enumerate(parts))
    parts.clear()
    words = np.flatnonzero(vocabulary).astype(np.int32)
    unigrams = store(0, words[None], np.where(words == BOS, 1, model.unigrams[words]))
    return [(unigrams,), *zip(*workspace.map("Estimating", estimate_part, range(len(waiting))), strict=True)]
