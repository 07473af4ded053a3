"""One-pass search, a label at a time, on the sum of CTC, attention and LM scores (Watanabe et al. 2017)."""

import math
from collections.abc import Callable

import numpy as np

from ctcasr.heads.scorers import END, Beam, best_cells
from ctcasr.search.align import align_words
from ctcasr.search.greedy import GreedyStream
from ctcasr.search.options import DecodeOptions
from ctcasr.search.plan import Plan
from ctcasr.search.results import Hypothesis, Span

_RECOVERY = 3.0
"""What bonuses may yet give back to a hypothesis that is behind the best finished one."""


def best_labels(beam: Beam, width: int, margin: float, longest: int) -> tuple[list[int], float]:
    """The best text of at most `longest` labels, and its score."""
    texts: list[list[int]] = [[]]
    best: tuple[list[int], float] = [], -math.inf
    totals = np.zeros(1)
    for length in range(longest + 1):
        scores = totals[:, None] + beam.scores()
        if length == longest:
            scores[:, END + 1 :] = -math.inf
        parents, labels = best_cells(scores, width, max(scores.max() - margin, best[1] - _RECOVERY))
        for parent in parents[labels == END]:
            if scores[parent, END] > best[1]:
                best = texts[parent], scores[parent, END]
        parents, labels = parents[labels != END], labels[labels != END]
        if not len(labels):
            break
        texts = [[*texts[parent], label] for parent, label in zip(parents, labels.tolist(), strict=True)]
        beam, totals = beam.extended(parents, labels), scores[parents, labels]
    return best


class JointStream:
    """The search needs a whole utterance, so partial results are those of greedy CTC.

    The plan's labels start at the blank, which is column `blank` of the frames.
    """

    def __init__(
        self, plan: Plan, options: DecodeOptions, start: Callable[[np.ndarray], Beam], blank: int
    ) -> None:
        self._blank = blank
        self._plan, self._alphabet, self._options, self._start = plan, plan.alphabet, options, start
        self._greedy = GreedyStream(plan.alphabet)
        self._blocks: list[np.ndarray] = []
        self._first = 0  # of the frames held

    def feed(self, frames: np.ndarray) -> None:
        self._blocks.append(frames := np.roll(frames, -self._blank, 1))
        self._greedy.feed(frames[:, : len(self._alphabet)])

    def partial(self) -> Hypothesis:
        return self._greedy.partial()

    def take(self) -> list[Span]:
        heard = self._greedy.take()
        return list(self._search(heard, heard[-1].end - self._first).words) if heard else []

    def finish(self) -> Hypothesis:
        return self._search(list(self.partial().words), sum(map(len, self._blocks)))

    def _search(self, heard: list[Span], count: int) -> Hypothesis:
        """Use up `count` frames. What CTC `heard` in them bounds the text, so attention cannot run on."""
        if not heard:
            return self.partial()
        held, first = np.concatenate(self._blocks), self._first
        frames, self._blocks, self._first = held[:count], [held[count:]], first + count
        longest = min(count, 10 + sum(len(span.word) + 1 for span in heard) * 3 // 2)
        options = self._options
        labels, score = best_labels(self._start(frames), options.beam, options.beam_margin, longest)
        words = self._alphabet.decode(labels).split()
        places = align_words(frames[:, : len(self._alphabet)], self._alphabet, words, [], spaced=False)
        spans, end = [], first
        for word, place in zip(words, places, strict=True):
            start, end = (first + place.start, first + place.end) if place else (end, end + 1)
            spans.append(Span(word, start, end, place.confidence if place else 0.0))
        return Hypothesis(tuple(self._plan.allowed(spans)), math.nan, math.nan, score)
