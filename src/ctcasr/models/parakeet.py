"""NVIDIA's Parakeet: a FastConformer with a CTC output, or with a token-and-duration transducer (TDT)."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.models.checkpoint import Checkpoint, load_network
from ctcasr.models.conformer import by_distance, convolution, feed_forward
from ctcasr.models.conversions import Metadata, calibration_speech, converted_graph, metadata_of, preparing
from ctcasr.models.device import uses_int8
from ctcasr.models.mel import mel_power, slaney_filters
from ctcasr.models.model import CLOSING_SILENCE, Model, Token
from ctcasr.models.spec import ModelSpec
from ctcasr.models.torch_modules import on_arrays

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from torch import Tensor

    from ctcasr.models.onnx_graph import Graph, Value

SAMPLE_RATE = 16000
FRAME_SAMPLES = 1280
MOST_FRAMES = 1024
"""The int8 graph stores each layer's position keys for clips up to this long, which is 82 s."""
_LONGEST_GAP, _SHORTEST_HALVED = 30, 45
"""A gap of the first number of frames is decoded again. One of the second that stays empty is halved."""
_HOP, _WINDOW, _EMPHASIS = 160, 400, 0.97
_SETTINGS = {
    "preemphasis": _EMPHASIS,
    "subsampler_hidden_act": "relu",
    "subsampling_factor": 8,
    "subsampling_conv_stride": 2,
    "subsampling_conv_kernel_size": 3,
}
"""What this module takes for granted about a checkpoint."""

type Step = Callable[[np.ndarray, np.ndarray, np.ndarray], list[np.ndarray]]
"""From an encoder frame, the last label and the LSTM's state before it, to the logits and the next state."""


class _Networks(NamedTuple):
    encode: Callable[[np.ndarray], np.ndarray]
    """From features to the CTC log-probabilities, or to the frames that the transducer reads."""
    step: Step | None
    metadata: Metadata


def load(spec: ModelSpec, device: str) -> Model:
    transducer = spec.family == "parakeet_tdt"
    encode, step, metadata = (
        _int8(spec, transducer) if uses_int8(device) else _torch(spec, transducer, device)
    )

    def frames(samples: np.ndarray) -> np.ndarray:
        if len(samples) > MOST_FRAMES * FRAME_SAMPLES:
            raise CtcasrError(
                f"{spec.name} reads at most 80 s at a time. Recognizer cuts longer audio for it."
            )
        return encode(features(samples, metadata["bands"]))

    common = spec, Alphabet.from_tokens(metadata["tokens"], metadata["blank"]), SAMPLE_RATE, FRAME_SAMPLES
    if step is None:
        return Model(*common, network=lambda samples: Frames(frames(samples)))

    def decode(samples: np.ndarray) -> list[Token]:
        return greedy_tokens(frames(samples), step, metadata)

    return Model(*common, transducer=lambda samples: without_skips(decode, samples))


def features(samples: np.ndarray, bands: int) -> np.ndarray:
    """Log-mel bands, each with zero mean and unit deviation, as transformers' extractor gives them."""
    emphasised = samples - _EMPHASIS * np.pad(samples[:-1], (1, 0))
    power = mel_power(np.pad(emphasised, _WINDOW // 2), np.hanning(_WINDOW), _HOP, slaney_filters(bands))
    logs = np.log(power[:-1] + 2**-24, dtype=np.float64)  # In float32, a constant band's mean is inexact.
    return ((logs - logs.mean(0)) / (logs.std(0, ddof=1) + 1e-5)).astype(np.float32)


def greedy_tokens(frames: np.ndarray, step: Step, metadata: Metadata) -> list[Token]:
    """Take the likeliest label, then skip as many frames as its likeliest duration (Xu et al. 2023)."""
    blank, durations = metadata["blank"], metadata["durations"]
    tokens: list[Token] = []
    last, state = blank, np.zeros(metadata["state_shape"], np.float32)
    at = without_moving = 0
    while at < len(frames):
        logits, following = step(frames[at : at + 1], np.array([last]), state)
        scores = logits[0, : -len(durations)]
        label, duration = int(scores.argmax()), durations[logits[0, -len(durations) :].argmax()]
        if label != blank:
            probability = 1 / np.exp(scores - scores[label]).sum()
            tokens.append(Token(label, at, at + max(duration, 1), float(probability)))
            last, state = label, following
        without_moving += 1
        if duration or label == blank or without_moving == metadata["most_per_frame"]:
            at, without_moving = at + max(duration, 1), 0
    return tokens


def without_skips(decode: Callable[[np.ndarray], list[Token]], samples: np.ndarray) -> list[Token]:
    """Decode the samples, and then decode by itself each long stretch that got no label.

    The transducer learnt from whole sentences. Given audio that starts or stops inside one, it sometimes
    writes nothing for a whole sentence, or for all of its input. Cut in another place, the speech is heard.
    """

    def between(first: int, end: int) -> list[Token]:
        part = samples[first * FRAME_SAMPLES : end * FRAME_SAMPLES]
        padding = 0 if len(part) == len(samples) else round(CLOSING_SILENCE * SAMPLE_RATE)
        found = [
            token._replace(start=first + token.start, end=min(first + token.end, end))
            for token in decode(np.pad(part, (0, padding)))
            if first + token.start < end
        ]
        if not found:
            if end - first < _SHORTEST_HALVED:
                return []
            cut = first + _quietest_frame(part)
            return between(first, cut) + between(cut, end)
        tokens, reached = [], first
        for token in [*found, None]:
            start = token.start if token else end
            if start - reached >= _LONGEST_GAP:
                tokens += between(reached, start)
            if token:
                tokens.append(token)
                reached = max(reached, token.end)
        return tokens

    return between(0, -(-len(samples) // FRAME_SAMPLES))


def _quietest_frame(samples: np.ndarray) -> int:
    """The frame at the centre of the quietest quarter of a second in the middle third."""
    frames = len(samples) // FRAME_SAMPLES
    power = np.square(samples[: frames * FRAME_SAMPLES]).reshape(frames, -1).sum(1)
    return frames // 3 + int(np.convolve(power, np.ones(3), "same")[frames // 3 : 2 * frames // 3].argmin())


def _checkpoint(spec: ModelSpec, transducer: bool) -> tuple[Checkpoint, Metadata]:
    checkpoint = Checkpoint(spec, _SETTINGS)
    config = checkpoint.config
    metadata = checkpoint.vocabulary() | {"bands": checkpoint.encoder["num_mel_bins"]}
    if transducer:
        if config["hidden_act"] != "relu":
            raise CtcasrError(
                f"{spec.name} has hidden_act = {config['hidden_act']}, and only relu is supported."
            )
        metadata |= {
            "durations": config["durations"],
            "most_per_frame": config["max_symbols_per_step"],
            "state_shape": [2, config["num_decoder_layers"], config["decoder_hidden_size"]],
        }
    return checkpoint, metadata


def _int8(spec: ModelSpec, transducer: bool) -> _Networks:
    def session(name: str, write: Callable[[Graph, Checkpoint, Metadata], None]) -> InferenceSession:
        return converted_graph(
            name, spec.fingerprint(), lambda graph: write(graph, *_checkpoint(spec, transducer))
        )

    encoder = session(str(spec.source), _write_encoder)
    step: Step | None = None
    if transducer:
        decoder = session(f"{spec.source} step", _write_step)

        def step(frame: np.ndarray, label: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
            return decoder.run(None, {"frame": frame, "label": label, "state": state})

    return _Networks(lambda values: encoder.run(None, {"features": values})[0], step, metadata_of(encoder))


def _torch(spec: ModelSpec, transducer: bool, device: str) -> _Networks:
    """transformers' own search is not used: it keeps its state in the model, so threads cannot share it."""
    import torch

    metadata = _checkpoint(spec, transducer)[1]
    model = load_network(spec.name, spec.folder(), f"AutoModelFor{'TDT' if transducer else 'CTC'}").to(device)

    def encode(values: Tensor) -> Tensor:
        if transducer:
            return model.get_audio_features(values[None]).pooler_output[0]
        return model(values[None]).logits[0].log_softmax(1)

    def step(frame: Tensor, label: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output, following = model.decoder.lstm(model.decoder.embedding(label), tuple(state))
        return model.joint(model.decoder.decoder_projector(output), frame), torch.stack(following)

    run = on_arrays(encode, device)
    return _Networks(lambda values: run(values)[0], on_arrays(step, device) if transducer else None, metadata)


def _write_encoder(graph: Graph, weights: Checkpoint, metadata: Metadata) -> None:
    """From `features` to a transducer's frames or, for a model without one, to CTC log-probabilities."""
    layers = weights.encoder["num_hidden_layers"]
    speech = features(calibration_speech(), metadata["bands"])
    positions = _sinusoids(MOST_FRAMES, weights.encoder["hidden_size"])
    with preparing(weights.spec.name, layers) as advance:
        x = _subsampling(graph, weights, graph.input("features", speech))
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


def _write_step(graph: Graph, weights: Checkpoint, metadata: Metadata) -> None:
    """A `Step`: the prediction network reads one label, and the joint network one frame."""
    _, layers, cells = metadata["state_shape"]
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


def _subsampling(graph: Graph, weights: Checkpoint, x: Value) -> Value:
    """Three convolutions that each halve the frames and the bands. The last two are separable."""

    def layer(x: Value, number: int, group: int = 1) -> Value:
        weight, bias = weights.layer(f"encoder.subsampling.layers.{number}")
        reach = weight.shape[-1] // 2
        return graph.op("Conv", x, weight, bias, group=group, pads=[reach] * 4, strides=[1 + reach] * 2)

    x = graph.op("Relu", layer(graph.op("Unsqueeze", x, [0, 1]), 0))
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
    keys = graph.to_float32(graph.op("Slice", stored.astype(np.float16), first, end))
    for_positions = graph.op("Add", query, weights.tensor(f"{module}.bias_v").ravel())
    scores = graph.op("MatMul", by_head(for_positions, [0, 2, 1, 3]), by_head(keys, [0, 2, 3, 1]))
    bias = by_distance(graph, scores, graph.op("Sub", frames, 1))

    query = graph.op("Add", query, weights.tensor(f"{module}.bias_u").ravel())
    mixed = graph.op("com.microsoft.MultiHeadAttention", query, key, value, None, None, bias, num_heads=heads)
    return graph.linear(graph.op("Squeeze", mixed, [0]), weights.layer(f"{module}.o_proj"))
