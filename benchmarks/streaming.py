"""WER against latency for `ctcasr stream`, on the clips of a corpus joined into one stream.

python benchmarks/streaming.py CORPUS [--model NAME] [--every N] [--context SECONDS] [--plot FILE]

Latency is chunk plus look-ahead: the longest that a sound waits before it is searched. The window has the
default's length at every latency, so that the network runs once for the whole curve.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from long_audio import RATE, read_clips, remembering

import ctcasr
from ctcasr.models.load import load_model
from ctcasr.pipeline.live import LiveOptions

DEFAULT = LiveOptions()
CHUNKS_AHEAD = (2, 0, 1, 3, 5)  # the default first, since only the first run pays for the network


def plot(points: dict[float, float], offline: float, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*sorted(points.items()), strict=True), marker="o", label="ctcasr stream")
    axes.axhline(offline, color="grey", linestyle="--", label="ctcasr transcribe")
    axes.set(xlabel="latency: chunk + look-ahead (s)", ylabel="WER (%)", xlim=(0, None), ylim=(0, None))
    axes.legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="blstm-fast")
    parser.add_argument("--every", type=int, default=1, help="use every Nth clip")
    parser.add_argument("--context", type=float, default=DEFAULT.context)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    clips, texts = read_clips(options.corpus, options.every)
    samples, reference = np.concatenate(clips), " ".join(texts)
    recognizer = ctcasr.Recognizer(remembering(load_model(options.model)), threads=1)
    offline = 100 * ctcasr.score([reference], [recognizer.transcribe(samples).text]).wer
    print(f"{len(samples) / RATE:.0f} s, {len(reference.split())} words; offline WER {offline:.2f}")
    points = {}
    for look_ahead in (chunks * DEFAULT.chunk for chunks in CHUNKS_AHEAD):
        live = recognizer.stream(
            look_ahead=look_ahead, context=options.context + DEFAULT.look_ahead - look_ahead
        )
        started = time.thread_time()
        updates = [u for block in np.array_split(samples, len(samples) // 1600) for u in live.feed(block)]
        text = " ".join(update.text for update in updates + live.finish() if update.final)
        speed = "" if points else f"; {len(samples) / RATE / (time.thread_time() - started):.1f}x real time"
        points[latency := DEFAULT.chunk + look_ahead] = wer = 100 * ctcasr.score([reference], [text]).wer
        print(f"latency {latency:.2f} s: WER {wer:.2f} ({wer / offline - 1:+.0%}){speed}", flush=True)
    if options.plot:
        plot(points, offline, options.plot)


if __name__ == "__main__":
    main()
