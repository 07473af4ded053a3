"""pyctcdecode in the place of our search. It comes with the `kenlm` extra, and can use KenLM binaries."""

import copy
import logging
import math
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.compressed import decompressing
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.lm.load import INSTALL, KenlmModel
from ctcasr.lm.model import LanguageModel
from ctcasr.search.hotwords import HotwordList
from ctcasr.search.options import DecodeOptions
from ctcasr.search.results import Hypothesis, Span, probabilities


class PyctcdecodeSearch:
    """The same interface as `BeamSearch`. `earlier` is a search whose loaded LM may be reused."""

    def __init__(
        self,
        alphabet: Alphabet,
        options: DecodeOptions,
        lm: LanguageModel | None,
        lexicon: Sequence[str] | None,
        earlier: PyctcdecodeSearch | None = None,
    ) -> None:
        if lexicon is not None or options.length_norm:
            unused = "`length_norm`" if options.length_norm else "`lexicon`"
            raise CtcasrError(f"pyctcdecode has no {unused}. Use the builtin decoder, with an ARPA file.")
        logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
        try:
            import pyctcdecode
        except ImportError:
            raise CtcasrError(f"pyctcdecode is not installed. {INSTALL}.") from None
        self.alphabet, self.options, self.lm = alphabet, options, lm
        self.hotwords = HotwordList(options.hotwords, alphabet)

        # It needs distinct labels, in the letter case of the LM.
        words = " ".join(lm.vocabulary) if lm else ""
        self._case: Callable[[str], str] = (
            str.upper if words.isupper() else str.lower if words.islower() else str
        )
        pieces = any(label.strip() and " " in label for label in alphabet.labels)
        labels = [self._case(label).replace(" ", "▁" if pieces else " ") for label in alphabet.labels]
        distinct, self._columns = np.unique(labels, return_inverse=True)

        self._scorer: Any = None
        if lm is not None:
            self._scorer = (
                copy.copy(earlier._scorer)
                if earlier
                else pyctcdecode.LanguageModel(_kenlm(lm), lm.vocabulary)
            )
            # It has no letter prior. A lighter LM and a larger bonus stand in for one.
            refund = options.lm_weight * options.letter_prior
            self._scorer.alpha, self._scorer.beta = (
                options.lm_weight - refund / 2,
                options.word_bonus + 6 * refund,
            )
        self._search = pyctcdecode.BeamSearchDecoderCTC(
            pyctcdecode.Alphabet(distinct.tolist(), pieces), self._scorer
        )
        weakref.finalize(self, self._search.cleanup)

    def with_options(self, options: DecodeOptions) -> PyctcdecodeSearch:
        return PyctcdecodeSearch(self.alphabet, options, self.lm, None, self)

    def stream(self, recombine: bool) -> _Stream:
        return _Stream(self, recombine)

    def search(self, rows: np.ndarray, recombine: bool, count: int) -> list[Hypothesis]:
        merged = np.full((self._columns.max() + 1, len(rows)), 1e-30, np.float32)
        np.add.at(merged, self._columns[: rows.shape[1]], rows.T)
        beams = self._search.decode_beams(
            np.log(merged.T),
            beam_width=self.options.beam,
            beam_prune_logp=-(self.options.margin or 10.0),
            prune_history=recombine,
            hotwords=list(map(self._case, self.hotwords.forms)),
            hotword_weight=self.options.hotword_weight,
        )
        peaks = merged[1:].max(axis=0, initial=0)  # the blank sorts first

        def span(word: str, start: int, end: int) -> Span:
            start = max(start, 0)
            end = max(end, start + 1)
            heard = peaks[start:end]
            return Span(self.alphabet.fold(word), start, end, float((heard**2).sum() / heard.sum()))

        found = []
        for text, _, times, acoustic, score in beams[:count]:
            lm = self.lm.score(text) * math.log(10) if self.lm else 0.0
            words = tuple(span(word, *frames) for word, frames in times)
            found.append(Hypothesis(words, float(acoustic), lm, float(score)))
        return found


class _Stream:
    """pyctcdecode cannot go on from where it stopped, so each result is a new search of all the frames."""

    def __init__(self, search: PyctcdecodeSearch, recombine: bool) -> None:
        self._search, self._recombine = search, recombine
        self._blocks: list[np.ndarray] = []

    def feed(self, frames: Frames | np.ndarray) -> None:
        self._blocks.append(probabilities(frames, self._search.alphabet))

    def take(self) -> list[Span]:
        return []

    def finish_nbest(self, count: int) -> list[Hypothesis]:
        if not any(map(len, self._blocks)):
            return [Hypothesis((), 0.0, 0.0, 0.0)]
        return self._search.search(np.concatenate(self._blocks), self._recombine, count)

    def finish(self) -> Hypothesis:
        return self.finish_nbest(1)[0]

    partial = finish


def _kenlm(lm: LanguageModel) -> Any:
    if isinstance(lm, KenlmModel):
        return lm.model
    if lm.path is None:
        raise CtcasrError("pyctcdecode needs the language model as a file. Give its path.")
    with tempfile.TemporaryDirectory() as folder:  # KenLM may be built without decompression
        plain = Path(folder, lm.path.name)
        with decompressing(lm.path, "utf-8") as source, plain.open("wb") as target:
            shutil.copyfileobj(source, target)
        return KenlmModel(plain, lm.path).model
