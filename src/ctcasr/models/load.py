"""From a model's name to something that turns samples into label probabilities."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import bundled
from ctcasr.models import hub
from ctcasr.models.config import CONFIG_FILE, ModelConfig, is_own_model
from ctcasr.models.runtime import Facts, Network, Source, folder_stamp, load_network

if TYPE_CHECKING:
    from torch import nn

ALIASES = {"wav2vec2": "facebook/wav2vec2-base-960h", "parakeet": "nvidia/parakeet-ctc-0.6b"}
HUB_DECODING: dict[str, dict[str, Any]] = {
    ALIASES["wav2vec2"]: {"lm": "trigram.arpa", "lm_weight": 0.3, "word_bonus": 0.0},
    ALIASES["parakeet"]: {"lm": None, "greedy": True, "lm_weight": 0.3},  # a heavier LM drops words
}
"""The settings that measured best. Other checkpoints get no LM, since their language is not known."""
SHORTEST_INPUT = 0.1
"""Seconds. Shorter clips are padded, so that every convolution has a whole window."""


@dataclass(frozen=True)
class Model:
    """An `AcousticModel`, with the `Decoder` arguments that suit it."""

    alphabet: Alphabet
    sample_rate: int
    frame_samples: int
    decoding: dict[str, Any]
    network: Network
    place: Path | str
    head: str | None
    """The kind of its second output, if it has one."""
    with_encoder: bool = False
    """Whether each frame ends with the values that the head reads."""

    def log_probs(self, samples: np.ndarray) -> np.ndarray:
        missing = max(0, int(SHORTEST_INPUT * self.sample_rate) - len(samples))
        frames = self.network.run(np.pad(samples.astype(np.float32, copy=False), (0, missing)))
        columns = None if self.with_encoder else len(self.alphabet)
        return np.ascontiguousarray(frames[: -(-len(samples) // self.frame_samples), :columns])


def load_model(name: str | Path = "blstm") -> Model:
    """Load a folder, a bundled model, an alias or a hub id."""
    place = locate(name)
    if isinstance(place, Path):
        source = Source(str(place.resolve()), folder_stamp(place), lambda: _build(place))
    else:
        source = Source(place, "", lambda: _build(place))
    network = load_network(source)
    facts = network.facts
    decoding = HUB_DECODING.get(source.name) or facts.get("decoding") or {"lm": None}
    alphabet = Alphabet.from_tokens(facts["tokens"], facts["blank"])
    sizes = facts["sample_rate"], facts["frame_samples"]
    return Model(alphabet, *sizes, dict(decoding), network, place, facts.get("head"))


def locate(name: str | Path) -> Path | str:
    """A model's folder, or else its hub id."""
    path = Path(name).expanduser()
    known = {config.parent.name: config.parent for config in bundled("models").glob(f"*/{CONFIG_FILE}")}
    if (path / CONFIG_FILE).is_file():
        return path
    if found := (known | ALIASES).get(str(name).lower()):
        return found
    if path.exists():
        raise CtcasrError(f"{name} is not a model. Give the folder that holds {CONFIG_FILE} and the weights.")
    if isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return name
    choices = ", ".join([*sorted(known), *ALIASES])
    raise CtcasrError(
        f"Unknown model {str(name)!r}. Use {choices}, a folder, or a hub id such as owner/name."
    )


def model_folder(place: Path | str) -> Path:
    """Download what `locate` found, if it is on the hub."""
    if isinstance(place, Path):
        return place
    return hub.download(place, ["*.json", "*.model", "model*.safetensors"], None, _has_weights)


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    names = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all((folder / name).exists() for name in (CONFIG_FILE, *names))


def _build(place: Path | str) -> tuple[nn.Module, Facts]:
    folder = model_folder(place)
    if not is_own_model(folder):
        from ctcasr.models import pretrained

        return pretrained.build(str(place), folder)
    from ctcasr.models import store

    return store.build(folder, ModelConfig.read(folder))
