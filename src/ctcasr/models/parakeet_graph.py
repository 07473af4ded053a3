"""Parakeet's encoder, and one step of its transducer, as int8 ONNX graphs."""

from pathlib import Path

import numpy as np
from onnx import TensorProto

from ctcasr.models.checkpoint import Checkpoint
from ctcasr.models.conformer import by_distance, convolution, feed_forward
from ctcasr.models.conversions import Metadata, preparing
from ctcasr.models.onnx_graph import Graph, Value


def write_encoder(
    folder: Path, weights: Checkpoint, features: np.ndarray, metadata: Metadata, most_frames: int
) -> None:
    """From `features` to a transducer's frames or, for a model without one, to CTC log-probabilities."""
    graph, layers = Graph(folder), weights.encoder["num_hidden_layers"]
    positions = _sinusoids(most_frames, weights.encoder["hidden_size"])
    with preparing(weights.spec.name, layers) as advance:
        x = _subsampling(graph, weights, graph.input("features", features))
        for block in (f"encoder.layers.{number}" for number in range(layers)):
            x = feed_forward(graph, weights, block, 1, x)
            x = graph.op("Add", x, _attention(graph, weights, block, positions, x))
            x = graph.op("Add", x, convolution(graph, weights, block, "pointwise_conv", x))
            x = graph.layer_norm(
                feed_forward(graph, weights, block, 2, x), weights.layer(f"{block}.norm_out")
            )
            advance(1)
    if "durations" in metadata:
        graph.save(metadata, frames=graph.float_linear(x, weights.layer("encoder_projector")))
    else:
        graph.save(metadata, frames=graph.op("LogSoftmax", graph.float_linear(x, weights.layer("ctc_head"))))


def write_step(folder: Path, weights: Checkpoint, metadata: Metadata) -> None:
    """A `parakeet.Step`: the prediction network reads one label, and the joint network one frame."""
    graph, (_, layers, cells) = Graph(folder), metadata["state_shape"]
    frame = graph.input("frame", np.zeros((1, cells), np.float32))
    label = graph.input("label", np.array([metadata["blank"]]))
    state = graph.input("state", np.zeros((2, layers, cells), np.float32))
    before = graph.ops("Split", 2 * layers, graph.op("Reshape", state, [-1, cells]), num_outputs=2 * layers)
    x = graph.op("Gather", weights.tensor("decoder.embedding.weight"), label)
    outputs, memories = [], []
    for layer in range(layers):
        x, memory = _lstm_step(graph, weights, layer, x, before[layer], before[layers + layer])
        outputs.append(x)
        memories.append(memory)
    joined = graph.op("Add", frame, graph.linear(x, weights.layer("decoder.decoder_projector")))
    graph.save(
        logits=graph.linear(graph.op("Relu", joined), weights.layer("joint.head")),
        following=graph.op("Reshape", graph.op("Concat", *outputs, *memories, axis=0), [2, layers, cells]),
    )


def _lstm_step(
    graph: Graph, weights: Checkpoint, layer: int, x: Value, output: Value, memory: Value
) -> tuple[Value, Value]:
    def product(values: Value, part: str) -> Value:
        weight, bias = (weights.tensor(f"decoder.lstm.{kind}_{part}_l{layer}") for kind in ("weight", "bias"))
        return graph.linear(values, (weight, bias))

    gates = graph.op("Add", product(x, "ih"), product(output, "hh"))
    input_gate, forget_gate, candidate, output_gate = graph.ops("Split", 4, gates, axis=1, num_outputs=4)
    kept = graph.op("Mul", graph.op("Sigmoid", forget_gate), memory)
    added = graph.op("Mul", graph.op("Sigmoid", input_gate), graph.op("Tanh", candidate))
    memory = graph.op("Add", kept, added)
    return graph.op("Mul", graph.op("Sigmoid", output_gate), graph.op("Tanh", memory)), memory


def _subsampling(graph: Graph, weights: Checkpoint, features: Value) -> Value:
    """Three convolutions that each halve the frames and the bands. The last two are separable."""

    def layer(x: Value, number: int, group: int = 1) -> Value:
        weight, bias = weights.layer(f"encoder.subsampling.layers.{number}")
        reach = weight.shape[-1] // 2
        return graph.op("Conv", x, weight, bias, group=group, pads=[reach] * 4, strides=[1 + reach] * 2)

    x = graph.op("Relu", layer(graph.op("Unsqueeze", features, [0, 1]), 0))
    for number in (2, 5):
        x = graph.op("Relu", layer(layer(x, number, group=x.example.shape[1]), number + 1))
    x = graph.op("Flatten", graph.op("Transpose", x, perm=[0, 2, 1, 3]), axis=2)
    scale = weights.encoder["hidden_size"] ** 0.5 if weights.encoder["scale_input"] else 1
    return graph.float_linear(x, weights.layer("encoder.subsampling.linear", scale))


def _sinusoids(frames: int, width: int) -> np.ndarray:
    """The code of each distance from a key to a query, from `frames - 1` down to `1 - frames`."""
    angles = np.outer(np.arange(frames - 1, -frames, -1), 10000 ** (-np.arange(0, width, 2) / width))
    return np.stack([np.sin(angles), np.cos(angles)], 2).reshape(-1, width).astype(np.float32)


def _attention(graph: Graph, weights: Checkpoint, block: str, positions: np.ndarray, x: Value) -> Value:
    """Attention over the whole clip, with the relative positions of Transformer-XL."""
    module, heads = f"{block}.self_attn", weights.encoder["num_attention_heads"]
    head_width = x.example.shape[1] // heads
    layers = (weights.layer(f"{module}.{part}_proj") for part in "qkv")
    projections = graph.normed_linears(x, weights.layer(f"{block}.norm_self_att"), *layers)
    query, key, value = (graph.op("Unsqueeze", projection, [0]) for projection in projections)

    def by_head(rows: Value, order: list[int]) -> Value:
        return graph.op("Transpose", graph.op("Reshape", rows, [1, -1, heads, head_width]), perm=order)

    # The keys of the positions do not depend on the audio, so they are stored, and a clip reads its share.
    stored = positions @ weights.tensor(f"{module}.relative_k_proj.weight").T * head_width**-0.5
    frames, centre = graph.op("Shape", x, end=1), len(positions) // 2
    first, end = graph.op("Sub", [centre + 1], frames), graph.op("Add", [centre], frames)
    keys = graph.op("Cast", graph.op("Slice", stored.astype(np.float16), first, end), to=TensorProto.FLOAT)
    for_positions = graph.op("Add", query, weights.tensor(f"{module}.bias_v").ravel())
    scores = graph.op("MatMul", by_head(for_positions, [0, 2, 1, 3]), by_head(keys, [0, 2, 3, 1]))
    bias = by_distance(graph, scores, graph.op("Sub", frames, 1))

    query = graph.op("Add", query, weights.tensor(f"{module}.bias_u").ravel())
    mixed = graph.op("com.microsoft.MultiHeadAttention", query, key, value, None, None, bias, num_heads=heads)
    return graph.linear(graph.op("Squeeze", mixed, [0]), weights.layer(f"{module}.o_proj"))
