"""The network that a run starts from: new, or a trained model with any new labels added."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from ctcasr.core.errors import log
from ctcasr.core.files import bundled
from ctcasr.models.attention import Attention
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import ModelConfig
from ctcasr.models.store import read_blstm
from ctcasr.training.checkpoint import State
from ctcasr.training.features import Example
from ctcasr.training.settings import PRESETS, Settings

MEASURED_EXAMPLES = 200


def configure(settings: Settings, characters: set[str], state: State, init: Path | None) -> ModelConfig:
    """A run keeps the network that it began with, whatever has since become of its `init`."""
    if "network" not in state.recipe:
        config = _new_config(settings, characters, init)
        if state.step and init == bundled("models") / "blstm":
            # Checkpoints from before 0.4.0 do not name their network, and their `blstm` was not halved.
            front_end, shape = PRESETS["blstm"]
            config = replace(config, front_end=front_end, shape=shape)
        state.recipe["network"] = asdict(config)
    return ModelConfig.from_fields(state.recipe["network"])


def _new_config(settings: Settings, characters: set[str], init: Path | None) -> ModelConfig:
    characters |= set((settings.alphabet or "").lower())
    if init is None:
        return ModelConfig(*settings.network(), ("", " ", *sorted(characters - {" "})), head=settings.head())
    config = ModelConfig.read(init)
    if added := sorted(characters - set(config.labels)):
        log.info(
            "Characters that %s lacks become new labels (%d): %s",
            settings.init,
            len(added),
            " ".join(added[:80]),
        )
    if config.head not in (None, settings.head()):
        log.warning(
            "The new model will lack the %s head of %s; see --objective.", config.head.kind, settings.init
        )
    return replace(config, labels=(*config.labels, *added), decoding={}, head=settings.head())


def first_network(config: ModelConfig, examples: Sequence[Example], seed: int, init: Path | None) -> Blstm:
    torch.manual_seed(seed)
    blstm = Blstm(config)
    if init:
        blstm.load_state_dict(_trained_weights(config, init), strict=False)
    else:
        measured = examples[:: 1 + len(examples) // MEASURED_EXAMPLES]
        frames = np.concatenate([each.frames() for each in measured])
        blstm.mean.copy_(torch.from_numpy(frames.mean(0, np.float64)))
        blstm.deviation.copy_(torch.from_numpy(frames.std(0) + 1e-3))
    if isinstance(blstm.head, Attention):
        counts = Counter("".join(example.text for example in examples)) + Counter({"": len(examples)})
        blstm.head.unigram.copy_(torch.tensor([counts[label] / counts.total() for label in config.labels]))
    return blstm


def _trained_weights(config: ModelConfig, init: Path) -> dict[str, torch.Tensor]:
    """Those of `init` that fit. A new label starts as the average of the old ones, and unlikely."""
    old = ModelConfig.read(init)
    weights = {
        name: value
        for name, value in read_blstm(init, old).state_dict().items()
        if name != "head.unigram" and (old.head == config.head or not name.startswith("head."))
    }
    for name, value in weights.items():
        if name.split(".")[-2:-1] in (["output"], ["embedding"]):
            rows = value.unflatten(0, (-1, len(old.labels)))
            average = rows.mean(1, keepdim=True) - 2.0 * name.endswith("bias")
            added = average.repeat_interleave(len(config.labels) - len(old.labels), 1)
            weights[name] = torch.cat([rows, added], 1).flatten(0, 1)
    return weights
