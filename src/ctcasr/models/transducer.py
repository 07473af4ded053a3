"""A transducer's prediction and joint networks (Graves 2012). The first has no state but the last labels."""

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
        """From the last `CONTEXT` labels, along the last axis. Blanks stand before a text's start."""
        return self.expect(self.mix(self.embedding(contexts).flatten(-2)).relu())

    def forward(self, encoded: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What `joint` takes for each clip: at each step, and before each label and after the last."""
        contexts = nn.functional.pad(labels, (CONTEXT, 0)).unfold(1, CONTEXT, 1)
        return self.hear(encoded).transpose(0, 1), self.predict(contexts)


def joint(
    heard: torch.Tensor, predicted: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """Log-probabilities of the labels. `weight` and `bias` are those of `Transducer.output`."""
    return nn.functional.linear((heard + predicted).tanh_(), weight, bias).log_softmax(-1)
