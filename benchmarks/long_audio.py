"""Long recordings, made by joining the clips of a corpus.

python benchmarks/long_audio.py accuracy CORPUS [--model NAME] [--every N]
python benchmarks/long_audio.py scaling CORPUS [--model NAME] [--minutes 30 300] [--speech SHARE]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import accumulate, cycle
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

import ctcasr
from ctcasr.audio.read import read_audio
from ctcasr.core.types import Frames
from ctcasr.models.load import load_model
from ctcasr.models.model import Model

RATE = 16_000


def read_clips(corpus: Path, every: int) -> tuple[list[np.ndarray], list[str]]:
    parts = ctcasr.read_corpus(corpus)[::every]
    clips = [read_audio(part.audio, RATE, start=part.start, end=part.end) for part in parts]
    return clips, [part.text or "" for part in parts]


def with_pauses(clips: list[np.ndarray]) -> list[np.ndarray]:
    rng = random.Random(0)
    return [np.pad(clip, (0, round(rng.uniform(0.3, 3.0) * RATE))) for clip in clips]


def remembering(model: Model) -> Model:
    """The same model, which computes the frames of the same samples only once."""
    known: dict[int, Frames] = {}

    def run(samples: np.ndarray) -> Frames:
        if (key := hash(samples.tobytes())) not in known:
            known[key] = model.frames(samples)
        return known[key]

    return replace(model, network=run)


def accuracy(clips: list[np.ndarray], texts: list[str], model: Model, threads: int | None) -> None:
    recognizer = ctcasr.Recognizer(model, threads=threads)
    whole = " ".join(texts)
    print(f"{len(clips)} clips, {len(whole.split())} words, {sum(map(len, clips)) / RATE / 60:.1f} minutes")
    apart = [transcript.text for transcript in recognizer.transcribe_all(clips)]
    print(
        f"clip by clip         WER {100 * ctcasr.score(texts, apart, normalize='whisper').wer:.2f}",
        flush=True,
    )
    for name, parts in (("joined", clips), ("joined with pauses", with_pauses(clips))):
        samples = np.concatenate(parts)
        wer = ctcasr.score([whole], [recognizer.transcribe(samples).text], normalize="whisper").wer
        alignment = ctcasr.align(samples, whole, model, threads=threads)
        starts = accumulate((len(part) / RATE for part in parts), initial=0.0)
        firsts = accumulate((len(text.split()) for text in texts), initial=0)
        inside = [
            start - 0.001 <= word.start and word.end <= start + len(clip) / RATE + 0.001
            for clip, text, start, first in zip(clips, texts, starts, firsts, strict=False)
            for word in (alignment.words[first], alignment.words[first + len(text.split()) - 1])
        ]
        print(
            f"{name:20} WER {100 * wer:.2f}; align: {100 * np.mean(inside):.1f} % of first and last words "
            f"inside their clip, {sum(bool(word.flag) for word in alignment.words)} words flagged, "
            f"{len(alignment.mismatches)} stretches",
            flush=True,
        )


def scaling(clips: list[np.ndarray], options: argparse.Namespace) -> None:
    """Each minute holds speech, then faint noise. The first and last minutes hold the same samples."""
    speech = np.concatenate(clips)
    size = round(60 * RATE * options.speech)
    minutes = [speech[first : first + size] for first in range(0, len(speech) - size + 1, size)]
    noise = np.random.default_rng(0).normal(0, 3e-4, 60 * RATE - size)
    marker = np.pad(speech[: 10 * RATE], 25 * RATE)
    for count in options.minutes:
        with tempfile.TemporaryDirectory() as folder:
            audio, output = Path(folder, "long.wav"), Path(folder, "long.json")
            with soundfile.SoundFile(audio, "w", RATE, 1) as file:
                file.write(marker)
                for _, minute in zip(range(count - 2), cycle(minutes)):
                    file.write(np.concatenate([minute, noise]))
                file.write(marker)
            threads = ["--threads", str(options.threads)] if options.threads else []
            seconds, megabytes = measure(
                "transcribe", audio, "--model", options.model, "-o", output, *threads
            )
            words = json.loads(output.read_bytes())["words"]
        shift = 60 * (count - 1)
        first, last = [w for w in words if w["start"] < 50], [w for w in words if w["start"] > shift + 10]
        drift = max(abs(b["start"] - shift - a["start"]) for a, b in zip(first, last, strict=True))
        print(
            f"{count} minutes, {len(words)} words: {seconds:.1f} s of CPU, peak {megabytes:.0f} MB; "
            f"times in the last minute differ from the first by {1000 * drift:.0f} ms at most",
            flush=True,
        )


def measure(*arguments: object, stdin: BinaryIO | None = None) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes. A small go-between keeps our own memory out of the peak."""
    go_between = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used[0] + used[1], used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", go_between, sys.executable, "-m", "ctcasr", *map(str, arguments)]
    seconds, megabytes = subprocess.run(
        command, stdin=stdin, stdout=subprocess.PIPE, check=True
    ).stdout.split()
    return float(seconds), float(megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "scaling"])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="blstm")
    parser.add_argument("--every", type=int, default=1, help="use every Nth clip")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--minutes", type=int, nargs="+", default=[30, 300])
    parser.add_argument("--speech", type=float, default=1.0, help="the share of each minute that is speech")
    options = parser.parse_args()
    clips, texts = read_clips(options.corpus, options.every)
    if options.what == "accuracy":
        accuracy(clips, texts, remembering(load_model(options.model)), options.threads)
    else:
        scaling(clips, options)


if __name__ == "__main__":
    main()
