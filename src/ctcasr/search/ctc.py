"""The search over a CTC model's frames: greedy, our prefix beam search, or pyctcdecode's."""

import copy
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.threads import thread_count
from ctcasr.core.types import Frames
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.search.lexicon import spellable
from ctcasr.search.options import MAX_BEAM, DecodeOptions, DecodeOverrides
from ctcasr.search.results import EMITTED, Hypothesis, Search, Span, Stream, probabilities, settled, spans

if TYPE_CHECKING:
    from ctcasr.search.beam import BeamSearch
    from ctcasr.search.external import PyctcdecodeSearch


class CtcSearch(Search):
    """Frames are a matrix with a column for each label: log-probabilities, probabilities or logits.

    Any word can be written, unless a `lexicon` closes the vocabulary. Several threads may share a search.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        options: DecodeOptions,
        lm: LanguageModel | None = None,
        lexicon: Iterable[str] | None = None,
        pyctcdecode: bool = False,
    ) -> None:
        self.alphabet, self.lm, self._external = alphabet, lm, pyctcdecode
        self.lexicon = None if lexicon is None else spellable(lexicon, alphabet)
        if self.lexicon == []:
            raise CtcasrError(
                "The lexicon has no word that the model's labels can spell. Is its language right?"
            )
        self._beam_searches: list[BeamSearch | PyctcdecodeSearch] = []
        """The latest beam search, if any. Copies share this list, and so can reuse its tables."""
        self._configure(options)

    def with_options(self, **changes: Unpack[DecodeOverrides]) -> Self:
        """A search with some options changed, which shares this one's tables."""
        other = copy.copy(self)
        other._configure(self.options.changed(**changes))
        return other

    def begin(self) -> Stream:
        if self.options.greedy:
            return GreedyStream(self.alphabet)
        search = self._beam_search(self.options.beam)
        return search.hotwords.respelling(search.stream(recombine=not self.options.length_norm))

    def decode_batch(
        self, batch: Iterable[Frames | np.ndarray], threads: int | None = None
    ) -> list[Hypothesis]:
        """Decode each matrix, by default on every core."""
        with ThreadPoolExecutor(thread_count(threads)) as pool:
            return list(pool.map(self.decode, batch))

    def nbest(self, frames: Frames | np.ndarray, count: int) -> list[Hypothesis]:
        """Up to `count` distinct texts, the best first. Hotwords keep the model's spelling, which is scored.

        The list is shorter only if the frames leave no more texts within reach of the search.
        """
        if count < 1:
            raise CtcasrError(f"`nbest` must be at least 1, not {count}.")
        beam = max(self.options.beam, min(4 * count, MAX_BEAM))
        margin = self.options.changed(beam=beam).beam_margin
        # A confident model leaves few texts within the usual margin, so widen it until the list is full.
        for wider in (None, 1.5 * margin, 2.5 * margin, 5 * margin):
            stream = self._beam_search(beam, wider).stream(recombine=False)
            stream.feed(frames)
            found = stream.finish_nbest(count)
            if len(found) == count or self.options.margin is not None:
                break
        return found

    def _configure(self, options: DecodeOptions) -> None:
        self.options = options
        self._by_width: dict[tuple[int, float | None], BeamSearch | PyctcdecodeSearch] = {}
        if not options.greedy:
            self._beam_search(options.beam)
        elif options.hotwords or self.lm or self.lexicon is not None:
            unused = "a hotword" if options.hotwords else "a language model" if self.lm else "a lexicon"
            raise CtcasrError(f"Greedy decoding cannot use {unused}. Leave out one or the other.")

    def _beam_search(self, beam: int, margin: float | None = None) -> BeamSearch | PyctcdecodeSearch:
        if (beam, margin) not in self._by_width:
            options = self.options.changed(greedy=False, beam=beam, margin=margin or self.options.margin)
            latest = self._beam_searches
            search = latest[0].with_options(options) if latest else self._new_beam_search(options)
            self._by_width[beam, margin], latest[:] = search, [search]
        return self._by_width[beam, margin]

    def _new_beam_search(self, options: DecodeOptions) -> BeamSearch | PyctcdecodeSearch:
        """These are imported here, so that greedy decoding does not wait for numba to load."""
        if self._external or not isinstance(self.lm, NgramModel | None):
            from ctcasr.search.external import PyctcdecodeSearch

            return PyctcdecodeSearch(self.alphabet, options, self.lm, self.lexicon)
        from ctcasr.search.beam import BeamSearch

        return BeamSearch(self.alphabet, options, self.lm, self.lexicon)


class GreedyStream:
    """The best label of each frame, with repeats merged and blanks dropped."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._spells = np.fromiter(map(bool, alphabet.labels), bool)
        self._labels, self._peaks = [np.zeros(0, int)], [np.zeros(0, np.float32)]
        self._first = 0  # The number of the first frame that is held.
        self._score = 0.0

    def feed(self, frames: Frames | np.ndarray) -> None:
        rows = probabilities(frames, self._alphabet)
        self._labels.append(rows.argmax(axis=1))
        self._peaks.append(rows[np.arange(len(rows)), self._labels[-1]])
        self._score += float(np.log(self._peaks[-1], dtype=float).sum())

    def take(self) -> list[Span]:
        emitted = self._emitted()
        count = settled(self._alphabet, emitted)
        if count:
            used = int(emitted["start"][count]) - self._first
            self._labels, self._peaks = [self._labels[0][used:]], [self._peaks[0][used:]]
            self._first += used
        return spans(self._alphabet, emitted[:count])

    def finish(self) -> Hypothesis:
        return Hypothesis(tuple(spans(self._alphabet, self._emitted())), self._score, 0.0, self._score)

    partial = finish

    def _emitted(self) -> np.ndarray:
        labels, peaks = np.concatenate(self._labels), np.concatenate(self._peaks)
        self._labels, self._peaks = [labels], [peaks]
        edges = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
        starts = edges[:-1]
        runs = np.empty(len(starts), EMITTED)
        runs["label"], runs["peak"] = labels[starts], np.maximum.reduceat(peaks, starts)
        runs["start"], runs["end"] = starts + self._first, edges[1:] + self._first
        return runs.compress(self._spells[runs["label"]])
