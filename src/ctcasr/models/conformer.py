"""The parts that conformers share, written as int8 ONNX straight from a checkpoint's tensors."""

from typing import TYPE_CHECKING

import numpy as np

from ctcasr.models.checkpoint import Checkpoint

if TYPE_CHECKING:
    from ctcasr.models.onnx_graph import Graph, Value


def feed_forward(graph: Graph, weights: Checkpoint, block: str, number: int, x: Value) -> Value:
    """`x` plus half the output of the block's first or second feed-forward module."""
    norm, module = weights.layer(f"{block}.norm_feed_forward{number}"), f"{block}.feed_forward{number}"
    (inner,) = graph.normed_linears(x, norm, weights.layer(f"{module}.linear1"))
    return graph.op("Add", x, graph.linear(graph.silu(inner), weights.layer(f"{module}.linear2", 0.5)))


def convolution(
    graph: Graph, weights: Checkpoint, block: str, pointwise: str, x: Value, stride: int = 1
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
