"""Keeping what a model knew while it is fine-tuned on a narrow domain.

Two methods work together on some ordinary speech. In each step the network is trained to give the initial
model's outputs on one part of it (replay with distillation, as in Li and Hoiem's "Learning without
Forgetting"). If errors on the other part rise all the same, the weights are interpolated with the initial
ones (Wortsman et al., "Robust fine-tuning of zero-shot models").
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from ctcasr.core.types import Utterance
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import ModelConfig
from ctcasr.training.examples import Plan, plan_view
from ctcasr.training.features import Example, FeatureStore, collate, steps_per_second
from ctcasr.training.losses import divergence
from ctcasr.training.selection import Skips
from ctcasr.training.validation import greedy_errors

BUNDLED_SPEECH = Path(__file__).with_name("ordinary_speech") / "speech.jsonl"
"""Three minutes of synthetic English, made by recipes/ordinary_speech.py."""
FEWEST_CLIPS, MOST_CLIPS, SECONDS_PER_CLIP = 3, 900, 3
"""A run uses one ordinary clip for every few seconds of its epoch, so that a tiny run stays quick."""
REPLAY_VIEWS, REPLAY_DISTORTED = 3, 0.8
WINDOW_SECONDS, WINDOWS = 2.5, 3
"""Each step replays this many windows of ordinary speech."""
REPLAY_WEIGHT = 0.5
"""The weight in the loss of the divergence per second. The main loss counts per character."""
SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)
"""The shares of the change in the weights that are tried, in this order."""
TOLERATED_RISE, TOLERATED_SHARE, TOLERATED_ERRORS = 0.01, 0.08, 2.5
"""Greedy WER on ordinary speech may rise by the largest of this much, this share and these errors.

A weak model's greedy errors are mostly misspellings, which the search with an LM corrects.
"""
UNDERSTOOD_WER = 0.9
"""A model whose greedy WER on ordinary speech is higher has nothing to keep."""


@dataclass(frozen=True)
class OrdinarySpeech:
    replayed: Sequence[Example] = ()
    held_out: Sequence[Example] = ()

    def has_suffered(self, wer_before: float, wer: float) -> bool:
        words = sum(len(example.text.split()) for example in self.held_out)
        return wer - wer_before > max(TOLERATED_RISE, TOLERATED_SHARE * wer_before, TOLERATED_ERRORS / words)


def ordinary_speech(
    clips: list[Utterance], epoch_seconds: float, store: FeatureStore, skips: Skips, *, replay: bool
) -> OrdinarySpeech:
    """Every third clip is held out, both as it is and distorted. The others are replayed."""
    rng = np.random.default_rng(0)
    count = int(np.clip(epoch_seconds / SECONDS_PER_CLIP, FEWEST_CLIPS, MOST_CLIPS))
    clips = [clips[number] for number in rng.permutation(len(clips))[:count]]
    held_out = [Plan((clip,), seed) for number, clip in enumerate(clips[::3]) for seed in (None, number)]
    del clips[::3]
    views = [plan for _ in range(REPLAY_VIEWS * replay) for plan in plan_view(clips, REPLAY_DISTORTED, rng)]
    return OrdinarySpeech(store.examples(views, skips), store.examples(held_out, skips))


def ordinary_wer(blstm: Blstm, config: ModelConfig, speech: OrdinarySpeech, budget: int) -> float:
    return greedy_errors(blstm, config.alphabet, speech.held_out, budget, use_head=False)[0].rate


class Retention:
    """Holds a frozen copy of the network as it is when this is made."""

    def __init__(self, blstm: Blstm, config: ModelConfig, speech: OrdinarySpeech) -> None:
        self.initial = deepcopy(blstm).requires_grad_(False)
        self.config, self.speech = config, speech

    def replay_loss(self, blstm: Blstm, rng: Generator) -> torch.Tensor:
        """How far the network's outputs are from the initial ones, on a few windows of ordinary speech."""
        examples, rate = self.speech.replayed, steps_per_second(self.config)
        lengths = np.array([example.steps for example in examples])
        windows = []
        for number in rng.choice(len(examples), WINDOWS, p=lengths / lengths.sum()):
            steps = min(int(WINDOW_SECONDS * rate), examples[number].steps)
            first = int(rng.integers(lengths[number] - steps + 1)) * self.config.shape.stack
            windows.append(replace(examples[number], steps=steps, lead=0, tail=0, first_frame=first))
        batch = collate(windows, blstm)
        logits, frames = batch.transcribed(blstm.logits(blstm(batch.frames, batch.steps)))
        targets = self.initial.logits(self.initial(batch.frames, batch.steps))
        return (
            REPLAY_WEIGHT * divergence(logits, targets, frames) / (sum(each.steps for each in windows) / rate)
        )

    @torch.no_grad()
    def interpolate(self, blstm: Blstm, wer_before: float, budget: int) -> tuple[Blstm, float, float]:
        """The nearest network that spares ordinary speech, with its share of the change and its WER."""
        mixed = deepcopy(self.initial)
        # A head is trained for the encoder as it is, and may have no initial weights to go back to.
        for share in SHARES[:1] if blstm.head else SHARES:
            weights = zip(mixed.parameters(), self.initial.parameters(), blstm.parameters(), strict=True)
            for target, before, after in weights:
                torch.lerp(before, after, share, out=target)
            wer = ordinary_wer(mixed, self.config, self.speech, budget)
            if not self.speech.has_suffered(wer_before, wer):
                break
        return mixed, share, wer
