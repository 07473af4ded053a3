"""Errors on the words and phrases that matter most to the user."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ctcasr.scoring.counts import error_rate


@dataclass(frozen=True)
class KeywordCount:
    keyword: str
    occurrences: int
    missed: int
    """Occurrences in the reference with any error inside."""
    false_alarms: int
    """Occurrences in the hypothesis with any error inside."""


@dataclass(frozen=True)
class KeywordScore:
    words: int
    """Reference words inside keywords."""
    errors: int
    """Those that were substituted or deleted, plus the words inserted inside or as a keyword."""
    keywords: list[KeywordCount]

    @property
    def wer(self) -> float:
        return error_rate(self.errors, self.words)


class Keywords:
    """A list of normalised words and phrases."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self.phrases = list(dict.fromkeys(filter(None, phrases)))
        self._by_first_word = defaultdict(list)
        for phrase in self.phrases:
            self._by_first_word[phrase.split()[0]].append(phrase.split())

    def may_be_in(self, text: str) -> bool:
        return not self._by_first_word.keys().isdisjoint(text.split())

    def score(self, utterances: Iterable[Sequence[tuple[str, str, str | None]]]) -> KeywordScore:
        """Each utterance is its aligned reference word, hypothesis word and kind of error, if any."""
        occurrences, missed, false_alarms = Counter[str](), Counter[str](), Counter[str]()
        words = errors = 0
        for pairs in utterances:
            counted: set[int] = set()
            for phrase, span in self._find([said for said, _, _ in pairs]):
                occurrences[phrase] += 1
                missed[phrase] += any(pairs[at][2] for at in span)
                counted.update(span)
            for phrase, span in self._find([heard for _, heard, _ in pairs]):
                false_alarms[phrase] += any(pairs[at][2] for at in span)
                counted.update(at for at in span if not pairs[at][0])
            words += sum(bool(pairs[at][0]) for at in counted)
            errors += sum(bool(pairs[at][2]) for at in counted)
        rows = [KeywordCount(key, occurrences[key], missed[key], false_alarms[key]) for key in self.phrases]
        return KeywordScore(words, errors, sorted(rows, key=lambda row: -row.missed - row.false_alarms))

    def _find(self, side: list[str]) -> Iterator[tuple[str, range]]:
        """Each keyword on one side of an alignment, with the places that it spans."""
        places = [at for at, word in enumerate(side) if word]
        words = list(filter(None, side))
        for start, word in enumerate(words):
            for phrase in self._by_first_word.get(word, ()):
                if words[start : start + len(phrase)] == phrase:
                    yield " ".join(phrase), range(places[start], places[start + len(phrase) - 1] + 1)
