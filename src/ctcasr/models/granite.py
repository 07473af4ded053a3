"""Granite Speech 5.0 TurboCTC: a conformer with a CTC output after its middle layer and after its last.

The two halves are converted and loaded separately, so the lower half can serve alone as a front end.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import Frames
from ctcasr.models.checkpoint import Checkpoint, load_network
from ctcasr.models.conformer import by_distance, convolution, feed_forward
from ctcasr.models.conversions import calibration_speech, converted_graph, metadata_of, preparing
from ctcasr.models.device import uses_int8
from ctcasr.models.mel import htk_filters, mel_power
from ctcasr.models.model import Model
from ctcasr.models.spec import NAMED_MODELS, ModelSpec
from ctcasr.models.torch_modules import on_arrays

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from torch import Tensor

    from ctcasr.models.onnx_graph import Graph, Value

GRANITE = NAMED_MODELS["granite"]
SAMPLE_RATE = 16000
FRAME_SAMPLES = 1280
TOP_PIECES = 32
_HOP, _WINDOW, _BANDS = 160, 400, 80
_SETTINGS = {"subsample_layers": [0, 1], "num_mel_bins": _BANDS, "delta_win_length": 3, "logmel_floor_db": 8}
"""What this module takes for granted about a checkpoint."""


class Middle(NamedTuple):
    """What the lower half gives, one row for each frame."""

    states: np.ndarray
    """The middle layer's output, before its own prediction is added back."""
    pieces: np.ndarray
    """The ids of the `TOP_PIECES` likeliest pieces, best first. The blank is 0."""
    probabilities: np.ndarray
    """Those pieces' probabilities."""


def load(spec: ModelSpec, device: str) -> Model:
    if uses_int8(device):
        lower = lower_half(device, spec)
        upper = _upper_session(lower, spec)
        vocabulary = metadata_of(upper)

        def network(samples: np.ndarray) -> Frames:
            return Frames(upper.run(None, lower(samples)._asdict())[0])
    else:
        vocabulary = Checkpoint(spec, _SETTINGS).vocabulary()
        model = load_network(spec.name, spec.folder(), "AutoModelForCTC").to(device)
        run = on_arrays(lambda values: model(values[None]).logits[0].log_softmax(1), device)

        def network(samples: np.ndarray) -> Frames:
            return Frames(run(features(samples))[0])

    alphabet = Alphabet.from_tokens(vocabulary["tokens"], vocabulary["blank"])
    return Model(spec, alphabet, SAMPLE_RATE, FRAME_SAMPLES, network)


def download() -> Path:
    return GRANITE.folder()


def features(samples: np.ndarray) -> np.ndarray:
    """Log-mel bands and their deltas, two frames to a row, as transformers' extractor gives them."""
    frames = (len(samples) // _HOP + 1) // 2 * 2
    samples = np.pad(samples, (0, max(0, (frames - 1) * _HOP + 1 - len(samples))))
    padded = np.pad(samples, _WINDOW // 2, "reflect")
    power = mel_power(padded, np.hanning(_WINDOW + 1)[:-1], _HOP, htk_filters(_BANDS))[:frames]
    logs = np.log10(np.maximum(power, 1e-10))
    logs = np.maximum(logs, logs.max() - 8) / 4 + 1
    around = np.pad(logs, ((1, 1), (0, 0)), "edge")
    return np.hstack([logs, (around[2:] - around[:-2]) / 2]).reshape(-1, 4 * _BANDS)


def lower_half(device: str = "cpu", spec: ModelSpec = GRANITE) -> Callable[[np.ndarray], Middle]:
    """The function from 16 kHz samples to `Middle`, with a frame for each `FRAME_SAMPLES` of them."""
    if not uses_int8(device):
        run = _lower_in_torch(spec, device)
        return lambda samples: Middle(*run(features(samples)))

    def write(graph: Graph) -> None:
        _write_lower(graph, Checkpoint(spec, _SETTINGS), features(calibration_speech()))

    session = converted_graph(f"{spec.source} lower", spec.fingerprint(), write)
    return lambda samples: Middle(*session.run(None, {"features": features(samples)}))


def upper_half(lower: Callable[[np.ndarray], Middle]) -> Callable[[Middle], np.ndarray]:
    """The function from what `lower` gives to the final log-probabilities, in int8 on the CPU."""
    session = _upper_session(lower, GRANITE)
    return lambda middle: session.run(None, middle._asdict())[0]


def _upper_session(lower: Callable[[np.ndarray], Middle], spec: ModelSpec) -> InferenceSession:
    def write(graph: Graph) -> None:
        _write_upper(graph, Checkpoint(spec, _SETTINGS), lower(calibration_speech())._asdict())

    return converted_graph(f"{spec.source} upper half", spec.fingerprint(), write)


def _lower_in_torch(spec: ModelSpec, device: str) -> Callable[[np.ndarray], list[np.ndarray]]:
    encoder = load_network(spec.name, spec.folder(), "AutoModelForCTC").encoder
    del encoder.layers[len(encoder.layers) // 2 :]
    encoder.to(device)

    def middle(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        states = encoder.input_linear(values[None])
        for layer in encoder.layers:
            states = layer(states, position_embeddings=encoder.attention_dists)
        probabilities, pieces = encoder.out(states[0]).softmax(1).topk(TOP_PIECES)
        return states[0], pieces, probabilities

    return on_arrays(middle, device)


def _write_lower(graph: Graph, weights: Checkpoint, speech: np.ndarray) -> None:
    """From `features` to the middle `states`, and the likeliest `pieces` with their `probabilities`."""
    x = graph.float_linear(graph.input("features", speech), weights.layer("encoder.input_linear"))
    x = _half(graph, weights, 0, x)
    everything = graph.op("Softmax", graph.linear(x, weights.layer("encoder.out")))
    probabilities, pieces = graph.ops("TopK", 2, everything, [TOP_PIECES])
    graph.save(states=x, pieces=pieces, probabilities=probabilities)


def _write_upper(graph: Graph, weights: Checkpoint, middle: dict[str, np.ndarray]) -> None:
    """From the outputs of the lower graph to the final `log_probs`."""
    x, pieces, probabilities = (
        graph.input(name, middle[name]) for name in ("states", "pieces", "probabilities")
    )
    # The middle output is projected back into the states. Only the likeliest pieces' rows are read.
    weight, bias = weights.layer("encoder.out_mid")
    rows = graph.to_float32(graph.op("Gather", weight.T.astype(np.float16), pieces))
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
