"""Granite Speech's encoder as two int8 ONNX graphs, which meet at its middle output."""

from pathlib import Path

import numpy as np
from onnx import TensorProto

from ctcasr.models.checkpoint import Checkpoint
from ctcasr.models.conformer import by_distance, convolution, feed_forward
from ctcasr.models.conversions import preparing
from ctcasr.models.onnx_graph import Graph, Value


def write_lower(folder: Path, weights: Checkpoint, features: np.ndarray, top: int) -> None:
    """From `features` to the middle `states`, and the `top` likeliest `pieces` with their `probabilities`."""
    graph = Graph(folder)
    x = graph.float_linear(graph.input("features", features), weights.layer("encoder.input_linear"))
    x = _half(graph, weights, 0, x)
    everything = graph.op("Softmax", graph.linear(x, weights.layer("encoder.out")))
    probabilities, pieces = graph.ops("TopK", 2, everything, [top])
    graph.save(states=x, pieces=pieces, probabilities=probabilities)


def write_upper(folder: Path, weights: Checkpoint, middle: dict[str, np.ndarray]) -> None:
    """From the outputs of the lower graph to the final `log_probs`."""
    graph = Graph(folder)
    x, pieces, probabilities = (
        graph.input(name, middle[name]) for name in ("states", "pieces", "probabilities")
    )
    # The middle output is projected back into the states. Only the likeliest pieces' rows are read.
    weight, bias = weights.layer("encoder.out_mid")
    rows = graph.op("Cast", graph.op("Gather", weight.T.astype(np.float16), pieces), to=TensorProto.FLOAT)
    projected = graph.op("Squeeze", graph.op("MatMul", graph.op("Unsqueeze", probabilities, [1]), rows), [1])
    x = graph.op("Add", x, graph.op("Add", projected, bias))
    x = graph.linear(_half(graph, weights, 1, x), weights.layer("encoder.out"))
    graph.save(weights.vocabulary(), log_probs=graph.op("LogSoftmax", x))


def _half(graph: Graph, weights: Checkpoint, half: int, x: Value) -> Value:
    layers = weights.encoder["num_hidden_layers"]
    numbers = range(layers // 2, layers) if half else range(layers // 2)
    with preparing(
        f"the {'second' if half else 'first'} half of {weights.spec.name}", len(numbers)
    ) as advance:
        for number in numbers:
            x = _block(graph, weights, number, x)
            advance(1)
    return x


def _block(graph: Graph, weights: Checkpoint, number: int, x: Value) -> Value:
    block, stride = f"encoder.layers.{number}", 2 if number in weights.encoder["subsample_layers"] else 1
    x = feed_forward(graph, weights, block, 1, x)
    x = graph.op("Add", x, _attention(graph, weights, block, x))
    change = convolution(graph, weights, block, "pointwise_lin", x, stride)
    if stride == 2:  # Pairs of frames are averaged, and an odd last frame is dropped.
        even, odd = graph.op("Slice", x, [0], [-1], [0], [2]), graph.op("Slice", x, [1], [2**62], [0], [2])
        x = graph.op("Mul", graph.op("Add", even, odd), 0.5)
        change = graph.op("Slice", change, [0], graph.op("Shape", x, end=1), [0])
    x = feed_forward(graph, weights, block, 2, graph.op("Add", x, change))
    return graph.layer_norm(x, weights.layer(f"{block}.norm_out"))


def _attention(graph: Graph, weights: Checkpoint, block: str, x: Value) -> Value:
    """Attention within runs of `context_size` frames. The last run is padded for the scores alone."""
    module, context = f"{block}.self_attn", weights.encoder["context_size"]
    heads, head_width = weights.encoder["num_attention_heads"], weights.encoder["head_dim"]
    layers = (weights.layer(f"{module}.{part}_proj") for part in "qkv")
    projections = graph.normed_linears(x, weights.layer(f"{block}.norm_self_att"), *layers)

    frames = graph.op("Shape", x, end=1)
    run = graph.op("Min", frames, [context])
    pads = graph.op("Concat", [0], graph.op("Mod", graph.op("Neg", frames), run), axis=0)

    def in_runs(rows: Value) -> Value:
        shape = graph.op("Concat", [-1], run, [rows.example.shape[1]], axis=0)
        return graph.op("Reshape", graph.op("Pad", rows, pads, None, [0]), shape)

    query, key, value = map(in_runs, projections)
    present = graph.op("Expand", np.ones((1, 1), np.int32), graph.op("Concat", frames, [1], axis=0))
    mask = graph.op("Squeeze", in_runs(present), [2])

    distances = weights.encoder["max_position_embeddings"] + np.arange(context - 1, -context, -1)
    table = weights.tensor(f"{module}.rel_pos_emb.weight")[distances] * head_width**-0.5
    by_head = graph.op("Transpose", graph.op("Reshape", query, [0, 0, heads, head_width]), perm=[0, 2, 1, 3])
    bias = by_distance(graph, graph.op("MatMul", by_head, table.T), context - 1)

    mixed = graph.op("com.microsoft.MultiHeadAttention", query, key, value, None, mask, bias, num_heads=heads)
    mixed = graph.op("Slice", graph.op("Reshape", mixed, [-1, heads * head_width]), [0], frames, [0])
    return graph.linear(mixed, weights.layer(f"{module}.o_proj"))
