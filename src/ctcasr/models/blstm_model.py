"""Loads the models that this package trains. Once one is converted, this needs no torch."""

from typing import TYPE_CHECKING

import numpy as np

from ctcasr.core.types import Frames
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.models.conversions import Metadata
from ctcasr.models.model import Model
from ctcasr.models.spec import ModelSpec
from ctcasr.models.torch_modules import load_module

if TYPE_CHECKING:
    from torch import nn


def load(spec: ModelSpec, device: str) -> Model:
    folder = spec.folder()
    config = ModelConfig.read(folder)

    def build() -> tuple[nn.Module, Metadata]:
        from ctcasr.models import store

        return store.build(folder, config)[0], {}

    module = load_module(str(folder), spec.fingerprint(), build, device, title=spec.name)
    labels = len(config.labels)

    def network(samples: np.ndarray) -> Frames:
        (frames,) = module.run(samples)
        return Frames(np.ascontiguousarray(frames[:, :labels]), frames[:, labels:] if config.head else None)

    head = config.head.kind if config.head else None
    return Model(spec, config.alphabet, SAMPLE_RATE, config.frame_samples, network, head=head)
