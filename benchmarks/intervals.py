"""How often the 95 % intervals of `ctcasr score` cover the truth, in seeded simulations.

    python benchmarks/intervals.py              # 1,000 trials of each design
    python benchmarks/intervals.py --trials 50

Two systems transcribe the same simulated recordings, and their texts go through `score` and `compare`. The
speech moves between easy and hard stretches, so errors come in bursts that the systems share. With 200
recordings, each recording also has a difficulty of its own.
"""

import argparse
from typing import NamedTuple

import numpy as np

import ctcasr

WERS = (0.15, 0.13)
"""The true WER of each system."""
STRETCH_WORDS = 15
"""The mean length of a stretch of one difficulty."""
HARD_SHARE, HARD, EASY = 0.2, 3.0, 0.5
"""The share of hard stretches, and the factors on the error rate. They average to 1."""


class Design(NamedTuple):
    recordings: int
    words: int
    """The mean length of a recording."""
    spread: float = 0.0
    """Each recording's error rate is scaled by a factor that lies at most this far from 1."""


DESIGNS = [
    Design(1, 1500),
    Design(2, 300),
    Design(2, 1500),
    Design(5, 1500),
    Design(20, 15),
    Design(200, 30, 0.9),
]
_WORDS = np.array([f"w{number}" for number in range(3000)], object)


def simulate(design: Design, rng: np.random.Generator) -> list[list[str]]:
    """The references, and then each system's hypotheses. Every error is a substitution."""
    lengths = rng.integers(design.words // 2, design.words * 3 // 2, design.recordings, endpoint=True)
    size, cuts = lengths.sum(), np.cumsum(lengths)[:-1]
    changes = rng.random(size) < 1 / STRETCH_WORDS
    changes[cuts] = True
    difficulty = np.where(rng.random(size + 1) < HARD_SHARE, HARD, EASY)[np.cumsum(changes)]
    difficulty *= np.repeat(1 + design.spread * rng.uniform(-1, 1, design.recordings), lengths)
    said = _WORDS[np.arange(size) % len(_WORDS)]
    sides = [said, *(np.where(rng.random(size) < wer * difficulty, "x", said) for wer in WERS)]
    return [[" ".join(words) for words in np.split(side, cuts)] for side in sides]


def coverage(design: Design, trials: int) -> tuple[float, float]:
    """The share of intervals that hold the true WER, and of those that hold the true difference."""
    rng = np.random.default_rng([design.recordings, design.words])
    covered = []
    for _ in range(trials):
        references, *systems = simulate(design, rng)
        old, new = (ctcasr.score(references, hypotheses, normalize="none") for hypotheses in systems)
        if old.interval and (change := ctcasr.compare(old, new).interval):
            truths = (old.interval, WERS[0]), (change, WERS[1] - WERS[0])
            covered.append([low <= truth <= high for (low, high), truth in truths])
    wer, difference = np.mean(covered, axis=0)
    return wer, difference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    print("| Recordings | Words in each | WER covered | Difference covered |\n| --- | --- | --- | --- |")
    for design in DESIGNS:
        wer, difference = coverage(design, trials)
        print(f"| {design.recordings} | {design.words:,} | {wer:.1%} | {difference:.1%} |")


if __name__ == "__main__":
    main()
