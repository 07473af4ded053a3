"""Traces any torch module into an int8 ONNX graph that takes input of any length.

The module's large layers are first replaced by stand-ins, which trace to ONNX Runtime's integer operators.
ONNX Runtime rounds a layer's whole input on one scale, so a few large values would drown the rest. Each input
is therefore evened out by channel, which the weights undo (SmoothQuant, Xiao et al. 2023), and by frame.
"""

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
from ctcasr.models.onnx_graph import to_bytes
from ctcasr.models.torch_modules import NotConvertible, in_torch

_LARGEST_ERROR = 0.3
"""Relative to the output. Rounding gives a tenth of this, and a wrong graph far more."""

_SMALLEST = 128
"""Layers with fewer inputs or outputs stay in float32. They cost little, and include the output layer."""


def export(
    module: nn.Module, metadata: Metadata, to_input: Callable[[np.ndarray], np.ndarray], folder: Path
) -> None:
    """Write the graph into `folder`. The module is quantised in place, and is of no use afterwards."""
    samples = calibration_speech(metadata.get("sample_rate", 16000))
    whole, traced, other = (to_input(samples[:length]) for length in (None, 8000, 33333))
    expected = in_torch(module.requires_grad_(False), metadata, "cpu").run(other)
    try:
        _quantise(module, torch.tensor(whole))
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


def _operands(weight: torch.Tensor) -> list[torch.Tensor]:
    """The bytes, scales and zero points of a weight of inputs by outputs."""
    data, scale = map(torch.tensor, to_bytes(weight.detach().numpy()))
    return [data.contiguous(), scale, torch.zeros_like(scale, dtype=torch.int8)]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, *rest: Any) -> torch.Tensor:
        return x.new_ones(*x.shape[:-1], weight.shape[1])  # A trace needs only the shape.

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, *rest: Any) -> Any:
        sizes = [None] * (x.type().dim() - 1) + weight.type().sizes()[1:] if x.type().dim() else None
        product = graph.op("com.microsoft::DynamicQuantizeMatMul", x, weight, *rest)
        return product.setType(x.type().with_sizes(sizes))


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: torch.Tensor, weight: torch.Tensor, recurrent: torch.Tensor, *rest: Any
    ) -> torch.Tensor:
        return x.new_ones(x.shape[0], 1, x.shape[1], recurrent.shape[1])

    @staticmethod
    def symbolic(graph: Any, x: Any, weight: Any, recurrent: Any, bias: Any, *scales: Any) -> Any:
        absent = graph.op("prim::Constant").setType(torch.OptionalType.ofTensor())
        cells = recurrent.type().sizes()[1]
        inputs = (x, weight, recurrent, bias, *[absent] * 4, *scales)
        outputs = graph.op("com.microsoft::DynamicQuantizeLSTM", *inputs, hidden_size_i=cells)
        return outputs.setType(x.type().with_sizes([None, 1, None, cells]))


def _constants(*tensors: torch.Tensor) -> nn.ParameterList:
    return nn.ParameterList(nn.Parameter(each, requires_grad=False) for each in tensors)


class Int8Linear(nn.Module):
    shrink: torch.Tensor

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None, level: torch.Tensor) -> None:
        """`weight` is outputs by taps by inputs. `level` is each input's root mean square on speech."""
        super().__init__()
        level = level.clamp(min=float(level.median()) + 1e-6)
        stretch = (level / weight.square().mean((0, 1)).sqrt().clamp(min=1e-5)).sqrt()
        self.register_buffer("shrink", 1 / stretch)
        self.operands = _constants(*_operands((weight * stretch).flatten(1).T))
        self.bias = bias

    def windows(self, x: torch.Tensor) -> torch.Tensor:
        return x

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.windows(x * self.shrink)
        peak = x.abs().amax(-1, keepdim=True) + 1e-12
        product = _Product.apply(x * peak.reciprocal(), *self.operands) * peak
        return product if self.bias is None else product + self.bias


class Int8Conv1d(Int8Linear):
    """A convolution as one matrix product over gathered windows."""

    def __init__(self, conv: nn.Conv1d, level: torch.Tensor) -> None:
        super().__init__(conv.weight.transpose(1, 2), conv.bias, level)
        self.kernel, self.stride, self.padding = conv.kernel_size[0], conv.stride[0], int(conv.padding[0])

    def windows(self, x: torch.Tensor) -> torch.Tensor:
        if self.kernel == self.stride == 1:
            return x
        starts = torch.arange(0, x.shape[1] - self.kernel + 1, self.stride)
        return x[:, starts[:, None] + torch.arange(self.kernel)].flatten(2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.transpose(1, 2)
        if self.padding:
            x = nn.functional.pad(x, (0, 0, self.padding, self.padding))
        return super().forward(x).transpose(1, 2)


class Int8Lstm(nn.Module):
    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()

        def gates(name: str) -> torch.Tensor:  # ONNX puts the output gate second.
            return lstm.get_parameter(f"{name}_l0").unflatten(0, (4, -1))[[0, 3, 1, 2]].flatten(0, 1)

        weight, *weight_scale = (each[None] for each in _operands(gates("weight_ih").T))
        recurrent, *recurrent_scale = (each[None] for each in _operands(gates("weight_hh").T))
        bias = torch.cat([gates("bias_ih"), gates("bias_hh")])[None]
        self.operands = _constants(weight, recurrent, bias, *weight_scale, *recurrent_scale)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Recurrence.apply(x, *self.operands).flatten(1, 2), None


def _is_large_product(layer: nn.Module) -> bool:
    if type(layer) is nn.Conv1d:
        is_plain = layer.groups == 1 and layer.dilation == (1,) and layer.padding_mode == "zeros"
        if not is_plain or layer.padding == "same":
            return False
    elif type(layer) is not nn.Linear:
        return False
    return min(layer.weight.shape[:2]) >= _SMALLEST


def _input_levels(module: nn.Module, speech: torch.Tensor) -> dict[nn.Module, torch.Tensor]:
    levels = {}

    def record(layer: nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        rows = (inputs[0].transpose(1, 2) if isinstance(layer, nn.Conv1d) else inputs[0]).flatten(0, -2)
        levels[layer] = rows.square().mean(0).sqrt()

    hooks = [
        layer.register_forward_pre_hook(record) for layer in module.modules() if _is_large_product(layer)
    ]
    module(speech)
    for hook in hooks:
        hook.remove()
    return levels


def _quantise(module: nn.Module, speech: torch.Tensor) -> None:
    """Replace the large matrix products of `module`, whose inputs are measured on a clip of speech."""
    levels = _input_levels(module, speech)
    for name in [name for name, layer in module.named_modules() if layer in levels or type(layer) is nn.LSTM]:
        layer = module.get_submodule(name)
        if isinstance(layer, nn.Conv1d):
            module.set_submodule(name, Int8Conv1d(layer, levels.pop(layer)))
        elif isinstance(layer, nn.Linear):
            module.set_submodule(name, Int8Linear(layer.weight[:, None], layer.bias, levels.pop(layer)))
        elif isinstance(layer, nn.LSTM):
            module.set_submodule(name, Int8Lstm(layer))
