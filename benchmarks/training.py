"""The time to a validation WER, features included: `ctcasr train` against the plain recipe for the same job.

    python benchmarks/training.py TRAIN DEV [--every 6] [--epochs 7]

The plain recipe has Whisper base's encoder from transformers, three residual BLSTM layers of 256 cells,
AdamW, and padded batches sorted by length, in bfloat16 where the processor has it. Times are CPU seconds on
one thread. `ctcasr train` runs with more and more epochs until it matches the other's last WER.
Its preset is `full-rate`, which reads the same kind of encoder.
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from recognisers import manifest
from torch import nn
from transformers import WhisperFeatureExtractor, WhisperModel

import ctcasr
from ctcasr.audio.read import read_audio
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import Utterance
from ctcasr.models.blstm import Bidirectional
from ctcasr.training.distributed import has_bfloat16

ALPHABET = Alphabet(("", *" 'abcdefghijklmnopqrstuvwxyz"), 0)
BATCH_FRAMES = 120 * 50
BFLOAT16 = torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(torch.device("cpu")))


class Plain(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.halve, self.output = nn.Conv1d(512, 512, 3, 2, 1), nn.Linear(512, 2 * len(ALPHABET))
        self.layers = nn.ModuleList(Bidirectional(512, 256) for _ in range(3))
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(512) for _ in range(4)), nn.Dropout(0.15)

    def forward(self, clips: list[torch.Tensor]) -> torch.Tensor:
        with BFLOAT16:
            x = self.halve(nn.utils.rnn.pad_sequence(clips, True).float().mT).permute(2, 0, 1)
            for layer, norm in zip(self.layers, self.norms, strict=False):
                x = x + self.dropout(layer(norm(x), None))
            logits = self.output(self.norms[-1](x)).float().unflatten(2, (2, -1))
        return logits.transpose(1, 2).flatten(0, 1).log_softmax(2)


@torch.no_grad()
def batches(clips: list[Utterance]) -> list[list[tuple[torch.Tensor, str]]]:
    encoder, mel = WhisperModel.from_pretrained("openai/whisper-base").encoder, WhisperFeatureExtractor()
    examples, groups = [], [[]]
    for clip in clips:
        x = mel(read_audio(clip.audio, 16000), sampling_rate=16000, padding="longest", return_tensors="pt")
        with BFLOAT16:
            x = nn.functional.gelu(encoder.conv2(nn.functional.gelu(encoder.conv1(x.input_features)))).mT
            x = x + encoder.embed_positions.weight[: x.shape[1]]
            for layer in encoder.layers:
                x = layer(x, None)
        examples.append((encoder.layer_norm(x)[0].bfloat16(), clip.text.lower()))
    for example in sorted(examples, key=lambda example: len(example[0])):
        if (len(groups[-1]) + 1) * len(example[0]) > BATCH_FRAMES:
            groups.append([])
        groups[-1].append(example)
    return groups


def plain(train: list[Utterance], dev: list[Utterance], epochs: int) -> float:
    learnt, held, network = batches(train), batches(dev), Plain()
    optimiser = torch.optim.AdamW(network.parameters(), 1.5e-3, (0.9, 0.98), weight_decay=0.05)
    steps = epochs * len(learnt)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / min(150, steps / 10), (steps - step) / (0.6 * steps))
    )
    for _ in range(epochs):
        for batch in random.sample(learnt, len(learnt)):
            frames, spelled = [x for x, _ in batch], [ALPHABET.encode(text) for _, text in batch]
            labels = torch.from_numpy(np.concatenate(spelled))
            nn.functional.ctc_loss(
                network(frames), labels, [*map(len, frames)], [*map(len, spelled)]
            ).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    decoder, texts, heard = ctcasr.Decoder(ALPHABET, greedy=True), [], []
    for batch in held:
        outputs = network.eval()([x for x, _ in batch]).detach().numpy()
        texts += [text for _, text in batch]
        heard += [decoder.decode(outputs[: len(x), clip]).text for clip, (x, _) in enumerate(batch)]
    return ctcasr.score(texts, heard).wer


def ours(train: list[Utterance], dev: list[Utterance], epochs: int) -> float:
    with tempfile.TemporaryDirectory() as name:
        os.environ["CTCASR_CACHE"], folder = name, Path(name)  # so that nothing is ready
        corpora = manifest(train, folder / "train.jsonl"), manifest(dev, folder / "dev.jsonl")
        settings = {"preset": "full-rate", "epochs": epochs, "views": 1, "augment": 0, "threads": 1}
        return ctcasr.train(corpora[0], dev=corpora[1], output=folder / "model", **settings).wer


def timed(name: str, recipe: Callable, train: list[Utterance], dev: list[Utterance], epochs: int) -> float:
    began = time.process_time()
    wer = recipe(train, dev, epochs)
    print(f"| {name} | {epochs} | {time.process_time() - began:.0f} s | {100 * wer:.1f} |", flush=True)
    return wer


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use every Nth clip of both corpora")
    parser.add_argument("--epochs", type=int, default=7, help="of the plain recipe")
    arguments = parser.parse_args()
    train, dev = (ctcasr.read_corpus(path)[:: arguments.every] for path in (arguments.train, arguments.dev))
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)
    goal = timed("plain", plain, train, dev, arguments.epochs)
    for epochs in range(1, 2 * arguments.epochs):
        if timed("ctcasr", ours, train, dev, epochs) <= goal:
            break


if __name__ == "__main__":
    main()
