"""Granite Speech 5.0 TurboCTC: a conformer with a CTC output after its middle layer and after its last.

The two halves are converted and loaded separately, so the lower half can serve alone as a front end.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import Frames
from ctcasr.models.checkpoint import Checkpoint
from ctcasr.models.conversions import calibration_speech, converted, metadata_of
from ctcasr.models.device import uses_int8
from ctcasr.models.mel import htk_filters, mel_power
from ctcasr.models.model import Model
from ctcasr.models.spec import NAMED_MODELS, ModelSpec
from ctcasr.models.torch_modules import in_torch

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

GRANITE = NAMED_MODELS["granite"]
REPOSITORY, REVISION = str(GRANITE.source), GRANITE.revision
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
        from ctcasr.models.granite_torch import Whole

        vocabulary = Checkpoint(spec, _SETTINGS).vocabulary()
        module = in_torch(Whole(spec), vocabulary, device)

        def network(samples: np.ndarray) -> Frames:
            return Frames(module.run(features(samples))[0])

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
        from ctcasr.models.granite_torch import LowerHalf

        module = in_torch(LowerHalf(spec, TOP_PIECES), {}, device)
        return lambda samples: Middle(*module.run(features(samples)))

    def convert(folder: Path) -> None:
        from ctcasr.models.granite_graph import write_lower

        write_lower(folder, Checkpoint(spec, _SETTINGS), features(calibration_speech()), TOP_PIECES)

    session = converted(f"{spec.source} lower", spec.fingerprint(), convert)
    return lambda samples: Middle(*session.run(None, {"features": features(samples)}))


def upper_half(lower: Callable[[np.ndarray], Middle]) -> Callable[[Middle], np.ndarray]:
    """The function from what `lower` gives to the final log-probabilities, in int8 on the CPU."""
    session = _upper_session(lower, GRANITE)
    return lambda middle: session.run(None, middle._asdict())[0]


def _upper_session(lower: Callable[[np.ndarray], Middle], spec: ModelSpec) -> InferenceSession:
    def convert(folder: Path) -> None:
        from ctcasr.models.granite_graph import write_upper

        write_upper(folder, Checkpoint(spec, _SETTINGS), lower(calibration_speech())._asdict())

    return converted(f"{spec.source} upper half", spec.fingerprint(), convert)
