"""WER by speaker on a two-channel call made from a corpus's clips, with overlap and bleed.

python benchmarks/calls.py CORPUS [--model NAME] [--turns 40] [--bleed 20]
"""

import argparse
import random
from itertools import groupby
from pathlib import Path

import numpy as np

import ctcasr
from ctcasr.audio.read import read_audio

RATE = 16_000
NAMES = ("Agent", "Caller")


def make_call(clips: list[np.ndarray]) -> np.ndarray:
    """The speakers take turns. Every third turn starts 1.5 s before the other has finished."""
    rng, channels, ends = random.Random(0), np.zeros((sum(map(len, clips)) + len(clips) * RATE, 2)), [0, 0]
    for turn, clip in enumerate(clips):
        gap = -1.5 if turn % 3 == 2 else rng.uniform(0, 0.8)
        start = max(ends[1 - turn % 2] + round(gap * RATE), ends[turn % 2])
        channels[start : start + len(clip), turn % 2] = clip * 0.05 / clip.std()
        ends[turn % 2] = start + len(clip)
    return channels[: max(ends)]


def with_bleed(channels: np.ndarray, decibels: float, echo: bool) -> np.ndarray:
    """Each channel gets the other, either at once or by way of a room with 0.3 s of reverberation."""
    response = np.ones(1)
    if echo:
        tail = np.random.default_rng(0).normal(size=4800) * 10 ** np.linspace(0, -3, 4800)
        response = np.concatenate([np.zeros(80), [np.linalg.norm(tail)], tail])
    response *= 10 ** (-decibels / 20) / np.linalg.norm(response)
    size = 1 << (len(channels) + len(response)).bit_length()
    spectrum = np.fft.rfft(channels[:, ::-1], size, axis=0) * np.fft.rfft(response, size)[:, None]
    return channels + np.fft.irfft(spectrum, axis=0)[: len(channels)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--turns", type=int, default=40)
    parser.add_argument("--bleed", type=float, default=20, help="decibels below the speech")
    options = parser.parse_args()
    corpus = ctcasr.read_corpus(options.corpus)
    halves = corpus[: len(corpus) // 2], corpus[len(corpus) // 2 :]
    parts = [part for pair in zip(*halves, strict=False) for part in pair][: options.turns]
    clips = [read_audio(part.audio, RATE) for part in parts]
    recognizer = ctcasr.Recognizer(options.model)

    def report(name: str, texts: list[str], more: str = "") -> None:
        said = [" ".join(part.text or "" for part in parts[side::2]) for side in (0, 1)]
        scores = [ctcasr.score(*pair, normalize="whisper") for pair in zip(said, texts, strict=True)]
        rates = ", ".join(f"{who} {100 * score.wer:.2f}" for who, score in zip(NAMES, scores, strict=True))
        print(
            f"{name:14} {rates} ({scores[0].counts.length} and {scores[1].counts.length} words){more}",
            flush=True,
        )

    alone = [transcript.text for transcript in recognizer.transcribe_all(clips)]
    report("clean clips", [" ".join(alone[side::2]) for side in (0, 1)])
    for name, echo in (("direct bleed", False), ("through a room", True)):
        words = recognizer.transcribe(with_bleed(make_call(clips), options.bleed, echo), speakers=NAMES).words
        turns = len(list(groupby(word.speaker for word in words)))
        texts = [" ".join(word.word for word in words if word.speaker == who) for who in NAMES]
        report(name, texts, f"; {turns} turns of {len(parts)}")


if __name__ == "__main__":
    main()
