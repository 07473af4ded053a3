"""The best label of each frame, with repeats merged and blanks dropped."""

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import Frames
from ctcasr.search.results import EMITTED, Hypothesis, Span, probabilities, settled, spans


class GreedyStream:
    """Holds the best label of each frame, and its probability, until its word is taken."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._spells = np.fromiter(map(bool, alphabet.labels), bool)
        self._labels, self._peaks = [np.zeros(0, int)], [np.zeros(0, np.float32)]
        self._first = 0  # The number of the first frame that is held.
        self._score = 0.0

    def feed(self, frames: Frames | np.ndarray) -> None:
        rows = probabilities(frames, self._alphabet)
        self._labels.append(rows.argmax(axis=1))
        self._peaks.append(rows[np.arange(len(rows)), self._labels[-1]])
        self._score += float(np.log(self._peaks[-1], dtype=float).sum())

    def take(self) -> list[Span]:
        emitted = self._emitted()
        count = settled(self._alphabet, emitted)
        if count:
            used = int(emitted["start"][count]) - self._first
            self._labels, self._peaks = [self._labels[0][used:]], [self._peaks[0][used:]]
            self._first += used
        return spans(self._alphabet, emitted[:count])

    def finish(self) -> Hypothesis:
        return Hypothesis(tuple(spans(self._alphabet, self._emitted())), self._score, 0.0, self._score)

    partial = finish

    def _emitted(self) -> np.ndarray:
        labels, peaks = np.concatenate(self._labels), np.concatenate(self._peaks)
        self._labels, self._peaks = [labels], [peaks]
        edges = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
        starts = edges[:-1]
        runs = np.empty(len(starts), EMITTED)
        runs["label"], runs["peak"] = labels[starts], np.maximum.reduceat(peaks, starts)
        runs["start"], runs["end"] = starts + self._first, edges[1:] + self._first
        return runs.compress(self._spells[runs["label"]])
