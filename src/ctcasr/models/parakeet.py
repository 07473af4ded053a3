"""NVIDIA's Parakeet: a FastConformer with a CTC output, or with a token-and-duration transducer (TDT)."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.models.checkpoint import Checkpoint
from ctcasr.models.conversions import Metadata, calibration_speech, converted, metadata_of
from ctcasr.models.device import uses_int8
from ctcasr.models.mel import mel_power, slaney_filters
from ctcasr.models.model import Model, Token
from ctcasr.models.spec import ModelSpec
from ctcasr.models.torch_modules import in_torch

SAMPLE_RATE = 16000
FRAME_SAMPLES = 1280
MOST_FRAMES = 1024
"""The int8 graph stores each layer's position keys for clips up to this long, which is 82 s."""
_HOP, _WINDOW, _EMPHASIS = 160, 400, 0.97
_SETTINGS = {
    "preemphasis": _EMPHASIS,
    "subsampler_hidden_act": "relu",
    "subsampling_factor": 8,
    "subsampling_conv_stride": 2,
    "subsampling_conv_kernel_size": 3,
}
"""What this module takes for granted about a checkpoint."""

type Step = Callable[[np.ndarray, int, np.ndarray], list[np.ndarray]]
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
    return Model(*common, transducer=lambda samples: greedy_tokens(frames(samples), step, metadata))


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
        logits, following = step(frames[at : at + 1], last, state)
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
    def convert_encoder(folder: Path) -> None:
        from ctcasr.models.parakeet_graph import write_encoder

        checkpoint, metadata = _checkpoint(spec, transducer)
        speech = features(calibration_speech(), metadata["bands"])
        write_encoder(folder, checkpoint, speech, metadata, MOST_FRAMES)

    def convert_step(folder: Path) -> None:
        from ctcasr.models.parakeet_graph import write_step

        write_step(folder, *_checkpoint(spec, transducer))

    encoder = converted(str(spec.source), spec.fingerprint(), convert_encoder)
    step: Step | None = None
    if transducer:
        session = converted(f"{spec.source} step", spec.fingerprint(), convert_step)

        def step(frame: np.ndarray, label: int, state: np.ndarray) -> list[np.ndarray]:
            return session.run(None, {"frame": frame, "label": np.array([label]), "state": state})

    return _Networks(lambda values: encoder.run(None, {"features": values})[0], step, metadata_of(encoder))


def _torch(spec: ModelSpec, transducer: bool, device: str) -> _Networks:
    from ctcasr.models.parakeet_torch import Parakeet

    metadata = _checkpoint(spec, transducer)[1]
    module = Parakeet(spec, transducer)
    run = in_torch(module, metadata, device).run
    return _Networks(lambda values: run(values)[0], module.step if transducer else None, metadata)
