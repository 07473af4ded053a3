"""The exact CTC log-probabilities of many label sequences under one matrix of frames.

The sequences are sorted, and the forward recursion runs once for each distinct prefix.
"""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ctcasr.core.jit import inner, kernel

_FLOORS = (-120.0, -650.0, -5000.0, -math.inf)
"""Paths whose log-probability falls below a floor are dropped. A low score is tried again with the next.

The first two floors are within the range of plain probabilities, which need no `exp` or `log`.
"""
_LEAST_PLAIN = -700.0
_MARGIN = 32.0
"""Each cell drops less than the floor, so a score this far above it is off by under 1e-4 for 7e9 cells."""
BLANK, EITHER = 0, 1
"""A prefix has two rows: its probability after each frame if that frame is a blank, and in any case."""


def ctc_log_probs(log_probs: np.ndarray, sequences: Sequence[list[int]], blank: int = 0) -> np.ndarray:
    """The natural log of the summed probability of all paths that spell each sequence.

    `log_probs` is frames by labels, normalised. A sequence that cannot fit in the frames gets `-inf`.
    """
    scores = np.full(len(sequences), -math.inf)
    waiting = np.array(sorted(range(len(sequences)), key=sequences.__getitem__), np.int64)
    for floor in _FLOORS:
        if len(waiting):
            scores[waiting] = _above(floor, log_probs, [sequences[i] for i in waiting], blank)
            waiting = waiting[scores[waiting] < floor + _MARGIN]
    return scores


def _above(floor: float, log_probs: np.ndarray, sequences: list[list[int]], blank: int) -> np.ndarray:
    """The scores of sorted sequences, without the paths that ever fall below `floor`."""
    lengths = np.array(list(map(len, sequences)))
    starts = np.append(0, np.cumsum(lengths))
    labels = np.fromiter(chain.from_iterable(sequences), np.int64, starts[-1])
    shared = np.zeros(len(sequences), np.int64)
    _shared_lengths(labels, starts, shared)

    used = np.flatnonzero(np.bincount(labels, minlength=log_probs.shape[1]))
    columns = np.zeros(log_probs.shape[1], np.int64)
    columns[used] = np.arange(1, len(used) + 1)
    frames = np.ascontiguousarray(log_probs[:, np.append(blank, used)].T, np.float64)

    # Only the prefixes where sequences part are needed again. The others take turns in slots 0 and 1.
    forks = np.unique(shared)
    slots = np.arange(lengths.max() + 1) % 2
    slots[forks] = np.arange(2, len(forks) + 2)
    rows = np.empty((len(forks) + 2, 2, len(log_probs) + 1))
    ranges = np.zeros((len(rows), 2), np.int64)
    silence = np.append(0.0, np.cumsum(frames[0]))
    ranges[slots[0], 1] = np.count_nonzero(silence > floor)

    logs = floor < _LEAST_PLAIN
    if not logs:
        frames, silence, floor = np.exp(frames), np.exp(silence), math.exp(floor)
    rows[slots[0]] = silence
    scores = np.full(len(sequences), -math.inf)
    _forward(frames, columns[labels], starts, shared, slots, rows, ranges, floor, logs, scores)
    return scores


@inner
def _add(a: float, b: float, logs: bool) -> float:
    if not logs:
        return a + b
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > high - 37 else high


@inner
def _times(a: float, b: float, logs: bool) -> float:
    return a + b if logs else a * b


@inner
def _extend(
    parent: np.ndarray,
    first: int,
    last: int,
    label: np.ndarray,
    blank: np.ndarray,
    child: np.ndarray,
    floor: float,
    logs: bool,
) -> tuple[int, int]:
    """Fill the rows of a prefix from `parent[first:last]`, and return the range that is above `floor`."""
    zero = -math.inf if logs else 0.0
    in_label = either = zero
    start = stop = 0
    for t in range(first, len(blank)):
        at = np.uint64(t)
        entering = parent[at] if t < last else zero
        in_label = _times(_add(in_label, entering, logs), label[at], logs)
        in_blank = _times(either, blank[at], logs)
        either = _add(in_label, in_blank, logs)
        child[BLANK, at + np.uint64(1)] = in_blank
        child[EITHER, at + np.uint64(1)] = either
        if either > floor:
            start, stop = start or t + 1, t + 2
        elif t >= last:
            break
    return start, stop


@kernel
def _forward(
    frames: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    shared: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    ranges: np.ndarray,
    floor: float,
    logs: bool,
    scores: np.ndarray,
) -> None:
    """Score each sequence `labels[starts[i]:starts[i + 1]]`, which shares `shared[i]` labels with the last.

    `frames` is labels by time with the blank first, as probabilities or, with `logs`, their logarithms.
    The prefix of length `n` is kept in `rows[slots[n]]`, valid within `ranges[slots[n]]`; the empty one
    is given. A sequence whose paths all fall below `floor` keeps the score that it has.
    """
    end = frames.shape[1]
    for i in range(len(shared)):
        length = starts[i + 1] - starts[i]
        for depth in range(shared[i], length):
            at = starts[i] + depth
            old, new = slots[depth], slots[depth + 1]
            first, last = ranges[old, 0], ranges[old, 1]
            parent = rows[old, BLANK if depth and labels[at] == labels[at - 1] else EITHER]
            if logs:  # The call is written twice, so that each loop is compiled without this test.
                alive = _extend(parent, first, last, frames[labels[at]], frames[0], rows[new], floor, True)
            else:
                alive = _extend(parent, first, last, frames[labels[at]], frames[0], rows[new], floor, False)
            ranges[new, 0], ranges[new, 1] = alive
        if ranges[slots[length], 1] > end:
            total = rows[slots[length], EITHER, end]
            scores[i] = total if logs else math.log(total)


@kernel
def _shared_lengths(labels: np.ndarray, starts: np.ndarray, shared: np.ndarray) -> None:
    """How many labels each sequence has in common with the start of the one before it."""
    for i in range(1, len(shared)):
        before, here = starts[i - 1], starts[i]
        most, count = min(here - before, starts[i + 1] - here), 0
        while count < most and labels[before + count] == labels[here + count]:
            count += 1
        shared[i] = count
