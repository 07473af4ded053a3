"""The models and weights that rank a set of N-best lists. `rescore` and `evaluate` both use it."""

import re
import string
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ctcasr.api import tuned
from ctcasr.api.heads import load_any_lm
from ctcasr.api.recognizer import Recognizer, as_model
from ctcasr.core import progress
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import NBest
from ctcasr.core.types import AcousticModel
from ctcasr.lm.load import bundled_lm
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.models.load import ALIASES
from ctcasr.rescoring.lm_scores import LmScorer, WordScore
from ctcasr.rescoring.spelling import Speller
from ctcasr.rescoring.splicing import with_own
from ctcasr.rescoring.tables import IMPOSSIBLE, Table, TextScorer, score_list
from ctcasr.rescoring.weights import default_weights
from ctcasr.search.letter_model import spelling_scorer
from ctcasr.search.options import DecodeOptions
from ctcasr.search.vocabulary import Vocabulary

AUTO = "auto"
"""As `lm`: the bundled trigram, unless the lists are in another language or carry scores from our decoder."""
OWN_HYPOTHESES = 5
LONGEST_TEXT = 10_000
"""Characters, or some ten minutes of speech. The time for an exact CTC score grows with the square of it."""
_SAMPLE = 200
_MOSTLY = 0.5


class Rescorer:
    """`model` is None where there is no audio. `loaded` spares loading it again."""

    def __init__(
        self,
        format: str,
        lists: Sequence[NBest],
        model: str | Path | AcousticModel | None,
        lm: str | Path | LanguageModel | None = AUTO,
        *,
        neural_lm: str | Path | None = None,
        add_own: bool = False,
        encoding: str = "utf-8",
        loaded: AcousticModel | None = None,
    ) -> None:
        sample = [nbest.entries[0].text for nbest in lists[:: len(lists) // _SAMPLE + 1]]
        if model is not None:
            _require_short(lists)
        self.model = None if model is None else loaded or as_model(model)
        self._speller = Speller(self.model.alphabet) if self.model else None
        if self._speller and self._speller.unspelled_share(sample) > _MOSTLY:
            raise CtcasrError("The model cannot spell most of the lists. Give a --model for their language.")
        has_scores = format == "ctcasr" and lists[0].lm_weight > 0 and not add_own
        self._lm = None if lm is None or (lm == AUTO and has_scores) else self._load_lm(lm, sample, encoding)
        ngrams = self._lm.lm if self._lm else None
        self._decoder = None
        if add_own and self.model:
            choice = {"lm": ngrams} if isinstance(ngrams, NgramModel) else {"lm": None} if lm != AUTO else {}
            self._decoder = Recognizer(self.model, ctc_weight=1, **choice).decoder
        self._neural = None
        if neural_lm:
            from ctcasr.models.causal_lm import CausalLm

            self._neural = CausalLm(neural_lm)
        present = {
            "external_lm": any(nbest.lm_weight for nbest in lists),
            "external_bonus": format == "ctcasr",
            "ctc": self.model,
            "lm": self._lm,
            "letters": self._lm and self._lm.letters,
            "neural": self._neural,
            "edits": self._decoder,
        }
        used = frozenset({"external", "words", *filter(present.get, present)})
        large = tuned.name_of(model) in {*ALIASES, *ALIASES.values()}
        self.weights = default_weights(format, lists[0], used, large)
        sources = {"model": model, "lm": ngrams, "neural_lm": neural_lm}
        names = {role: tuned.name_of(source) for role, source in sources.items() if source is not None}
        key = {"command": "rescore", "format": format, **names, "scores": list(self.weights)}
        self.key: tuned.Key | None = key if all(names.values()) else None
        """What tuned weights are saved under."""

    def override(self, weights: Mapping[str, float]) -> None:
        if absent := [name for name, weight in weights.items() if weight and name not in self.weights]:
            raise CtcasrError(
                f"This run has no {absent[0]} score to weigh. It has {', '.join(self.weights)}."
            )
        self.weights = {name: weights.get(name, weight) for name, weight in self.weights.items()}

    def table(self, nbest: NBest, log_probs: np.ndarray | None = None) -> Table:
        """Every score but the neural LM's. Several threads may call this at once."""
        score_texts = TextScorer(self._lm, self._speller, log_probs)
        table = score_list(nbest, score_texts)
        if self._decoder and log_probs is not None:
            own = [found.text for found in self._decoder.nbest(log_probs, OWN_HYPOTHESES)]
            return with_own(table, own, score_texts, self.weights)
        return table

    def tables(self, lists: Sequence[NBest], threads: int | None) -> list[Table]:
        """Every score of every list, from its audio if there is a model."""
        if self.model:
            by_id = {nbest.id: nbest for nbest in lists}
            listener = Recognizer(self.model, greedy=True, ctc_weight=1, threads=threads)
            audio = [nbest.audio for nbest in lists if nbest.audio]
            tables = list(
                listener.map_log_probs(lambda part, frames: self.table(by_id[part.id], frames), audio)
            )
            _doubt_audio(tables)
        else:
            tables = []
            with progress.task("Rescoring", len(lists)) as advance:
                for nbest in lists:
                    tables.append(self.table(nbest))
                    advance(1)
        if not self._neural:
            return tables
        scores = self._neural.log_probs([_as_prose(text) for table in tables for text in table.texts])
        parts = np.split(scores, np.cumsum([len(table.texts) for table in tables])[:-1])
        return [replace(t, scores=t.scores | {"neural": part}) for t, part in zip(tables, parts, strict=True)]

    def _load_lm(self, lm: str | Path | LanguageModel, sample: list[str], encoding: str) -> LmScorer | None:
        model = (
            lm
            if isinstance(lm, LanguageModel)
            else load_any_lm(*([bundled_lm()] if lm == AUTO else [lm, encoding]))
        )
        cost = getattr(self.model, "decoding", {}).get("unknown_cost", DecodeOptions.unknown_cost)
        letters = self.model.alphabet.characters if self.model else string.ascii_lowercase + "'"
        spelling = spelling_scorer(model.vocabulary, "".join(c for c in letters if c.isalnum() or c in "'-"))
        prior = _letter_prior(self.model.alphabet, model) if self.model else None
        scorer = LmScorer(model, lambda word: spelling(word) - cost, prior)
        if scorer.unknown_share(sample) <= _MOSTLY:
            return scorer
        remedy = (
            "It is left out; give an --lm for their language." if lm == AUTO else "Is its language right?"
        )
        log.warning("The language model lacks most words of the lists. %s", remedy)
        return None if lm == AUTO else scorer


def _letter_prior(alphabet: Alphabet, lm: LanguageModel) -> WordScore | None:
    """From a word to its log-probability under the letter bigram that the search uses."""
    if not isinstance(lm, NgramModel):
        return None
    vocabulary = Vocabulary(alphabet, lm, None, 1.0)
    table = vocabulary.tables.prior

    def score(word: str) -> float:
        numbers = np.array([0, *map(vocabulary.letters.find, vocabulary.spell(word)), 0])
        return float(table[numbers[:-1] % len(table), numbers[1:]].sum())

    return score


def _require_short(lists: Sequence[NBest]) -> None:
    for nbest in lists:
        if any(len(entry.text) > LONGEST_TEXT for entry in nbest.entries):
            raise CtcasrError(
                f"{nbest.id[:80]!r} has an entry of over {LONGEST_TEXT:,} characters. Make lists for shorter "
                "segments, or rescore with the LM alone by --audio none."
            )


def _doubt_audio(tables: list[Table]) -> None:
    if odd := [table.id for table in tables if table.scores["ctc"][: table.listed].max() <= IMPOSSIBLE]:
        log.warning(
            "In %d list(s), such as %r, no entry fits the speech in the audio. Do the two belong together?",
            *(len(odd), odd[0][:80]),
        )


def _as_prose(text: str) -> str:
    """A neural LM has read sentences, not lines in one letter case with no end."""
    if not (text.isupper() or text.islower()):
        return text
    return re.sub(r"\bi\b(?=$|[ '])", "I", text.capitalize()) + "." * text[-1].isalnum()
