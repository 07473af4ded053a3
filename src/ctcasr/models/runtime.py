"""Runs any network that maps samples to frames.

On a CPU a network is converted once to int8 ONNX and cached, so that later runs import neither torch nor
transformers. A call takes one clip and one thread: a clip's result cannot depend on its neighbours, and
callers use every core by calling from a thread pool.
"""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import cache_dir, replacing

if TYPE_CHECKING:
    from torch import nn

CACHE_FORMAT = 3
BACKENDS = ("int8", "torch")
Facts = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """A network that is costly to build. `build` also returns facts, which are cached with it as JSON."""

    name: str
    stamp: str
    """Changes whenever `build` would give another result."""
    build: Callable[[], tuple[nn.Module, Facts]]


@dataclass(frozen=True)
class Network:
    run: Callable[[np.ndarray], np.ndarray]
    facts: Facts


def load_network(source: Source) -> Network:
    if _backend() == "torch":
        return _torch_network(*source.build())
    name = f"{digest(source.name)}-{digest(CACHE_FORMAT, source.stamp)}.onnx"
    path = cache_dir() / "models" / name
    refusal = path.with_suffix(".refused")
    if refusal.is_file():
        return _torch_network(*source.build())
    if path.is_file():
        with suppress(Exception):  # ONNX Runtime's errors share no base class. A damaged file is made again.
            return _onnx_network(str(path))
    module, facts = source.build()
    log.info("Preparing %s for this computer. This happens once.", Path(source.name).name)
    from ctcasr.models.export import NotExportable, export

    try:
        graph = export(module, facts)
    except NotExportable as reason:
        log.warning("%s runs in torch, which is slower: %s", source.name, reason)
        _store(str(reason).encode(), refusal)
        return _torch_network(*source.build())
    _store(graph, path)
    return _onnx_network(graph)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def folder_stamp(folder: Path) -> str:
    """Changes when a model's configuration or weights do."""
    files = sorted([*folder.glob("*.json"), *folder.glob("model*.safetensors")])
    return digest(*((path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files))


def onnx_session(graph: str | bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # a pattern serves one input length only
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _backend() -> str:
    chosen = os.environ.get("CTCASR_BACKEND")
    if chosen:
        if chosen not in BACKENDS:
            raise CtcasrError(
                f"CTCASR_BACKEND is {chosen!r}. Set it to {' or '.join(BACKENDS)}, or unset it."
            )
        return chosen
    import shutil

    if shutil.which("nvidia-smi"):  # spares machines without a driver the import of torch
        import torch

        if torch.cuda.is_available():
            return "torch"
    return "int8"


def _store(data: bytes, path: Path) -> None:
    try:
        for outdated in path.parent.glob(path.name.split("-")[0] + "-*"):
            outdated.unlink(missing_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(data)
    except CtcasrError, OSError:
        log.warning("Cannot write to %s, so the next run will prepare again. Set CTCASR_CACHE.", path.parent)


def _onnx_network(graph: str | bytes) -> Network:
    session = onnx_session(graph)
    facts = json.loads(session.get_modelmeta().custom_metadata_map["facts"])
    return Network(lambda samples: session.run(None, {"samples": samples})[0], facts)


def _torch_network(module: nn.Module, facts: Facts) -> Network:
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    module.to(device).eval()

    @torch.inference_mode()
    def run(samples: np.ndarray) -> np.ndarray:
        return module(torch.tensor(samples, device=device)).cpu().numpy()

    return Network(run, facts)
