"""The front ends, which turn samples into the frames that a BLSTM reads."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.core.hashing import digest
from ctcasr.models import granite, whisper
from ctcasr.models.config import PITCH_VALUES, FrontEnd
from ctcasr.models.letter_layout import LetterLayout
from ctcasr.models.spectral import Pitch, PowerSpectrum, standardise
from ctcasr.models.tandem import piece_alphabet, tandem_frames
from ctcasr.models.torch_modules import load_module


class LogSpectrum(nn.Module):
    """Log power, floored 80 dB below the clip's peak and standardised, with pitch values if asked for."""

    def __init__(self, spectrum: PowerSpectrum, pitch: Pitch | None = None) -> None:
        super().__init__()
        self.spectrum, self.pitch = spectrum, pitch

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        power = self.spectrum(samples)
        bands = standardise(torch.log(power + power.max() * 1e-8 + 1e-20))
        return torch.cat([bands, self.pitch(samples)], 1) if self.pitch else bands


def load_front_end(front_end: FrontEnd, device: str = "cpu") -> Callable[[np.ndarray], np.ndarray]:
    """The function from a clip's float32 samples to its frames. `device` comes from `choose_device`."""
    if front_end.kind == "granite":
        lower, layout = granite.lower_half(device), LetterLayout(piece_alphabet().labels)
        return lambda samples: tandem_frames(lower(samples), layout)
    name = f"the {front_end.repository or front_end.kind} front end"
    module = load_module(name, digest(front_end), lambda: (build_front_end(front_end), {}), device)
    return lambda samples: module.run(samples)[0]


def build_front_end(front_end: FrontEnd) -> nn.Module:
    """The torch module of any front end but Granite's, whose letters are laid out in NumPy."""
    match front_end.kind:
        case "whisper" | "whisper-halved":
            return whisper.load(front_end)
        case "mel" | "mel+pitch":
            pitch = Pitch(front_end.hop) if front_end.kind == "mel+pitch" else None
            bands = front_end.width - PITCH_VALUES * bool(pitch)
            return LogSpectrum(PowerSpectrum(torch.hann_window(400), 512, front_end.hop, bands), pitch)
        case "spectrogram":
            size = 2 * (front_end.width - 1)
            return LogSpectrum(PowerSpectrum(torch.hann_window(size), size, front_end.hop))
    raise CtcasrError(f"This model has an unknown front end, {front_end.kind!r}. Upgrade ctcasr.")
