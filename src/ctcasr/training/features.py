"""The front end's frames for each example: computed once, and kept on disk at one byte a value."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ctcasr.core import progress
from ctcasr.core.files import replacing
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.models.conversions import digest
from ctcasr.models.front_ends import build_front_end
from ctcasr.models.torch_modules import load_module
from ctcasr.training.examples import Plan, render
from ctcasr.training.selection import Skips

FORMAT_VERSION = 2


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
        front_end = config.front_end
        name = f"the {front_end.repository or front_end.kind} front end"
        module = load_module(name, digest(front_end), lambda: (build_front_end(front_end), {}), device)
        self._front_end = lambda samples: module.run(samples)[0]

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
