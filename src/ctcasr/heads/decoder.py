"""Choosing the search, its scorers and its weights for a model's head and an LM."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.heads.character_lm import CharacterLm
from ctcasr.heads.joint import JointStream
from ctcasr.heads.scorers import Attending, Beam, CtcPrefix, Letters, Scorer, Words
from ctcasr.heads.transducer import TransducerStream
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.models.attention import Attention
from ctcasr.models.transducer import Transducer
from ctcasr.search.options import DecodeOptions
from ctcasr.search.plan import Plan
from ctcasr.search.results import Search, Stream

CTC_WEIGHT = 0.5
MAX_BEAM = 1000
DEFAULTS: dict[type, dict[str, Any]] = {
    type(None): {"beam": 8},
    CharacterLm: {"beam": 16, "lm_weight": 0.4, "word_bonus": 1.0},
    NgramModel: {"beam": 48, "lm_weight": 0.8, "word_bonus": -0.5, "letter_prior": 0.6},
}
"""For either head, by kind of LM."""
WITHOUT_HEAD: dict[type, dict[str, Any]] = {CharacterLm: {"beam": 16, "lm_weight": 0.6, "word_bonus": 2.0}}


class HeadDecoder(Search):
    """A frame holds the CTC log-probabilities and then, for a head, the encoder's values.

    Without a head, the search is the joint one with no attention. Several threads may share a decoder.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        head: Attention | Transducer | None,
        emit: int,
        lm: LanguageModel | None = None,
        lexicon: Sequence[str] | None = None,
        ctc_weight: float | None = None,
        **given: Any,
    ) -> None:
        defaults = DEFAULTS if head else WITHOUT_HEAD
        if type(lm) not in defaults:
            raise CtcasrError("A KenLM binary works with the CTC head alone. Add --ctc-weight 1.")
        options = DecodeOptions(**defaults[type(lm)] | given)
        if options.length_norm or options.beam > MAX_BEAM:
            raise CtcasrError(f"This search has no --length-norm, and a --beam of at most {MAX_BEAM}.")
        if isinstance(head, Transducer) and ctc_weight:
            raise CtcasrError("A transducer is not joined with CTC. Give a --ctc-weight of 0 or 1.")
        self.options = replace(options, beam=1) if options.greedy else options
        self._blank = blank = alphabet.blank  # not 0 for some hub models, which have no head
        alphabet = Alphabet(alphabet.labels[blank:] + alphabet.labels[:blank], 0)
        self._head, self._emit = head, emit
        self._ctc_weight = 1.0 if head is None else CTC_WEIGHT if ctc_weight is None else ctc_weight
        self._plan = Plan(alphabet, options, lm if isinstance(lm, NgramModel) else None, lexicon)
        self._letters = Letters(lm, alphabet) if isinstance(lm, CharacterLm) else None

    def begin(self) -> Stream:
        text: list[tuple[float, Scorer]] = [(1.0, Words(self._plan))]
        if self._letters:
            text.append((self.options.lm_weight, self._letters))
        if isinstance(self._head, Transducer):
            return TransducerStream(self._plan, self.options, self._head, self._emit, Beam(text))
        return JointStream(self._plan, self.options, partial(self._joint_beam, text), self._blank)

    def _joint_beam(self, text: list[tuple[float, Scorer]], frames: np.ndarray) -> Beam:
        labels, scorers = len(self._plan.alphabet), list(text)
        if self._ctc_weight:
            scorers.append((self._ctc_weight, CtcPrefix(frames[:, :labels])))
        if isinstance(self._head, Attention):
            scorers.append((1 - self._ctc_weight, Attending(self._head, frames[:: self._emit, labels:])))
        return Beam(scorers)
