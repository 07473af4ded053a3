"""Training a character LSTM language model on windows drawn from a text."""

import hashlib
import math
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.threads import thread_count
from ctcasr.lm.corpus import MARKS, TextCorpus
from ctcasr.models.character_lm import CharacterLstm
from ctcasr.training import checkpoint
from ctcasr.training.distributed import process_group
from ctcasr.training.optimiser import Optimiser, rate_factor

WINDOW, WINDOWS = 128, 32
"""The characters in a window, and the windows in a batch."""
MOST_STEPS, PASSES = 4000, 10
VALIDATION_SHARE, VALIDATION_WINDOWS = 0.05, 256
VALIDATIONS = 20


@dataclass(frozen=True)
class LmSettings:
    layers: int = 1
    cells: int = 512
    steps: int | None = None
    """By default, `PASSES` over the text or `MOST_STEPS`, whichever is less."""
    learning_rate: float = 0.008
    seed: int = 0
    device: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        for name, most in {"layers": 16, "cells": 8192, "steps": 10**9, "learning_rate": 1}.items():
            if (value := getattr(self, name)) is not None and not 0 < value <= most:
                raise CtcasrError(f"`{name}` must be above 0 and at most {most:,}.")
        if self.seed < 0:
            raise CtcasrError("`seed` must not be negative.")


def train(corpus: TextCorpus, folder: Path, settings: LmSettings) -> float:
    """Train, or go on with the run in `folder`. Return the validation bits a character of the model kept."""
    labels, text = _spelled(corpus)
    held = max(int(min(VALIDATION_SHARE * len(text), VALIDATION_WINDOWS * WINDOW)), 1)
    learnt, sentences = text[:-held], np.flatnonzero(text[:-held] == 0)
    steps = settings.steps or min(MOST_STEPS, 20 + PASSES * len(text) // (WINDOW * WINDOWS))
    recipe = {name: getattr(settings, name) for name in ("layers", "cells", "learning_rate", "seed")}
    stamp = hashlib.sha256(text.tobytes() + "".join(labels).encode()).hexdigest()
    torch.set_num_threads(thread_count(settings.threads))
    torch.manual_seed(settings.seed)
    with ExitStack() as stack:
        group = stack.enter_context(process_group(settings.device))
        if group.size > 1:
            raise CtcasrError("`lm train` runs as one process. Start it without torchrun.")
        stack.enter_context(checkpoint.claim_folder(folder, checkpoint.MODEL_FILES))
        state = checkpoint.earlier_state(folder, recipe)
        state.require_data(folder, "text", stamp)
        advance = stack.enter_context(progress.task("Training", max(steps - state.step, 0)))
        network = CharacterLstm(labels, settings.layers, settings.cells).to(group.device)
        optimiser = Optimiser(network, group)
        tensors = network.state_dict() | optimiser.state
        if state.step:
            checkpoint.restore(folder, tensors)
        checkpoint.write_checkpoint(folder, state, tensors)  # This marks the folder as a run's.
        while state.step < steps:
            rng = np.random.default_rng([settings.seed, state.step])
            starts = np.append(rng.choice(sentences, WINDOWS // 2), rng.choice(len(learnt), WINDOWS // 2))
            with group.autocast():
                loss = _loss(network, learnt, starts, WINDOW)
            loss.backward()
            optimiser.step(state.step, settings.learning_rate * rate_factor(state.step, steps))
            state.step += 1
            if state.step % min(max(steps // VALIDATIONS, 10), 250) == 0 or state.step == steps:
                bits = _bits(network, text[-held - 1 :])
                log.info(
                    "Step %d of %d: %.3f bits a character on the validation text.", state.step, steps, bits
                )
                if all(bits <= record["bits"] for record in state.records):
                    network.write(folder)
                state.records.append({"step": state.step, "bits": bits})
                checkpoint.write_checkpoint(folder, state, tensors)
            advance(1)
    return min(record["bits"] for record in state.records)


def _spelled(corpus: TextCorpus) -> tuple[list[str], np.ndarray]:
    """The labels, and the whole text in them, with a 0 before and after each sentence."""
    used = (corpus.words[word] for word in corpus.by_frequency())
    labels = ["", " ", *sorted(set("".join(used)) - {" "})]
    numbers = np.zeros(max(map(ord, labels[1:])) + 1, np.min_scalar_type(len(labels)))
    numbers[list(map(ord, labels[1:]))] = range(1, len(labels))
    spellings = np.array(["", "\n", "", *(f"{word} " for word in corpus.words[len(MARKS) :])], object)
    parts = [numbers[:1]]
    for _, chunk in corpus.chunks:
        text = "".join(spellings[chunk.get()]).replace(" \n", "\n")
        parts.append(numbers[np.frombuffer(text.encode("utf-32-le"), np.uint32)])
    return labels, np.concatenate(parts)


def _loss(network: CharacterLstm, text: np.ndarray, starts: np.ndarray, length: int) -> torch.Tensor:
    windows = text.take(np.arange(length + 1)[:, None] + starts, mode="wrap").astype(np.int64)
    labels = torch.from_numpy(windows).to(network.output.weight.device)
    return -network(labels[:-1])[0].gather(2, labels[1:, :, None]).mean()


@torch.no_grad()
def _bits(network: CharacterLstm, text: np.ndarray) -> float:
    length = min(WINDOW, len(text) - 1)
    return float(_loss(network, text, np.arange(0, len(text) - length, length), length)) / math.log(2)
