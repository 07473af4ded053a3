"""The training steps, with validation and checkpoints between them."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from ctcasr.core import progress
from ctcasr.core.errors import log
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import ModelConfig
from ctcasr.models.store import write_model
from ctcasr.text.normalize import normalize_basic_batch
from ctcasr.training import checkpoint
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.expected_errors import ExpectedErrors
from ctcasr.training.features import Batch, Example, collate, group_by_length, steps_per_second, total_seconds
from ctcasr.training.losses import Ctc, Objective, entropy, head_loss, ignoring_style
from ctcasr.training.optimiser import Optimiser, rate_factor
from ctcasr.training.retention import UNDERSTOOD_WER, OrdinarySpeech, Retention, ordinary_wer
from ctcasr.training.settings import Settings
from ctcasr.training.transcripts import writes_style
from ctcasr.training.validation import greedy_errors

RECORD_STEPS = 20
CHECKPOINT_SECONDS = 60
HEAD_BOOST = 16.0
"""How much faster a head learns than an encoder that is trained already."""
MASKING = 0.1
"""With `augment` at 1, this share of the input values is masked, and about two thirds as much of the time."""


@dataclass(frozen=True)
class Data:
    train: Sequence[Example]
    dev: Sequence[Example]
    ordinary: OrdinarySpeech = OrdinarySpeech()


class Trainer:
    """Trains `blstm`, whose weights are replaced by the checkpoint's if `state` is past the first step."""

    def __init__(
        self,
        blstm: Blstm,
        config: ModelConfig,
        data: Data,
        settings: Settings,
        group: ProcessGroup,
        state: checkpoint.State,
    ) -> None:
        self.blstm, self.config, self.data = blstm.to(group.device), config, data
        self.settings, self.group, self.state = settings, group, state
        self.alphabet = config.alphabet
        self.objective: Objective = (ExpectedErrors if settings.objective == "wer" else Ctc)(self.alphabet)
        self.rate = settings.learning_rate or (
            2e-3 if not settings.init else 2e-4 if settings.objective == "wer" else 5e-4
        )
        # A small corpus gets small batches, so that an epoch still has many updates.
        seconds = settings.batch_seconds or min(240, max(15, total_seconds(data.train, config) / 400))
        self.budget = int(seconds * steps_per_second(config))
        self.epoch_steps = len(group_by_length(data.train, self.budget))
        self.steps = math.ceil(settings.epochs * self.epoch_steps)

        if settings.init and not state.step:
            self._measure_initial_model()
        self.retention = Retention(blstm, config, data.ordinary) if state.recipe.get("retains") else None
        self.optimiser = Optimiser(blstm, group, HEAD_BOOST if settings.init else 1.0)
        self.tensors = blstm.state_dict() | self.optimiser.state
        if self.retention:
            self.tensors |= self.retention.initial.state_dict(prefix="initial.")
        if state.step:
            checkpoint.restore(settings.output, self.tensors)
        self.network = nn.parallel.DistributedDataParallel(blstm) if group.size > 1 else blstm

    def run(self) -> None:
        state = self.state
        saved = self._save()  # A checkpoint marks the folder as a run's own.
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

    def _measure_initial_model(self) -> None:
        """Record the error rates before the first step. A model that hears no ordinary speech keeps none."""
        state, ordinary = self.state, self.data.ordinary
        if self.group.is_main:
            words, characters = greedy_errors(
                self.blstm, self.alphabet, self.data.dev, self.budget, use_head=False
            )
            state.before = {"wer": words.rate, "cer": characters.rate}
            if ordinary.held_out:
                wer = ordinary_wer(self.blstm, self.config, ordinary, self.budget)
                if wer <= UNDERSTOOD_WER or self.settings.keep:
                    state.before["ordinary_wer"] = wer
        retains = bool(ordinary.replayed) and "ordinary_wer" in state.before
        state.recipe["retains"] = bool(self.group.total(float(retains)))

    def _save(self) -> float:
        if self.group.is_main:
            checkpoint.write_checkpoint(self.settings.output, self.state, self.tensors)
        return time.monotonic()

    def _batches(self) -> Iterator[list[Example]]:
        while self.state.step < self.steps:
            epoch, done = divmod(self.state.step, self.epoch_steps)
            rng = np.random.default_rng([self.settings.seed, epoch])
            batches = group_by_length(self.data.train, self.budget, rng)
            yield from batches[done : done + self.steps - self.state.step]

    def _learn(self, examples: list[Example], rate: float) -> float:
        """Take one step on a batch that the processes share. Return its loss, without that of replay."""
        settings, group, step = self.settings, self.group, self.state.step
        positions = range(group.rank, len(examples), group.size)
        # A process with no clip of its own must still take part in the exchange of gradients.
        own, weight = ([examples[at] for at in positions], 1) if positions else (examples[:1], 0)
        rngs = [np.random.default_rng([settings.seed, step, at]) for at in positions or [0]]
        masking, maskable = MASKING * settings.augment, self.config.front_end.acoustic_width
        batch = collate(own, self.blstm, rngs, settings.dropout, masking, maskable)
        size = max(1, sum(self.objective.size(example.text) for example in examples))
        loss = self._loss(batch, rngs) * weight / size
        total = loss * group.size  # The processes' gradients are averaged.
        if self.retention:
            with group.autocast():
                rng = np.random.default_rng([settings.seed, step, len(examples)])
                total = total + self.retention.replay_loss(self.blstm, rng)
        total.backward()
        self.optimiser.step(step, rate, settings.weight_decay)
        return group.total(loss.item())

    def _loss(self, batch: Batch, rngs: list[np.random.Generator]) -> torch.Tensor:
        settings, texts = self.settings, [example.text for example in batch.examples]
        with self.group.autocast():
            encoded = self.network(batch.frames, batch.steps, batch.dropout)
            logits = self.blstm.logits(encoded)
        logits, lengths = batch.transcribed(logits)
        if writes_style(self.alphabet) and not self.blstm.head:
            if settings.objective == "wer":
                texts = normalize_basic_batch(texts)
            logits = ignoring_style(logits, texts, self.alphabet)
        loss = self.objective(logits, lengths, texts, rngs)
        if settings.entropy:
            loss = loss - settings.entropy * entropy(logits, lengths)
        if self.blstm.head:
            spelled = list(map(self.alphabet.encode, texts))
            other = head_loss(
                self.blstm.head, *batch.transcribed(encoded.float()), spelled, settings.smoothing
            )
            loss = settings.ctc_weight * loss + (1 - settings.ctc_weight) * other
        return loss

    def _record(self, rate: float, ends_epoch: bool) -> None:
        """Add a line to the log. After an epoch, validate, and write the model if it is the best so far."""
        state, folder = self.state, self.settings.output
        record = {
            "step": state.step,
            "epoch": round(state.step / self.epoch_steps, 4),
            "seconds": round(state.seconds, 1),
            "learning_rate": rate,
            "loss": sum(state.losses) / len(state.losses),
        }
        state.losses.clear()
        if not self.group.is_main:
            return
        state.records.append(record)
        if ends_epoch:
            model = self._validate(record)
            if state.best() is record:
                # A model that keeps what it knew also keeps its search. Any other is tuned at the end.
                write_model(
                    folder, self.config if self.retention else replace(self.config, decoding={}), model
                )
        checkpoint.write_log(folder, state.records)

    def _validate(self, record: dict[str, float]) -> Blstm:
        """Add the error rates of the model that would be written now to the record, and return that model."""
        model, before = self.blstm, self.state.before
        if self.retention:
            model, record["share"], record["ordinary_wer"] = self.retention.interpolate(
                model, before["ordinary_wer"], self.budget
            )
        elif "ordinary_wer" in before:
            record["ordinary_wer"] = ordinary_wer(model, self.config, self.data.ordinary, self.budget)
        words, characters = greedy_errors(model, self.alphabet, self.data.dev, self.budget)
        record |= {"wer": words.rate, "cer": characters.rate}
        log.info(
            "Epoch %g of %g: loss %.3f, validation WER %.1f %%, CER %.1f %%.",
            record["epoch"],
            self.settings.epochs,
            record["loss"],
            100 * words.rate,
            100 * characters.rate,
        )
        return model
