"""The network's input: front-end frames, kept on disk at one byte a value, and batches of them."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ctcasr.core import progress
from ctcasr.core.files import replacing
from ctcasr.core.hashing import digest
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.models.front_ends import load_front_end
from ctcasr.training.examples import Plan, render
from ctcasr.training.selection import Skips

FORMAT_VERSION = 2
MASK_STEPS = 3
"""The longest stretch of time that is masked."""


@dataclass(frozen=True, slots=True)
class Example:
    """Lengths are in steps of the BLSTM. The loss leaves out the first `lead` and the last `tail`."""

    plan: Plan
    path: Path
    text: str
    steps: int
    lead: int = 0
    tail: int = 0
    first_frame: int = 0
    """Where the example starts in its file, if it is a window of a longer one."""

    def frames(self) -> np.ndarray:
        with safe_open(self.path, "np") as stored:
            codes, unit, low = map(stored.get_tensor, ("codes", "unit", "low"))
        return codes[self.first_frame :] * unit + low


class FeatureStore:
    """A folder with a file for each example, named by a hash of its audio, its text and the front end."""

    def __init__(
        self, config: ModelConfig, folder: Path, device: str, threads: int, pad: bool = False
    ) -> None:
        self.config, self.folder, self.threads, self.pad = config, folder, threads, pad
        self._front_end = load_front_end(config.front_end, device)

    def examples(self, plans: Sequence[Plan], skips: Skips) -> list[Example]:
        """An example for each plan that has usable audio. The clips that are not usable go to `skips`."""
        found = []
        with (
            ThreadPoolExecutor(self.threads) as pool,
            progress.task("Computing features", len(plans)) as advance,
        ):
            for example, skipped in pool.map(self._example, plans, buffersize=8 * self.threads):
                for position, reason in skipped.items():
                    skips.add(reason, example.plan.clips[int(position)])
                if example.steps:
                    found.append(example)
                advance(1)
        return found

    def _example(self, plan: Plan) -> tuple[Example, dict[str, str]]:
        config = self.config
        name = digest(
            FORMAT_VERSION, config.front_end, config.frame_samples, config.shape.emit, self.pad, plan.stamp()
        )
        path = self.folder / name[:2] / f"{name}.safetensors"
        with suppress(OSError, SafetensorError):
            return self._read(plan, path)
        self._write(plan, path)
        return self._read(plan, path)

    def _read(self, plan: Plan, path: Path) -> tuple[Example, dict[str, str]]:
        with safe_open(path, "np") as stored:
            fields, frames = (
                json.loads(stored.metadata()["example"]),
                stored.get_slice("codes").get_shape()[0],
            )
        stack = self.config.shape.stack
        lead, tail = (fields[side] // (stack * self.config.front_end.hop) for side in ("lead", "tail"))
        return Example(plan, path, fields["text"], frames // stack, lead, tail), fields["skipped"]

    def _write(self, plan: Plan, path: Path) -> None:
        made = render(plan, self.config, self.pad)
        arrays = {"codes": np.zeros(0, np.uint8)}
        if len(made.samples):
            frames = self._front_end(made.samples.astype(np.float32, copy=False))
            low = frames.min(0)
            unit = (frames.max(0) - low) / 255 + np.float32(1e-12)
            arrays = {"codes": ((frames - low) / unit + 0.5).astype(np.uint8, "C"), "low": low, "unit": unit}
        fields = {"text": made.text, "lead": made.lead, "tail": made.tail, "skipped": made.skipped}
        with replacing(path) as scratch:
            scratch.write_bytes(save(arrays, {"example": json.dumps(fields)}))


def steps_per_second(config: ModelConfig) -> float:
    return SAMPLE_RATE / (config.front_end.hop * config.shape.stack)


def total_seconds(examples: Sequence[Example], config: ModelConfig) -> float:
    return sum(example.steps for example in examples) / steps_per_second(config)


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
