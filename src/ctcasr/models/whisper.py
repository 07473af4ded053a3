"""Whisper's encoder as a front end. It reads a clip as it is, without padding it to 30 s."""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.core.hashing import file_sha256
from ctcasr.models import hub
from ctcasr.models.config import FrontEnd
from ctcasr.models.spectral import PowerSpectrum

WEIGHTS = "model.safetensors"
HEAD_WIDTH = 64
FULL_RATE_LAYERS = 2
"""A halved encoder averages pairs of frames after this many layers. They are so alike that little is lost."""


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.qkv_proj = nn.Linear(width, 3 * width)
        self.out_proj = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = self.qkv_proj(x).view(-1, 3 * self.heads, HEAD_WIDTH).transpose(0, 1).chunk(3)
        mixed = (query @ key.transpose(1, 2) * HEAD_WIDTH**-0.5).softmax(-1) @ value
        return self.out_proj(mixed.transpose(0, 1).reshape(-1, self.heads * HEAD_WIDTH))


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn_layer_norm, self.self_attn = nn.LayerNorm(width), _Attention(width)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.self_attn(self.self_attn_layer_norm(x))
        return x + self.fc2(nn.functional.gelu(self.fc1(self.final_layer_norm(x))))


class WhisperEncoder(nn.Module):
    """Turns samples into the joined outputs of the layers in `taps`. Its parts have the checkpoint's names.

    If `halved`, the upper layers read the mean of each two frames.
    """

    def __init__(self, width: int, bands: int, taps: tuple[int, ...], halved: bool = False) -> None:
        super().__init__()
        self.width, self.taps, self.halved = width, taps, halved
        self.spectrum = PowerSpectrum(torch.hann_window(400), 400, 160, bands)
        self.conv1 = nn.Conv1d(bands, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(1500, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(max(taps)))

    def log_mel(self, samples: torch.Tensor) -> torch.Tensor:
        """Whisper's input, with the peak moved to one level (by 50 dB at most) whatever the loudness."""
        logs = self.spectrum(samples).clamp(min=1e-12).log10()
        peak = logs.max()
        return (torch.maximum(logs, peak - 8) + (1 - peak).clamp(max=5) + 4) / 4

    def encode(self, log_mel: torch.Tensor) -> torch.Tensor:
        x = nn.functional.gelu(self.conv2(nn.functional.gelu(self.conv1(log_mel.T[None]))))[0].T
        x = x + self.embed_positions(torch.arange(x.shape[0], device=x.device) % 1500)
        outputs = []
        for number, layer in enumerate(self.layers, 1):
            x = layer(x)
            if self.halved and number == FULL_RATE_LAYERS:
                x = x[: x.shape[0] // 2 * 2].view(-1, 2, self.width).mean(1)
            if number in self.taps:
                outputs.append(nn.functional.layer_norm(x, (self.width,)))
        return torch.cat(outputs, 1)

    def forward(self, samples: torch.Tensor) -> torch.Tensor:
        return self.encode(self.log_mel(samples))


def load(front_end: FrontEnd) -> WhisperEncoder:
    assert front_end.repository
    files = ["config.json", WEIGHTS]
    folder = hub.download(
        front_end.repository,
        files,
        front_end.revision,
        lambda found: all((found / name).exists() for name in files),
    )
    if file_sha256(folder / WEIGHTS) != front_end.sha256:
        raise CtcasrError(
            f"{(folder / WEIGHTS).resolve()} is not the front end that this model was trained on. "
            "Delete that file, and it will be downloaded again."
        )
    return read(folder, front_end.layers, front_end.kind == "whisper-halved")


def read(folder: Path, taps: tuple[int, ...], halved: bool = False) -> WhisperEncoder:
    config = json.loads((folder / "config.json").read_bytes())
    encoder = WhisperEncoder(config["d_model"], config["num_mel_bins"], taps, halved)
    with safe_open(folder / WEIGHTS, "pt") as stored:

        def tensor(name: str) -> torch.Tensor:
            if "qkv_proj" in name:
                return torch.cat([tensor(name.replace("qkv", part)) for part in "qkv"])
            if name.endswith("k_proj.bias"):  # Whisper's keys have no bias.
                return torch.zeros(encoder.width)
            return stored.get_tensor(f"model.encoder.{name}")

        encoder.load_state_dict({name: tensor(name) for name in encoder.state_dict()})
    return encoder.eval()
