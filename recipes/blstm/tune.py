"""Measures a trained BLSTM on the validation shards, and chooses its search settings.

    python tune.py WORK MODEL

It prints the WER of each validation set for each setting, and writes the best into the model's `config.json`.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from shards import Example, best_path, read_shard

import ctcasr
from ctcasr.models import granite
from ctcasr.models.blstm import SingleClip
from ctcasr.models.config import ModelConfig
from ctcasr.models.letter_layout import LetterLayout
from ctcasr.models.store import read_blstm
from ctcasr.models.tandem import piece_alphabet, tandem_frames
from ctcasr.models.torch_modules import in_torch

FIXED = {"lm": "trigram.arpa", "beam": 128}
GRID = {"lm_weight": (0.55, 0.7, 0.85, 1.0), "word_bonus": (-1.0, 0.0, 1.0), "letter_prior": (0.4, 0.6, 0.8)}


def read_sets(work: Path) -> dict[str, list[Example]]:
    return {path.stem: list(read_shard(path)) for path in sorted(work.glob("shards/validation-*.npz"))}


def log_probs(model: Path, examples: list[Example]) -> list[np.ndarray]:
    module = in_torch(SingleClip(read_blstm(model, ModelConfig.read(model)), None), {}, "cpu")
    layout = LetterLayout(piece_alphabet().labels)
    middles = (granite.Middle(e.states, e.pieces, e.probabilities) for e in examples)
    return [module.run(tandem_frames(middle, layout))[0] for middle in middles]


def report(title: object, sets: dict[str, list[Example]], texts: dict[str, list[str]]) -> float:
    """Print each set's WER, and return their mean."""
    rates = [
        ctcasr.score([e.text for e in sets[name]], texts[name], normalize="whisper").wer for name in sets
    ]
    print(*(f"{100 * rate:5.2f}" for rate in (*rates, np.mean(rates))), title, flush=True)
    return float(np.mean(rates))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("model", type=Path)
    arguments = parser.parse_args()
    config, sets = ModelConfig.read(arguments.model), read_sets(arguments.work)
    outputs = {name: log_probs(arguments.model, examples) for name, examples in sets.items()}

    def measure(settings: dict[str, object]) -> float:
        lm = settings["lm"] and arguments.work / "trigram.arpa.xz"
        decoder = ctcasr.Decoder(config.labels, **(settings | {"lm": lm}))
        return report(
            settings, sets, {name: [decoder.decode(x).text for x in outputs[name]] for name in sets}
        )

    print(*sets, "mean")
    report("front end", sets, {name: [best_path(e.pieces[:, 0]) for e in sets[name]] for name in sets})
    measure({"lm": None, "greedy": True})
    grid = (FIXED | dict(zip(GRID, values, strict=True)) for values in product(*GRID.values()))
    replace(config, decoding=min(grid, key=measure)).write(arguments.model)


if __name__ == "__main__":
    main()
