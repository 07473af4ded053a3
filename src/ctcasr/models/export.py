"""Traces a torch module into an int8 ONNX graph that takes input of any length."""

import io
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from ctcasr.models.conversions import GRAPH_FILE, Metadata, calibration_speech, onnx_session
from ctcasr.models.int8 import quantise
from ctcasr.models.torch_modules import NotConvertible, in_torch

_LARGEST_ERROR = 0.3
"""Relative to the output. Rounding gives a tenth of this, and a wrong graph far more."""


def export(
    module: nn.Module, metadata: Metadata, to_input: Callable[[np.ndarray], np.ndarray], folder: Path
) -> None:
    """Write the graph into `folder`. The module is quantised in place, and is of no use afterwards."""
    samples = calibration_speech(metadata.get("sample_rate", 16000))
    whole, traced, other = (to_input(samples[:length]) for length in (None, 8000, 33333))
    expected = in_torch(module.requires_grad_(False), metadata, "cpu").run(other)
    try:
        quantise(module, torch.tensor(whole))
        graph = _trace(module, torch.tensor(traced), len(expected))
        onnx.helper.set_model_props(graph, {"ctcasr": json.dumps(metadata)})
        data = graph.SerializeToString()
        actual = onnx_session(data).run(None, {"input": other})
    except Exception as error:  # Any architecture may arrive here, and each fails in its own way.
        raise NotConvertible(str(error).strip().partition("\n")[0]) from error
    # A trace can freeze the example's length into the graph, which only another length reveals.
    for ours, theirs in zip(actual, expected, strict=True):
        limit = _LARGEST_ERROR * np.linalg.norm(theirs)
        if ours.shape != theirs.shape or not np.linalg.norm(ours - theirs) <= limit:
            raise NotConvertible("its converted form gives other results.")
    (folder / GRAPH_FILE).write_bytes(data)


def _trace(module: nn.Module, example: torch.Tensor, outputs: int) -> onnx.ModelProto:
    buffer: Any = io.BytesIO()
    names = [f"output{number}" for number in range(outputs)]
    with warnings.catch_warnings(action="ignore"):
        # The TorchScript exporter is deprecated, but more than twice as quick as the default one.
        torch.onnx.export(
            module,
            (example,),
            buffer,
            dynamo=False,
            opset_version=20,
            input_names=["input"],
            output_names=names,
            dynamic_axes={name: {0: f"{name}_length"} for name in ("input", *names)},
        )
    return onnx.load_from_string(buffer.getvalue())
