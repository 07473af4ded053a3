"""Adding our own hypotheses to a list, whole and in parts.

Two systems seldom go wrong at the same place, so the best text often has stretches from both.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from ctcasr.rescoring.scores import ScoredList, TextScorer
from ctcasr.text.normalize import plain_texts
from ctcasr.text.written import has_punctuation

_DONORS = 10
"""How many of the list's best entries offer their stretches too."""
_MOST_PATCHES = 200


class Patch(NamedTuple):
    """New tokens for the stretch `start:end` of a text."""

    start: int
    end: int
    tokens: tuple[str, ...]


def with_own(
    scored: ScoredList,
    own: Sequence[str],
    score_texts: TextScorer,
    spoken: Callable[[str], list[str]],
    weights: Mapping[str, float],
) -> ScoredList:
    """Try each stretch in which another text differs from the list's best, then the helpful ones together.

    `spoken` gives the words of a text as they are said.
    """
    order = np.argsort(-scored.totals(weights), stable=True)
    base = scored.texts[order[0]].split()
    own = _in_style_of(scored.texts, own, spoken)
    pool = _Pool(scored, score_texts, spoken)
    donors = [*own, *(scored.texts[at] for at in order[1:_DONORS])]
    patches = list(dict.fromkeys(patch for text in donors for patch in pool.patches(base, text.split())))
    patches = patches[:_MOST_PATCHES]
    places = pool.add([_patched(base, [patch]) for patch in patches])
    totals = pool.scored.totals(weights)
    chosen: list[Patch] = []
    together = []
    for at in np.argsort(-totals[places], stable=True):
        patch = patches[at]
        if totals[places[at]] > totals[order[0]] and all(
            patch.start > c.end or patch.end < c.start for c in chosen
        ):
            chosen.append(patch)
            together.append(_patched(base, chosen))
    pool.add([*together, *own])
    return pool.scored


class _Pool:
    """A growing list. Texts that are spoken alike count as one, and keep the list's own writing."""

    def __init__(
        self, scored: ScoredList, score_texts: TextScorer, spoken: Callable[[str], list[str]]
    ) -> None:
        self.scored = replace(scored, scores=scored.scores | {"edits": np.zeros(scored.listed)})
        self._score_texts, self._words = score_texts, spoken
        self._listed = list(map(self._spoken, scored.texts))
        self._places = {words: at for at, words in reversed(list(enumerate(self._listed)))}

    def patches(self, base: list[str], other: list[str]) -> list[Patch]:
        blocks = Levenshtein.opcodes(*(list(map(self._spoken, side)) for side in (base, other)))
        patches, i, j = [], 0, 0
        for match in blocks.as_matching_blocks():
            if (i, j) != (match.a, match.b):
                patches.append(Patch(i, match.a, tuple(other[j : match.b])))
            i, j = match.a + match.size, match.b + match.size
        return patches

    def add(self, texts: list[str]) -> list[int]:
        """Score the texts that are new, and return the place of each text in the list."""
        places = []
        new: dict[tuple[str, ...], str] = {}
        for text in texts:
            if (words := self._spoken(text)) not in self._places:
                self._places[words] = len(self.scored.texts) + len(new)
                new[words] = text
            places.append(self._places[words])
        if new:
            # The external system never scored these. Each borrows the scores of the nearest entry.
            edits = cdist(list(new), self._listed, scorer=Levenshtein.distance)
            borrowed = {name: column[edits.argmin(axis=1)] for name, column in self.scored.scores.items()}
            texts = list(new.values())
            self.scored = self.scored.extended(
                texts, borrowed | self._score_texts(texts) | {"edits": edits.min(axis=1)}
            )
        return places

    def _spoken(self, text: str) -> tuple[str, ...]:
        return tuple(map(str.lower, self._words(text)))


def _patched(base: list[str], patches: list[Patch]) -> str:
    tokens = base.copy()
    for start, end, new in sorted(patches, reverse=True):
        tokens[start:end] = new
    return " ".join(tokens)


def _in_style_of(entries: list[str], texts: Sequence[str], spoken: Callable[[str], list[str]]) -> list[str]:
    """Texts without the capitals, punctuation and digits that a list's entries do without."""
    listed = " ".join(entries)
    if not listed.isupper() and not listed.islower():
        return list(texts)
    if not has_punctuation(entries):
        has_digits = any(map(str.isdigit, listed))
        texts = plain_texts(texts) if has_digits else [" ".join(spoken(text)) for text in texts]
    return list(map(str.upper if listed.isupper() else str.lower, texts))
