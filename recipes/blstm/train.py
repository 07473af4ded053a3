"""Trains the BLSTM, first on text alone and then on speech and text together.

    python train.py WORK text --steps 500
    python train.py WORK speech --steps 1100 --shards 38

Each stage writes the model folder WORK/STAGE, and goes on from its checkpoint if it was stopped.
"""

import argparse
import random
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from shards import MARKS, Example, best_path, read_shard
from text_examples import TextExamples

from ctcasr.core.files import replacing
from ctcasr.lm.overlap import overlapping
from ctcasr.models import store
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import GRANITE_STATES, ModelConfig, Shape
from ctcasr.models.letter_layout import (
    SLOTS_PER_FRAME,
    SYMBOLS,
    LetterLayout,
    find_spikes,
    in_symbols,
    letter_features,
)
from ctcasr.models.tandem import FRONT_END, piece_alphabet, standardisation
from ctcasr.text.normalize import NORMALIZERS
from ctcasr.training.distributed import ProcessGroup
from ctcasr.training.optimiser import Optimiser, rate_factor

CONFIG = ModelConfig(FRONT_END, Shape(layers=3, cells=160, stack=1, emit=SLOTS_PER_FRAME), SYMBOLS)
STATE_DROPOUT, STATES_MISSING = 0.4, 0.15


@dataclass(frozen=True)
class Stage:
    speech_frames: int
    text_frames: int
    """In each batch."""
    rate: float
    imitation: float
    """The weight of a second loss, the cross-entropy with the laid-out letters. It ties the output to the
    layout's times, and keeps the front end's second choices alive for the search."""
    cell_dropout: float


STAGES = {"text": Stage(0, 1400, 0.006, 1.0, 0.05), "speech": Stage(1500, 600, 0.003, 0.3, 0.1)}


@dataclass(frozen=True)
class Row:
    states: np.ndarray | None
    slots: np.ndarray
    text: str


def read_speech(work: Path, shards: int) -> list[Example]:
    """The training examples, without those that are close to a test or validation sentence."""
    names = ["openings", "first-words", *(f"{number:03}" for number in range(shards))]
    examples = [e for name in names for e in read_shard(work / f"shards/training-{name}.npz")]
    held_out = [e.text for path in work.glob("shards/validation-*.npz") for e in read_shard(path)]
    for path in work.glob("held-out/*"):
        held_out += [line.partition(" ")[2] for line in path.read_text(encoding="utf-8").splitlines()]
    sentences = [(e.name, part) for e in examples for part in e.text.split(". ") if part.count(" ") > 2]
    found = overlapping([part for _, part in sentences], held_out)
    close = {name for (name, _), is_close in zip(sentences, found, strict=True) if is_close}
    kept = [e for e in examples if e.name not in close and len(e.states)]
    print(f"{sum(len(e.states) for e in kept) / 45_000:.2f} hours; {len(close)} scenes left out", flush=True)
    return [replace(e, transcript=in_style_of(best_path(e.pieces[:, 0]), e.text), teacher="") for e in kept]


def in_style_of(heard: str, text: str) -> str:
    """The text with its numbers and titles written as in `heard`, wherever the two say the same.

    Granite writes a number now in digits and now in words. A network that was taught to convert some of them
    would mix the letters of both forms.
    """
    words, others = text.split(), in_symbols(heard).split()
    plain = ([word.lower().strip(MARKS) for word in side] for side in (words, others))
    result = []
    for kind, start, end, first, last in SequenceMatcher(None, *plain, autojunk=False).get_opcodes():
        ours, theirs = " ".join(words[start:end]), " ".join(others[first:last])
        if kind == "replace" and re.search(r"\d|\b(Mrs?|Dr|St)\b", f"{ours} {theirs}"):
            said, also_said = NORMALIZERS["whisper"].apply([ours, theirs])
            if said == also_said:
                mark = ours[len(ours.rstrip(MARKS)) :] if re.search(r"\d", ours + theirs) else None
                ours = theirs if mark is None else theirs.rstrip(MARKS) + mark
        result += ours.split()
    return " ".join(result)


def speech_batches(examples: list[Example], frames: int) -> Iterator[list[Example]]:
    """Examples of similar length, in a new order for each epoch."""
    rng = random.Random(0)
    while True:
        batches: list[list[Example]] = [[]]
        for example in sorted(examples, key=lambda example: len(example.states) * rng.uniform(0.93, 1.07)):
            if (len(batches[-1]) + 0.5) * len(example.states) > frames:
                batches.append([])
            batches[-1].append(example)
        yield from rng.sample(batches, len(batches))


def loss(blstm: Blstm, rows: list[Row], stage: Stage) -> tuple[torch.Tensor, float]:
    """The loss to minimise, and its CTC part, for each label."""
    steps = torch.tensor([len(row.slots) // SLOTS_PER_FRAME for row in rows])
    frames = torch.zeros(int(steps.max()), len(rows), len(blstm.mean))
    slots = torch.zeros(len(frames) * SLOTS_PER_FRAME, len(rows), len(SYMBOLS))
    for number, row in enumerate(rows):
        own = frames[: steps[number], number]
        own[:] = blstm.mean
        own[:, GRANITE_STATES:] = torch.from_numpy(letter_features(row.slots))
        if row.states is not None:
            own[:, :GRANITE_STATES] = torch.from_numpy(row.states)
        own.sub_(blstm.mean).div_(blstm.deviation)
        slots[: len(row.slots), number] = torch.from_numpy(row.slots)
    frames[..., :GRANITE_STATES] *= _kept((len(frames), len(rows), GRANITE_STATES), STATE_DROPOUT)
    cells = _kept((CONFIG.shape.layers, len(rows), 2 * CONFIG.shape.cells), stage.cell_dropout)
    log_probs = blstm.logits(blstm(frames, steps, cells)).log_softmax(2)
    labels = [torch.tensor([SYMBOLS.index(c) for c in row.text], dtype=torch.long) for row in rows]
    lengths = torch.tensor([len(row) for row in labels])
    ctc = torch.nn.functional.ctc_loss(
        log_probs, torch.cat(labels), steps * SLOTS_PER_FRAME, lengths, reduction="sum", zero_infinity=True
    )
    count = max(1, int(lengths.sum()))
    return (ctc - stage.imitation * (slots * log_probs).sum()) / count, ctc.item() / count


def _kept(shape: tuple[int, ...], dropout: float) -> torch.Tensor:
    return torch.nn.functional.dropout(torch.ones(shape), dropout)


def starting_network(work: Path, stage: str, speech: list[Example]) -> Blstm:
    if stage == "text":
        blstm, statistics = Blstm(CONFIG), (np.zeros(GRANITE_STATES), np.ones(GRANITE_STATES))
    else:
        blstm = store.read_blstm(work / "text", CONFIG)
        blstm.get_parameter("project.weight").data[:, :GRANITE_STATES] = 0  # Text alone did not train these.
        states = np.concatenate([example.states for example in speech[::3]], dtype=np.float32)
        statistics = states.mean(0), states.std(0)
    blstm.mean, blstm.deviation = map(torch.from_numpy, standardisation(*statistics))
    return blstm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--shards", type=int, default=0, help="how many shards of speech to read")
    arguments = parser.parse_args()
    work, stage, folder = arguments.work, STAGES[arguments.stage], arguments.work / arguments.stage
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    speech = read_speech(work, arguments.shards) if stage.speech_frames else []
    blstm, texts = starting_network(work, arguments.stage, speech), TextExamples(work / "texts")
    layout, batches = LetterLayout(piece_alphabet().labels), speech_batches(speech, stage.speech_frames)
    optimiser = Optimiser(blstm, ProcessGroup(0, 1, torch.device("cpu"), torch.float32))

    state = {**blstm.state_dict(), **optimiser.state, "done": torch.tensor(0)}
    if (checkpoint := folder / "checkpoint.safetensors").exists():
        for name, value in load_file(checkpoint).items():
            state[name].copy_(value)
    losses = []
    for step in range(arguments.steps):
        examples = next(batches) if speech else []
        if step < state["done"]:
            continue
        rng, rows = random.Random(f"{arguments.stage} {step}"), []
        torch.manual_seed(step)
        for example in examples:
            slots = layout.lay_out(find_spikes(example.pieces, example.probabilities), len(example.states))
            rows.append(Row(None if rng.random() < STATES_MISSING else example.states, slots, example.text))
        frames = max((len(example.states) for example in examples), default=rng.randint(20, 100))
        for _ in range(max(1, round(stage.text_frames / frames))):
            spikes, text = texts.example(frames, rng)
            rows.append(Row(None, layout.lay_out(spikes, frames), text))
        total, ctc = loss(blstm, rows, stage)
        total.backward()
        optimiser.step(step, stage.rate * rate_factor(step, arguments.steps))
        losses.append(ctc)
        if (step + 1) % 50 == 0 or step + 1 == arguments.steps:
            print(
                f"step {step + 1}: CTC {np.mean(losses[-50:]):.4f}, {time.process_time():.0f} s", flush=True
            )
            state["done"].fill_(step + 1)
            with replacing(checkpoint) as scratch:
                save_file(state, scratch)
            store.write_model(folder, CONFIG, blstm)


if __name__ == "__main__":
    main()
