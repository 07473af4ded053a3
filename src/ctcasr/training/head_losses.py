"""The losses of the heads beside CTC. Each is a sum over clips."""

import torch
from torch.nn.utils.rnn import pad_sequence

from ctcasr.models.attention import Attention
from ctcasr.models.transducer import Transducer


def head_loss(
    head: Attention | Transducer,
    encoded: torch.Tensor,
    lengths: list[int],
    spelled: list[list[int]],
    smoothing: float,
) -> torch.Tensor:
    """`smoothing` is the share of an attention decoder's target that the labels' frequencies take."""
    texts = [torch.tensor(labels, dtype=torch.long, device=encoded.device) for labels in spelled]
    labels = pad_sequence(texts, batch_first=True)
    if isinstance(head, Attention):
        log_probs = head(encoded, lengths, labels)
        right = log_probs.gather(2, torch.nn.functional.pad(labels, (0, 1))[..., None])[..., 0]
        scores = (1 - smoothing) * right + smoothing * log_probs @ head.unigram
        return -torch.cat([row[: len(text) + 1] for row, text in zip(scores, texts, strict=True)]).sum()
    from ctcasr.training.transducer_loss import transducer_loss

    losses = [
        transducer_loss(heard[:length], predicted[: len(text) + 1], head.output, text)
        for heard, predicted, length, text in zip(*head(encoded, labels), lengths, texts, strict=True)
    ]
    return torch.stack(losses).sum()
