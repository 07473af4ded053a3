"""Reads a checkpoint in the format of transformers: tensor by tensor without torch, or with transformers.

Neither way uses the network, unpickles anything or runs code from the checkpoint.
"""

import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import read_text
from ctcasr.core.hashing import content_digest
from ctcasr.models import hub
from ctcasr.models.conversions import Metadata
from ctcasr.models.spec import ModelSpec

type Affine = tuple[np.ndarray, np.ndarray | None]
"""A layer's weight, outputs by inputs as torch stores it, and its bias."""

_USUAL_SETTINGS = {
    "hidden_act": "silu",
    "sampling_rate": 16000,
    "hop_length": 160,
    "win_length": 400,
    "n_fft": 512,
}
_UNUSED_IN_INFERENCE = ("masked_spec_embed", "num_batches_tracked")
_REMEDIES = {
    "AutoModelForCTC": "Give a CTC checkpoint.",
    "AutoModelForCausalLM": "Give a causal LM such as gpt2.",
}


def _require_files(name: object, folder: Path) -> None:
    """Refuse a checkpoint that lacks its weights or its vocabulary, and say what to do about it."""
    if not hub.has_weights(folder):
        raise CtcasrError(
            f"{name} has no whole set of safetensors weights. Files such as pytorch_model.bin are not read, "
            "since they can run code. If you trust one, save it again with transformers' save_pretrained."
        )
    if not hub.has_tokenizer(folder):
        raise CtcasrError(
            f"{name} has no tokenizer. Put its tokenizer.json or vocabulary file in its folder."
        )


def read_json(path: Path) -> dict[str, Any]:
    """The fields of one of a checkpoint's JSON files, or none if it lacks that file."""
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise CtcasrError(f"{path} is damaged ({error}). Get the model again.") from None


class Checkpoint:
    """A model's settings, vocabulary and tensors. One whose settings are not the `expected` is refused."""

    def __init__(self, spec: ModelSpec, expected: Mapping[str, object]) -> None:
        self.spec, self._folder = spec, spec.folder()
        _require_files(spec.name, self._folder)
        self.config = read_json(self._folder / "config.json")
        self.encoder: dict[str, Any] = self.config.get("encoder_config", {})
        extractor = read_json(self._folder / "processor_config.json").get("feature_extractor")
        settings = self.encoder | (extractor or read_json(self._folder / "preprocessor_config.json"))
        for key, value in (_USUAL_SETTINGS | dict(expected)).items():
            if settings.get(key, value) != value:
                raise CtcasrError(f"{spec.name} has {key} = {settings[key]}, and only {value} is supported.")

    def vocabulary(self) -> Metadata:
        """The `tokens` of the output's columns, and the number of the `blank`."""
        try:
            tokenizer = read_json(self._folder / "tokenizer.json")
            pieces = tokenizer["model"]["vocab"]  # A unigram model lists its pieces with their scores.
            numbers = (
                pieces if isinstance(pieces, dict) else {piece: at for at, (piece, _) in enumerate(pieces)}
            )
            tokens = {number: piece for piece, number in numbers.items()}
            tokens |= {added["id"]: added["content"] for added in tokenizer["added_tokens"]}
            return {
                "tokens": [tokens.get(number, "") for number in range(self.config["vocab_size"])],
                "blank": self.config.get("blank_token_id", self.config["pad_token_id"]),
            }
        except KeyError:
            raise CtcasrError(
                f"{self.spec.name} has no usable tokenizer.json. Get the model again."
            ) from None

    def tensor(self, name: str) -> np.ndarray:
        """A tensor as float32. NumPy can read bfloat16 only after onnx has been imported."""
        if name not in self._files:
            raise CtcasrError(f"The weights of {self.spec.name} have no {name}. Give a whole, trained model.")
        # A file that stayed open would keep every tensor that was read in memory.
        with safe_open(self._files[name], "numpy") as file:
            return file.get_tensor(name).astype(np.float32)

    def layer(self, name: str, factor: float = 1.0) -> Affine:
        """The weight and bias of a layer whose output is multiplied by `factor`."""
        bias = self.tensor(f"{name}.bias") * factor if f"{name}.bias" in self._files else None
        weight = self.tensor(f"{name}.weight") * factor
        return weight[..., 0] if weight.ndim == 3 and weight.shape[2] == 1 else weight, bias

    @cached_property
    def _files(self) -> dict[str, Path]:
        """The file that holds each tensor."""
        files: dict[str, Path] = {}
        for path in self._folder.glob("model*.safetensors"):
            damaged = CtcasrError(f"{path.resolve()} is damaged. Delete that file, and get the model again.")
            if self.spec.sha256 and content_digest(path) != self.spec.sha256:
                raise damaged
            try:
                with safe_open(path, "numpy") as file:
                    files |= dict.fromkeys(file.keys(), path)
            except OSError, SafetensorError:
                raise damaged from None
        return files


def load_network(name: object, folder: Path, auto_class: str, options: Mapping[str, object] = {}) -> Any:
    """The float32 model that one of transformers' Auto classes loads with these `options`."""
    _require_files(name, folder)
    fixed = {"dtype": "float32", "use_safetensors": True, "output_loading_info": True}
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
