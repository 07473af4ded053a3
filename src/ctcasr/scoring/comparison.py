"""Whether one system is really better than another on the same utterances."""

from dataclasses import dataclass

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.scoring.result import Score
from ctcasr.scoring.statistics import blocks_per_utterance, errors_by_block, estimate_rate


@dataclass(frozen=True)
class Comparison:
    baseline: str
    system: str
    difference: float
    """The system's extra errors for each reference word of the baseline. A negative number is better."""
    interval: tuple[float, float] | None
    """The 95 % interval of the difference, or None if there is too little data."""
    p_value: float
    """Below 0.05 exactly when the interval leaves out zero. It is 1 if there is no interval."""
    better: int
    """The number of utterances on which the system makes fewer errors."""
    worse: int

    @property
    def verdict(self) -> str:
        if self.interval is None:
            return "too little data to test"
        low, high = self.interval
        return "better" if high < 0 else "worse" if low > 0 else "no clear difference"


def compare(baseline: Score, system: Score) -> Comparison:
    """Test the difference in WER, by resampling the same blocks of speech for both systems."""
    ours, theirs = _shared_numbers(baseline, system)
    size = max(ours.max(), theirs.max()) + 1
    lengths = np.bincount(ours, baseline.words_by_utterance, size).astype(int)
    blocks = blocks_per_utterance(lengths)

    def errors(score: Score, numbers: np.ndarray) -> np.ndarray:
        edits = score.alignment.edits
        return errors_by_block(numbers[edits.utterances], edits.positions, lengths, blocks)

    differences = errors(system, theirs) - errors(baseline, ours)
    by_utterance = np.add.reduceat(differences, np.cumsum(blocks) - blocks)
    return Comparison(
        baseline.name,
        system.name,
        int(differences.sum()) / max(baseline.counts.length, 1),
        *estimate_rate(differences, lengths, blocks),
        int((by_utterance < 0).sum()),
        int((by_utterance > 0).sum()),
    )


def _shared_numbers(baseline: Score, system: Score) -> tuple[np.ndarray, np.ndarray]:
    """Number the utterances of both scores alike. One may lack utterances whose reference is empty."""
    if baseline.ids == system.ids:
        return np.arange(len(baseline.ids)), np.arange(len(system.ids))
    numbers = {key: number for number, key in enumerate(dict.fromkeys([*baseline.ids, *system.ids]))}
    ours, theirs = (np.array([numbers[key] for key in score.ids]) for score in (baseline, system))
    if (
        baseline.words_by_utterance[~np.isin(ours, theirs)].any()
        or system.words_by_utterance[~np.isin(theirs, ours)].any()
    ):
        raise CtcasrError(
            f"{baseline.name} and {system.name} were scored on different utterances, so they cannot be "
            "compared. Give both the same format, or use `join=True`."
        )
    return ours, theirs
