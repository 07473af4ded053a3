"""Granite Speech 5.0 TurboCTC: a conformer with a CTC output after its middle layer and after its last.

The two halves are converted and loaded separately, so the lower half can serve alone as a front end.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ctcasr.core import progress
from ctcasr.core.errors import log
from ctcasr.models import hub
from ctcasr.models.conversions import converted

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

REPOSITORY = "ibm-granite/granite-speech-5.0-470m-turboctc"
REVISION = "b8e0718e5b6d70b2e079add8a07c7689c95b89f1"
SAMPLE_RATE = 16000
FRAME_SAMPLES = 1280
TOP_PIECES = 32
_HOP, _WINDOW, _FFT_SIZE = 160, 400, 512


class Middle(NamedTuple):
    """What the lower half gives, one row for each frame."""

    states: np.ndarray
    """The middle layer's output, before its own prediction is added back."""
    pieces: np.ndarray
    """The ids of the `TOP_PIECES` likeliest pieces, best first. The blank is 0."""
    probabilities: np.ndarray
    """Those pieces' probabilities."""


def download() -> Path:
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    return hub.download(
        REPOSITORY, files, REVISION, lambda found: all((found / name).exists() for name in files)
    )


def features(samples: np.ndarray, bands: int = 80) -> np.ndarray:
    """Log-mel bands and their deltas, two frames to a row, as transformers' extractor gives them."""
    frames = (len(samples) // _HOP + 1) // 2 * 2
    samples = np.pad(samples, (0, max(0, (frames - 1) * _HOP + 1 - len(samples))))
    padded = np.pad(samples.astype(np.float32, copy=False), _WINDOW // 2, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_HOP][:frames]
    spectrum = np.fft.rfft(windows * np.hanning(_WINDOW + 1)[:-1].astype(np.float32), _FFT_SIZE)
    power = np.square(spectrum.real) + np.square(spectrum.imag)
    logs = np.log10(np.maximum(np.einsum("tf,bf->tb", power, _htk_filters(bands)), 1e-10))
    logs = np.maximum(logs, logs.max() - 8) / 4 + 1
    around = np.pad(logs, ((1, 1), (0, 0)), "edge")
    return np.hstack([logs, (around[2:] - around[:-2]) / 2]).reshape(-1, 4 * bands)


@cache
def _htk_filters(bands: int) -> np.ndarray:
    edges = 700 * (np.geomspace(1, 1 + SAMPLE_RATE / 2 / 700, bands + 2) - 1)
    hertz = np.fft.rfftfreq(_FFT_SIZE, 1 / SAMPLE_RATE)
    return np.array(
        [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], np.float32
    )


def _config(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "config.json").read_bytes())["encoder_config"]


def _speech() -> np.ndarray:
    from ctcasr.audio.read import read_audio

    return read_audio(Path(__file__).with_name("calibration.opus"), SAMPLE_RATE)


def lower_half() -> Callable[[np.ndarray], Middle]:
    """The function from 16 kHz samples to `Middle`, with `len(samples) // 1280` frames or one more."""

    def convert(target: Path) -> None:
        from ctcasr.models.conformer import Weights
        from ctcasr.models.granite_graph import write_lower

        folder = download()
        config = _config(folder)
        with _preparing("first", config) as advance:
            write_lower(target, Weights(folder), config, features(_speech()), TOP_PIECES, advance)

    session: InferenceSession = converted(f"{REPOSITORY} lower", REVISION, convert)
    return lambda samples: Middle(*session.run(None, {"features": features(samples)}))


def upper_half(lower: Callable[[np.ndarray], Middle]) -> Callable[[Middle], np.ndarray]:
    """The function from what `lower` gives to the final log-probabilities, frames by pieces."""

    def convert(target: Path) -> None:
        from ctcasr.models.conformer import Weights
        from ctcasr.models.granite_graph import write_upper

        folder = download()
        config = _config(folder)
        with _preparing("second", config) as advance:
            write_upper(target, Weights(folder), config, lower(_speech())._asdict(), advance)

    session = converted(f"{REPOSITORY} upper", REVISION, convert)
    return lambda middle: session.run(None, middle._asdict())[0]


def _preparing(half: str, config: dict[str, Any]) -> Any:
    log.info("Preparing the %s half of Granite for this computer. This happens once.", half)
    return progress.task("Preparing", config["num_hidden_layers"] // 2)
