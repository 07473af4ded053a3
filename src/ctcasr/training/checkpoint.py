"""Everything that a stopped run needs to go on exactly, in one file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing
from ctcasr.models.config import CONFIG_FILE, WEIGHTS_FILE
from ctcasr.training.settings import option

CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT_VERSION = 1


@dataclass
class State:
    recipe: dict[str, Any]
    """What must stay the same for a run to go on."""
    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    """Of the steps since the last record."""
    records: list[dict[str, Any]] = field(default_factory=list)

    def require_data(self, folder: Path, kind: str, stamp: str) -> None:
        """Refuse to go on with other data. `kind` is `data` for clips, and `text` for a language model."""
        if self.step and self.recipe.get(kind) != stamp:
            raise CtcasrError(f"{folder} holds a run on other clips or texts. Choose another --output.")
        self.recipe[kind] = stamp


def write_checkpoint(folder: Path, state: State, tensors: dict[str, torch.Tensor]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(asdict(state))}
    with replacing(folder / CHECKPOINT_FILE) as scratch:
        scratch.write_bytes(save({name: tensor.cpu() for name, tensor in tensors.items()}, metadata))


def read_state(folder: Path) -> State | None:
    path = folder / CHECKPOINT_FILE
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as stored:
            metadata = stored.metadata()
        if metadata["format_version"] != str(FORMAT_VERSION):
            raise CtcasrError(f"{path} has checkpoint format {metadata['format_version']}. Upgrade ctcasr.")
        return State(**json.loads(metadata["state"]))
    except SafetensorError, KeyError, TypeError, ValueError:
        raise CtcasrError(
            f"{path} is damaged. Choose another --output, with --init {folder} to go on."
        ) from None


def earlier_state(folder: Path, recipe: dict[str, Any]) -> State:
    """That of the run in the folder, which must have the same recipe, or a new one if it took no step."""
    recipe = json.loads(json.dumps(recipe))
    if (state := read_state(folder)) is None:
        if folder.is_file() or any((folder / name).exists() for name in (CONFIG_FILE, WEIGHTS_FILE)):
            raise CtcasrError(f"{folder} holds files that training would replace. Choose another --output.")
        return State(recipe)
    if not state.step:
        return State(recipe)
    for name, value in recipe.items():
        if (earlier := state.recipe.get(name, value)) != value:
            raise CtcasrError(
                f"{folder} holds a run with {option(name)} {'unset' if earlier is None else earlier}. "
                "Use the same to go on with it, or choose another --output."
            )
    return state


def restore(folder: Path, tensors: dict[str, torch.Tensor]) -> None:
    for name, stored in load_file(folder / CHECKPOINT_FILE).items():
        tensors[name].copy_(stored)
