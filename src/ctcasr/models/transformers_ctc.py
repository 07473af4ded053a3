"""Loads any CTC checkpoint that transformers can. Once one is converted, this needs neither it nor torch."""

from typing import TYPE_CHECKING

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import log
from ctcasr.core.types import Frames
from ctcasr.models.conversions import Metadata
from ctcasr.models.model import Model
from ctcasr.models.spec import ModelSpec
from ctcasr.models.torch_modules import load_module

if TYPE_CHECKING:
    from torch import nn


def load(spec: ModelSpec, device: str) -> Model:
    def build() -> tuple[nn.Module, Metadata]:
        from ctcasr.models import transformers_network

        return transformers_network.build(spec)

    # A checkpoint with an adapter for each language has a conversion for each.
    name = f"{spec.source} {spec.language}" if spec.language and not spec.languages else str(spec.source)
    module = load_module(name, spec.fingerprint(), build, device, title=spec.name)
    metadata = module.metadata
    for note in metadata["notes"]:
        log.info(f"%s {note}", spec.name)
    alphabet = Alphabet.from_tokens(metadata["tokens"], metadata["blank"], phonemes=metadata["phonemes"])
    rates = metadata["sample_rate"], metadata["frame_samples"]
    return Model(spec, alphabet, *rates, lambda samples: Frames(module.run(samples)[0]))
