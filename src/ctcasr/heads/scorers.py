"""The parts of a hypothesis's score. Each keeps its state in a row of an array, so a beam is one batch."""

from typing import Protocol

import numpy as np
import torch

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.jit import kernel
from ctcasr.heads.character_lm import CharacterLm
from ctcasr.models.attention import Attention, State
from ctcasr.search.word_scores import (
    PREFIX,
    Graph,
    WordScorer,
    add_label,
    end_sentence,
    look_ahead,
    new_memo,
    start_word,
)

END = 0
"""The blank's column, which scores the end of the text."""
_IMPOSSIBLE = -1e9
_UNKNOWN_LETTER = -10.0
_LEAST = 1e-250
"""Smaller probabilities become zero, as processors are slow on subnormal numbers."""


class Scorer(Protocol):
    def start(self) -> np.ndarray:
        """One row, for the empty text."""

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """What each label would add to each row's log score."""

    def extend(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """New rows, each with one more label."""


class CtcPrefixScorer:
    """The probability of all texts that start with a prefix. One matrix product gives it for every label.

    A row holds forward probabilities divided by its own prefix's, which keeps them in range without logs.
    """

    def __init__(self, log_probs: np.ndarray) -> None:
        self._columns = np.exp(log_probs.T.clip(-70), dtype=float, order="C")
        by_frame = (len(log_probs) + 1,)
        self._row = np.dtype([("blank", "f8", by_frame), ("label", "f8", by_frame), ("last", "i8")])

    def start(self) -> np.ndarray:
        rows = np.zeros(1, self._row)
        rows["blank"] = np.append(1, self._columns[END]).cumprod()
        return rows

    def scores(self, rows: np.ndarray) -> np.ndarray:
        blank, last = rows["blank"], rows["last"]
        either = blank + rows["label"]
        shares = either[:, :-1] @ self._columns.T
        shares[np.arange(len(rows)), last] = (blank[:, :-1] * self._columns[last]).sum(1)
        shares[:, END] = either[:, -1]
        return np.log(shares, out=np.full_like(shares, _IMPOSSIBLE), where=shares > 0)

    def extend(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        starts = (rows["blank"] + rows["label"] * (labels != rows["last"])[:, None])[:, :-1]
        starts = starts / np.maximum((starts * self._columns[labels]).sum(1, keepdims=True), 1e-280)
        longer = np.empty_like(rows)
        longer["last"] = labels
        _extend_prefixes(self._columns, labels, starts, longer["blank"], longer["label"])
        return longer


class AttentionScorer:
    """An attention decoder. A row holds the next label's log-probabilities, and then its state."""

    def __init__(self, head: Attention, encoded: np.ndarray) -> None:
        self._head, self._memory = head, head.remember(torch.tensor(encoded)[:, None], [len(encoded)])
        self._sizes = [head.output.out_features, *(part.shape[1] for part in head.start(self._memory))]

    def start(self) -> np.ndarray:
        return self._step(self._head.start(self._memory), np.array([END]))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, : self._sizes[0]]

    def extend(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self._step(State(*torch.from_numpy(rows).split(self._sizes, 1)[1:]), labels)

    def _step(self, state: State, labels: np.ndarray) -> np.ndarray:
        state = self._head.step(self._memory, state, torch.from_numpy(labels))
        return torch.cat([self._head.log_probs(state.hidden, state.context), *state], 1).numpy()


class LstmScorer:
    """A character LSTM. A row holds its log-probability for each of the model's labels, then its state."""

    def __init__(self, lm: CharacterLm, alphabet: Alphabet) -> None:
        if max(map(len, alphabet.labels)) > 1:
            raise CtcasrError(f"{lm.path} needs a model whose labels are characters. Give an ARPA file.")
        self._network, own = lm.network, lm.alphabet.labels
        folded = list(map(lm.alphabet.fold, alphabet.labels))
        self._unknown = np.array([label not in own for label in folded])
        self._labels = np.array([own.index(label if label in own else " ") for label in folded])
        self._unknown[[at for at, label in enumerate(folded) if not label and at != END]] = True
        shared = lm.alphabet.characters.intersection(folded)
        if 2 * len(shared) < min(len(lm.alphabet.characters), len(alphabet.characters)):
            raise CtcasrError(f"{lm.path} shares few characters with the model. Is its language right?")

    def start(self) -> np.ndarray:
        lstm = self._network.lstm
        empty = np.zeros((1, len(self._labels) + 2 * lstm.num_layers * lstm.hidden_size), np.float32)
        return self.extend(empty, np.array([END]))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, : len(self._labels)]

    def extend(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        kept = torch.from_numpy(rows[:, len(self._labels) :])
        log_probs, memory = self._network.step(torch.from_numpy(self._labels[labels]), kept)
        scores = np.where(self._unknown, np.float32(_UNKNOWN_LETTER), log_probs.numpy()[:, self._labels])
        return np.concatenate([scores, memory.numpy()], 1)


class NgramScorer:
    """The n-gram model, lexicon, hotwords and word bonus, as the CTC search weighs them."""

    def __init__(self, scorer: WordScorer) -> None:
        self._scorer, self._memo = scorer, new_memo()

    def start(self) -> np.ndarray:
        rows = np.zeros(1, PREFIX)
        rows["state"] = self._scorer.lm.start
        _start_words(self._scorer.graph, self._memo, rows)
        return rows

    def scores(self, rows: np.ndarray) -> np.ndarray:
        count = len(self._scorer.alphabet)
        longer = self.extend(rows.repeat(count), np.arange(len(rows) * count) % count)
        return longer["factor"].reshape(-1, count) - rows["factor"][:, None]

    def extend(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        rows = rows.copy()
        _extend_words(self._scorer.graph, self._memo, rows, labels)
        return rows


class Beam:
    """Hypotheses under a weighted sum of scorers."""

    def __init__(self, scorers: list[tuple[float, Scorer]], rows: list[np.ndarray] | None = None) -> None:
        self._scorers, self._rows = scorers, rows or [scorer.start() for _, scorer in scorers]

    def scores(self) -> np.ndarray:
        parts = zip(self._scorers, self._rows, strict=True)
        return np.sum([weight * scorer.scores(rows) for (weight, scorer), rows in parts], 0, float)

    def extended(self, parents: np.ndarray, labels: np.ndarray) -> Beam:
        parts = zip(self._scorers, self._rows, strict=True)
        return Beam(
            self._scorers, [scorer.extend(rows.take(parents, 0), labels) for (_, scorer), rows in parts]
        )

    @staticmethod
    def gathered(beams: list[Beam], chosen: list[int]) -> Beam:
        """The chosen hypotheses, numbered through all the beams."""
        parts = zip(*(beam._rows for beam in beams), strict=True)
        joined = [np.concatenate(rows, dtype=rows[0].dtype, casting="no") for rows in parts]
        return Beam(beams[0]._scorers, [rows.take(chosen, 0) for rows in joined])


def best_cells(totals: np.ndarray, count: int, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of up to `count` of the highest totals that exceed `least`, the best first."""
    flat = totals.ravel()
    cells = np.flatnonzero(flat > least)
    return np.divmod(cells[np.argsort(-flat[cells], kind="stable")[:count]], totals.shape[1])


@kernel
def _extend_prefixes(
    columns: np.ndarray, labels: np.ndarray, starts: np.ndarray, blank: np.ndarray, label: np.ndarray
) -> None:
    """CTC's forward recursion for prefixes with one more label, given when that label may start.

    `columns` is labels by frames. `blank` and `label` get the probability of each prefix after each number
    of frames, by the paths that end in a blank and in its last label.
    """
    for row in range(len(labels)):
        blanks, own = columns[0], columns[labels[row]]
        in_blank = in_label = blank[row, 0] = label[row, 0] = 0.0
        for frame in range(len(own)):
            in_blank = (in_blank + in_label) * blanks[frame]
            in_label = (in_label + starts[row, frame]) * own[frame]
            blank[row, frame + 1] = in_blank = in_blank if in_blank > _LEAST else 0.0
            label[row, frame + 1] = in_label = in_label if in_label > _LEAST else 0.0


@kernel
def _start_words(graph: Graph, memo: np.ndarray, prefixes: np.ndarray) -> None:
    start_word(graph, memo, prefixes[0], prefixes[0].state)


@kernel
def _extend_words(graph: Graph, memo: np.ndarray, prefixes: np.ndarray, labels: np.ndarray) -> None:
    """Add a label to each prefix, or its end for a blank. Its `factor` becomes its weighted log score."""
    for at in range(len(prefixes)):
        prefix, label = prefixes[at], labels[at]
        if label == graph.labels.blanks[0]:
            end_sentence(graph, memo, prefix)
            prefix.factor = prefix.past
        else:
            add_label(graph, memo, prefix, label)
            prefix.factor = prefix.past + look_ahead(graph, memo, prefix)
