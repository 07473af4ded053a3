"""The losses of CTC and of the heads beside it. Each is a sum over the clips of a batch."""

import unicodedata
from collections.abc import Sequence
from typing import Protocol

import torch
from numpy.random import Generator
from torch.nn.utils.rnn import pad_sequence

from ctcasr.core.alphabet import Alphabet
from ctcasr.models.attention import Attention
from ctcasr.models.transducer import Transducer
from ctcasr.training.transcripts import is_punctuation, is_written
from ctcasr.training.transducer_loss import transducer_loss


class Objective(Protocol):
    def size(self, text: str) -> int:
        """What a text adds to the number that a batch's loss is divided by."""

    def __call__(
        self, logits: torch.Tensor, lengths: list[int], texts: list[str], rngs: Sequence[Generator]
    ) -> torch.Tensor:
        """The loss of (frames, clips, labels), given each clip's frame count, text and generator."""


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


def ignoring_style(logits: torch.Tensor, texts: list[str], alphabet: Alphabet) -> torch.Tensor:
    """The log-probabilities by which a model that writes capitals and punctuation learns from these texts.

    A plain text does not say where they belong. For its clip, a capital's probability is added to that of
    the small letter, a hyphen's to the space's, and any other mark's to the blank's. The loss is then the
    same however the model styles the words, so its style is neither taught nor untaught.
    """
    numbers = {label: number for number, label in enumerate(alphabet.labels)}

    def counts_as(label: str, text: str) -> int:
        if not label or label in text:
            return numbers[label]
        if is_punctuation(label):
            return numbers[" "] if unicodedata.category(label) == "Pd" else alphabet.blank
        return numbers.get(label.lower(), numbers[label])

    targets = [
        list(numbers.values()) if is_written(text) else [counts_as(label, text) for label in numbers]
        for text in texts
    ]
    columns = torch.tensor(targets, device=logits.device).expand_as(logits)
    return (torch.zeros_like(logits).scatter_add(2, columns, logits.softmax(2)) + 1e-30).log()


def entropy(logits: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """The entropy of each clip's frames. A reward for it keeps rival spellings open for an LM to choose."""
    logs = logits.log_softmax(2)
    return -_sum_without_padding(logs.exp() * logs, lengths)


def divergence(logits: torch.Tensor, target_logits: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    """The Kullback-Leibler divergence of each clip's frames from those of another network."""
    logs, targets = logits.log_softmax(2), target_logits.log_softmax(2)
    return _sum_without_padding(targets.exp() * (targets - logs), lengths)


def _sum_without_padding(values: torch.Tensor, lengths: list[int]) -> torch.Tensor:
    inside = torch.arange(len(values))[:, None] < torch.tensor(lengths)
    return (values.sum(2) * inside.to(values.device)).sum()


def head_loss(
    head: Attention | Transducer,
    encoded: torch.Tensor,
    lengths: list[int],
    spelled: list[list[int]],
    smoothing: float,
) -> torch.Tensor:
    """An attention decoder's targets are mixed with the labels' frequencies, which weigh `smoothing`."""
    texts = [torch.tensor(labels, dtype=torch.long, device=encoded.device) for labels in spelled]
    labels = pad_sequence(texts, batch_first=True)
    if isinstance(head, Attention):
        log_probs = head(encoded, lengths, labels)
        right = log_probs.gather(2, torch.nn.functional.pad(labels, (0, 1))[..., None])[..., 0]
        scores = (1 - smoothing) * right + smoothing * log_probs @ head.unigram
        return -torch.cat([row[: len(text) + 1] for row, text in zip(scores, texts, strict=True)]).sum()
    losses = [
        transducer_loss(steps[:length], predicted[: len(text) + 1], head.output, text)
        for steps, predicted, length, text in zip(*head(encoded, labels), lengths, texts, strict=True)
    ]
    return torch.stack(losses).sum()
