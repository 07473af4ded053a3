import numpy as np
import pytest
import soundfile

RATE = 16000


def speak(text, symbols, rng):
    """A toy language: each symbol is a tone."""
    parts = [np.zeros(1600)]
    for symbol in text:
        hertz = 300 * 1.5 ** symbols.index(symbol)
        parts += [np.sin(2 * np.pi * hertz * np.arange(rng.integers(1300, 1900)) / RATE), np.zeros(500)]
    samples = np.concatenate([*parts, np.zeros(1600)])
    return 0.3 * samples + 0.01 * rng.standard_normal(len(samples))


@pytest.fixture
def make_corpus(tmp_path):
    def make(name="data", clips=24, letters="abcd", spaced=True, seed=0, style=str):
        rng, folder, lines = np.random.default_rng(seed), tmp_path / name, []
        folder.mkdir()
        for number in range(clips):
            words = [
                "".join(rng.choice(list(letters), rng.integers(2, 4))) for _ in range(rng.integers(2, 4))
            ]
            text = (" " if spaced else "").join(words)
            soundfile.write(folder / f"{name}{number}.wav", speak(text, " " + letters, rng), RATE)
            lines.append(f"{name}{number} {style(text)}\n")
        (folder / "text").write_text("".join(lines), encoding="utf-8")
        return folder

    return make


@pytest.fixture
def tiny():
    return {"preset": "mel", "layers": 1, "cells": 32, "views": 1, "batch_seconds": 5, "threads": 1}
