"""Searches that ask a network about each hypothesis: the joint CTC/attention search and the transducer's."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.heads.character_lm import CharacterLm
from ctcasr.heads.scorers import (
    END,
    AttentionScorer,
    Beam,
    CtcPrefixScorer,
    LstmScorer,
    NgramScorer,
    Scorer,
    best_cells,
)
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.models.attention import Attention
from ctcasr.models.transducer import CONTEXT, Transducer, joint
from ctcasr.search.align import align_words
from ctcasr.search.ctc import GreedyStream
from ctcasr.search.options import DecodeOptions, Hotwords
from ctcasr.search.results import EMITTED, Hypothesis, Search, Span, Stream, settled, spans
from ctcasr.search.word_scores import WordScorer

CTC_WEIGHT = 0.5
MAX_BEAM = 1000
MOST_LABELS = 8
"""The most labels that a transducer writes at one step. Speech has under one, so this only stops a loop."""
_UNSETTLED_LABELS = 12
"""A transducer's stream holds back this many labels, since later frames may still change them."""
_RECOVERY = 3.0
"""A hypothesis this far behind the best finished one is kept, since bonuses may still put it ahead."""


class HeadSearch(Search):
    """The search for an attention or transducer head, a character LSTM, or both. Threads may share one.

    A head reads `Frames.encoded`, in which each of the encoder's steps is repeated for `emit` frames.
    Without a head, this is the joint search with no attention score.
    """

    def __init__(
        self,
        alphabet: Alphabet,
        options: DecodeOptions,
        head: Attention | Transducer | None = None,
        emit: int = 1,
        lm: LanguageModel | None = None,
        lexicon: Sequence[str] | None = None,
        ctc_weight: float | None = None,
    ) -> None:
        if not isinstance(lm, NgramModel | CharacterLm | None):
            raise CtcasrError("A KenLM binary works with the CTC head alone. Add `ctc_weight=1`.")
        if options.length_norm or options.beam > MAX_BEAM:
            raise CtcasrError(f"This search has no `length_norm`, and a `beam` of at most {MAX_BEAM}.")
        if isinstance(head, Transducer) and ctc_weight:
            raise CtcasrError("A transducer is not joined with CTC. Give a `ctc_weight` of 0 or 1.")
        self.options = replace(options, beam=1) if options.greedy else options
        # The scorers expect the blank in column 0. Some hub models, which have no head, put it elsewhere.
        self._blank = blank = alphabet.blank
        alphabet = Alphabet(alphabet.labels[blank:] + alphabet.labels[:blank], 0)
        self._head, self._emit = head, emit
        self._ctc_weight = 1.0 if head is None else CTC_WEIGHT if ctc_weight is None else ctc_weight
        self._words = WordScorer(alphabet, options, lm if isinstance(lm, NgramModel) else None, lexicon)
        self._letters = LstmScorer(lm, alphabet) if isinstance(lm, CharacterLm) else None

    def with_hotwords(self, hotwords: Hotwords) -> Self:
        """The same search with other hotwords. It shares this one's tables."""
        other = copy.copy(self)
        other.options = self.options.changed(hotwords=hotwords)
        other._words = self._words.with_options(other.options)
        return other

    def begin(self) -> Stream:
        stream: Stream
        if isinstance(self._head, Transducer):
            beam = Beam(self._text_scorers())
            stream = TransducerStream(self._words, self.options, self._head, self._emit, beam)
        else:
            stream = JointStream(self._words, self.options, self._joint_beam, self._blank)
        return self._words.hotwords.respelling(stream)

    def _text_scorers(self) -> list[tuple[float, Scorer]]:
        scorers: list[tuple[float, Scorer]] = [(1.0, NgramScorer(self._words))]
        if self._letters:
            scorers.append((self.options.lm_weight, self._letters))
        return scorers

    def _joint_beam(self, frames: Frames) -> Beam:
        scorers = self._text_scorers()
        if self._ctc_weight:
            scorers.append((self._ctc_weight, CtcPrefixScorer(frames.log_probs)))
        if isinstance(self._head, Attention):
            scorers.append(
                (1 - self._ctc_weight, AttentionScorer(self._head, _encoded(frames)[:: self._emit]))
            )
        return Beam(scorers)


def _encoded(frames: Frames | np.ndarray) -> np.ndarray:
    if not isinstance(frames, Frames) or frames.encoded is None:
        raise CtcasrError("This search needs the encoder's states. Give it the result of Model.frames.")
    return frames.encoded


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
    """One pass, a label at a time, on the sum of CTC, attention and LM scores (Watanabe et al. 2017).

    The search needs a whole utterance, so partial results are those of greedy CTC.
    The word scorer's labels start at the blank, which is column `blank` of the frames.
    """

    def __init__(
        self, words: WordScorer, options: DecodeOptions, start: Callable[[Frames], Beam], blank: int
    ) -> None:
        self._blank = blank
        self._words, self._alphabet, self._options, self._start = words, words.alphabet, options, start
        self._greedy = GreedyStream(words.alphabet)
        self._blocks: list[Frames] = []
        self._first = 0  # the number of the first frame that is held

    def feed(self, frames: Frames | np.ndarray) -> None:
        frames = frames if isinstance(frames, Frames) else Frames(frames)
        self._blocks.append(replace(frames, log_probs=np.roll(frames.log_probs, -self._blank, 1)))
        self._greedy.feed(self._blocks[-1])

    def partial(self) -> Hypothesis:
        return self._greedy.partial()

    def take(self) -> list[Span]:
        greedy = self._greedy.take()
        return list(self._search(greedy, greedy[-1].end - self._first).words) if greedy else []

    def finish(self) -> Hypothesis:
        return self._search(list(self.partial().words), sum(map(len, self._blocks)))

    def _search(self, greedy: list[Span], count: int) -> Hypothesis:
        """Search the first `count` frames and drop them. The greedy words limit the text's length."""
        if not greedy:
            return self.partial()
        encoded = [block.encoded for block in self._blocks if block.encoded is not None]
        log_probs = np.concatenate([block.log_probs for block in self._blocks])
        held, first = Frames(log_probs, np.concatenate(encoded) if encoded else None), self._first
        frames, self._blocks, self._first = held[:count], [held[count:]], first + count
        longest = min(count, 10 + sum(len(span.word) + 1 for span in greedy) * 3 // 2)
        options = self._options
        labels, score = best_labels(self._start(frames), options.beam, options.beam_margin, longest)
        words = self._alphabet.decode(labels).split()
        places = align_words(frames.log_probs, self._alphabet, words)
        timed, end = [], first
        for word, place in zip(words, places, strict=True):
            start, end = (first + place.start, first + place.end) if place else (end, end + 1)
            timed.append(Span(word, start, end, place.confidence if place else 0.0))
        return Hypothesis(tuple(self._words.allowed(timed)), math.nan, math.nan, score)


class _Path(NamedTuple):
    score: float
    labels: tuple[int, ...]
    """The first `CONTEXT` labels are only the prediction network's context, and not part of the result."""
    marks: tuple[tuple[int, int, int, float], ...]
    """A record of `EMITTED` for each label of the result."""


class TransducerStream:
    """A transducer's beam search, a step of the encoder at a time. A beam of one is the greedy search."""

    def __init__(
        self, words: WordScorer, options: DecodeOptions, head: Transducer, emit: int, beam: Beam
    ) -> None:
        self._words, self._alphabet, self._options = words, words.alphabet, options
        self._head, self._emit = head, emit
        self._paths, self._beam = [_Path(0.0, (END,) * CONTEXT, ())], beam
        self._frame = 0

    def feed(self, frames: Frames | np.ndarray) -> None:
        steps = range(-self._frame % self._emit, len(frames), self._emit)
        projected = self._head.hear(torch.from_numpy(_encoded(frames)[list(steps)]))
        for frame, values in zip(steps, projected, strict=True):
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
        return self._words.allowed(spans(self._alphabet, emitted[:count]))

    def finish(self) -> Hypothesis:
        ends = self._beam.scores()[:, END]
        ended = [path._replace(score=path.score + end) for path, end in zip(self._paths, ends, strict=True)]
        return self._hypothesis(max(ended))

    def _step(self, encoded: torch.Tensor, frame: int) -> None:
        """Let each path write any number of labels, and then the blank."""
        head, width, margin = self._head, self._options.beam, self._options.beam_margin
        paths, beams, count = self._paths, [self._beam], 0
        # For each text that has written the blank: its summed score, its best path, and that path's row.
        moved: dict[tuple[int, ...], tuple[float, _Path, int]] = {}
        for written in range(MOST_LABELS + 1):
            predicted = head.predict(torch.from_numpy(np.array([path.labels[-CONTEXT:] for path in paths])))
            log_probs = joint(encoded, predicted, head.output.weight, head.output.bias).numpy()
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
        return Hypothesis(tuple(self._words.allowed(words)), math.nan, math.nan, path.score)
