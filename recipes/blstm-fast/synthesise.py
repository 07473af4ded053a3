"""Speak the most word-rich sentences of a text with Flite, so that the network meets many spellings.

    python synthesise.py TEXT FOLDER --sentences 8000

TEXT has one sentence a line. FOLDER becomes a corpus; a second run continues where the first stopped.
"""

import argparse
import io
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import soundfile

from ctcasr.core.files import replacing, write_text

PITCH_BY_VOICE = {"slt": 175, "rms": 100, "awb": 125, "kal16": 105}
PLAIN = re.compile(r"[a-z' ,.-]+")
WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")


def word_rich(lines: list[str], count: int, seed: int) -> list[str]:
    """Sentences with the greatest share of words not chosen yet. The rarest words are often typing errors."""
    sentences = [WORD.findall(line) for line in lines if PLAIN.fullmatch(line)]
    frequency = Counter(word for sentence in sentences for word in sentence)
    sentences = [s for s in sentences if 5 <= len(s) <= 20 and min(frequency[word] for word in s) >= 3]
    # Flite expands abbreviations, so that its speech would not match the text.
    sentences = [s for s in sentences if all(re.search("[aeiouy]", word) for word in s)]
    random.Random(seed).shuffle(sentences)
    chosen: list[str] = []
    seen: set[str] = set()
    for share in (0.6, 0.5, 0.4, 0.33, 0.27, 0.22, 0.18, 0.14, 0.1, 0.05):
        for sentence in sentences:
            if len(set(sentence) - seen) >= share * len(sentence):
                seen.update(sentence)
                chosen.append(" ".join(sentence))
                if len(chosen) == count:
                    return chosen
    return chosen


def speak(sentence: str, path: Path) -> None:
    rng = random.Random(sentence)
    voice = rng.choices(list(PITCH_BY_VOICE), weights=(3, 3, 2, 2))[0]
    pitch = PITCH_BY_VOICE[voice] * rng.uniform(0.8, 1.35)
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        settings = [
            "--setf",
            f"duration_stretch={rng.uniform(0.85, 1.1)}",
            "--setf",
            f"int_f0_target_mean={pitch}",
        ]
        subprocess.run(["flite", "-voice", voice, *settings, "-t", sentence, "-o", wav.name], check=True)
        samples, rate = soundfile.read(io.BytesIO(wav.read()), dtype="int16")
    with replacing(path) as scratch:
        soundfile.write(scratch, samples, rate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sentences", type=int, default=8000)
    parser.add_argument("--seed", type=int, default=0, help="another seed chooses other sentences")
    arguments = parser.parse_args()
    lines = arguments.text.read_text(encoding="utf-8").lower().splitlines()
    sentences = word_rich(lines, arguments.sentences, arguments.seed)
    names = [f"{arguments.folder.name}-{number:06d}" for number in range(len(sentences))]
    for name, sentence in zip(names, sentences, strict=True):
        if not (path := arguments.folder / f"{name}.wav").exists():
            speak(sentence, path)
    write_text(
        arguments.folder / "text", "".join(f"{n} {s}\n" for n, s in zip(names, sentences, strict=True))
    )


if __name__ == "__main__":
    main()
