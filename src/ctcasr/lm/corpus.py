"""Texts as sentences of word ids, with the count of each word in each source."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError, log
from ctcasr.lm.overlap import HeldOut
from ctcasr.lm.text_files import Normalization
from ctcasr.lm.tokenizer import BOS, EOS, MARKS, TokenTable, TokenWords
from ctcasr.lm.workspace import MEGABYTE, StoredArray, Workspace

MAX_TOKENS = 2_000_000_000
"""The limit of a 32-bit count."""
_BYTES_PER_BLOCK = 90 * MEGABYTE
_BREAKS = dict.fromkeys("\u00a0\u202f\u3000", " ") | {stop: stop + "\n" for stop in "。！？"}


@dataclass(frozen=True)
class WeightedText:
    """One source of a corpus, which is counted apart. Each block is UTF-8 and ends with a line break."""

    name: str
    blocks: Iterable[bytes]
    weight: float = 1.0


@dataclass
class TextCorpus:
    words: list[str]
    counts: np.ndarray
    """A row for each source and a column for each word."""
    weights: np.ndarray
    """The share of each source."""
    chunks: list[tuple[int, StoredArray]]
    """Whole sentences, each chunk with the index of its source."""
    footprint: int
    """The bytes that the vocabulary takes."""

    def by_frequency(self) -> np.ndarray:
        """The ids of the words that occur, commonest first, without the marks."""
        # Without the discount, one sighting in a small source would outrank several in a large one.
        shares = np.maximum(self.counts - 0.5, 0) / self.counts.sum(axis=1, keepdims=True)
        frequency = (self.weights[:, None] * shares).sum(axis=0)
        frequency[: len(MARKS)] = 0
        return np.argsort(-frequency, kind="stable")[: np.count_nonzero(frequency)]

    def split(self, every: int, workspace: Workspace) -> tuple[TextCorpus, np.ndarray]:
        """A copy without one sentence in `every`, and the word ids of those sentences."""
        counts, chunks, held_out = np.zeros_like(self.counts), [], []
        for source, chunk in self.chunks:
            ids = chunk.get()
            is_held = np.cumsum(ids == BOS) % every == 0
            held_out.append(ids[is_held])
            chunks.append((source, workspace.keep(ids[~is_held])))
            counts[source] += np.bincount(ids[~is_held], minlength=len(self.words))
        return replace(self, counts=counts, chunks=chunks), np.concatenate(held_out)


def read_texts(
    sources: Sequence[WeightedText],
    normalize: Normalization,
    workspace: Workspace,
    held_out: Iterable[bytes] = (),
) -> TextCorpus:
    """Sentences that overlap the `held_out` text are left out."""
    token_words, chunks, footprint = _tokenize([*(s.blocks for s in sources), held_out], normalize, workspace)
    held = [token_words.sentences(chunk.get()) for source, chunk in chunks if source == len(sources)]
    excluded = HeldOut(np.concatenate(held)) if held else None
    del chunks[len(chunks) - len(held) :]

    def to_words(index: int) -> tuple[int, np.ndarray]:
        source, tokens = chunks[index]
        sentences = token_words.sentences(tokens.get())
        kept = excluded.remove_from(sentences) if excluded else sentences
        chunks[index] = source, workspace.keep(kept)
        return int(np.count_nonzero(sentences == EOS) - np.count_nonzero(kept == EOS)), kept

    counts = np.zeros((len(sources), len(token_words.words)), np.int32)
    removed = 0
    for index, (lost, sentences) in enumerate(workspace.map("Normalising", to_words, range(len(chunks)))):
        counts[chunks[index][0]] += np.bincount(sentences, minlength=counts.shape[1])
        removed += lost
    if excluded:
        log.info(f"Left out {removed:,} sentences that overlap the excluded text.")
    for source, row in zip(sources, counts, strict=True):
        if not row.any():
            raise CtcasrError(
                f"No words were found in {source.name}. Give a text with at least one sentence."
            )
    weights = np.array([source.weight for source in sources], float)
    return TextCorpus(token_words.words, counts, weights / weights.sum(), chunks, footprint)


def _tokenize(
    texts: list[Iterable[bytes]], normalize: Normalization, workspace: Workspace
) -> tuple[TokenWords, list[tuple[int, StoredArray]], int]:
    table = TokenTable()
    chunks = []
    total = footprint = 0
    workspace.reserve(0, _BYTES_PER_BLOCK)
    with progress.task("Reading text") as advance, ThreadPoolExecutor(1) as pool:
        for source, blocks in enumerate(texts):
            lines = blocks if normalize == "none" else map(_plain_breaks, blocks)
            for ids in pool.map(table.ids, lines, buffersize=1):
                chunks.append((source, workspace.keep(ids)))
                if (total := total + len(ids)) > MAX_TOKENS:
                    raise CtcasrError(f"The text has over {MAX_TOKENS:,} words. Build from a part of it.")
                footprint = table.known * (260 + 40 * len(texts)) + table.letters * 8
                workspace.reserve(footprint, _BYTES_PER_BLOCK)
                advance(1)
        return TokenWords(table.tokens(), normalize), chunks, footprint


def _plain_breaks(block: bytes) -> bytes:
    """Make wide spaces plain, and end a line after each Chinese or Japanese sentence."""
    if not block.isascii():
        for sign, plain in _BREAKS.items():
            block = block.replace(sign.encode(), plain.encode())
    return block
