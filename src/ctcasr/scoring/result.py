"""The score of one system. Each figure is worked out when it is first asked for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctcasr.scoring.alignment import Alignment, character_distances, words_of
from ctcasr.scoring.counts import ErrorCounts, error_rate
from ctcasr.scoring.edits import Edits, pair_by_likeness
from ctcasr.scoring.keywords import Keywords, KeywordScore
from ctcasr.scoring.kinds import KINDS, Kind, classify, is_english
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.statistics import bootstrap_interval
from ctcasr.text.normalize import remove_optional_spaces


@dataclass(frozen=True)
class Tally:
    """The counts of one utterance, or of one speaker."""

    id: str
    counts: ErrorCounts
    characters: int
    character_errors: int
    utterances: int
    utterances_with_errors: int

    @classmethod
    def from_row(cls, name: str, row: Sequence[int]) -> Tally:
        return cls(name, ErrorCounts(*row[:4]), *row[4:])

    @property
    def wer(self) -> float:
        return self.counts.rate

    @property
    def cer(self) -> float:
        return error_rate(self.character_errors, self.characters)

    @property
    def ser(self) -> float:
        return error_rate(self.utterances_with_errors, self.utterances)


class Pair(NamedTuple):
    """One column of an alignment. A gap is the empty string, and a correct word has no kind."""

    reference: str
    hypothesis: str
    kind: str | None = None


class Confusion(NamedTuple):
    reference: str
    hypothesis: str
    kind: str
    times: int


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    name: str
    options: ScoreOptions
    ids: Sequence[str]
    speakers: Sequence[str] | None
    alignment: Alignment
    missing: Sequence[str] = ()
    """The ids that had no hypothesis. Their words count as deletions."""
    vocabulary: Collection[str] | None = None
    keyword_list: Keywords | None = None

    def __repr__(self) -> str:
        return f"Score(wer={self.wer:.4f}, {self.counts})"

    @cached_property
    def counts(self) -> ErrorCounts:
        return self.alignment.counts()

    @property
    def wer(self) -> float:
        return self.counts.rate

    @property
    def cer(self) -> float:
        return error_rate(int(self._character_errors.sum()), sum(map(len, self._characters[0])))

    @property
    def ser(self) -> float:
        """The share of utterances with any error."""
        return error_rate(int(np.count_nonzero(self.errors_by_utterance)), len(self.ids))

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95 % bootstrap interval of the WER."""
        return bootstrap_interval(self.errors_by_utterance, self.words_by_utterance)

    @cached_property
    def error_types(self) -> dict[str, int]:
        """The number of errors of each kind. They add up to `counts.errors`."""
        return dict(zip(KINDS, np.bincount(self.kinds, minlength=len(KINDS)).tolist(), strict=True))

    @cached_property
    def english(self) -> bool:
        """Whether the English dictionary helped to tell the kinds apart."""
        return not self.options.characters and is_english(self.alignment.references)

    @cached_property
    def errors_by_utterance(self) -> np.ndarray:
        return np.bincount(self.alignment.edits.utterances, minlength=len(self.ids))

    @property
    def words_by_utterance(self) -> np.ndarray:
        return self.alignment.lengths

    @cached_property
    def total(self) -> Tally:
        return Tally.from_row(self.name, self._table.sum(axis=0).tolist())

    @cached_property
    def by_utterance(self) -> list[Tally]:
        return list(map(Tally.from_row, self.ids, self._table.tolist(), strict=False))

    @cached_property
    def by_speaker(self) -> list[Tally]:
        """Empty if the input names no speakers."""
        if self.speakers is None:
            return []
        numbers = {speaker: number for number, speaker in enumerate(dict.fromkeys(self.speakers))}
        rows = np.array(list(map(numbers.__getitem__, self.speakers)))
        sums = np.column_stack([np.bincount(rows, column) for column in self._table.T]).astype(int)
        return list(map(Tally.from_row, numbers, sums.tolist(), strict=False))

    @cached_property
    def keywords(self) -> KeywordScore | None:
        if self.keyword_list is None:
            return None
        texts = enumerate(zip(self.alignment.references, self.alignment.hypotheses, strict=True))
        chosen = [utterance for utterance, pair in texts if self.keyword_list.may_be_in(" ".join(pair))]
        return self.keyword_list.score(map(self.pairs, chosen))

    def tally(self, utterance: int) -> Tally:
        return Tally.from_row(self.ids[utterance], self._table[utterance].tolist())

    def worst(self, limit: int) -> list[int]:
        """The numbers of the utterances with the most errors, worst first."""
        order = np.lexsort((self.words_by_utterance, -self.errors_by_utterance))[:limit]
        return order[self.errors_by_utterance[order] > 0].tolist()

    def pairs(self, utterance: int) -> list[Pair]:
        """The alignment of the utterance with this number."""
        said = words_of(self.alignment.references[utterance])
        heard = words_of(self.alignment.hypotheses[utterance])
        edits = self.edits
        errors = slice(*edits.utterances.searchsorted([utterance, utterance + 1]).tolist())
        wrong = edits.words[edits.said[errors]], edits.words[edits.heard[errors]]
        kinds = [KINDS[kind] for kind in self.kinds[errors].tolist()]
        pairs: list[Pair] = []
        i = j = 0
        for position, error in zip(
            edits.positions[errors].tolist(), map(Pair, *wrong, kinds, strict=False), strict=True
        ):
            correct = position - i
            pairs += map(Pair, said[i:position], heard[j : j + correct], strict=False)
            pairs.append(error)
            i, j = position + bool(error.reference), j + correct + bool(error.hypothesis)
        return pairs + list(map(Pair, said[i:], heard[j:], strict=False))

    def confusions(self, limit: int) -> list[Confusion]:
        """The commonest substitutions."""
        return self._commonest(np.flatnonzero(self.edits.substituted), limit)

    def examples(self, kind: str, limit: int) -> list[Confusion]:
        """The commonest errors of one kind. A split word or a number is shown whole."""
        chosen = np.flatnonzero(self.kinds == KINDS.index(kind))
        if KINDS.index(kind) not in (Kind.SPLIT_OR_MERGED, Kind.NUMBER_FORMAT):
            return self._commonest(chosen, limit)
        phrases = self.edits.commonest_phrases(chosen, limit)
        return [Confusion(said, heard, kind, times) for (said, heard), times in phrases]

    def _commonest(self, chosen: np.ndarray, limit: int) -> list[Confusion]:
        words, said, heard = self.edits.words, self.edits.said, self.edits.heard
        return [
            Confusion(words[said[at]], words[heard[at]], KINDS[self.kinds[at]], times)
            for at, times in self.edits.commonest(chosen, limit)
        ]

    @cached_property
    def edits(self) -> Edits:
        """The errors as they are shown and explained."""
        edits = self.alignment.edits
        return edits if self.options.sclite else pair_by_likeness(edits)

    @cached_property
    def kinds(self) -> np.ndarray:
        """The `Kind` of each of the `edits`."""
        if not len(self.edits):
            return np.zeros(0, int)
        return classify(self.edits, None if self.options.characters else self.vocabulary, self.english)

    @cached_property
    def _characters(self) -> tuple[list[str], list[str]]:
        texts = self.alignment.references, self.alignment.hypotheses
        if self.options.characters:  # the spaces between characters are ours
            return [text.replace(" ", "") for text in texts[0]], [text.replace(" ", "") for text in texts[1]]
        return (
            texts
            if self.options.normalization == "none"
            else (remove_optional_spaces(texts[0]), remove_optional_spaces(texts[1]))
        )

    @cached_property
    def _character_errors(self) -> np.ndarray:
        return character_distances(*self._characters, self.alignment.edits)

    @cached_property
    def _table(self) -> np.ndarray:
        """A row for each utterance, with the numbers of a `Tally`."""
        edits, size = self.edits, len(self.ids)
        substitutions, deletions, insertions = (
            np.bincount(edits.utterances[chosen], minlength=size)
            for chosen in (edits.substituted, edits.heard == 0, edits.said == 0)
        )
        words = self.words_by_utterance - substitutions - deletions, substitutions, deletions, insertions
        characters = np.fromiter(map(len, self._characters[0]), int), self._character_errors
        return np.column_stack([*words, *characters, np.ones(size, int), self.errors_by_utterance > 0])
