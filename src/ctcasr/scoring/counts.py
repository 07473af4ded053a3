"""Error counts, which add up, and the quickest way to get them for one pair of texts."""

from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein


@dataclass(frozen=True)
class ErrorCounts:
    """For the rate of a whole set, add the counts first: `sum(counts, ErrorCounts()).rate`."""

    correct: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0

    def __add__(self, other: ErrorCounts) -> ErrorCounts:
        return ErrorCounts(
            self.correct + other.correct,
            self.substitutions + other.substitutions,
            self.deletions + other.deletions,
            self.insertions + other.insertions,
        )

    @property
    def length(self) -> int:
        """The size of the reference."""
        return self.correct + self.substitutions + self.deletions

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float:
        return error_rate(self.errors, self.length)


def error_rate(errors: int, length: int) -> float:
    """Errors per reference token. Without a reference each error counts as 1, as in jiwer."""
    return errors / max(length, 1)


def word_counts(reference: str, hypothesis: str) -> ErrorCounts:
    """The word errors of one pair of texts, taken as they are."""
    return _counts(reference.split(), hypothesis.split())


def character_counts(reference: str, hypothesis: str) -> ErrorCounts:
    """The character errors of one pair of texts. The space between two words is one character."""
    return _counts(" ".join(reference.split()), " ".join(hypothesis.split()))


def _counts(reference: Sequence[str], hypothesis: Sequence[str]) -> ErrorCounts:
    edits = [edit[0] for edit in Levenshtein.editops(reference, hypothesis).as_list()]
    substitutions, deletions = edits.count("replace"), edits.count("delete")
    correct = len(reference) - substitutions - deletions
    return ErrorCounts(correct, substitutions, deletions, edits.count("insert"))
