"""A run's folder: the lock on it, the checkpoint from which it goes on exactly, and its log and plot."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing, write_text
from ctcasr.core.outputs import check_output
from ctcasr.models.config import CONFIG_FILE, WEIGHTS_FILE

CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT_VERSION = 2
"""Version 1 lacks `before`, and describes its clips and network in the ways that `migration.py` reads."""

type Records = list[dict[str, Any]]
LOG_FILE, PLOT_FILE, LOCK_FILE = "log.jsonl", "curves.png", ".ctcasr-lock"
MODEL_FILES = (CONFIG_FILE, WEIGHTS_FILE)
RUN_FILES = (*MODEL_FILES, LOG_FILE, PLOT_FILE)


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


@contextmanager
def claim_folder(folder: Path, names: Sequence[str]) -> Iterator[None]:
    """Keep other runs out of the folder, and refuse it if a user's file has one of the names to be written.

    A run writes its checkpoint before any of these files, so without a checkpoint they are not a run's.
    """
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / LOCK_FILE, blocking=False).acquire()
    except Timeout:
        raise CtcasrError(
            f"Another run is using {folder}. Wait for it, or choose another `output`."
        ) from None
    except OSError as error:
        raise CtcasrError(f"Cannot write to {folder}: {error.strerror}. Choose another `output`.") from None
    try:
        with held:
            for name in names:
                if (folder / name).exists() and not (folder / CHECKPOINT_FILE).exists():
                    raise CtcasrError(f"Training would replace {folder / name}. Choose another `output`.")
            refuse_inputs(folder, names)
            yield
    finally:
        with suppress(OSError):
            if is_new and {path.name for path in folder.iterdir()} <= {LOCK_FILE}:
                (folder / LOCK_FILE).unlink(missing_ok=True)
                folder.rmdir()


def refuse_inputs(folder: Path, names: Sequence[str]) -> None:
    """Refuse the folder if one of the files to be written has been read as an input."""
    for name in names:
        check_output(folder / name, overwrite=True)


def write_log(folder: Path, records: Records) -> None:
    write_text(folder / LOG_FILE, "".join(json.dumps(record) + "\n" for record in records))


def write_plot(folder: Path, records: Records) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 3.2), layout="constrained")
    losses, errors = figure.subplots(1, 2)
    losses.plot([each["epoch"] for each in records], [each["loss"] for each in records])
    losses.set(xlabel="epoch", title="Training loss")
    losses.set_yscale("log" if all(each["loss"] > 0 for each in records) else "linear")
    for name in ("wer", "cer"):
        points = [(each["epoch"], 100 * each[name]) for each in records if name in each]
        errors.plot(*zip(*points, strict=True), marker="o", label=name.upper())
    errors.set(xlabel="epoch", title="Greedy validation errors (%)", ylim=(0, None))
    errors.legend()
    with replacing(folder / PLOT_FILE) as scratch:
        figure.savefig(scratch, dpi=100)
