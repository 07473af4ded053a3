"""One beam search in progress: its memory, and the way from its prefixes back to words."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ctcasr.core.types import Frames
from ctcasr.search import beam_kernels as kernels
from ctcasr.search.layout import PREFIX, STATUS, TRACE, Work, new_memo
from ctcasr.search.results import EMITTED, Hypothesis, Span, probabilities, settled, spans

if TYPE_CHECKING:
    from ctcasr.search.plan import Plan

_MAX_LABELS = 32
"""Tried at one frame."""
_SHARED_ENDING = 4
"""Only prefixes that end in this many equal characters are rivals, since only they are timed alike."""


class BeamStream:
    """With `recombine`, only the best text is sure to survive: rivals with the same future are dropped."""

    def __init__(self, plan: Plan, recombine: bool) -> None:
        self._plan = plan
        beam, labels = plan.options.beam, min(len(plan.alphabet), _MAX_LABELS)
        self._shared = _SHARED_ENDING if recombine else 0
        room = beam * (labels + 1)
        self._work = Work(
            status=np.zeros(1, STATUS),
            beam=np.zeros(beam, PREFIX),
            candidates=np.empty(room, PREFIX),
            slots=np.zeros(1 << room.bit_length(), np.int32),
            scores=np.empty(room),
            shortlist=np.empty(labels + 1, np.int32),
            memo=new_memo(),
        )
        self._traces = np.empty(8192 + 8 * beam, TRACE)
        self._status = self._work.status[0]
        self._status["prefixes"] = 1
        empty = self._work.beam[0]
        empty["blank"] = empty["factor"] = 1
        empty["state"], empty["last"], empty["trace"] = plan.lm.start, plan.graph.blanks[0], -1
        self._taken_length = 0

    def feed(self, frames: Frames | np.ndarray) -> None:
        rows = probabilities(frames, self._plan.alphabet)
        while len(rows):
            rows = rows[kernels.advance(self._plan.graph, self._work, self._traces, rows, self._shared) :]
            if len(rows):
                self._keep(self._users() > 0)

    def partial(self) -> Hypothesis:
        return self._hypothesis(self._work.beam[0])

    def take(self) -> list[Span]:
        users = self._users()
        shared = np.flatnonzero(users == self._status["prefixes"])
        emitted = self._emitted(int(shared.max(initial=-1)))
        count = settled(self._plan.alphabet, emitted)
        users[shared[:count]] = 0
        self._keep(users > 0)
        words = self._words(emitted[:count])
        self._taken_length += sum(len(span.word) + 1 for span in words)
        return words

    def finish(self) -> Hypothesis:
        return self.finish_nbest(1)[0]

    def finish_nbest(self, count: int) -> list[Hypothesis]:
        """Up to `count` distinct texts, the best first."""
        scores = self._work.scores[: kernels.end_sentences(self._plan.graph, self._work)]
        found: dict[str, Hypothesis] = {}
        for at in np.argsort(-scores, kind="stable"):
            if (
                found
                and scores[at] == -math.inf
                or len(found) == count
                and not self._plan.options.length_norm
            ):
                break
            hypothesis = self._hypothesis(self._work.candidates[at])
            found.setdefault(hypothesis.text, hypothesis)
        return sorted(found.values(), key=lambda hypothesis: -hypothesis.score)[:count]

    def _hypothesis(self, prefix: np.void) -> Hypothesis:
        words = self._words(self._emitted(int(prefix["trace"])))
        acoustic = math.log(prefix["blank"] + prefix["label"]) + float(self._status["acoustic"])
        score = acoustic + float(prefix["past"])
        if self._plan.options.length_norm:
            score /= max(self._taken_length + sum(len(span.word) + 1 for span in words) - 1, 1)
        return Hypothesis(tuple(words), acoustic, float(prefix["lm"]), score)

    def _emitted(self, last: int) -> np.ndarray:
        path = np.empty(last + 1, EMITTED)
        return path[kernels.trace_back(self._traces, last, path) :]

    def _words(self, emitted: np.ndarray) -> list[Span]:
        return self._plan.allowed(spans(self._plan.alphabet, emitted))

    def _users(self) -> np.ndarray:
        """For each trace, how many prefixes of the beam it belongs to."""
        last = self._work.beam["trace"][: self._status["prefixes"]]
        users = np.bincount(last[last >= 0], minlength=self._status["traces"])
        kernels.count_users(self._traces, users)
        return users

    def _keep(self, wanted: np.ndarray) -> None:
        """Drop the other traces, and leave at least as much free room as is in use."""
        kept = self._traces.take(np.flatnonzero(wanted))
        numbers = np.append(np.where(wanted, wanted.cumsum() - 1, -1), -1)
        kept["parent"] = numbers[kept["parent"]]
        last = self._work.beam["trace"][: self._status["prefixes"]]
        last[:] = numbers[last]
        if 2 * (len(kept) + len(self._work.beam)) > len(self._traces):
            self._traces = np.empty(2 * len(self._traces), TRACE)
        self._traces[: len(kept)] = kept
        self._status["traces"] = len(kept)
