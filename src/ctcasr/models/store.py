"""A model folder: `config.json` and the BLSTM's weights in `model.safetensors`."""

from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing
from ctcasr.models.blstm import Blstm, Recogniser
from ctcasr.models.config import SAMPLE_RATE, WEIGHTS_FILE, ModelConfig
from ctcasr.models.front_ends import build_front_end
from ctcasr.models.runtime import Facts

Network = TypeVar("Network", bound=nn.Module)


def write_weights(folder: Path, network: nn.Module) -> None:
    weights = {
        name: (value.half() if value.dim() > 1 else value).cpu()
        for name, value in network.state_dict().items()
    }
    with replacing(folder / WEIGHTS_FILE) as scratch:
        scratch.write_bytes(save(weights, {"format": "pt"}))


def read_weights[Network: nn.Module](folder: Path, network: Network) -> Network:
    try:
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except OSError, SafetensorError, RuntimeError:
        raise CtcasrError(f"{folder / WEIGHTS_FILE} is missing or damaged. Copy the model again.") from None
    return network


def write_model(folder: Path, config: ModelConfig, blstm: Blstm) -> None:
    write_weights(folder, blstm)
    config.write(folder)


def read_blstm(folder: Path, config: ModelConfig) -> Blstm:
    return read_weights(folder, Blstm(config))


def build(folder: Path, config: ModelConfig) -> tuple[nn.Module, Facts]:
    blstm = read_blstm(folder, config)
    return Recogniser(build_front_end(config.front_end), blstm).eval(), {
        "tokens": config.labels,
        "blank": 0,
        "sample_rate": SAMPLE_RATE,
        "frame_samples": config.frame_samples,
        "decoding": config.decoding,
        "head": config.head and config.head.kind,
    }
