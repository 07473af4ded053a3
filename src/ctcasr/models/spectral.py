"""Spectrograms and mel bands as torch modules, so that they are exported with the network that reads them."""

import math

import torch
from torch import nn

from ctcasr.models.mel import slaney_filters


class PowerSpectrum(nn.Module):
    """Frames by bins, or by mel bands. Frame `t` is centred on sample `t * hop`; there is one a whole hop."""

    basis: torch.Tensor
    filters: torch.Tensor | None

    def __init__(
        self,
        window: torch.Tensor,
        fft_size: int,
        hop: int,
        bands: int | None = None,
        sample_rate: int = 16000,
    ) -> None:
        super().__init__()
        self.hop, self.margin = hop, len(window) // 2
        angles = torch.outer(torch.arange(fft_size // 2 + 1), torch.arange(len(window))).double()
        angles *= 2 * math.pi / fft_size
        basis = (torch.cat([angles.cos(), angles.sin()]) * window).float()
        self.register_buffer("basis", basis[:, None], persistent=False)
        filters = torch.tensor(slaney_filters(bands, fft_size, sample_rate).T.copy()) if bands else None
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        padded = nn.functional.pad(samples, (self.margin, self.margin))
        parts = nn.functional.conv1d(padded[None, None], self.basis, stride=self.hop)[0, :, :-1]
        real, imaginary = (parts * parts).chunk(2)
        power = (real + imaginary).T
        return power if self.filters is None else power @ self.filters


class Pitch(nn.Module):
    """For each frame: how periodic it is, its log pitch against the clip's, and the change in that.

    The pitch is the peak of the autocorrelation, corrected for the window's own (Boersma 1993).
    """

    cosines: torch.Tensor
    log_hertz: torch.Tensor

    def __init__(self, hop: int, sample_rate: int = 16000) -> None:
        super().__init__()
        window, size = torch.hann_window(sample_rate // 20), sample_rate // 14
        self.spectrum = PowerSpectrum(window, size, hop)
        lags = torch.cat([torch.zeros(1), torch.arange(sample_rate // 400, sample_rate // 60)])
        bins = torch.arange(size // 2 + 1)
        hertz = bins * sample_rate / size
        cosines = (torch.outer(bins, lags) * 2 * math.pi / size).cos() * ((hertz > 50) & (hertz < 1200))[
            :, None
        ]
        overlap = torch.stack([window[lag:] @ window[: len(window) - lag] for lag in lags.long()])
        self.register_buffer("cosines", cosines / overlap, persistent=False)
        self.register_buffer("log_hertz", (sample_rate / lags[1:]).log(), persistent=False)

    def track(self, samples: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Periodicity from 0 to 1, and log hertz. A slight liking for high pitch avoids subharmonics."""
        correlation = self.spectrum(samples) @ self.cosines
        correlation = correlation[:, 1:] / (correlation[:, :1] + 1e-4 * correlation.max() + 1e-20)
        best = (correlation + 0.05 * self.log_hertz).argmax(1)
        return correlation.amax(1).clamp(0, 1), self.log_hertz[best]

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        voicing, pitch = self.track(samples)
        trust = voicing**4
        pitch = pitch - (pitch * trust).sum() / (trust.sum() + 1e-6)
        change = (pitch - torch.cat([pitch[:1], pitch[:-1]])).clamp(-0.1, 0.1)
        return torch.stack([voicing, pitch * trust, change * trust], 1)


def standardise(frames: torch.Tensor) -> torch.Tensor:
    """Zero mean and unit sample deviation for each band of a clip."""
    return (frames - frames.mean(0)) / (frames.std(0) + 1e-5)
