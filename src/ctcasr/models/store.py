"""A model folder: `config.json` and the BLSTM's weights in `model.safetensors`."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import WEIGHTS_FILE, ModelConfig


def write_weights(folder: Path, network: nn.Module) -> None:
    """Matrices are stored as float16, which halves the file. Vectors keep their precision."""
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
