"""A picture of a model's label probabilities by frame, under the waveform."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing
from ctcasr.core.types import AcousticModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONGEST = 10
"""The most seconds in a picture. More would leave no room for the letters."""
_SUFFIXES = (".png", ".svg", ".pdf")
_FAINTEST = 0.15


def require_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise CtcasrError(f"Cannot draw into {path}. End its name in {', '.join(_SUFFIXES)}.")


def draw_plot(samples: np.ndarray, model: AcousticModel, path: Path) -> None:
    from matplotlib.figure import Figure

    rate = model.sample_rate
    seconds = len(samples) / rate
    figure = Figure(figsize=(max(6, 2.5 * seconds), 3.6), layout="constrained")
    wave, labels = figure.subplots(2, sharex=True, height_ratios=[1, 2])
    wave.plot(np.arange(len(samples)) / rate, samples, color="0.35", linewidth=0.4)
    wave.set(ylabel="waveform", yticks=[], xlim=(0, seconds))
    _draw_labels(labels, np.exp(model.log_probs(samples)), model)
    for axes in (wave, labels):
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.*does not support")
        figure.savefig(scratch, format=path.suffix.lower()[1:], dpi=110)


def _draw_labels(axes: Axes, probabilities: np.ndarray, model: AcousticModel) -> None:
    """A line for each label that ever stands out, named at each of its peaks. The blank is dotted."""
    alphabet = model.alphabet
    times = (np.arange(len(probabilities)) + 0.5) * model.frame_samples / model.sample_rate
    axes.plot(times, probabilities[:, alphabet.blank], ":", color="0.65", linewidth=0.8)
    shown = [k for k in np.flatnonzero(probabilities.max(axis=0) > _FAINTEST) if alphabet.labels[k]]
    for number, label in enumerate(shown):
        curve, colour = probabilities[:, label], f"C{number}"
        axes.plot(times, curve, color=colour, linewidth=1)
        around = np.pad(curve, 1)
        for frame in np.flatnonzero((curve > _FAINTEST) & (curve > around[:-2]) & (curve >= around[2:])):
            name = alphabet.labels[label].replace(" ", "_").encode(errors="replace").decode()
            axes.text(times[frame], curve[frame] + 0.03, name, color=colour, ha="center", parse_math=False)
    axes.set(xlabel="seconds", ylabel="probability", ylim=(0, 1.15), yticks=[0, 0.5, 1])
