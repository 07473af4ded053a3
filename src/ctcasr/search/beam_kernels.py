"""The prefix beam search. Probabilities stay linear, so that adding paths needs no logarithm."""

import math
from typing import Any

import numpy as np

from ctcasr.core.jit import inner, kernel
from ctcasr.search.layout import Graph, Work
from ctcasr.search.trie import OUTSIDE
from ctcasr.search.word_kernels import add_label, end_sentence, look_ahead, start_word

_MIX = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)
_LEAST_BLANK = 1e-38
"""Keeps every prefix possible, whatever a frame rules out."""


@inner
def _mix(key: int, value: int) -> Any:
    mixed = (np.uint64(key) ^ np.uint64(value)) * _MIX
    return (mixed ^ (mixed >> np.uint64(32))) * _MIX


@inner
def _with_character(text: int, code: int) -> int:
    """The hash of a longer text. A space counts only after a word."""
    if code != ord(" "):
        return _mix(text, code << 1) | _ONE
    return _mix(text, code << 1) & ~_ONE if text & _ONE else text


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
def _find(work: Work, count: int, key: int) -> tuple[int, Any]:
    """The candidate with this key, or `count`; and its slot. The table is never cleared: a slot is in use
    only if the candidate that it names points back at it."""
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
def _enter(work: Work, at: int, key: int, slot: int) -> None:
    work.slots[slot] = at
    work.candidates[at].key, work.candidates[at].slot = key, slot


@inner
def _shortlist(graph: Graph, work: Work, row: np.ndarray) -> int:
    """List the labels that are worth trying, the likeliest first."""
    least = np.float32(graph.settings.least_label)
    count, room = 0, len(work.shortlist) - 1
    for label in range(len(row)):
        if row[label] > least and graph.label_starts[label + 1] > graph.label_starts[label]:
            at = count
            while at and row[work.shortlist[at - 1]] < row[label]:
                work.shortlist[at] = work.shortlist[at - 1]
                at -= 1
            work.shortlist[at] = label
            count = min(count + 1, room)
    return count


@inner
def _spell(graph: Graph, work: Work, prefix: Any, label: int) -> None:
    for at in range(graph.label_starts[label], graph.label_starts[label + 1]):
        prefix.recent = (prefix.recent << np.uint64(8)) | np.uint64(graph.symbols[at].code & 0xFF)
    add_label(graph, work.memo, prefix, label)
    prefix.factor = math.exp(
        min(prefix.past + look_ahead(graph, work.memo, prefix) - work.status[0].weight, 600.0)
    )


@inner
def _expand(graph: Graph, work: Work, row: np.ndarray, blank: float, labels: int) -> tuple[int, float]:
    """Make the candidates for the next beam. Returns their number, and the score that they must reach."""
    settings, candidates = graph.settings, work.candidates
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
            cutoff = max(cutoff, _score(same) * settings.beam_ratio)

        for label in work.shortlist[:labels]:
            if total * row[label] * prefix.factor * settings.slack <= cutoff:
                break
            mass = row[label] * (prefix.blank if label == prefix.last else total)
            if mass == 0:
                continue
            text = prefix.text
            for symbol in range(graph.label_starts[label], graph.label_starts[label + 1]):
                text = _with_character(text, graph.symbols[symbol].code)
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
            cutoff = max(cutoff, _score(longer) * settings.beam_ratio)
    return count, cutoff


@inner
def _survivors(work: Work, count: int, cutoff: float, shared: int) -> int:
    """Gather the candidates that reach the cutoff. Of those with the same future and the same last
    `shared` characters, keep only the best; 0 keeps all."""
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
def _select(work: Work, count: int, traces: np.ndarray, row: np.ndarray, blank: float) -> None:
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
def _rescale(work: Work) -> None:
    """Keep the best prefix's probabilities within reach of 1."""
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
def advance(graph: Graph, work: Work, traces: np.ndarray, rows: np.ndarray, shared: int) -> int:
    """Search the frames, until `traces` could run out of room. Returns how many were searched."""
    status = work.status[0]
    if status.frame == 0:
        start_word(graph, work.memo, work.beam[0], work.beam[0].state)
    for frame in range(len(rows)):
        if status.traces + len(work.beam) > len(traces):
            return frame
        row = rows[frame]
        blank = _LEAST_BLANK
        for label in graph.blanks:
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
def end_sentences(graph: Graph, work: Work) -> int:
    """Make a candidate of each text in the beam, with its last word and the sentence end scored.

    Returns their number. `work.scores` gets their totals, relative to `STATUS.acoustic`.
    """
    count = 0
    for index in range(work.status[0].prefixes):
        prefix = work.beam[index]
        key = _mix(_with_character(prefix.text, ord(" ")), 0)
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
