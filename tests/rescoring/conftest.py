"""A model that hears each label as a tone, so that a test can say exactly what a recording holds."""

import numpy as np
import pytest
import soundfile

from ctcasr import build_lm
from ctcasr.core.alphabet import Alphabet

RATE, FRAME = 16000, 320
LABELS = ["", " ", "'", *"abcdefghijklmnopqrstuvwxyz"]
TONES = np.sin(2 * np.pi * np.outer(10 + 3 * np.arange(len(LABELS)), np.arange(FRAME)) / FRAME)
SENTENCES = [
    "the cat sat on the mat",
    "the dog ran to the door",
    "a cat ran to a dog",
    "we have two cats",
    "the door is open",
    "it cost twelve dollars",
    "we ran to the cafe",
]


class ToneModel:
    alphabet = Alphabet(tuple(LABELS), 0)
    sample_rate, frame_samples = RATE, FRAME
    pads_short_clips = False  # Padding would move its frames off the tones.
    calls = 0

    def log_probs(self, samples):
        self.calls += 1
        frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
        logits = np.abs(np.fft.rfft(frames))[:, 10::3][:, : len(LABELS)] * 30 / (FRAME / 2)
        logits[~frames.any(axis=1), 0] = 15  # Silence is a blank.
        return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


@pytest.fixture
def model():
    return ToneModel()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def say():
    """Write a recording of a text. A capital is a letter that sounds slightly more like `x`."""

    def write(path, text):
        frames = [TONES[0]] * 2
        for letter in text:
            tone = TONES[LABELS.index(letter.lower())]
            frames += [0.8 * tone + 0.85 * TONES[LABELS.index("x")] if letter.isupper() else tone, TONES[0]]
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, 0.5 * np.concatenate(frames), RATE)
        return path

    return write


@pytest.fixture
def corpus(tmp_path, say):
    """Write a folder of recordings `u0`, `u1` and so on, with their transcripts."""

    def write(texts, name="corpus", prefix="u"):
        for number, text in enumerate(texts):
            say(tmp_path / name / f"{prefix}{number}.wav", text)
        lines = [f"{prefix}{number} {text.upper()}\n" for number, text in enumerate(texts)]
        (tmp_path / name / "text").write_text("".join(lines))
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def lm(tmp_path_factory):
    path = tmp_path_factory.mktemp("lm") / "small.arpa"
    build_lm([SENTENCES], path, ids=False)
    return path
