"""The forward and backward sums over a transducer's lattice, whose nodes are (step, labels written)."""

import math

import numpy as np

from ctcasr.core.jit import inner, kernel


@inner
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low < high - 36 or low == -math.inf else high + math.log1p(math.exp(low - high))


@kernel
def edge_shares(edges: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """Return the log-probability of all paths, and replace each edge by the share of them that it carries.

    `edges[t, u]` holds the log-probabilities of the blank and of the next label. `before` and `after` are
    full of minus infinity, with one more row and column than there are nodes.
    """
    steps, places = edges.shape[:2]
    before[0, 0] = after[steps, places - 1] = 0.0
    for t in range(steps - 1, -1, -1):
        for u in range(places - 1, -1, -1):
            after[t, u] = _log_add(edges[t, u, 0] + after[t + 1, u], edges[t, u, 1] + after[t, u + 1])
    for t in range(steps):
        for u in range(places):
            blank, label = before[t, u] + edges[t, u, 0], before[t, u] + edges[t, u, 1]
            before[t + 1, u], before[t, u + 1] = blank, _log_add(before[t, u + 1], label)
            edges[t, u, 0] = math.exp(blank + after[t + 1, u] - after[0, 0])
            edges[t, u, 1] = math.exp(label + after[t, u + 1] - after[0, 0])
    return after[0, 0]
