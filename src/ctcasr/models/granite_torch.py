"""Granite Speech in transformers' float32, for a GPU or CTCASR_BACKEND=torch."""

import torch
from torch import nn

from ctcasr.models.spec import ModelSpec
from ctcasr.models.transformers_folder import load_network


class Whole(nn.Module):
    """From features to the final log-probabilities."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.model = load_network(spec.name, spec.folder(), "AutoModelForCTC")

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.model(features[None]).logits[0].log_softmax(1)


class LowerHalf(nn.Module):
    """From features to the fields of `granite.Middle`."""

    def __init__(self, spec: ModelSpec, top: int) -> None:
        super().__init__()
        self.top, self.encoder = top, load_network(spec.name, spec.folder(), "AutoModelForCTC").encoder
        del self.encoder.layers[len(self.encoder.layers) // 2 :]

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        states = self.encoder.input_linear(features[None])
        for layer in self.encoder.layers:
            states = layer(states, position_embeddings=self.encoder.attention_dists)
        probabilities, pieces = self.encoder.out(states[0]).softmax(1).topk(self.top)
        return states[0], pieces, probabilities
