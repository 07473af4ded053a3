"""The CTC prefix beam search. Probabilities stay linear, so that adding paths needs no logarithm."""

import math
from typing import Any, NamedTuple

import numpy as np

from ctcasr.core.jit import inner, kernel
from ctcasr.core.types import Frames
from ctcasr.search.results import EMITTED, Hypothesis, Span, probabilities, settled, spans
from ctcasr.search.spelling import BREAK, DECIMAL_MARK, FIGURE, JOINER
from ctcasr.search.vocabulary import OUTSIDE, SPACE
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

_MAX_LABELS, _MAX_LABELS_FOR_HOTWORDS = 32, 128
"""The most labels that are tried at one frame. In written text, many are variants of the same letters."""
_SHARED_ENDING = 4
"""Prefixes are recombined only if they end in this many equal characters, and so have the same timing."""
_LEAST_BLANK = 1e-38
"""The blank always has this probability, so that a frame of zeros cannot empty the beam."""
_MIX = np.uint64(0x9E3779B97F4A7C15)
_IN_WORD, _IN_NUMBER = np.uint64(1), np.uint64(2)

TRACE = np.dtype([*EMITTED.descr, ("parent", "i4")])
"""A label of some prefix, with its frames and probability. A parent precedes its children, or is -1."""
STATUS = np.dtype(
    [("prefixes", "i8"), ("traces", "i8"), ("frame", "i8"), ("acoustic", "f8"), ("weight", "f8")]
)
"""The counts of a search, and the logs of the two scales that its prefixes' scores are relative to."""


class Buffers(NamedTuple):
    """Everything that one search changes."""

    status: np.ndarray
    beam: np.ndarray
    """The best prefix is first."""
    candidates: np.ndarray
    slots: np.ndarray
    scores: np.ndarray
    shortlist: np.ndarray
    memo: np.ndarray


class BeamSearch(WordScorer):
    def stream(self, recombine: bool) -> BeamStream:
        return BeamStream(self, recombine)


class BeamStream:
    """One search in progress.

    With `recombine`, of the prefixes that will score alike from here on only the best is kept, which suits a
    search for the best text but not one for an N-best list.
    """

    def __init__(self, scorer: WordScorer, recombine: bool) -> None:
        self._scorer = scorer
        is_wide = scorer.alphabet.is_written and scorer.options.hotwords
        labels = min(len(scorer.alphabet), _MAX_LABELS_FOR_HOTWORDS if is_wide else _MAX_LABELS)
        beam = scorer.options.beam
        self._shared = _SHARED_ENDING if recombine else 0
        room = beam * (labels + 1)
        self._work = Buffers(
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
        empty["state"], empty["last"], empty["trace"] = scorer.lm.start, scorer.graph.labels.blanks[0], -1
        self._taken_length = 0

    def feed(self, frames: Frames | np.ndarray) -> None:
        rows = probabilities(frames, self._scorer.alphabet)
        while len(rows):
            rows = rows[advance(self._scorer.graph, self._work, self._traces, rows, self._shared) :]
            if len(rows):
                self._keep(self._users() > 0)

    def partial(self) -> Hypothesis:
        return self._hypothesis(self._work.beam[0])

    def take(self) -> list[Span]:
        users = self._users()
        shared = np.flatnonzero(users == self._status["prefixes"])
        emitted = self._emitted(int(shared.max(initial=-1)))
        count = settled(self._scorer.alphabet, emitted)
        users[shared[:count]] = 0
        self._keep(users > 0)
        words = self._words(emitted[:count])
        self._taken_length += sum(len(span.word) + (not span.attached) for span in words)
        return words

    def finish(self) -> Hypothesis:
        return self.finish_nbest(1)[0]

    def finish_nbest(self, count: int) -> list[Hypothesis]:
        """Up to `count` distinct texts, the best first."""
        scores = self._work.scores[: end_sentences(self._scorer.graph, self._work)]
        found: dict[str, Hypothesis] = {}
        for at in np.argsort(-scores, kind="stable"):
            if (
                found
                and scores[at] == -math.inf
                or len(found) == count
                and not self._scorer.options.length_norm
            ):
                break
            hypothesis = self._hypothesis(self._work.candidates[at])
            found.setdefault(hypothesis.text, hypothesis)
        return sorted(found.values(), key=lambda hypothesis: -hypothesis.score)[:count]

    def _hypothesis(self, prefix: np.void) -> Hypothesis:
        words = self._words(self._emitted(int(prefix["trace"])))
        acoustic = math.log(prefix["blank"] + prefix["label"]) + float(self._status["acoustic"])
        score = acoustic + float(prefix["past"])
        if self._scorer.options.length_norm:
            score /= max(
                self._taken_length + sum(len(span.word) + (not span.attached) for span in words) - 1, 1
            )
        return Hypothesis(tuple(words), acoustic, float(prefix["lm"]), score)

    def _emitted(self, last: int) -> np.ndarray:
        path = np.empty(last + 1, EMITTED)
        return path[trace_back(self._traces, last, path) :]

    def _words(self, emitted: np.ndarray) -> list[Span]:
        return self._scorer.allowed(spans(self._scorer.alphabet, emitted))

    def _users(self) -> np.ndarray:
        """For each trace, how many prefixes of the beam it belongs to."""
        last = self._work.beam["trace"][: self._status["prefixes"]]
        users = np.bincount(last[last >= 0], minlength=self._status["traces"])
        count_users(self._traces, users)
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


@inner
def _mix(key: int, value: int) -> Any:
    mixed = (np.uint64(key) ^ np.uint64(value)) * _MIX
    return (mixed ^ (mixed >> np.uint64(32))) * _MIX


@inner
def _with_character(text: int, code: int, kind: int) -> int:
    """The hash of a longer text. Its two lowest bits say whether it ends in a word, and in a figure.

    Texts that differ only in case, or in the spaces and punctuation between words, get the same hash. Their
    probabilities are thus added, they take one place in the beam, and the likeliest of them is written.
    """
    ends_word = code == SPACE or (kind == DECIMAL_MARK and not text & _IN_NUMBER)
    if (ends_word or kind == JOINER) and not text & _IN_WORD:
        return text
    longer = _mix(text, (SPACE if ends_word else code) << 2) & ~(_IN_WORD | _IN_NUMBER)
    if ends_word:
        return longer
    return longer | _IN_WORD | _IN_NUMBER if kind == FIGURE else longer | _IN_WORD


@inner
def _score(prefix: Any) -> float:
    return (prefix.blank + prefix.label) * prefix.factor


@inner
def _largest(values: np.ndarray, count: int, rank: int) -> float:
    """The value that a descending sort of `values[:count]` would put at `rank`. It reorders them."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


@inner
def _find(work: Buffers, count: int, key: int) -> tuple[int, Any]:
    """The candidate with this key, or `count` if there is none, and its slot in the hash table.

    The table is never cleared. A slot is in use only if the candidate that it names points back at it.
    """
    mask = len(work.slots) - 1
    slot = np.int64(key >> np.uint64(32)) & mask
    at = work.slots[slot]
    while at < count and work.candidates[at].slot == slot:
        if work.candidates[at].key == key:
            return at, slot
        slot = (slot + 1) & mask
        at = work.slots[slot]
    return count, slot


@inner
def _enter(work: Buffers, at: int, key: int, slot: int) -> None:
    work.slots[slot] = at
    work.candidates[at].key, work.candidates[at].slot = key, slot


@inner
def _shortlist(graph: Graph, work: Buffers, row: np.ndarray) -> int:
    """List the labels that are worth trying, the likeliest first."""
    least = np.float32(graph.weights.least_label)
    count, room = 0, len(work.shortlist) - 1
    for label in range(len(row)):
        if row[label] > least and graph.labels.starts[label + 1] > graph.labels.starts[label]:
            at = count
            while at and row[work.shortlist[at - 1]] < row[label]:
                work.shortlist[at] = work.shortlist[at - 1]
                at -= 1
            work.shortlist[at] = label
            count = min(count + 1, room)
    return count


@inner
def _spell(graph: Graph, work: Buffers, prefix: Any, label: int) -> None:
    for at in range(graph.labels.starts[label], graph.labels.starts[label + 1]):
        prefix.recent = (prefix.recent << np.uint64(8)) | np.uint64(graph.labels.symbols[at].code & 0xFF)
    add_label(graph, work.memo, prefix, label)
    prefix.factor = math.exp(
        min(prefix.past + look_ahead(graph, work.memo, prefix) - work.status[0].weight, 600.0)
    )


@inner
def _expand(graph: Graph, work: Buffers, row: np.ndarray, blank: float, labels: int) -> tuple[int, float]:
    """Make the candidates for the next beam. Returns their number, and the score that they must reach."""
    weights, candidates = graph.weights, work.candidates
    count, cutoff = 0, 0.0
    for index in range(work.status[0].prefixes):
        prefix = work.beam[index]
        total = prefix.blank + prefix.label
        ends_blank, ends_label = total * blank, prefix.label * row[prefix.last]
        if (ends_blank + ends_label) * prefix.factor > cutoff:
            key = _mix(prefix.text, prefix.last)
            at, slot = _find(work, count, key)
            if at == count:
                candidates[at] = prefix
                _enter(work, at, key, slot)
                candidates[at].blank = candidates[at].label = 0.0
                count += 1
            same = candidates[at]
            if ends_blank + ends_label > same.label:
                same.trace, same.fresh = prefix.trace, False
            same.blank += ends_blank
            same.label += ends_label
            cutoff = max(cutoff, _score(same) * weights.beam_ratio)

        for label in work.shortlist[:labels]:
            if total * row[label] * prefix.factor * weights.slack <= cutoff:
                break
            mass = row[label] * (prefix.blank if label == prefix.last else total)
            if mass == 0:
                continue
            text = prefix.text
            for symbol in graph.labels.symbols[graph.labels.starts[label] : graph.labels.starts[label + 1]]:
                text = _with_character(text, symbol.code, symbol.kind)
            key = _mix(text, label)
            at, slot = _find(work, count, key)
            longer = candidates[at]
            if at == count:
                candidates[at] = prefix
                _spell(graph, work, longer, label)
                if mass * longer.factor <= cutoff:
                    continue
                _enter(work, at, key, slot)
                longer.text, longer.last, longer.blank, longer.label = text, label, 0.0, 0.0
                count += 1
            if mass > longer.blank + longer.label:
                longer.trace, longer.fresh = prefix.trace, True
            longer.label += mass
            cutoff = max(cutoff, _score(longer) * weights.beam_ratio)
    return count, cutoff


@inner
def _survivors(work: Buffers, count: int, cutoff: float, shared: int) -> int:
    """Move the candidates that reach the cutoff to the front, and return their number.

    Of those with the same states and the same last `shared` characters only the best stays. 0 keeps all.
    """
    candidates, kept = work.candidates, 0
    for index in range(count):
        prefix = candidates[index]
        score = _score(prefix)
        if score < cutoff:
            continue
        at, key, slot = kept, np.uint64(0), 0
        if shared:
            spelling = prefix.node if prefix.node != OUTSIDE else ~prefix.context
            key = _mix(_mix(0, prefix.recent << np.uint64(64 - 8 * shared)), (prefix.state << 32) + spelling)
            key = _mix(key, (prefix.hot << 32) + prefix.last)
            at, slot = _find(work, kept, key)
        if at == kept or score > work.scores[at]:
            candidates[at], work.scores[at] = prefix, score
            _enter(work, at, key, slot)
            kept += at == kept
    return kept


@inner
def _select(work: Buffers, count: int, traces: np.ndarray, row: np.ndarray, blank: float) -> None:
    """Make the best candidates the beam, and note the frames of their last labels."""
    status, beam = work.status[0], work.beam
    cutoff = _largest(work.scores, count, len(beam) - 1) if count > len(beam) else 0.0
    ties = len(beam)
    for at in range(count if count > len(beam) else 0):
        ties -= work.scores[at] > cutoff
    kept, best, best_score = 0, 0, 0.0
    for at in range(count):
        prefix = work.candidates[at]
        score = _score(prefix)
        ties -= score == cutoff
        if score < cutoff or (score == cutoff and ties < 0):
            continue
        peak = row[prefix.last]
        if prefix.fresh:
            trace = traces[status.traces]
            trace.label, trace.start, trace.end, trace.peak = (
                prefix.last,
                status.frame,
                status.frame + 1,
                peak,
            )
            trace.parent, prefix.trace = prefix.trace, status.traces
            status.traces += 1
        elif peak > blank and prefix.trace >= 0 and traces[prefix.trace].end == status.frame:
            traces[prefix.trace].end += 1
            traces[prefix.trace].peak = max(peak, traces[prefix.trace].peak)
        if score > best_score:
            best, best_score = kept, score
        beam[kept] = prefix
        kept += 1
    status.prefixes = kept
    work.candidates[0] = beam[best]
    beam[best] = beam[0]
    beam[0] = work.candidates[0]


@inner
def _rescale(work: Buffers) -> None:
    """Scale the beam so that the best prefix's probabilities stay near 1, and none underflows."""
    status, best = work.status[0], work.beam[0]
    acoustic, factor = best.blank + best.label, best.factor
    if not (1e-9 < acoustic < 1e9 and 1e-9 < factor < 1e9):
        status.acoustic += math.log(acoustic)
        status.weight += math.log(factor)
        for at in range(status.prefixes):
            work.beam[at].blank /= acoustic
            work.beam[at].label /= acoustic
            work.beam[at].factor /= factor


@kernel
def advance(graph: Graph, work: Buffers, traces: np.ndarray, rows: np.ndarray, shared: int) -> int:
    """Search the frames, until `traces` could run out of room. Returns how many were searched."""
    status = work.status[0]
    if status.frame == 0:
        start_word(graph, work.memo, work.beam[0], work.beam[0].state)
    for frame in range(len(rows)):
        if status.traces + len(work.beam) > len(traces):
            return frame
        row = rows[frame]
        blank = _LEAST_BLANK
        for label in graph.labels.blanks:
            blank += row[label] if label < len(row) else 0.0
        labels = _shortlist(graph, work, row)
        if labels:
            count, cutoff = _expand(graph, work, row, blank, labels)
            _select(work, _survivors(work, count, cutoff, shared), traces, row, blank)
        else:
            for at in range(status.prefixes):
                prefix = work.beam[at]
                prefix.blank = (prefix.blank + prefix.label) * blank
                prefix.label *= row[prefix.last]
        _rescale(work)
        status.frame += 1
    return len(rows)


@kernel
def end_sentences(graph: Graph, work: Buffers) -> int:
    """Make a candidate of each text in the beam, with its last word and the sentence end scored.

    Returns their number. `work.scores` gets their totals, relative to `STATUS.acoustic`.
    """
    count = 0
    for index in range(work.status[0].prefixes):
        prefix = work.beam[index]
        key = _mix(_with_character(prefix.text, SPACE, BREAK), 0)
        at, slot = _find(work, count, key)
        ended, mass = work.candidates[at], prefix.blank + prefix.label
        if at == count:
            work.candidates[at] = prefix
            _enter(work, at, key, slot)
            end_sentence(graph, work.memo, ended)
            count += 1
        else:
            ended.trace = prefix.trace if mass > ended.blank + ended.label else ended.trace
            ended.label += mass
        work.scores[at] = math.log(ended.blank + ended.label) + ended.past
    return count


@kernel
def trace_back(traces: np.ndarray, last: int, path: np.ndarray) -> int:
    """Copy the traces that lead to `last` to the end of `path`. Returns where they start.

    A label that lasted longer for another prefix is cut where its successor starts.
    """
    start, limit = len(path), 1 << 62
    while last >= 0:
        start -= 1
        trace, copy = traces[last], path[start]
        copy.label, copy.start, copy.end, copy.peak = (
            trace.label,
            trace.start,
            min(trace.end, limit),
            trace.peak,
        )
        last, limit = trace.parent, trace.start
    return start


@kernel
def count_users(traces: np.ndarray, users: np.ndarray) -> None:
    """Add to each trace's count of prefixes those of its descendants."""
    for at in range(len(users) - 1, -1, -1):
        if traces[at].parent >= 0:
            users[traces[at].parent] += users[at]
