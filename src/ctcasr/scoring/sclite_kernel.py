"""sclite's alignment of two word networks, which is compiled unless the job is small.

A network is a list of steps, each with a token and the distance `back` to the step that it follows. A JOIN
step has no word: it follows the cheaper of that step and the one just before it, the former in a tie. The
first step is the start. Costs are summed as 32-bit floats, because sclite's ties depend on that.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

JOIN = -1
SUBSTITUTION = np.float32(4)
NEVER = np.float32(np.inf)
MAX_CELLS = 1 << 24
"""A larger table is not kept whole. The backtrace computes each block of its rows again as it needs it."""
FEW_CELLS = 30_000
"""Python fills this many cells in less time than it takes to load numba."""


class Networks(NamedTuple):
    """The networks of all references, or of all hypotheses, one after another."""

    tokens: np.ndarray
    back: np.ndarray
    starts: np.ndarray
    """The first step of each network, and then the number of steps."""

    def tokens_of(self, utterance: int) -> np.ndarray:
        """The tokens of one network, without its start step."""
        return self.tokens[self.starts[utterance] + 1 : self.starts[utterance + 1]]


class Costs(NamedTuple):
    keys: np.ndarray
    """Equal for tokens that match, and negative for one that matches nothing."""
    gaps: np.ndarray
    """The cost of skipping each token."""
    fragment_pairs: np.ndarray
    """Further matches, sorted, as `said * len(keys) + heard`."""


class _Problem(NamedTuple):
    """One utterance. Its best path lies between the diagonals `lowest` and `highest`."""

    said: np.ndarray
    said_back: np.ndarray
    heard: np.ndarray
    heard_back: np.ndarray
    lowest: int
    highest: int
    block: int
    rows: np.ndarray
    table: np.ndarray


def best_paths(said: Networks, heard: Networks, costs: Costs, most_gaps: np.ndarray) -> np.ndarray:
    """Columns of reference token, hypothesis token (0 for a gap), whether they match, and utterance.

    `most_gaps` bounds the insertions and deletions of each best path, which narrows the search.
    """
    heights, widths = np.diff(said.starts), np.diff(heard.starts) + 1
    blocks = np.where(heights * widths <= MAX_CELLS, heights, np.sqrt(heights).astype(np.int64) + 1)
    few = np.sum(heights * np.minimum(widths, most_gaps + 4)) < FEW_CELLS
    plan_rows, align_all = (_plan_rows, _align_all) if few else _compiled()
    rows = np.empty(len(said.tokens), np.int64)
    table = np.empty(plan_rows(said, widths, blocks, rows), np.float32)
    path = np.zeros((4, len(said.tokens) + len(heard.tokens)), np.int32)
    return path[:, align_all(said, heard, costs, most_gaps, blocks, rows, table, path) :]


@cache
def _compiled() -> tuple[Callable[..., int], Callable[..., int]]:
    from numba.extending import register_jitable

    from ctcasr.core.jit import kernel

    for helper in (_trace, _fill, _is_match):
        register_jitable(forceinline=True, _nrt=False)(helper)
    return kernel(_plan_rows), kernel(_align_all)


def _plan_rows(said: Networks, widths: np.ndarray, blocks: np.ndarray, rows: np.ndarray) -> int:
    """Give each step a table row, and return the cells needed.

    All blocks share their rows, except for the steps that a later block reads.
    """
    cells = 0
    for utterance in range(len(blocks)):
        first, block = said.starts[utterance], blocks[utterance]
        used = block
        for a in range(said.starts[utterance + 1] - first):
            rows[first + a] = a % block
            for source in (a - said.back[first + a], a - 1):
                if 0 <= source < a - rows[first + a] and rows[first + source] < block:
                    rows[first + source] = used
                    used += 1
        cells = max(cells, used * widths[utterance])
    return cells


def _align_all(
    said: Networks,
    heard: Networks,
    costs: Costs,
    most_gaps: np.ndarray,
    blocks: np.ndarray,
    rows: np.ndarray,
    table: np.ndarray,
    path: np.ndarray,
) -> int:
    """Fill `path` from its end, and return where it begins."""
    end = path.shape[1]
    for utterance in range(len(blocks) - 1, -1, -1):
        a = slice(said.starts[utterance], said.starts[utterance + 1])
        b = slice(heard.starts[utterance], heard.starts[utterance + 1])
        surplus, gaps = (b.stop - b.start) - (a.stop - a.start), most_gaps[utterance]
        problem = _Problem(
            said.tokens[a],
            said.back[a],
            heard.tokens[b],
            heard.back[b],
            (surplus - gaps) // 2,
            (surplus + gaps + 1) // 2,
            blocks[utterance],
            rows[a],
            table,
        )
        start = _trace(problem, costs, path, end)
        for column in range(start, end):
            path[3, column] = utterance
        end = start
    return end


def _trace(problem: _Problem, costs: Costs, path: np.ndarray, end: int) -> int:
    """Write the best path's columns backwards from `end`, and return where they begin."""
    said, heard, table, rows = problem.said, problem.heard, problem.table, problem.rows
    width = len(heard) + 1
    a, b = len(said) - 1, len(heard) - 1
    filled_from = a + 1
    while a > 0 or b > 0:
        if a < filled_from:
            first = 0 if filled_from == len(said) else a - a % problem.block
            _fill(problem, costs, first, a, b)
            filled_from = a - a % problem.block
        up, left = a - problem.said_back[a], b - problem.heard_back[b]
        row, above = table[rows[a] * width :], table[rows[up] * width :]
        if a > 0 and said[a] == JOIN:
            a = up if above[b] == row[b] else a - 1
        elif b > 0 and heard[b] == JOIN:
            b = left if row[left] == row[b] else b - 1
        else:  # In a tie, sclite prefers the diagonal, then the insertion, then the deletion.
            end -= 1
            match = a > 0 and b > 0 and _is_match(costs, said[a], heard[b])
            if a > 0 and b > 0 and row[b] == (above[left] if match else above[left] + SUBSTITUTION):
                path[0, end], path[1, end], path[2, end] = said[a], heard[b], match
                a, b = up, left
            elif a == 0 or (b > 0 and row[b] == row[left] + costs.gaps[heard[b]]):
                path[1, end] = heard[b]
                b = left
            else:
                path[0, end] = said[a]
                a = up
    return end


def _fill(problem: _Problem, costs: Costs, first: int, last: int, last_column: int) -> None:
    """Compute the least cost of each cell in the rows `first` to `last`."""
    said, heard, table, rows = problem.said, problem.heard, problem.table, problem.rows
    width = len(heard) + 1
    for a in range(first, last + 1):
        row, above = table[rows[a] * width :], table[rows[a - problem.said_back[a]] * width :]
        start, stop = max(a + problem.lowest, 0), min(a + problem.highest, last_column) + 1
        row[max(start - 1, 0)] = row[stop] = NEVER
        if said[a] == JOIN and a > 0:
            previous = table[rows[a - 1] * width :]
            for b in range(start, stop):
                row[b] = min(above[b], previous[b])
            continue
        word, deletion = said[a], costs.gaps[said[a]]
        if start == 0:
            row[0] = above[0] + deletion if a > 0 else 0
        for b in range(max(start, 1), stop):
            left = b - problem.heard_back[b]
            if heard[b] == JOIN:
                row[b] = min(row[left], row[b - 1])
            elif a == 0:
                row[b] = row[left] + costs.gaps[heard[b]]
            else:
                diagonal = above[left] if _is_match(costs, word, heard[b]) else above[left] + SUBSTITUTION
                row[b] = min(min(diagonal, above[b] + deletion), row[left] + costs.gaps[heard[b]])


def _is_match(costs: Costs, said: int, heard: int) -> bool:
    if costs.keys[said] == costs.keys[heard]:
        return costs.keys[said] >= 0
    pairs = costs.fragment_pairs
    if not len(pairs):
        return False
    code = np.int64(said) * len(costs.keys) + heard
    at = np.searchsorted(pairs, code)
    return bool(at < len(pairs) and pairs[at] == code)
