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

CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT_VERSION = 2
"""Version 1 lacks `before`, and describes its clips and network in the ways that `migration.py` reads."""

type Records = list[dict[str, Any]]


@dataclass
class State:
    recipe: dict[str, Any]
    """The settings, network and hash of the data, which must stay the same for a run to go on."""
    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    """The losses of the steps since the last record."""
    records: Records = field(default_factory=list)
    """The lines of the log."""
    before: dict[str, float] = field(default_factory=dict)
    """The error rates of the model that fine-tuning began from."""

    def require_data(self, folder: Path, key: str, stamp: str) -> None:
        """Record the hash of the data under `key` in the recipe, and refuse to go on with other data."""
        if self.step and self.recipe.get(key) != stamp:
            raise CtcasrError(
                f"{folder} holds a run on other clips or texts. Choose another `output`"
                + ("." if key == "text" else f", with `init='{folder}'` to start from its model.")
            )
        self.recipe[key] = stamp

    def best(self) -> dict[str, Any]:
        """The last of the validations with the least WER plus CER."""
        validations = [record for record in reversed(self.records) if "wer" in record]
        return min(validations, key=lambda record: record["wer"] + record["cer"])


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
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise CtcasrError(f"{path} has checkpoint format {metadata['format_version']}. Upgrade ctcasr.")
        return State(**json.loads(metadata["state"]))
    except SafetensorError, KeyError, TypeError, ValueError:
        raise CtcasrError(
            f"{path} is damaged. Choose another `output`, with `init='{folder}'` to start from its model."
        ) from None


def earlier_state(folder: Path, recipe: dict[str, Any]) -> State:
    """The state of the folder's run, which must have the same recipe, or a new one if it took no step."""
    recipe = json.loads(json.dumps(recipe))
    if (state := read_state(folder)) is None or not state.step:
        return State(recipe)
    for name, value in recipe.items():
        if not _same_setting(earlier := state.recipe.get(name, value), value):
            shown = f"`{name}` unset" if earlier is None else f"`{name}={earlier!r}`"
            raise CtcasrError(
                f"{folder} holds a run with {shown}. Use the same to go on, or choose another `output`."
            )
    return state


def _same_setting(earlier: object, value: object) -> bool:
    """A model's folder may be recorded as a full path, but is spelled as it was typed once it has gone."""
    if isinstance(earlier, str) and isinstance(value, str) and (parts := Path(value).expanduser().parts):
        return Path(earlier).parts[-len(parts) :] == parts
    return earlier == value


def restore(folder: Path, tensors: dict[str, torch.Tensor]) -> None:
    """Fill the tensors from the checkpoint."""
    stored = load_file(folder / CHECKPOINT_FILE)
    if stored.keys() != tensors.keys() or any(stored[name].shape != tensors[name].shape for name in stored):
        raise CtcasrError(
            f"The checkpoint in {folder} is of another network. Put back the model that the run began from, "
            "or choose another `output`."
        )
    for name, tensor in tensors.items():
        tensor.copy_(stored[name])
