"""The modules that turn samples into the frames that a BLSTM reads."""

import torch
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.models import whisper
from ctcasr.models.config import PITCH_VALUES, FrontEnd
from ctcasr.models.spectral import Pitch, PowerSpectrum, standardise


class LogSpectrum(nn.Module):
    def __init__(self, spectrum: PowerSpectrum, pitch: Pitch | None = None) -> None:
        super().__init__()
        self.spectrum, self.pitch = spectrum, pitch

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        power = self.spectrum(samples)
        bands = standardise(torch.log(power + power.max() * 1e-8 + 1e-20))
        return torch.cat([bands, self.pitch(samples)], 1) if self.pitch else bands


def build_front_end(front_end: FrontEnd) -> nn.Module:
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
