"""Loading from a folder with transformers: quietly, with no network, pickle or code from the folder."""

from pathlib import Path
from typing import Any

import torch

from ctcasr.core.errors import CtcasrError


def load_parts(
    name: object, folder: Path, remedy: str, model: str, *others: str, **options: Any
) -> list[Any]:
    """The `model` and each of the `others`, which are names of Auto classes. `options` are the model's."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load(kind: str, **more: Any) -> Any:
        return getattr(transformers, kind).from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, **more
        )

    try:
        return [load(model, dtype=torch.float32, use_safetensors=True, **options).eval(), *map(load, others)]
    except Exception as error:  # transformers, tokenizers and safetensors each raise their own kinds
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise CtcasrError(f"Cannot load {name} ({reason}). {remedy}") from None
