"""The parts that conformers share, written as int8 ONNX straight from a checkpoint's tensors."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from ctcasr.core.errors import CtcasrError
from ctcasr.models.onnx_graph import Affine, Graph, Value


class Weights:
    """The tensors of a checkpoint folder, read one at a time as float32."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, {}
        for path in folder.glob("model*.safetensors"):
            try:
                with safe_open(path, "numpy") as file:
                    self._files |= dict.fromkeys(file.keys(), path)
            except (OSError, SafetensorError):
                raise CtcasrError(
                    f"{path.resolve()} is damaged. Delete it and get the model again."
                ) from None

    def tensor(self, name: str) -> np.ndarray:
        if name not in self._files:
            raise CtcasrError(f"The weights in {self._folder} have no {name}. Get the model again.")
        # A file that stayed open would keep every tensor that was read in memory.
        with safe_open(self._files[name], "numpy") as file:
            return file.get_tensor(name).astype(np.float32)

    def layer(self, name: str, factor: float = 1.0) -> Affine:
        """The weight and bias of a layer whose output is multiplied by `factor`."""
        bias = self.tensor(f"{name}.bias") * factor if f"{name}.bias" in self._files else None
        weight = self.tensor(f"{name}.weight") * factor
        return weight[..., 0] if weight.ndim == 3 and weight.shape[2] == 1 else weight, bias


def feed_forward(graph: Graph, weights: Weights, block: str, number: int, x: Value) -> Value:
    """`x` plus half the output of the block's first or second feed-forward module."""
    norm, module = weights.layer(f"{block}.norm_feed_forward{number}"), f"{block}.feed_forward{number}"
    (inner,) = graph.normed_linears(x, norm, weights.layer(f"{module}.linear1"))
    return graph.op("Add", x, graph.linear(graph.silu(inner), weights.layer(f"{module}.linear2", 0.5)))


def convolution(
    graph: Graph, weights: Weights, block: str, pointwise: str, x: Value, stride: int = 1
) -> Value:
    """The output of the block's convolution module, whose two `pointwise` layers are numbered 1 and 2."""
    module = f"{block}.conv"
    weight, bias = weights.layer(f"{module}.{pointwise}1")
    halves = zip(np.split(weight, 2), [None, None] if bias is None else np.split(bias, 2), strict=True)
    value, gate = graph.normed_linears(x, weights.layer(f"{block}.norm_conv"), *halves)
    gated = graph.op("Mul", value, graph.op("Sigmoid", gate))
    # The batch norm is folded into the convolution before it.
    taps, bias = weights.layer(f"{module}.depthwise_conv")
    gain, shift = weights.layer(f"{module}.norm")
    gain = gain / np.sqrt(weights.tensor(f"{module}.norm.running_var") + 1e-5)
    offset = ((0 if bias is None else bias) - weights.tensor(f"{module}.norm.running_mean")) * gain + shift
    mixed = graph.depthwise(gated, (taps.reshape(len(gain), -1) * gain[:, None], offset), stride)
    return graph.linear(graph.silu(mixed), weights.layer(f"{module}.{pointwise}2"))


def by_distance(graph: Graph, scores: Value, centre: Value | int) -> Value:
    """Attention scores for each query and key, from (blocks, heads, queries, distances).

    Column `centre` is for the query's own frame, and the column after it for the next frame.
    """
    positions = graph.op("Range", 0, graph.op("Gather", graph.op("Shape", scores), 2), 1)
    columns = graph.op("Sub", graph.op("Add", positions, centre), graph.op("Unsqueeze", positions, [1]))
    shape = graph.op("Concat", graph.op("Shape", scores, end=3), [1], axis=0)
    return graph.op("GatherElements", scores, graph.op("Expand", columns, shape), axis=3)
