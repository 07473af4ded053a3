"""The score of one system. Each figure is computed when it is first asked for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.scoring.alignment import Edits, WordAlignment, pair_by_similarity
from ctcasr.scoring.counts import ErrorCounts, error_rate
from ctcasr.scoring.keywords import Keywords, KeywordScore
from ctcasr.scoring.kinds import KINDS, Kind, classify, is_english
from ctcasr.scoring.levenshtein import align_words, character_distances
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.punctuation import DetectionScore, score_punctuation
from ctcasr.scoring.sclite_tokens import has_markup
from ctcasr.scoring.statistics import blocks_per_utterance, errors_by_block, estimate_rate
from ctcasr.scoring.word_ids import split_words
from ctcasr.text.normalize import NORMALIZERS, remove_optional_spaces, tidy_spaces

LONGEST_TEXT = 2_000_000
"""The most characters in one text, about 40 hours of speech. Time grows with the square of the length."""


def align_texts(
    references: Sequence[str], hypotheses: Sequence[str], options: ScoreOptions, markup: bool = False
) -> WordAlignment:
    """Normalise and align. `markup` says that braces hold NIST's alternations, even without `sclite`."""
    if len(longest := max([*references, *hypotheses], key=len, default="")) > LONGEST_TEXT:
        raise CtcasrError(
            f"One text can hold up to {LONGEST_TEXT:,} characters, and {longest[:40]!r}... has "
            f"{len(longest):,}. Cut it into utterances."
        )
    if options.sclite:
        return _align_like_sclite(references, hypotheses, options)
    normalize = NORMALIZERS[options.normalization].apply
    said, heard = normalize(references), normalize(hypotheses)
    pairs = enumerate(zip(references, hypotheses, strict=True)) if markup else ()
    if marked := [at for at, (first, second) in pairs if has_markup(first) or has_markup(second)]:
        # sclite's alignment chooses the branch of each alternation, and the default one then counts errors.
        exact = replace(options, normalize=options.normalization, sclite=True, case_sensitive=True)
        chosen = _align_like_sclite(
            [references[at] for at in marked], [hypotheses[at] for at in marked], exact
        )
        texts = tidy_spaces(chosen.references), tidy_spaces(chosen.hypotheses)
        for at, reference, hypothesis in zip(marked, *texts, strict=True):
            said[at], heard[at] = reference, hypothesis
    return align_words(said, heard)


def _align_like_sclite(
    references: Sequence[str], hypotheses: Sequence[str], options: ScoreOptions
) -> WordAlignment:
    from ctcasr.scoring.sclite import align_like_sclite  # This imports numba, which is slow to load.

    return align_like_sclite(references, hypotheses, options)


@dataclass(frozen=True)
class Tally:
    """The counts of one utterance, or of a group such as one speaker's."""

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


@dataclass(frozen=True)
class Group(Tally):
    """The utterances that share one value of a column. That value is the `id`."""

    interval: tuple[float, float] | None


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
    """Error rates, alignments and kinds of error. Utterances are numbered in the order of `ids`."""

    name: str
    options: ScoreOptions
    ids: Sequence[str]
    speakers: Sequence[str] | None
    written: tuple[Sequence[str], Sequence[str]]
    """The references and the hypotheses before normalisation."""
    markup: bool
    """Whether braces in those texts are NIST's alternations."""
    alignment: WordAlignment
    missing: Sequence[str] = ()
    """The ids that had no hypothesis. Their words count as deletions."""
    vocabulary: Collection[str] | None = None
    keyword_list: Keywords | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column that was named in `by`, its value for each utterance."""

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
        """The 95 % interval of the WER, or None if there is too little data."""
        edits = self.alignment.edits
        return _wer_interval(edits.utterances, edits.positions, self.words_by_utterance)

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
        """This is empty if the input names no speakers."""
        if self.speakers is None:
            return []
        names, groups = _number_groups(self.speakers)
        return list(map(Tally.from_row, names, self._group_table(groups), strict=True))

    @cached_property
    def by_column(self) -> dict[str, list[Group]]:
        """For each column that was named in `by`, the counts and the interval of each of its values."""
        return {name: self._groups(values) for name, values in self.columns.items()}

    @cached_property
    def punctuation(self) -> dict[str, DetectionScore]:
        """Scores for `sentence_ends`, `question_marks`, `commas` and `capitals` in written text."""
        if self.options.sclite:
            return {}
        is_basic = self.options.normalization == "basic" and not self.markup
        return score_punctuation(*self.written, self.alignment if is_basic else None)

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
        said = split_words(self.alignment.references[utterance])
        heard = split_words(self.alignment.hypotheses[utterance])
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

    def _group_table(self, groups: np.ndarray) -> list[list[int]]:
        """The sums of the utterances' rows, given the number of each utterance's group."""
        return np.column_stack([np.bincount(groups, column) for column in self._table.T]).astype(int).tolist()

    def _groups(self, values: Sequence[str]) -> list[Group]:
        names, groups = _number_groups(values)
        edits = self.alignment.edits
        members, errors = _indices(groups, len(names)), _indices(groups[edits.utterances], len(names))
        result = []
        for name, row, ours, wrong in zip(names, self._group_table(groups), members, errors, strict=True):
            utterances = ours.searchsorted(edits.utterances[wrong])
            interval = _wer_interval(utterances, edits.positions[wrong], self.words_by_utterance[ours])
            result.append(Group(**vars(Tally.from_row(name, row)), interval=interval))
        return result

    def _commonest(self, chosen: np.ndarray, limit: int) -> list[Confusion]:
        words, said, heard = self.edits.words, self.edits.said, self.edits.heard
        return [
            Confusion(words[said[at]], words[heard[at]], KINDS[self.kinds[at]], times)
            for at, times in self.edits.commonest(chosen, limit)
        ]

    @cached_property
    def edits(self) -> Edits:
        """The errors as they are shown and explained."""
        edits = self.alignment.edits.compacted()
        return edits if self.options.sclite else pair_by_similarity(edits)

    @cached_property
    def kinds(self) -> np.ndarray:
        """The `Kind` of each of the `edits`."""
        if not len(self.edits):
            return np.zeros(0, int)
        return classify(self.edits, None if self.options.characters else self.vocabulary, self.english)

    @cached_property
    def _characters(self) -> tuple[list[str], list[str]]:
        texts = self.alignment.references, self.alignment.hypotheses
        if self.options.characters:  # The spaces were put there to part the characters.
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
        edits, size = self.alignment.edits, len(self.ids)
        substitutions, deletions, insertions = (
            np.bincount(edits.utterances[chosen], minlength=size)
            for chosen in (edits.substituted, edits.heard == 0, edits.said == 0)
        )
        words = self.words_by_utterance - substitutions - deletions, substitutions, deletions, insertions
        characters = np.fromiter(map(len, self._characters[0]), int), self._character_errors
        return np.column_stack([*words, *characters, np.ones(size, int), self.errors_by_utterance > 0])


def _wer_interval(
    utterances: np.ndarray, positions: np.ndarray, lengths: np.ndarray
) -> tuple[float, float] | None:
    blocks = blocks_per_utterance(lengths)
    interval = estimate_rate(
        errors_by_block(utterances, positions, lengths, blocks), lengths, blocks
    ).interval
    return interval and (max(interval[0], 0.0), interval[1])


def _number_groups(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct values in order of appearance, and the number of each value among them."""
    numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, values), int)


def _indices(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """For each group number below `count`, the indices at which it occurs."""
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups, minlength=count))[:-1])
