"""The network that a run starts from: a new one, or a trained model with any new labels added."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from ctcasr.core.errors import log
from ctcasr.models.attention import Attention
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import ModelConfig
from ctcasr.models.spec import find_model
from ctcasr.models.store import read_blstm
from ctcasr.training.features import Example
from ctcasr.training.settings import Settings

MEASURED_EXAMPLES = 200
"""How many examples give a new network the mean and deviation of its inputs."""
NEW_LABEL_HANDICAP = 2.0
"""A new label's score starts this far below the average of the old ones."""


@dataclass(frozen=True)
class InitialModel:
    """The model that `init` names."""

    config: ModelConfig
    weights: dict[str, torch.Tensor]

    @classmethod
    def read(cls, name: str) -> InitialModel:
        folder = find_model(name).folder()
        config = ModelConfig.read(folder)
        return cls(config, read_blstm(folder, config).state_dict())


def new_config(settings: Settings, characters: set[str], initial: InitialModel | None) -> ModelConfig:
    """The network for the settings, with a label for each of the characters."""
    if initial is None:
        return ModelConfig(*settings.network(), ("", " ", *sorted(characters - {" "})), head=settings.head())
    config = initial.config
    if added := sorted(characters - set(config.labels)):
        shown = " ".join(added[:80])
        log.info("Characters that %s lacks become new labels (%d): %s", settings.init, len(added), shown)
    if config.head not in (None, settings.head()):
        log.warning(
            "The new model will lack the %s head of %s; see `objective`.", config.head.kind, settings.init
        )
    return replace(config, labels=(*config.labels, *added), head=settings.head())


def first_network(
    config: ModelConfig, examples: Sequence[Example], seed: int, initial: InitialModel | None
) -> Blstm:
    torch.manual_seed(seed)
    blstm = Blstm(config)
    if initial:
        blstm.load_state_dict(_trained_weights(config, initial), strict=False)
    else:
        measured = examples[:: 1 + len(examples) // MEASURED_EXAMPLES]
        frames = np.concatenate([each.frames() for each in measured])
        blstm.mean.copy_(torch.from_numpy(frames.mean(0, np.float64)))
        blstm.deviation.copy_(torch.from_numpy(frames.std(0) + 1e-3))
    if isinstance(blstm.head, Attention):
        counts = Counter("".join(example.text for example in examples)) + Counter({"": len(examples)})
        blstm.head.unigram.copy_(torch.tensor([counts[label] / counts.total() for label in config.labels]))
    return blstm


def _trained_weights(config: ModelConfig, initial: InitialModel) -> dict[str, torch.Tensor]:
    """The initial model's weights that the new network can use, with rows added for the new labels."""
    old = initial.config
    weights = {
        name: value
        for name, value in initial.weights.items()
        if name != "head.unigram" and (old.head == config.head or not name.startswith("head."))
    }
    for name, value in weights.items():
        if name.split(".")[-2:-1] in (["output"], ["embedding"]):
            rows = value.unflatten(0, (-1, len(old.labels)))
            average = rows.mean(1, keepdim=True) - NEW_LABEL_HANDICAP * name.endswith("bias")
            added = average.repeat_interleave(len(config.labels) - len(old.labels), 1)
            weights[name] = torch.cat([rows, added], 1).flatten(0, 1)
    return weights
