"""Muon (Jordan et al. 2024) for the hidden matrices and AdamW for the rest, under one learning rate."""

import torch
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.training.distributed import ProcessGroup

MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.98
WARM_UP_STEPS, DECAYING_SHARE = 60, 0.7


def rate_factor(step: int, steps: int) -> float:
    """The share of the peak learning rate at a step: a short warm-up, a plateau, then a linear decay."""
    return min(
        1.0, (step + 1) / min(WARM_UP_STEPS, 1 + steps / 10), (steps - step) / (DECAYING_SHARE * steps)
    )


class Optimiser:
    """Unlike `torch.optim.Muon`, it treats each gate of an LSTM as its own_rate matrix, which costs less.

    `state` is a flat dictionary of tensors, which a checkpoint can store directly. The parameters of a head
    learn `head_boost` times as fast as the others.
    """

    def __init__(self, model: nn.Module, group: ProcessGroup, head_boost: float = 1.0) -> None:
        self.parameters, self.group, self.head_boost = dict(model.named_parameters()), group, head_boost
        self.state = {f"{name}.mean": torch.zeros_like(value) for name, value in self.parameters.items()}
        for name, value in self.parameters.items():
            if value.dim() == 1 or name.endswith(("output.weight", "embedding.weight")):
                self.state[f"{name}.squares"] = torch.zeros_like(value)

    @torch.no_grad()
    def step(self, number: int, rate: float, weight_decay: float = 0.05) -> None:
        """Clip the gradients, apply them, and clear them."""
        if not nn.utils.clip_grad_norm_(self.parameters.values(), 1.0).isfinite():
            raise CtcasrError(
                f"Training diverged at step {number + 1}. Start again with a lower `learning_rate`."
            )
        matrices, updates, sizes = {}, {}, {}
        for name, value in self.parameters.items():
            gradient, value.grad = value.grad, None
            assert gradient is not None
            mean = self.state[f"{name}.mean"].lerp_(gradient, 1 - MOMENTUM)
            if (squares := self.state.get(f"{name}.squares")) is None:
                gates = 4 if ".weight_" in name else 1
                blocks = gradient.lerp_(mean, MOMENTUM).reshape(gates, len(value) // gates, -1)
                matrices[name] = blocks.to(self.group.dtype)
                sizes[name] = 0.2 * max(blocks.shape[1:]) ** 0.5  # This matches a typical AdamW update.
            else:
                squares.lerp_(gradient.square(), 1 - SQUARES_MOMENTUM)
                updates[name] = mean / ((squares / (1 - SQUARES_MOMENTUM ** (number + 1))).sqrt() + 1e-9)
                sizes[name] = 1 / (1 - MOMENTUM ** (number + 1))
        updates |= self.group.map(orthogonalised, matrices)
        for name, value in self.parameters.items():
            own_rate = rate * (self.head_boost if name.startswith("head.") else 1)
            value.mul_(1 - own_rate * weight_decay * (value.dim() > 1))
            value.add_(updates[name].reshape(value.shape), alpha=-own_rate * sizes[name])


def orthogonalised(matrices: torch.Tensor) -> torch.Tensor:
    """Each matrix with its singular values moved near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
