"""The transducer's loss and its gradient, a few thousand nodes at a time, so the joint tensor is never held.

One pass keeps two numbers for each node. A second differentiates only the nodes that paths go through.
"""

import numpy as np
import torch

from ctcasr.models.transducer import joint
from ctcasr.training.transducer_kernels import edge_shares

NEGLIGIBLE = 1e-8
"""A node with a smaller share of the paths adds less to the gradient than float32 rounding does."""
_VALUES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 26}


def transducer_loss(
    heard: torch.Tensor, predicted: torch.Tensor, output: torch.nn.Linear, labels: torch.Tensor
) -> torch.Tensor:
    """Minus the log-probability of one clip's labels. `predicted` has one row more than `labels`."""
    inputs = (heard, predicted, output.weight, output.bias)
    f, g, weight, bias = leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    nodes = max(_VALUES_AT_ONCE[heard.device.type] // max(weight.shape), 1)
    columns = torch.nn.functional.pad(labels[:, None], (1, 0, 0, 1))  # the blank, and the next label
    with torch.no_grad():
        edges = f.new_empty(len(f), len(g), 2)
        rows = max(nodes // len(g), 1)
        for part, found in zip(f.split(rows), edges.split(rows), strict=True):
            found[:] = joint(part[:, None], g, weight, bias).gather(2, columns.expand(len(part), -1, -1))
    lattice = edges.cpu().double().numpy()
    total = edge_shares(lattice, *np.full((2, len(f) + 1, len(g) + 1), -np.inf))
    shares = torch.from_numpy(lattice).to(heard)
    with torch.enable_grad():
        for part in (~(shares.sum(2) <= NEGLIGIBLE)).nonzero().split(nodes):  # NaN reaches the gradient
            t, u = part.T
            log_probs = joint(f.index_select(0, t), g.index_select(0, u), weight, bias)
            log_probs.gather(1, columns[u]).backward(-shares[t, u])
    # A sum with the loss's gradient, which autograd carries on into the networks.
    pairs = zip(inputs, leaves, strict=True)
    surrogate = torch.stack([(a * leaf.grad).sum() for a, leaf in pairs if leaf.grad is not None]).sum()
    return surrogate - surrogate.detach() - total
