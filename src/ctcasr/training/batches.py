"""Batches of examples of similar length. Their masks and dropout come from each clip's clip generator."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from ctcasr.models.blstm import Blstm
from ctcasr.training.features import Example

MASK_STEPS = 3
"""The longest stretch of time that is masked."""


@dataclass(frozen=True)
class Batch:
    examples: Sequence[Example]
    frames: torch.Tensor
    """Steps by clips by stacked values."""
    steps: torch.Tensor
    dropout: torch.Tensor | None

    def transcribed(self, outputs: torch.Tensor) -> tuple[torch.Tensor, list[int]]:
        """Each clip's outputs without the cut-off speech around it, and how many frames that leaves."""
        emit = len(outputs) // len(self.frames)
        leads = torch.tensor([example.lead * emit for example in self.examples])
        rows = (torch.arange(len(outputs))[:, None] + leads).clamp(max=len(outputs) - 1).to(outputs.device)
        lengths = [(example.steps - example.lead - example.tail) * emit for example in self.examples]
        return outputs.gather(0, rows[..., None].expand_as(outputs)), lengths


def group_by_length(
    examples: Sequence[Example], budget: int, rng: Generator | None = None
) -> list[list[Example]]:
    """Batches of at most `budget` padded steps. How many there are does not depend on `rng`."""
    steps = np.array([example.steps for example in examples])
    starts = [0]
    for number, length in enumerate(np.sort(steps)):
        if number > starts[-1] and (number + 1 - starts[-1]) * length > budget:
            starts.append(number)
    order = np.argsort(steps * (rng.uniform(0.98, 1.02, len(steps)) if rng else 1), kind="stable")
    batches = [[examples[number] for number in part] for part in np.split(order, starts[1:])]
    return [batches[number] for number in rng.permutation(len(batches))] if rng else batches


def collate(
    examples: Sequence[Example],
    blstm: Blstm,
    rngs: Sequence[Generator] = (),
    dropout: float = 0.0,
    masking: float = 0.0,
    maskable: int | None = None,
) -> Batch:
    """Standardise and pad the examples' frames.

    With a generator for each clip, cells are dropped, and some values and stretches of time are masked.
    Only the first `maskable` values of a frame are ever masked.
    """
    shape, device = blstm.shape, blstm.mean.device
    mean, gain = blstm.mean.cpu().numpy(), 1 / blstm.deviation.cpu().numpy()
    steps = [example.steps for example in examples]
    frames = np.zeros((max(steps), len(steps), shape.stack, len(mean)), np.float32)
    for number, example in enumerate(examples):
        clip = frames[: example.steps, number]
        kept = gain.copy()
        if rngs:
            kept[:maskable] *= _dropout_factors(rngs[number], masking, gain[:maskable].shape)
        np.multiply(
            example.frames()[: example.steps * shape.stack].reshape(clip.shape) - mean, kept, out=clip
        )
        for start in np.flatnonzero(rngs[number].random(len(clip)) < masking / MASK_STEPS) if rngs else ():
            clip[start : start + rngs[number].integers(1, MASK_STEPS + 1), :, :maskable] = 0
    cells = [_dropout_factors(rng, dropout, (shape.layers, 2 * shape.cells)) for rng in rngs]
    return Batch(
        examples,
        torch.from_numpy(frames).flatten(2).to(device),
        torch.tensor(steps, device=device),
        torch.from_numpy(np.stack(cells, 1)).to(device) if cells else None,
    )


def _dropout_factors(rng: Generator, lost: float, shape: tuple[int, ...]) -> np.ndarray:
    return (rng.random(shape) >= lost) / np.float32(1 - lost)
