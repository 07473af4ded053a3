"""A language of tones and a model that hears it, so that every word and time is known without a download.

Run as a script, this file is the `ctcasr` command with that model in place of any other.
"""

import random
import string
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from ctcasr.core.alphabet import Alphabet

RATE = 16_000
LETTERS = " " + string.ascii_lowercase


class Tones:
    """Each letter, and the space after each word, is a tone of two frames and a silence of one."""

    sample_rate = RATE
    alphabet = Alphabet(("", *LETTERS), 0)
    decoding = {"lm": None, "greedy": True}

    def __init__(self, frame_samples=320):
        self.frame_samples = frame_samples
        self.lengths = []
        self._waves = np.exp(
            2j * np.pi * np.outer(300 + 100 * np.arange(27), np.arange(frame_samples)) / RATE
        )

    def log_probs(self, samples):
        self.lengths.append(len(samples) / RATE)
        frames = np.pad(samples, (0, -len(samples) % self.frame_samples)).reshape(-1, self.frame_samples)
        strengths = np.abs(np.einsum("ij,kj->ik", frames, self._waves.astype(np.complex64)))
        loudest = strengths.max(axis=1, initial=0)
        level = np.sqrt((frames**2).sum(axis=1) * self.frame_samples / 2)
        best = np.where(loudest > 0.8 * level + 1e-6, strengths.argmax(axis=1) + 1, 0)
        return np.log(np.where(np.arange(28) == best[:, None], 1 - 27e-5, 1e-5), dtype=np.float32)

    def say(self, *items):
        """Texts and seconds of silence, as samples and as each word with its start and end."""
        parts, words, position = [np.zeros(0)], [], 0
        steps = np.arange(2 * self.frame_samples) / RATE
        for item in items:
            for word in item.split() if isinstance(item, str) else [item]:
                if isinstance(word, str):
                    tones = [
                        0.3 * np.sin(2 * np.pi * (300 + 100 * LETTERS.index(c)) * steps) for c in word + " "
                    ]
                    sound = np.concatenate([np.pad(tone, (0, self.frame_samples)) for tone in tones])
                    words.append((word, position / RATE, (position + len(sound)) / RATE))
                else:
                    sound = np.zeros(round(word * RATE))
                parts.append(sound)
                position += len(sound)
        return np.concatenate(parts, dtype=np.float32), words

    def save(self, path, *items):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, self.say(*items)[0], RATE)
        return path

    @staticmethod
    def babble(count, seed=0):
        rng = random.Random(seed)
        return " ".join("".join(rng.sample(LETTERS[1:], rng.randint(1, 7))) for _ in range(count))


class WrittenTones(Tones):
    """Like a real model of written text, it starts its input with a capital and ends it with a full stop.

    The only true end of a sentence is after the word `stop`.
    """

    alphabet = Alphabet(("", *LETTERS, *string.ascii_uppercase, ". "), 0)

    def log_probs(self, samples):
        best = super().log_probs(samples).argmax(axis=1)
        starts = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        text = "".join(LETTERS[label - 1] for label in best[starts])
        for at, start in enumerate(starts):
            run = slice(start, start + (np.append(best[start:], 0) != best[start]).argmax())
            if text[at] != " " and (not text[:at].strip() or text[:at].endswith("stop ")):
                best[run] += 26
            elif text[at] == " " and text[:at] and (text[:at].endswith("stop") or at == len(text) - 1):
                best[run] = 54
        return np.log(np.where(np.arange(55) == best[:, None], 1 - 54e-5, 1e-5), dtype=np.float32)


@pytest.fixture
def written_tones():
    return WrittenTones()


@pytest.fixture
def tones():
    return Tones()


@pytest.fixture(params=[320, 1280], ids=["20ms", "80ms"])
def any_tones(request):
    return Tones(request.param)


@pytest.fixture
def start(tmp_path):
    """Start the command in `tmp_path`, with pipes on all three streams."""

    def begin(*arguments, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([sys.executable, __file__, *arguments], cwd=tmp_path, **pipes | options)

    return begin


@pytest.fixture
def run(start):
    """Run the command to its end, and return its status, output and messages."""

    def finish(*arguments, feed=b"", **options):
        process = start(*arguments, **options)
        output, messages = process.communicate(feed, timeout=300)
        assert b"Traceback" not in messages, messages.decode()
        return process.returncode, (output or b"").decode(errors="replace"), messages.decode()

    return finish


if __name__ == "__main__":
    import ctcasr.api.recognizer
    from ctcasr.cli.main import main
    from ctcasr.core.types import Frames
    from ctcasr.models.model import Model
    from ctcasr.models.spec import ModelSpec

    def load_tones(name, device=None):
        spec = ModelSpec("tones", "tones", "1", languages=("en",), search=Tones.decoding)
        return Model(spec, Tones.alphabet, RATE, 320, lambda samples: Frames(Tones().log_probs(samples)))

    ctcasr.api.recognizer.load_model = load_tones
    main()
