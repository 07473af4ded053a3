"""A transducer's search, a step of the encoder at a time. A beam of one is the greedy search."""

import math
from typing import NamedTuple

import numpy as np
import torch

from ctcasr.heads.scorers import END, Beam, best_cells
from ctcasr.models.transducer import CONTEXT, Transducer, joint
from ctcasr.search.options import DecodeOptions
from ctcasr.search.plan import Plan
from ctcasr.search.results import EMITTED, Hypothesis, Span, settled, spans

MOST_LABELS = 8
"""At one step. Speech has under one a step, so this only stops a loop."""
_UNSETTLED_LABELS = 12


class _Path(NamedTuple):
    score: float
    labels: tuple[int, ...]
    """After `CONTEXT` labels that are not, or no longer, part of the result."""
    marks: tuple[tuple[int, int, int, float], ...]
    """A record of `EMITTED` for each label of the result."""


class TransducerStream:
    """Each frame holds the CTC columns and then the encoder's values, which repeat for `emit` frames."""

    def __init__(self, plan: Plan, options: DecodeOptions, head: Transducer, emit: int, beam: Beam) -> None:
        self._plan, self._alphabet, self._options = plan, plan.alphabet, options
        self._head, self._emit = head, emit
        self._paths, self._beam = [_Path(0.0, (END,) * CONTEXT, ())], beam
        self._frame = 0

    def feed(self, frames: np.ndarray) -> None:
        own = range(-self._frame % self._emit, len(frames), self._emit)
        heard = self._head.hear(torch.from_numpy(frames[list(own), len(self._alphabet) :]))
        for frame, values in zip(own, heard, strict=True):
            self._step(values, self._frame + frame)
        self._frame += len(frames)

    def partial(self) -> Hypothesis:
        return self._hypothesis(self._paths[0])

    def take(self) -> list[Span]:
        best = self._paths[0]
        emitted = np.array(list(best.marks[:-_UNSETTLED_LABELS]), EMITTED)
        count = settled(self._alphabet, emitted)
        taken = best.labels[: CONTEXT + count]
        kept = [at for at, path in enumerate(self._paths) if path.labels[: len(taken)] == taken]
        paths = [self._paths[at] for at in kept]
        self._paths = [_Path(path.score, path.labels[count:], path.marks[count:]) for path in paths]
        self._beam = Beam.gathered([self._beam], kept)
        return self._plan.allowed(spans(self._alphabet, emitted[:count]))

    def finish(self) -> Hypothesis:
        ends = self._beam.scores()[:, END]
        ended = [path._replace(score=path.score + end) for path, end in zip(self._paths, ends, strict=True)]
        return self._hypothesis(max(ended))

    def _step(self, heard: torch.Tensor, frame: int) -> None:
        """Let each path write any number of labels, and then the blank."""
        head, width, margin = self._head, self._options.beam, self._options.beam_margin
        paths, beams, count = self._paths, [self._beam], 0
        moved: dict[tuple[int, ...], tuple[float, _Path, int]] = {}  # the sum, the best path, and its row
        for written in range(MOST_LABELS + 1):
            predicted = head.predict(torch.from_numpy(np.array([path.labels[-CONTEXT:] for path in paths])))
            log_probs = joint(heard, predicted, head.output.weight, head.output.bias).numpy()
            totals = np.array([path.score for path in paths])[:, None] + log_probs
            for row, (path, score) in enumerate(zip(paths, totals[:, END].tolist(), strict=True), count):
                total, best, best_row = moved.get(path.labels, (-math.inf, path, row))
                best, best_row = (path, row) if score > total else (best, best_row)
                moved[path.labels] = np.logaddexp(total, score), best, best_row
            count += len(paths)
            ranked = sorted(moved.values(), key=lambda each: -each[0])[:width]
            least = max(ranked[0][0] - margin, ranked[-1][0] if len(ranked) == width else -math.inf)
            totals += beams[-1].scores()
            totals[:, END] = -math.inf
            parents, labels = best_cells(totals, width, max(least, totals.max() - margin))
            if not len(labels) or written == MOST_LABELS:
                break
            if width == 1:  # greedy: a label that beats the blank is written
                moved.clear()
            paths = [
                _Path(
                    totals[at, label],
                    (*paths[at].labels, label),
                    (*paths[at].marks, (label, frame, frame + self._emit, math.exp(log_probs[at, label]))),
                )
                for at, label in zip(parents.tolist(), labels.tolist(), strict=True)
            ]
            beams.append(beams[-1].extended(parents, labels))
        ranked = [each for each in ranked if each[0] >= ranked[0][0] - margin]
        self._paths = [path._replace(score=total) for total, path, _ in ranked]
        self._beam = Beam.gathered(beams, [row for _, _, row in ranked])

    def _hypothesis(self, path: _Path) -> Hypothesis:
        words = spans(self._alphabet, np.array(list(path.marks), EMITTED))
        return Hypothesis(tuple(self._plan.allowed(words)), math.nan, math.nan, path.score)
