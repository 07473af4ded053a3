"""Loading from a folder with transformers: quietly, with no network, pickle or code from the folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ctcasr.core.errors import CtcasrError
from ctcasr.models.checkpoint import require_files

_UNUSED_IN_INFERENCE = ("masked_spec_embed", "num_batches_tracked")
_REMEDIES = {
    "AutoModelForCTC": "Give a CTC checkpoint.",
    "AutoModelForCausalLM": "Give a causal LM such as gpt2.",
}


def load_network(name: object, folder: Path, auto_class: str, options: Mapping[str, object] = {}) -> Any:
    """The float32 model that one of transformers' Auto classes loads with these `options`."""
    require_files(name, folder)
    fixed = {"dtype": torch.float32, "use_safetensors": True, "output_loading_info": True}
    model, report = load_part(name, folder, auto_class, {**fixed, **options})
    # transformers fills missing weights with random numbers, and the model would then write nonsense.
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_UNUSED_IN_INFERENCE)):
        what = "trained output layer" if "_head" in missing[0] else "weights for one of its layers"
        remedy = _REMEDIES.get(auto_class, "Get the model again.")
        raise CtcasrError(f"{name} has no {what} ({missing[0]} is missing). {remedy}")
    return model.eval()


def load_part(name: object, folder: Path, auto_class: str, options: Mapping[str, object] = {}) -> Any:
    """What one of transformers' Auto classes loads, such as a tokenizer."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, auto_class).from_pretrained(
            folder, local_files_only=True, trust_remote_code=False, **options
        )
    except Exception as error:  # transformers, tokenizers and safetensors each raise their own kinds.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        remedy = _REMEDIES.get(auto_class, "Check that its folder is whole.")
        raise CtcasrError(f"Cannot load {name} ({reason}). {remedy}") from None
