"""The transducer's loss (Graves 2012) and its gradient, without ever holding the whole joint tensor.

The loss sums over a lattice whose nodes are pairs of a step and a count of labels written. A first pass keeps
two log-probabilities for each node. A second pass differentiates only the nodes that likely paths go through.
Both take a few thousand nodes at a time.
"""

import math

import numpy as np
import torch

from ctcasr.core.jit import inner, kernel
from ctcasr.models.transducer import joint

NEGLIGIBLE = 1e-8
"""A node with a smaller share of the paths adds less to the gradient than float32 rounding does."""
_VALUES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 26}


def transducer_loss(
    encoded: torch.Tensor, predicted: torch.Tensor, output: torch.nn.Linear, labels: torch.Tensor
) -> torch.Tensor:
    """Minus the log-probability of one clip's labels. `predicted` has one row more than `labels`."""
    inputs = (encoded, predicted, output.weight, output.bias)
    f, g, weight, bias = leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    nodes = max(_VALUES_AT_ONCE[encoded.device.type] // max(weight.shape), 1)
    columns = torch.nn.functional.pad(labels[:, None], (1, 0, 0, 1))  # The blank, and the next label.
    with torch.no_grad():
        edges = f.new_empty(len(f), len(g), 2)
        rows = max(nodes // len(g), 1)
        for part, found in zip(f.split(rows), edges.split(rows), strict=True):
            found[:] = joint(part[:, None], g, weight, bias).gather(2, columns.expand(len(part), -1, -1))
    lattice = edges.cpu().double().numpy()
    total = edge_shares(lattice, *np.full((2, len(f) + 1, len(g) + 1), -np.inf))
    shares = torch.from_numpy(lattice).to(encoded)
    with torch.enable_grad():
        # The comparison is negated so that a NaN reaches the gradient, where the optimiser reports it.
        for part in (~(shares.sum(2) <= NEGLIGIBLE)).nonzero().split(nodes):
            t, u = part.T
            log_probs = joint(f.index_select(0, t), g.index_select(0, u), weight, bias)
            log_probs.gather(1, columns[u]).backward(-shares[t, u])
    # This sum has the same gradient as the loss, and autograd carries it on into the networks.
    pairs = zip(inputs, leaves, strict=True)
    surrogate = torch.stack([(a * leaf.grad).sum() for a, leaf in pairs if leaf.grad is not None]).sum()
    return surrogate - surrogate.detach() - total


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
