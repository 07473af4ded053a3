"""The losses of CTC and of the heads beside it. Each is a sum over the clips of a batch."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch.nn.utils.rnn import pad_sequence

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.jit import inner, kernel
from ctcasr.models.attention import Attention
from ctcasr.models.transducer import Transducer, joint
from ctcasr.training.transcripts import is_punctuation, is_written

NEGLIGIBLE = 1e-8
"""A transducer's node with a smaller share of the paths adds less to the gradient than rounding does."""
_VALUES_AT_ONCE = {"cpu": 1 << 19, "cuda": 1 << 26}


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


def transducer_loss(
    encoded: torch.Tensor, predicted: torch.Tensor, output: torch.nn.Linear, labels: torch.Tensor
) -> torch.Tensor:
    """Minus the log-probability of one clip's labels (Graves 2012). `predicted` has one row more than they.

    The loss sums over a lattice whose nodes are pairs of a step and a count of labels written. A first pass
    keeps two log-probabilities for each node. A second differentiates only the nodes that likely paths go
    through. Both take a few thousand nodes at a time, so the whole joint tensor is never held.
    """
    inputs = (encoded, predicted, output.weight, output.bias)
    f, g, weight, bias = leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    nodes = max(_VALUES_AT_ONCE[encoded.device.type] // max(weight.shape), 1)
    columns = torch.nn.functional.pad(labels[:, None], (1, 0, 0, 1))  # The blank, and the next label.
    with torch.no_grad():
        edges = f.new_empty(len(f), len(g), 2)
        rows = max(nodes // len(g), 1)
        for part, found in zip(f.split(rows), edges.split(rows), strict=True):
            found[:] = joint(part[:, None], g, weight, bias).gather(2, columns.expand(len(part), -1, -1))
    lattice = edges.cpu().double().numpy()
    total = edge_shares(lattice, *np.full((2, len(f) + 1, len(g) + 1), -np.inf))
    shares = torch.from_numpy(lattice).to(encoded)
    with torch.enable_grad():
        # The comparison is negated so that a NaN reaches the gradient, where the optimiser reports it.
        for part in (~(shares.sum(2) <= NEGLIGIBLE)).nonzero().split(nodes):
            t, u = part.T
            log_probs = joint(f.index_select(0, t), g.index_select(0, u), weight, bias)
            log_probs.gather(1, columns[u]).backward(-shares[t, u])
    # This sum has the same gradient as the loss, and autograd carries it on into the networks.
    pairs = zip(inputs, leaves, strict=True)
    surrogate = torch.stack([(a * leaf.grad).sum() for a, leaf in pairs if leaf.grad is not None]).sum()
    return surrogate - surrogate.detach() - total


@inner
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low < high - 36 or low == -math.inf else high + math.log1p(math.exp(low - high))


@kernel
def edge_shares(edges: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """Return the log-probability of all paths, and replace each edge by the share of them that it carries.

    `edges[t, u]` holds the log-probabilities of the blank and of the next label. `before` and `after` are
    full of minus infinity, with one more row and column than there are nodes.
    """
    steps, places = edges.shape[:2]
    before[0, 0] = after[steps, places - 1] = 0.0
    for t in range(steps - 1, -1, -1):
        for u in range(places - 1, -1, -1):
            after[t, u] = _log_add(edges[t, u, 0] + after[t + 1, u], edges[t, u, 1] + after[t, u + 1])
    for t in range(steps):
        for u in range(places):
            blank, label = before[t, u] + edges[t, u, 0], before[t, u] + edges[t, u, 1]
            before[t + 1, u], before[t, u + 1] = blank, _log_add(before[t, u + 1], label)
            edges[t, u, 0] = math.exp(blank + after[t + 1, u] - after[0, 0])
            edges[t, u, 1] = math.exp(label + after[t, u + 1] - after[0, 0])
    return after[0, 0]
