"""Whole recognisers as whole processes, side by side, on a corpus's clips joined into one file.

    pip install faster-whisper
    python benchmarks/recognisers.py CORPUS blstm granite transformers:granite faster-whisper:base

A system is one of these:

    MODEL [OPTION...]     ctcasr transcribe --model MODEL, such as granite or "granite --beam 8"
    transformers:MODEL    greedy decoding of granite, parakeet-v3, parakeet or wav2vec2
    faster-whisper:SIZE   batched and in int8: tiny, base or small
    int8-product          the rate of a bare product in ONNX Runtime, and Granite's share of it
    start:MODEL           a 5 s clip, beside `import torch`
    first-run:MODEL       a 5 s clip with an empty cache, after the download

Except for first-run, each starts warm: it has been downloaded, converted and run once on a short clip.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import soundfile

import ctcasr
from ctcasr.audio.read import read_audio
from ctcasr.core.files import cache_dir

RATE = 16_000
GRANITE_OPERATIONS = 13.9
"""Billions for each second of audio."""
PEERS = (sys.executable, Path(__file__).with_name("peer_recognisers.py"))
TRANSCRIBE = (sys.executable, "-m", "ctcasr", "transcribe")


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


@dataclass(frozen=True)
class Speech:
    files: list[Path]
    text: str
    seconds: float
    short_clip: Path


def run(*command: object, cache: Path | None = None) -> Run:
    environment = os.environ | ({"CTCASR_CACHE": str(cache)} if cache else {})
    began = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {shlex.join(map(str, command))[:300]}")
    return Run(time.perf_counter() - began, usage.ru_maxrss / 1024, output)


def write_speech(corpus: Path, minutes: float | None, joined: bool, folder: Path) -> Speech:
    """The corpus once or, with `minutes`, its clips in turn until they last that long."""
    clips, texts, files, length = ctcasr.read_corpus(corpus), [], [], 0
    # Clips are written one by one, since a child's peak memory counts from this process's.
    with soundfile.SoundFile(folder / "joined.flac", "w", RATE, 1) as whole:
        while length < 60 * minutes * RATE if minutes else len(texts) < len(clips):
            clip = clips[len(texts) % len(clips)]
            samples = read_audio(clip.audio, RATE, start=clip.start, end=clip.end).clip(-1, 1)
            whole.write(samples)
            if not joined:
                files.append(folder / f"{len(texts):06}.flac")
                soundfile.write(files[-1], samples, RATE)
            texts.append(clip.text)
            length += len(samples)
    soundfile.write(folder / "short.wav", read_audio(folder / "joined.flac", RATE, end=5.0), RATE)
    return Speech(files or [folder / "joined.flac"], " ".join(texts), length / RATE, folder / "short.wav")


def converted_whisper(size: str, home: Path) -> Path:
    folder = home / f"whisper-{size}"
    if not (folder / "tokenizer.json").exists():
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        options = ("--quantization", "int8", "--copy_files", "tokenizer.json", "--force")
        run(converter, "--model", f"openai/whisper-{size}", "--output_dir", folder, *options)
    return folder


def faster_type() -> str:
    """For transformers. A processor without bfloat16 emulates it, many times more slowly than float32."""
    flags = Path("/proc/cpuinfo").read_text().split()
    return "bfloat16" if {"avx512_bf16", "amx_bf16", "bf16"} & set(flags) else "float32"


def recognise(system: str, speech: Speech, arguments: argparse.Namespace) -> tuple[float, float]:
    """Print a system's row of the table, and return its speed in times real time and its WER."""
    kind, _, name = system.partition(":")
    if kind == "transformers":
        number_type = arguments.peer_type or faster_type()
        command, system = (*PEERS, kind, name, number_type), f"{system} in {number_type}"
    elif kind == "faster-whisper":
        command = (*PEERS, kind, converted_whisper(name, arguments.whisper_folder))
    else:
        command = (*TRANSCRIBE, "--format", "json", "--model", *shlex.split(system))
    run(*command, speech.short_clip)
    done = run(*command, *speech.files)
    lines = done.output.splitlines()
    text = " ".join(lines if command[:2] == PEERS else (json.loads(line)["text"] for line in lines))
    speed = speech.seconds / done.seconds
    wer = 100 * ctcasr.score([speech.text], [text], normalize=arguments.normalize).wer
    print(
        f"| {system} | {done.seconds:.1f} s | {speed:.1f}x | {done.megabytes:.0f} MB | {wer:.2f} |",
        flush=True,
    )
    return speed, wer


def print_time(name: str, runs: list[Run]) -> None:
    best = min(runs, key=lambda each: each.seconds)
    print(f"| {name} | {best.seconds:.2f} s | | {best.megabytes:.0f} MB | |", flush=True)


def plot(results: dict[str, tuple[float, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for system, (speed, wer) in results.items():
        axes.plot(speed, wer, "o", color="C7" if ":" in system else "C0")
        label = system.replace(":", "\n")
        axes.annotate(label, (speed, wer), (0, 8), textcoords="offset points", ha="center", fontsize=9)
    axes.set(xscale="log", xlabel="times real time, whole process", ylabel="WER (%)")
    axes.margins(0.15)
    axes.set_ylim(0, 1.25 * max(wer for _, wer in results.values()))
    axes.xaxis.set_major_formatter("{x:g}")
    figure.savefig(path, dpi=100)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("systems", nargs="+")
    parser.add_argument("--minutes", type=float, help="cut or repeat the corpus to this length")
    parser.add_argument("--clips", action="store_true", help="give the clips as files of their own")
    parser.add_argument("--normalize", default="whisper", help="as for ctcasr score")
    parser.add_argument("--peer-type", choices=["bfloat16", "float32"], help="default: the faster")
    parser.add_argument(
        "--whisper-folder", type=Path, default=cache_dir() / "benchmarks", help="for its conversions"
    )
    parser.add_argument("--plot", type=Path)
    return parser.parse_args()


def main() -> None:
    arguments, results = parse_arguments(), {}
    with tempfile.TemporaryDirectory() as folder:
        speech = write_speech(arguments.corpus, arguments.minutes, not arguments.clips, Path(folder))
        print(f"{speech.seconds / 60:.1f} minutes of speech.\n")
        print(
            "| System | Time | Speed | Peak memory | WER (%) |\n| --- | --- | --- | --- | --- |", flush=True
        )
        for system in arguments.systems:
            kind, _, name = system.partition(":")
            short = (*TRANSCRIBE, speech.short_clip, "--model", name)
            if kind == "start":
                print_time(system, [run(*short) for _ in range(4)])
                print_time("import torch", [run(sys.executable, "-c", "import torch") for _ in range(3)])
            elif kind == "first-run":
                print_time(system, [run(*short, cache=Path(tempfile.mkdtemp(dir=folder)))])
            elif kind != "int8-product":
                results[system] = recognise(system, speech, arguments)
    if "int8-product" in arguments.systems:
        rate = float(run(*PEERS, "int8-product").output)
        print(f"\nA bare int8 product does {rate:.0f} billion operations a second.")
        if "granite" in results:
            print(f"Granite reaches {GRANITE_OPERATIONS * results['granite'][0] / rate:.0%} of that.")
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
