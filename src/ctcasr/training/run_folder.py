"""A run's output folder: who may write to it, and the log and plot that it holds."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import replacing, write_text
from ctcasr.core.outputs import check_output
from ctcasr.models.config import CONFIG_FILE, WEIGHTS_FILE
from ctcasr.training.checkpoint import CHECKPOINT_FILE, Records

LOG_FILE, PLOT_FILE, LOCK_FILE = "log.jsonl", "curves.png", ".ctcasr-lock"
MODEL_FILES = (CONFIG_FILE, WEIGHTS_FILE)
RUN_FILES = (*MODEL_FILES, LOG_FILE, PLOT_FILE)


@contextmanager
def claim(folder: Path, names: Sequence[str]) -> Iterator[None]:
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
