"""Parakeet in transformers' float32, for a GPU or CTCASR_BACKEND=torch."""

import numpy as np
import torch
from torch import nn

from ctcasr.models.spec import ModelSpec
from ctcasr.models.transformers_folder import load_network


class Parakeet(nn.Module):
    """From features to the CTC log-probabilities, or to the frames that the transducer reads."""

    def __init__(self, spec: ModelSpec, transducer: bool) -> None:
        super().__init__()
        self.transducer = transducer
        self.model = load_network(spec.name, spec.folder(), f"AutoModelFor{'TDT' if transducer else 'CTC'}")

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if self.transducer:
            return self.model.get_audio_features(features[None]).pooler_output[0]
        return self.model(features[None]).logits[0].log_softmax(1)

    @torch.inference_mode()
    def step(self, frame: np.ndarray, label: int, state: np.ndarray) -> list[np.ndarray]:
        """A `parakeet.Step`. Threads could not share transformers' search, which has state in the model."""
        decoder, device = self.model.decoder, self.model.device
        embedded = decoder.embedding(torch.tensor([label], device=device))
        output, following = decoder.lstm(embedded, tuple(torch.tensor(state, device=device)))
        logits = self.model.joint(decoder.decoder_projector(output), torch.tensor(frame, device=device))
        return [logits.cpu().numpy(), torch.stack(following).cpu().numpy()]
