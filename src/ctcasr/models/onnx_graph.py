"""Writes an int8 ONNX graph operator by operator, without torch.

Each operator is run on an example as it is added. So the builder knows how large each input of a matrix
product is on real speech, which it needs to quantise the product, and it holds one layer's weights at a time.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from ctcasr.models.checkpoint import Affine
from ctcasr.models.conversions import GRAPH_FILE, Metadata, onnx_session

_WEIGHTS_FILE = "weights.bin"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
_IR_VERSION = 10
_ROTATED_TOGETHER = 32
_LARGEST_INLINE = 1024
"""Bytes. Larger constants go to the weights file, which ONNX Runtime maps into memory."""

type Attribute = int | float | str | Sequence[int]


@dataclass(frozen=True)
class Value:
    """A tensor of the graph, with its contents for the example input."""

    name: str
    example: np.ndarray


class Graph:
    """A graph that is being written to `folder`. `save` completes it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._inputs: list[Value] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, example: np.ndarray) -> Value:
        self._inputs.append(Value(name, example))
        return self._inputs[-1]

    def constant(self, data: ArrayLike) -> Value:
        """Python's floats become float32, and its integers int64."""
        array = np.asarray(data, order="C")
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        name = f"constant{len(self._constants)}"
        if array.nbytes <= _LARGEST_INLINE:
            tensor = numpy_helper.from_array(array, name)
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = onnx.TensorProto(
                name=name, data_type=kind, dims=array.shape, data_location=onnx.TensorProto.EXTERNAL
            )
            with (self._folder / _WEIGHTS_FILE).open("ab") as file:
                file.write(bytes(-file.tell() % 64))
                place = {"location": _WEIGHTS_FILE, "offset": file.tell(), "length": array.nbytes}
                array.tofile(file)
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return Value(name, array)

    def op(self, kind: str, *inputs: Value | ArrayLike | None, **attributes: Attribute) -> Value:
        """Add an operator with one output. ONNX Runtime's own are named `com.microsoft.Name`."""
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(
        self, kind: str, outputs: int, *inputs: Value | ArrayLike | None, **attributes: Attribute
    ) -> list[Value]:
        """Add an operator with several outputs. `None` stands for an optional input that is left out."""
        values = [x if x is None or isinstance(x, Value) else self.constant(x) for x in inputs]
        names = [f"{kind}{len(self._nodes)}_{number}" for number in range(outputs)]
        domain, _, operator = kind.rpartition(".")
        node = helper.make_node(operator, [x.name if x else "" for x in values], names, domain=domain)
        node.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        self._nodes.append(node)
        given = {x.name: x for x in values if x}
        alone = _model([node], list(given.values()), [onnx.ValueInfoProto(name=name) for name in names], [])
        examples = {name: x.example for name, x in given.items()}
        results = onnx_session(alone.SerializeToString(), optimise=False).run(None, examples)
        return list(map(Value, names, results, strict=True))

    def save(self, metadata: Metadata | None = None, /, **outputs: Value) -> None:
        self._nodes += [helper.make_node("Identity", [x.name], [name]) for name, x in outputs.items()]
        declared = [_declaration(Value(name, x.example)) for name, x in outputs.items()]
        model = _model(self._nodes, self._inputs, declared, self._constants)
        helper.set_model_props(model, {"ctcasr": json.dumps(metadata)})
        (self._folder / GRAPH_FILE).write_bytes(model.SerializeToString())

    def to_float32(self, x: Value) -> Value:
        return self.op("Cast", x, to=onnx.TensorProto.FLOAT)

    def silu(self, x: Value) -> Value:
        return self.op("com.microsoft.QuickGelu", x, alpha=1.0)

    def layer_norm(self, x: Value, norm: Affine) -> Value:
        return self.op("LayerNormalization", x, *norm)

    def float_linear(self, x: Value, layer: Affine) -> Value:
        weight, bias = layer
        product = self.op("MatMul", x, weight.T)
        return product if bias is None else self.op("Add", product, bias)

    def linear(self, x: Value, layer: Affine) -> Value:
        """An int8 layer for `x`, frames by values. Each frame is rounded on a scale of its own.

        After an activation, a few large values would set that scale and drown the rest. A rotation, which the
        weights undo, first spreads each value over its neighbours (QuaRot, Ashkboos et al. 2024). That cuts
        the rounding error to a third.
        """
        weight, bias = layer
        width = weight.shape[1]
        rotation = _hadamard(math.gcd(width, _ROTATED_TOGETHER))
        groups = self.op("MatMul", self.op("Reshape", x, [-1, len(rotation)]), rotation)
        x = self.op("Reshape", groups, [-1, width])
        weight = (weight.reshape(-1, len(rotation)) @ rotation).reshape(-1, width)
        highest, lowest = (self.op(kind, x, [1]) for kind in ("ReduceMax", "ReduceMin"))
        step = self.op("Mul", self.op("Max", highest, self.op("Neg", lowest), 1e-12), 1 / 127)
        steps = self.op("Reshape", step, [-1])
        zeros = self.op("Expand", np.uint8(128), self.op("Shape", steps))
        rounded = self.op("QuantizeLinear", x, steps, zeros, axis=0)
        data, scale = to_bytes(weight.T)
        product = self.op("com.microsoft.MatMulIntegerToFloat", rounded, data, 1.0, scale, np.uint8(128))
        # The bias makes up for what rounding the weights does to an average input.
        mean = x.example.mean(0)
        correction = weight @ mean - mean @ data * scale
        return self.op("Add", self.op("Mul", product, step), correction + (0 if bias is None else bias))

    def normed_linears(self, x: Value, norm: Affine, *layers: Affine) -> list[Value]:
        """A layer norm, and the int8 layers that read it.

        The norm has made the frames alike in size, so they share one scale. Its gain and bias also centre and
        smooth the channels, so that quantising takes no further pass over the data.
        """
        gain, shift = norm
        centred = x.example - x.example.mean(1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * gain
        mean = scaled.mean(0)
        stretch = _smoothing(scaled.std(0), np.concatenate([weight for weight, _ in layers]))
        normed = self.layer_norm(x, (gain / stretch, -mean / stretch))
        rounded, step, zero = self.ops("DynamicQuantizeLinear", 3, normed)
        outputs = []
        for weight, bias in layers:
            data, scale = to_bytes((weight * stretch).T)
            offset = weight @ (mean + shift) + (0 if bias is None else bias)
            operands = rounded, data, step, scale, zero, None, offset
            outputs.append(self.op("com.microsoft.MatMulIntegerToFloat", *operands))
        return outputs

    def depthwise(self, x: Value, layer: Affine, stride: int = 1) -> Value:
        """Convolve each channel of `x`, frames by channels, with its own row of the weight.

        ONNX Runtime has a quick kernel for this only in two dimensions, and removes both transpositions.
        """
        weight, bias = layer
        channels, taps = weight.shape
        image = self.op("Transpose", self.op("Unsqueeze", x, [0, 1]), perm=[0, 3, 1, 2])
        pads = [0, taps // 2] * 2
        image = self.op(
            "Conv", image, weight[:, None, None], bias, group=channels, pads=pads, strides=[1, stride]
        )
        return self.op("Squeeze", self.op("Transpose", image, perm=[0, 2, 3, 1]), [0, 1])


def to_bytes(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bytes, and a scale for each column, for a weight of inputs by outputs.

    On x86 without VNNI, two neighbouring products are summed in 16 bits. The scale keeps each such pair of
    weights within 127, so the sum cannot saturate and every processor gives the same integers.
    """
    pairs = weight[:-1:2] + weight[1::2]
    scale = np.maximum(np.abs(weight).max(0), np.abs(pairs).max(0, initial=1e-12)) / 127
    return np.rint(weight / scale).astype(np.int8), scale


def _smoothing(level: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """What to divide each input by, and multiply its weights by, given each input's `level` on speech.

    A few large inputs would otherwise set the scale and drown the rest (SmoothQuant, Xiao et al. 2023).
    """
    level = np.maximum(level, np.median(level) + 1e-6)
    return np.sqrt(level / np.maximum(np.sqrt(np.square(weight).mean(0)), 1e-5))


def _hadamard(size: int) -> np.ndarray:
    """The orthogonal matrix whose entries are all equally large, for a power of two."""
    odd = np.bitwise_count(np.bitwise_and.outer(np.arange(size), np.arange(size))) % 2
    return (np.where(odd, -1, 1) / math.sqrt(size)).astype(np.float32)


def _declaration(value: Value) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(value.example.dtype)
    return helper.make_tensor_value_info(value.name, kind, [None] * value.example.ndim)


def _model(
    nodes: list[onnx.NodeProto], inputs: list[Value], outputs: list[Any], constants: list[onnx.TensorProto]
) -> onnx.ModelProto:
    graph = helper.make_graph(nodes, "network", list(map(_declaration, inputs)), outputs, constants)
    return helper.make_model(graph, opset_imports=_OPSETS, ir_version=_IR_VERSION)
