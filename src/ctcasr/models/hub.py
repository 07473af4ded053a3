"""Files from the Hugging Face hub. A whole local copy is used without asking the network."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.models.config import CONFIG_FILE, is_own_model


def cached(repository: str) -> Path | None:
    """The folder of the revision that was last downloaded, if it has its `config.json`.

    This follows the documented layout of the hub's cache, because the client takes 0.2 s to import.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}").expanduser()
    with suppress(OSError):
        folder = home / "snapshots" / (home / "refs" / "main").read_text(encoding="utf-8")
        if (folder / CONFIG_FILE).is_file():
            return folder
    return None


def has_weights(folder: Path) -> bool:
    """Whether a checkpoint's safetensors file is there, or every one of its shards."""
    names = ["model.safetensors"]
    with suppress(OSError, ValueError, KeyError):
        names = json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values()
    return all((folder / name).is_file() for name in names)


def has_tokenizer(folder: Path) -> bool:
    """Whether a vocabulary is there. Without one, transformers silently makes an empty tokenizer."""
    return any(any(folder.glob(pattern)) for pattern in ("tokenizer.json", "vocab.*", "*.model"))


def _has_checkpoint(folder: Path) -> bool:
    if not (folder / CONFIG_FILE).is_file() or not has_weights(folder):
        return False
    return has_tokenizer(folder) or is_own_model(folder)


def download(
    repository: str,
    patterns: list[str],
    revision: str | None,
    whole: Callable[[Path], bool] = _has_checkpoint,
    *,
    newest: bool = False,
) -> Path:
    """The folder that holds the files that match `patterns`. An interrupted download is finished.

    The client compares a local copy with the hub's list of files if it has that list. For a copy that came
    without one, `whole` tells whether it is usable. With `newest`, the hub is asked even if there is a copy.
    """
    from huggingface_hub import snapshot_download

    def snapshot(local: bool) -> Path:
        return Path(
            snapshot_download(repository, revision=revision, allow_patterns=patterns, local_files_only=local)
        )

    with suppress(OSError, ValueError):
        if not newest and whole(folder := snapshot(local=True)):
            return folder
    log.info("Downloading %s from the Hugging Face hub.", repository)
    try:
        return snapshot(local=False)
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise CtcasrError(
            f"Cannot download {repository} ({reason}). Check the name and the network, or give a folder."
        ) from None
