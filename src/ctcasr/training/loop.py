"""The training steps, with validation and checkpoints between them."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from ctcasr.core import progress
from ctcasr.core.errors import log
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.models.store import write_model
from ctcasr.training import checkpoint, curves
from ctcasr.training.batches import collate, group
from ctcasr.training.features import Example
from ctcasr.training.head_losses import head_loss
from ctcasr.training.objectives import Ctc, ExpectedErrors, Objective, entropy
from ctcasr.training.optimiser import Optimiser, rate_factor
from ctcasr.training.settings import Settings
from ctcasr.training.team import Team
from ctcasr.training.validation import greedy_errors

RECORD_STEPS = 20
CHECKPOINT_SECONDS = 60
HEAD_BOOST = 16.0
"""How much faster a head learns than an encoder that is trained already."""
MASKING = 0.1
"""At full augmentation: the share of input values masked, and about 1.5 times the share of time."""


@dataclass(frozen=True)
class Data:
    train: Sequence[Example]
    dev: Sequence[Example]


class Trainer:
    def __init__(
        self,
        blstm: Blstm,
        config: ModelConfig,
        data: Data,
        settings: Settings,
        team: Team,
        state: checkpoint.State,
    ) -> None:
        self.blstm, self.config, self.data = blstm.to(team.device), config, data
        self.settings, self.team, self.state = settings, team, state
        self.optimiser = Optimiser(blstm, team, HEAD_BOOST if settings.init else 1.0)
        self.tensors = blstm.state_dict() | self.optimiser.state
        if state.step:
            checkpoint.restore(settings.output, self.tensors)
        self.network = nn.parallel.DistributedDataParallel(blstm) if team.size > 1 else blstm
        self.alphabet = config.alphabet
        self.objective: Objective = (ExpectedErrors if settings.objective == "wer" else Ctc)(self.alphabet)
        steps_a_second = SAMPLE_RATE / (config.front_end.hop * config.shape.stack)
        seconds = sum(example.steps for example in data.train) / steps_a_second
        # A small corpus gets small batches, since it needs its share of updates.
        self.budget = int((settings.batch_seconds or min(240, max(15, seconds / 400))) * steps_a_second)
        self.rate = settings.learning_rate or (
            2e-3 if not settings.init else 2e-4 if settings.objective == "wer" else 5e-4
        )
        self.epoch_steps = len(group(data.train, self.budget))
        self.steps = math.ceil(settings.epochs * self.epoch_steps)

    def run(self) -> None:
        state = self.state
        saved = self._save()  # a checkpoint marks the folder as a run's own
        with progress.task("Training", max(0, self.steps - state.step)) as advance:
            for examples in self._batches():
                began = time.monotonic()
                rate = self.rate * rate_factor(state.step, self.steps)
                state.losses.append(self._learn(examples, rate))
                state.step += 1
                state.seconds += time.monotonic() - began
                ends_epoch = state.step % self.epoch_steps == 0 or state.step == self.steps
                if ends_epoch or state.step % RECORD_STEPS == 0:
                    self._record(rate, ends_epoch)
                if ends_epoch or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    saved = self._save()
                advance(1)

    def _save(self) -> float:
        if self.team.leads:
            checkpoint.write_checkpoint(self.settings.output, self.state, self.tensors)
        return time.monotonic()

    def _batches(self) -> Iterator[list[Example]]:
        while self.state.step < self.steps:
            epoch, done = divmod(self.state.step, self.epoch_steps)
            batches = group(self.data.train, self.budget, np.random.default_rng([self.settings.seed, epoch]))
            yield from batches[done : done + self.steps - self.state.step]

    def _learn(self, examples: list[Example], rate: float) -> float:
        settings, team, step = self.settings, self.team, self.state.step
        places = range(team.rank, len(examples), team.size)
        # A process with no clip of its own must still take part in the exchange of gradients.
        own, weight = ([examples[place] for place in places], 1) if places else (examples[:1], 0)
        rngs = [np.random.default_rng([settings.seed, step, place]) for place in places or [0]]
        batch = collate(own, self.blstm, rngs, settings.dropout, MASKING * settings.augment)
        with team.autocast():
            encoded = self.network(batch.frames, batch.steps, batch.dropout)
            logits = self.blstm.logits(encoded)
        texts = [example.text for example in own]
        scored = batch.own(logits)
        loss = self.objective(*scored, texts, rngs)
        if settings.entropy:
            loss = loss - settings.entropy * entropy(*scored)
        if self.blstm.head:
            spelled = list(map(self.alphabet.encode, texts))
            other = head_loss(self.blstm.head, *batch.own(encoded.float()), spelled, settings.smoothing)
            loss = settings.ctc_weight * loss + (1 - settings.ctc_weight) * other
        size = max(1, sum(self.objective.size(example.text) for example in examples))
        loss = loss * weight / size
        (loss * team.size).backward()
        self.optimiser.step(step, rate, settings.weight_decay)
        return team.total(loss.item())

    def _record(self, rate: float, ends_epoch: bool) -> None:
        state = self.state
        record = {
            "step": state.step,
            "epoch": round(state.step / self.epoch_steps, 4),
            "seconds": round(state.seconds, 1),
            "learning_rate": rate,
            "loss": sum(state.losses) / len(state.losses),
        }
        state.losses.clear()
        if not self.team.leads:
            return
        if ends_epoch:
            words, characters = greedy_errors(self.blstm, self.alphabet, self.data.dev, self.budget)
            record |= {"wer": words.rate, "cer": characters.rate}
            log.info(
                "Epoch %g of %g: loss %.3f, validation WER %.1f %%, CER %.1f %%.",
                *(
                    record["epoch"],
                    self.settings.epochs,
                    record["loss"],
                    100 * words.rate,
                    100 * characters.rate,
                ),
            )
        state.records.append(record)
        if ends_epoch and curves.best(state.records) is record:
            write_model(self.settings.output, self.config, self.blstm)
        curves.write_log(self.settings.output, state.records)
