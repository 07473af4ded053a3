"""The search over a CTC model's frames: greedy, our prefix beam search, or pyctcdecode's."""

import copy
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, Unpack

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.threads import thread_count
from ctcasr.core.types import Frames
from ctcasr.lm.model import LanguageModel
from ctcasr.search.external import ExternalPlan
from ctcasr.search.greedy import GreedyStream
from ctcasr.search.lexicon import spellable
from ctcasr.search.options import MAX_BEAM, DecodeOptions, DecodeOverrides
from ctcasr.search.plan import Plan
from ctcasr.search.results import Hypothesis, Search, Stream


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
        self.lexicon = None if lexicon is None else spellable(lexicon, alphabet, "lexicon entry")
        if self.lexicon == []:
            raise CtcasrError(
                "The lexicon has no word that the model's labels can spell. Is its language right?"
            )
        self._plan: Any = None
        self._configure(options)

    def with_options(self, **changes: Unpack[DecodeOverrides]) -> Self:
        """A search with some options changed, which shares this one's tables."""
        other = copy.copy(self)
        other._configure(self.options.changed(**changes))
        return other

    def begin(self) -> Stream:
        if self.options.greedy:
            return GreedyStream(self.alphabet)
        return self._plan.stream(recombine=not self.options.length_norm)

    def decode_batch(
        self, batch: Iterable[Frames | np.ndarray], threads: int | None = None
    ) -> list[Hypothesis]:
        """Decode each matrix, by default on every core."""
        with ThreadPoolExecutor(thread_count(threads)) as pool:
            return list(pool.map(self.decode, batch))

    def nbest(self, frames: Frames | np.ndarray, count: int) -> list[Hypothesis]:
        """Up to `count` distinct texts, the best first."""
        if count < 1:
            raise CtcasrError(f"`nbest` must be at least 1, not {count}.")
        beam = max(self.options.beam, min(4 * count, MAX_BEAM))
        if beam not in self._list_plans:
            self._list_plans[beam] = self.with_options(greedy=False, beam=beam)._plan
        stream = self._list_plans[beam].stream(recombine=False)
        stream.feed(frames)
        return stream.finish_nbest(count)

    def _configure(self, options: DecodeOptions) -> None:
        self.options = options
        self._list_plans: dict[int, Any] = {}
        if not options.greedy:
            planner: Any = ExternalPlan if self._external else Plan
            self._plan = planner(self.alphabet, options, self.lm, self.lexicon, self._plan)
        elif options.hotwords or self.lm or self.lexicon is not None:
            unused = "a hotword" if options.hotwords else "a language model" if self.lm else "a lexicon"
            raise CtcasrError(f"Greedy decoding cannot use {unused}. Leave out one or the other.")
