"""Turns a torch module into an int8 ONNX graph that takes any number of samples."""

import io
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import nn

from ctcasr.audio.read import read_audio
from ctcasr.models.int8 import quantise
from ctcasr.models.runtime import Facts, onnx_session

CALIBRATION = Path(__file__).with_name("calibration.opus")
"""Two sentences spoken by Flite."""


class NotExportable(Exception):
    pass


def export(module: nn.Module, facts: Facts) -> bytes:
    """Quantises `module` in place."""
    speech = torch.from_numpy(read_audio(CALIBRATION, facts["sample_rate"]))
    traced, other = speech[:8000], speech[:33333]
    module.eval().requires_grad_(False)
    expected = module(other).numpy()
    try:
        quantise(module, speech)
        graph = _trace(module, traced)
        onnx.helper.set_model_props(graph, {"facts": json.dumps(facts)})
        data: bytes = graph.SerializeToString()
        actual = onnx_session(data).run(None, {"samples": other.numpy()})[0]
    except Exception as error:  # any architecture may arrive here, and each fails in its own way
        raise NotExportable(str(error).strip().partition("\n")[0]) from error
    # A trace can freeze the example's length into the graph, which only another length reveals.
    if actual.shape != expected.shape or not np.linalg.norm(actual - expected) <= 0.3 * np.linalg.norm(
        expected
    ):
        raise NotExportable("its converted form gives other results.")
    return data


def _trace(module: nn.Module, samples: torch.Tensor) -> Any:
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The TorchScript exporter is several times quicker than the default, and takes any length.
        torch.onnx.export(
            module,
            (samples,),
            buffer,
            dynamo=False,
            opset_version=20,
            input_names=["samples"],
            output_names=["frames"],
            dynamic_axes={"samples": {0: "samples"}, "frames": {0: "frames"}},
        )
    return onnx.load_from_string(buffer.getvalue())
