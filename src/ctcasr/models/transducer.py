"""A transducer's prediction and joint networks (Graves 2012). Prediction sees only the last few labels."""

import torch
from torch import nn

CONTEXT, EMBEDDING = 4, 48


class Transducer(nn.Module):
    def __init__(self, width: int, labels: int, cells: int) -> None:
        super().__init__()
        self.hear = nn.Linear(width, cells)
        self.embedding = nn.Embedding(labels, EMBEDDING)
        self.mix, self.expect = nn.Linear(CONTEXT * EMBEDDING, 2 * cells), nn.Linear(2 * cells, cells)
        self.output = nn.Linear(cells, labels)

    def predict(self, contexts: torch.Tensor) -> torch.Tensor:
        """The prediction for each run of `CONTEXT` labels on the last axis. Blanks pad a text's start."""
        return self.expect(self.mix(self.embedding(contexts).flatten(-2)).relu())

    def forward(self, encoded: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The two inputs of `joint`: a row for each step, and a row for each prefix of the labels."""
        contexts = nn.functional.pad(labels, (CONTEXT, 0)).unfold(1, CONTEXT, 1)
        return self.hear(encoded).transpose(0, 1), self.predict(contexts)


def joint(
    heard: torch.Tensor, predicted: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """Log-probabilities of the labels. `weight` and `bias` are those of `Transducer.output`."""
    return nn.functional.linear((heard + predicted).tanh_(), weight, bias).log_softmax(-1)
