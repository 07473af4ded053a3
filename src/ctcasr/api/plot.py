"""`ctcasr.plot_labels`: a model's label probabilities by frame, under the waveform."""

import warnings
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctcasr.api.recognizer import Audio, as_model, as_source
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import replacing
from ctcasr.core.outputs import refuse_to_overwrite
from ctcasr.core.types import AcousticModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONGEST = 10
"""Seconds. More would leave no room for the letters."""
FORMATS = (".png", ".svg", ".pdf")
_FAINTEST = 0.15


def plot_labels(audio: Audio, path: str | PathLike[str], model: str | Path | AcousticModel = "blstm") -> None:
    """Draw the first ten seconds of a recording into a PNG, SVG or PDF file."""
    from matplotlib.figure import Figure

    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise CtcasrError(f"Cannot draw into {path}. End its name in {', '.join(FORMATS)}.")
    model = as_model(model)
    rate = model.sample_rate
    source = as_source(audio, rate)
    refuse_to_overwrite([path], [source.utterance.audio])
    samples = np.zeros(0, np.float32)
    for block in source.blocks(rate):
        if len(samples := np.append(samples, block)) > LONGEST * rate:
            log.info("The plot shows the first %d seconds of %s.", LONGEST, source.utterance.id)
            samples = samples[: LONGEST * rate]
            break
    if not len(samples):
        raise CtcasrError(f"{source.utterance.id} holds no sound to draw. Choose another recording.")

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
            name = alphabet.labels[label].replace(" ", "_")
            axes.text(times[frame], curve[frame] + 0.03, name, color=colour, ha="center", parse_math=False)
    axes.set(xlabel="seconds", ylabel="probability", ylim=(0, 1.15), yticks=[0, 0.5, 1])
