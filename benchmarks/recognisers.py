"""Whole recognisers as whole processes, side by side: ctcasr, faster-whisper and transformers.

    pip install faster-whisper
    python benchmarks/recognisers.py CORPUS [--parts start default hub] [--hub-every 10] [--plot FILE]

Each process starts warm: its model is downloaded and converted, and its files have been read before.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

import ctcasr
from ctcasr.audio.read import read_audio
from ctcasr.core.files import cache_dir
from ctcasr.core.types import Utterance
from ctcasr.models.load import ALIASES

RATE = 16_000
PYTHON, PEERS = sys.executable, str(Path(__file__).with_name("peer_recognisers.py"))
CTCASR = str(Path(sys.executable).with_name("ctcasr"))


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


@dataclass(frozen=True)
class Speech:
    """Clips as a manifest, and the same joined into one file."""

    manifest: Path
    joined: Path
    text: str
    seconds: float


def run(*command: object) -> Run:
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return Run(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def manifest(clips: list[Utterance], path: Path) -> Path:
    rows = [{"audio_filepath": str(clip.audio.resolve()), "text": clip.text} for clip in clips]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_speech(corpus: Path, every: int, stem: Path) -> Speech:
    clips = ctcasr.read_corpus(corpus)[::every]
    samples = np.concatenate([read_audio(clip.audio, RATE) for clip in clips])
    soundfile.write(stem.with_suffix(".flac"), samples, RATE)
    listed = manifest(clips, stem.with_suffix(".jsonl"))
    text = " ".join(clip.text for clip in clips)
    return Speech(listed, stem.with_suffix(".flac"), text, len(samples) / RATE)


def measure(name: str, speech: Speech, *command: object) -> tuple[str, float, float]:
    done = run(*command)
    speed, lines = speech.seconds / done.seconds, done.output.splitlines()
    heard = " ".join(
        line.partition(" ")[2] if speech.manifest in command else line for line in lines
    )  # no ids
    wer = 100 * ctcasr.score([speech.text], [heard], normalize="english").wer
    print(
        f"| {name} | {done.seconds:.1f} s | {speed:.1f}x | {done.megabytes:.0f} MB | {wer:.2f} |", flush=True
    )
    return name, speed, wer


def start_up(clip: Path) -> None:
    for name, command in {
        "import torch": (PYTHON, "-c", "import torch"),
        "ctcasr --help": (CTCASR, "--help"),
        "ctcasr transcribe, 5 s": (CTCASR, "transcribe", clip),
    }.items():
        print(f"| {name} | {min(run(*command).seconds for _ in range(4)):.2f} s |", flush=True)


def default_model(speech: Speech, clip: Path) -> list[tuple[str, float, float]]:
    run(CTCASR, "transcribe", clip)
    rows = [measure("ctcasr", speech, CTCASR, "transcribe", speech.joined)]
    measure("ctcasr, clips", speech, CTCASR, "transcribe", speech.manifest)
    for size in ("tiny", "base"):
        command = (PYTHON, PEERS, "faster-whisper", converted_whisper(size))
        run(*command, clip)
        rows.append(measure(f"faster-whisper {size}", speech, *command, speech.joined))
    return rows


def converted_whisper(size: str) -> Path:
    folder = cache_dir() / "benchmarks" / f"whisper-{size}"
    if not (folder / "tokenizer.json").exists():
        options = ["--quantization", "int8", "--copy_files", "tokenizer.json", "--force"]
        run(
            "ct2-transformers-converter",
            "--model",
            f"openai/whisper-{size}",
            "--output_dir",
            folder,
            *options,
        )
    return folder


def faster_type() -> str:
    """For transformers. A processor without bfloat16 emulates it, many times more slowly than float32."""
    native = run(PYTHON, "-c", "import torch; print(torch.cpu._is_avx512_bf16_supported())").output
    return "bfloat16" if "True" in native else "float32"


def hub_models(speech: Speech, clip: Path, peer_type: str) -> list[tuple[str, float, float]]:
    print(f"transformers runs in {peer_type}.", flush=True)
    rows = []
    for alias, repository in ALIASES.items():
        ours = (CTCASR, "transcribe", "--model", alias, "--greedy")
        run(*ours, clip)
        rows.append(measure(f"ctcasr {alias}", speech, *ours, speech.manifest))
        theirs = (PYTHON, PEERS, "transformers", repository, peer_type)
        run(*theirs, os.devnull)
        rows.append(measure(f"transformers {alias}", speech, *theirs, speech.manifest))
    return rows


def plot(rows: list[tuple[str, float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for name, speed, wer in rows:
        axes.plot(speed, wer, "o", color="C0" if name.startswith("ctcasr") else "C7")
        label, offset = "\n".join(name.split()), (0, -26 if "parakeet" in name else 8)
        axes.annotate(label, (speed, wer), offset, textcoords="offset points", ha="center", fontsize=9)
    axes.set(xscale="log", xlabel="times real time, whole process", ylabel="WER (%)")
    axes.margins(0.15)
    axes.set_ylim(0, 1.2 * max(wer for _, _, wer in rows))
    axes.xaxis.set_major_formatter("{x:g}")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--parts", nargs="+", default=["start", "default", "hub"])
    parser.add_argument("--hub-every", type=int, default=1, help="give hub models every Nth clip")
    parser.add_argument("--peer-type", choices=["bfloat16", "float32"], help="default: the faster")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        speech, clip = write_speech(arguments.corpus, 1, folder / "all"), folder / "clip.wav"
        soundfile.write(clip, read_audio(speech.joined, RATE, end=5.0), RATE)
        if "start" in arguments.parts:
            start_up(clip)
        if "default" in arguments.parts:
            rows += default_model(speech, clip)
        if "hub" in arguments.parts:
            some = write_speech(arguments.corpus, arguments.hub_every, folder / "some")
            rows += hub_models(some, clip, arguments.peer_type or faster_type())
    if arguments.plot:
        plot(rows, arguments.plot)


if __name__ == "__main__":
    main()
