"""Loads the models that this package trains. Once one is converted, this needs no torch."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ctcasr.core.files import bundled
from ctcasr.core.types import Frames
from ctcasr.models import granite
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.models.conversions import Metadata
from ctcasr.models.letter_layout import LetterLayout
from ctcasr.models.model import Model
from ctcasr.models.spec import ModelSpec
from ctcasr.models.spoken_language import other_language
from ctcasr.models.tandem import piece_alphabet, tandem_frames
from ctcasr.models.torch_modules import load_module

if TYPE_CHECKING:
    from torch import nn

type Network = Callable[[np.ndarray], Frames]


def load(spec: ModelSpec, device: str) -> Model:
    config = ModelConfig.read(spec.folder())
    load_network = _on_granite if config.front_end.kind == "granite" else _with_front_end
    head = config.head.kind if config.head else None
    network = load_network(spec, config, device)
    # A spectrum is standardised over its clip, so added silence upsets a model that never heard any.
    pads = bool(config.front_end.repository) or spec.folder().parent == bundled("models").resolve()
    sizes = SAMPLE_RATE, config.frame_samples
    return Model(spec, config.alphabet, *sizes, network, head=head, pads_short_clips=pads)


def _with_front_end(spec: ModelSpec, config: ModelConfig, device: str) -> Network:
    """The front end is a torch module, so it is converted into one graph with the BLSTM."""

    def build() -> tuple[nn.Module, Metadata]:
        from ctcasr.models.front_ends import build_front_end

        return _clip_module(spec, config, build_front_end(config.front_end)), {}

    module = load_module(str(spec.folder()), _stamp(spec), build, device, title=spec.name)
    return lambda samples: Frames(*module.run(samples))


def _on_granite(spec: ModelSpec, config: ModelConfig, device: str) -> Network:
    """The front end is the graph that `granite` uses too. The BLSTM has a graph of its own."""
    lower = granite.lower_half(device)

    def build() -> tuple[nn.Module, Metadata]:
        # The pieces are cached with the graph, since asking the hub's client for them is slow.
        return _clip_module(spec, config, None), {"pieces": piece_alphabet().labels}

    def to_input(samples: np.ndarray) -> np.ndarray:
        return tandem_frames(lower(samples), LetterLayout(piece_alphabet().labels))

    module = load_module(str(spec.folder()), _stamp(spec), build, device, title=spec.name, to_input=to_input)
    layout = LetterLayout(module.metadata["pieces"])

    def network(samples: np.ndarray) -> Frames:
        middle = lower(samples)
        language = other_language(middle.pieces[:, 0], middle.probabilities[:, 0])
        return Frames(*module.run(tandem_frames(middle, layout)), language=language)

    return network


def _clip_module(spec: ModelSpec, config: ModelConfig, front_end: nn.Module | None) -> nn.Module:
    from ctcasr.models.blstm import SingleClip
    from ctcasr.models.store import read_blstm

    return SingleClip(read_blstm(spec.folder(), config), front_end).eval()


def _stamp(spec: ModelSpec) -> str:
    """The number changes with the graph's outputs, so that a graph of another form is converted again."""
    return f"2 {spec.fingerprint()}"
