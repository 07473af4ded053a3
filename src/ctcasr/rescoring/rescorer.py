"""The models and weights that rank a set of N-best lists."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import NBest
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.rescoring.scores import IMPOSSIBLE, LmScorer, ScoredList, TextScorer, score_list
from ctcasr.rescoring.spelling import Speller, make_speller
from ctcasr.rescoring.splicing import with_own
from ctcasr.rescoring.weights import ModelKind, default_weights
from ctcasr.search.ctc import CtcSearch
from ctcasr.search.spelling import spelling_scorer
from ctcasr.search.vocabulary import Vocabulary

OWN_HYPOTHESES = 5
LONGEST_TEXT = 10_000
"""In characters, or some ten minutes of speech. The time for an exact CTC score grows with its square."""
_SAMPLE = 200
_MOSTLY = 0.5


@dataclass(frozen=True)
class Scorers:
    """Whatever scores the entries beside the system that made them. Any of these may be absent."""

    speller: Speller | None = None
    lm: LmScorer | None = None
    neural_lm: Callable[[list[str]], np.ndarray] | None = None
    search: CtcSearch | None = None
    """This adds the model's own hypotheses."""


class Rescorer:
    """`format` names the system that made the lists, which decides the default weights."""

    def __init__(self, format: str, lists: Sequence[NBest], scorers: Scorers, kind: ModelKind) -> None:
        self.scorers = scorers
        speller, lm = scorers.speller, scorers.lm
        self._words = speller.words if speller else lm.words if lm else str.split
        if format == "ctcasr":  # Its totals count words as they are written.
            self._words = str.split
        present = {
            "external_lm": any(nbest.lm_weight for nbest in lists),
            "external_bonus": format == "ctcasr",
            "ctc": speller,
            "lm": lm,
            "letters": lm and lm.letters,
            "neural": scorers.neural_lm,
            "edits": scorers.search,
        }
        used = frozenset({"external", "words", *filter(present.get, present)})
        self.weights = default_weights(format, lists[0], used, kind)

    def override(self, weights: Mapping[str, float]) -> None:
        if absent := [name for name, weight in weights.items() if weight and name not in self.weights]:
            raise CtcasrError(
                f"This run has no {absent[0]} score to weigh. It has {', '.join(self.weights)}."
            )
        self.weights = {name: weights.get(name, weight) for name, weight in self.weights.items()}

    def score(self, nbest: NBest, log_probs: np.ndarray | None = None) -> ScoredList:
        """Every score but the neural LM's. Several threads may call this at once."""
        speller, search = self.scorers.speller, self.scorers.search
        if speller is None or log_probs is None:
            return score_list(nbest, TextScorer(self._words, self.scorers.lm, None))
        score_texts = TextScorer(self._words, self.scorers.lm, speller.scorer(log_probs))
        scored = score_list(nbest, score_texts)
        if search is None:
            return scored
        own = [found.text for found in search.nbest(log_probs, OWN_HYPOTHESES)]
        return with_own(scored, own, score_texts, speller.words, self.weights)

    def finish(self, lists: list[ScoredList]) -> list[ScoredList]:
        """Add the neural LM's scores, which are quicker to find for all the lists at once."""
        if self.scorers.speller:
            _warn_of_wrong_audio(lists)
        if not self.scorers.neural_lm:
            return lists
        scores = self.scorers.neural_lm([_as_prose(text) for scored in lists for text in scored.texts])
        parts = np.split(scores, np.cumsum([len(scored.texts) for scored in lists])[:-1])
        return [replace(s, scores=s.scores | {"neural": part}) for s, part in zip(lists, parts, strict=True)]


def speller_for(lists: Sequence[NBest], alphabet: Alphabet) -> Speller:
    speller = make_speller(alphabet)
    if speller.unspelled_share(_sample(lists)) > _MOSTLY:
        raise CtcasrError("The model cannot spell most of the lists. Give a `model` for their language.")
    return speller


def lm_scorer_for(
    lists: Sequence[NBest], lm: LanguageModel, alphabet: Alphabet | None, unknown_cost: float, asked_for: bool
) -> LmScorer | None:
    """An LM that lacks most of the lists' words is left out, unless the user `asked_for` it."""
    letters = alphabet.characters if alphabet else string.ascii_lowercase + "'"
    spelling = spelling_scorer(lm.vocabulary, "".join(c for c in letters if c.isalnum() or c in "'-"))
    prior = (
        Vocabulary(alphabet, lm, None, 1.0).letter_prior if alphabet and isinstance(lm, NgramModel) else None
    )
    scorer = LmScorer(lm, lambda word: spelling(word) - unknown_cost, prior)
    if scorer.unknown_share(_sample(lists)) <= _MOSTLY:
        return scorer
    remedy = "Is its language right?" if asked_for else "It is left out; give an `lm` for their language."
    log.warning("The language model lacks most words of the lists. %s", remedy)
    return scorer if asked_for else None


def _sample(lists: Sequence[NBest]) -> list[str]:
    return [nbest.entries[0].text for nbest in lists[:: len(lists) // _SAMPLE + 1]]


def require_short(lists: Sequence[NBest]) -> None:
    """Refuse entries whose exact CTC score would take too long."""
    for nbest in lists:
        if any(len(entry.text) > LONGEST_TEXT for entry in nbest.entries):
            raise CtcasrError(
                f"{nbest.id[:80]!r} has an entry of over {LONGEST_TEXT:,} characters. Make lists for shorter "
                "segments, or rescore with the LM alone by `audio=None`."
            )


def _warn_of_wrong_audio(lists: list[ScoredList]) -> None:
    if odd := [scored.id for scored in lists if scored.scores["ctc"][: scored.listed].max() <= IMPOSSIBLE]:
        log.warning(
            "In %d list(s), such as %r, no entry fits the speech in the audio. Do the two belong together?",
            *(len(odd), odd[0][:80]),
        )


def _as_prose(text: str) -> str:
    """Give a plain text a capital and a full stop, as the sentences that a neural LM learnt from have."""
    if not (text.isupper() or text.islower()):
        return text
    return re.sub(r"\bi\b(?=$|[ '])", "I", text.capitalize()) + "." * text[-1].isalnum()
