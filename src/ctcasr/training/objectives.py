"""The losses. Each is a sum over clips, with the size that the sum is divided by."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator

from ctcasr.core.alphabet import Alphabet

PATHS = 5
NEGLIGIBLE = 1e-3
"""Labels less likely than this are not tried in a frame."""


class Objective(Protocol):
    def size(self, text: str) -> int: ...

    def __call__(
        self, logits: torch.Tensor, lengths: list[int], texts: list[str], rngs: Sequence[Generator]
    ) -> torch.Tensor: ...


def entropy(logits: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """Summed over each clip's frames. A reward for it keeps rival spellings open for an LM to choose."""
    logs = logits.log_softmax(2)
    heard = torch.arange(len(logs))[:, None] < torch.tensor(lengths)
    return -((logs.exp() * logs).sum(2) * heard.to(logs.device)).sum()


class Ctc:
    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet

    def size(self, text: str) -> int:
        return len(text)

    def __call__(
        self, logits: torch.Tensor, lengths: list[int], texts: list[str], rngs: Sequence[Generator]
    ) -> torch.Tensor:
        spelled = [self.alphabet.encode(text) for text in texts]
        targets = torch.tensor([label for labels in spelled for label in labels], dtype=torch.long)
        sizes = torch.tensor(lengths), torch.tensor(list(map(len, spelled)))
        return torch.nn.functional.ctc_loss(
            logits.log_softmax(2), targets.to(logits.device), *sizes, reduction="sum", zero_infinity=True
        )


class ExpectedErrors:
    """The expected number of word errors of a sampled path (Graves and Jaitly 2014, section 4)."""

    def __init__(self, alphabet: Alphabet, paths: int = PATHS, negligible: float = NEGLIGIBLE) -> None:
        self.alphabet, self.paths, self.negligible = alphabet, paths, negligible
        self.by_character = alphabet.is_unspaced

    def size(self, text: str) -> int:
        return len(text.replace(" ", "")) if self.by_character else len(text.split())

    def __call__(
        self, logits: torch.Tensor, lengths: list[int], texts: list[str], rngs: Sequence[Generator]
    ) -> torch.Tensor:
        from ctcasr.training.error_kernels import error_changes

        probabilities = logits.softmax(2)
        chances = probabilities.detach().cpu().numpy()
        changes, errors = np.zeros_like(chances), 0.0
        space = self.alphabet.labels.index(" ")
        for clip, (length, text, rng) in enumerate(zip(lengths, texts, rngs, strict=True)):
            own, reference = chances[:length, clip], np.array(self.alphabet.encode(text), np.int64)
            bounds, tried = own.cumsum(1)[:, :-1], own >= self.negligible
            for _ in range(self.paths):
                path = (bounds < rng.random((length, 1))).sum(1)
                errors += error_changes(
                    path, tried, reference, space, self.by_character, changes[:length, clip]
                )
        # The softmax's own gradient turns this sum into the paper's p(k,t) * (L(t,k) - Z(t)).
        surrogate = (probabilities * torch.from_numpy(changes).to(logits.device)).sum()
        return (surrogate - surrogate.detach() + errors) / self.paths
