"""Runs any torch module: on a CPU as a cached int8 graph, so that later runs do not import torch."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import cache_dir, write_text
from ctcasr.core.hashing import digest
from ctcasr.models.conversions import Metadata, converted, metadata_of, preparing
from ctcasr.models.device import uses_int8

if TYPE_CHECKING:
    from torch import Tensor, nn

_RETRY_SECONDS = 24 * 3600
"""How long a failed conversion is remembered. Its cause, such as a lack of memory, may pass."""


class NotConvertible(Exception):
    """A module has no working int8 form. The message says why."""


@dataclass(frozen=True)
class LoadedModule:
    run: Callable[[np.ndarray], list[np.ndarray]]
    """From the module's input to each of its outputs."""
    metadata: Metadata


def load_module(
    name: str,
    stamp: str,
    build: Callable[[], tuple[nn.Module, Metadata]],
    device: str,
    *,
    title: str | None = None,
    to_input: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> LoadedModule:
    """Load the module that `build` makes. It takes one tensor and gives one or a tuple, each with time first.

    `name` and `stamp` are as for `converted`, and `title` is the name in messages. `build` also gives
    metadata, which is cached with the graph. If the module reads something other than samples, `to_input`
    makes its input from samples for the conversion.
    """
    if not uses_int8(device):
        return in_torch(*build(), device)
    refusal = cache_dir() / "models" / f"{digest(name, stamp)}.refused"

    def convert(folder: Path) -> None:
        with suppress(OSError):
            if time.time() - refusal.stat().st_mtime < _RETRY_SECONDS:
                raise NotConvertible(refusal.read_text(encoding="utf-8"))
        module, metadata = build()
        try:
            with preparing(title or name):
                from ctcasr.models.tracing import export

                export(module, metadata, to_input, folder)
        except NotConvertible as reason:
            with suppress(CtcasrError):
                write_text(refusal, str(reason))
            raise

    try:
        session = converted(name, stamp, convert)
    except NotConvertible as reason:
        log.warning("%s runs in torch, which is slower: %s", title or name, reason)
        return in_torch(*build(), device)
    return LoadedModule(lambda values: session.run(None, {"input": values}), metadata_of(session))


def in_torch(module: nn.Module, metadata: Metadata, device: str) -> LoadedModule:
    return LoadedModule(on_arrays(module.to(device).eval(), device), metadata)


def on_arrays(
    function: Callable[..., Tensor | tuple[Tensor, ...]], device: str
) -> Callable[..., list[np.ndarray]]:
    """A function of tensors on `device` as a function from NumPy arrays to a list of them."""
    import torch

    @torch.inference_mode()
    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        outputs = function(*(torch.tensor(array, device=device) for array in arrays))
        return [output.cpu().numpy() for output in (outputs if isinstance(outputs, tuple) else [outputs])]

    return run
