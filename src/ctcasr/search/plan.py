"""Joining an alphabet, an LM, a lexicon and options into what the compiled search reads."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.lm.model import NgramModel
from ctcasr.search.hotwords import hotword_tables
from ctcasr.search.layout import SYMBOL, Graph, Settings
from ctcasr.search.lexicon import spellable
from ctcasr.search.options import DecodeOptions
from ctcasr.search.results import Span
from ctcasr.search.trie import SPACE
from ctcasr.search.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ctcasr.search.beam import BeamStream

_HOT_WORD, _HOT_TOTAL = 1e-4, 0.02
"""The probability that a hotword is raised to, and the most that a long list of them shares."""


class Plan:
    """`earlier` is a plan for the same alphabet, LM and lexicon, whose vocabulary may be reused."""

    vocabulary: Vocabulary

    def __init__(
        self,
        alphabet: Alphabet,
        options: DecodeOptions,
        lm: NgramModel | None,
        lexicon: Sequence[str] | None,
        earlier: Plan | None = None,
    ) -> None:
        self._given = lm, lexicon
        if lm is None or not options.lm_weight:
            lm, options = NgramModel.empty(), replace(options, lm_weight=0.0)
        hotwords = spellable(options.hotwords, alphabet, "hotword") if options.hotword_weight else []
        if lexicon is not None:
            lexicon = " ".join([*lexicon, *hotwords]).split()
        self.alphabet, self.options, self.lm, self._lexicon = alphabet, options, lm, lexicon
        exponent = float(options.look_ahead == "exact" and options.lm_weight or 1)
        self._recipe: tuple = (options.lm_weight > 0, lexicon, exponent)
        if earlier and earlier._recipe == self._recipe:
            self.vocabulary = earlier.vocabulary
        else:
            self.vocabulary = Vocabulary(alphabet, lm, lexicon, exponent)

        phrases = [phrase for phrase in map(self._phrase, hotwords) if phrase]
        spellings = [self._symbols(label) for label in alphabet.labels]
        self.graph = Graph(
            self._settings(len(phrases)),
            lm.tables,
            self.vocabulary.tables,
            hotword_tables(phrases, self.vocabulary.letters, options.hotword_weight),
            np.array([symbol for spelling in spellings for symbol in spelling], SYMBOL),
            np.cumsum([0, *map(len, spellings)], dtype=np.int32),
            np.array([number for number, label in enumerate(alphabet.labels) if not label], np.int32),
        )

    def with_options(self, options: DecodeOptions) -> Plan:
        return Plan(self.alphabet, options, *self._given, self)

    def stream(self, recombine: bool) -> BeamStream:
        from ctcasr.search.beam import BeamStream

        return BeamStream(self, recombine)

    def allowed(self, words: list[Span]) -> list[Span]:
        """Without the words that a search in a closed vocabulary began and gave up."""
        if self._lexicon is None:
            return words
        return [span for span in words if self.vocabulary.spell(span.word) in self._listed]

    @cached_property
    def _listed(self) -> set[str]:
        return {"", *self.vocabulary.fold("\n".join(self._lexicon or ())).split("\n")}

    def _phrase(self, text: str) -> str:
        words = text.split()
        if self.vocabulary.labels_are_words:
            words = [self.alphabet.labels[label] for label in self.alphabet.encode(text)]
        return " ".join(" ".join(map(self.vocabulary.spell, words)).split())

    def _symbols(self, label: str) -> list[tuple[int, int]]:
        letters, fold = self.vocabulary.letters, self.vocabulary.fold
        symbols = [(ord(character), letters.find(fold(character)[0])) for character in label]
        return [*symbols, (0, SPACE)] if label.strip() and self.vocabulary.labels_are_words else symbols

    def _settings(self, hotwords: int) -> Settings:
        options, margin, closed = self.options, self.options.beam_margin, self._lexicon is not None
        prior_weight = options.lm_weight * options.letter_prior
        hot_gain = options.hotword_weight / 2 if hotwords else 0
        gain = max(options.word_bonus, 0) + hot_gain + 2 * prior_weight
        if options.look_ahead != "context":  # the others can rise from one letter to the next
            gain += 5 * options.lm_weight
        least_label = min(math.exp(-0.8 * margin - hot_gain), 0.9 / len(self.alphabet))
        return Settings(
            lm_weight=float(options.lm_weight),
            word_bonus=float(options.word_bonus),
            unknown_cost=float(options.unknown_cost),
            prior_weight=float(prior_weight),
            exponent=self.vocabulary.exponent,
            uses_history=options.look_ahead != "unigram",
            closed=closed,
            abandon_cost=float(margin),
            rare_word=self.vocabulary.rarest * math.log(10),
            hot_word=math.log(min(_HOT_WORD, _HOT_TOTAL / max(hotwords, 1))),
            eos=self.lm.facts.eos,
            unknown=self.lm.facts.unknown,
            beam_ratio=math.exp(-margin),
            least_label=0.0 if closed else least_label,
            slack=math.exp(gain),
        )
