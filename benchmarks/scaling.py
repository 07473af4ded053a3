"""Every command and its Python function on a small input, a large one, and ten times the large one.

python benchmarks/scaling.py CORPUS TEXT [--only NAME...]

CORPUS needs 10 minutes of speech, and TEXT 5 million words. Times are CPU seconds on one thread. A command is
a whole process, with its peak memory. A function is timed in this process, after a call that loads its code.
"""

import argparse
import json
import logging
import os
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from long_audio import RATE, measure, read_clips

import ctcasr

SECONDS, WORDS = (5, 60, 600), (100, 500_000, 5_000_000)
MODEL = "blstm-fast"
"""The quickest model of ordinary size, beside which any other cost shows best."""
LIVE_SHARE = 0.1
"""`stream` gets this much of the audio, since it runs the network 19 times over."""
TRAINING = {"preset": "vgg", "epochs": 1, "views": 1, "threads": 1}


def write_inputs(
    clips: list[np.ndarray], texts: list[str], lines: list[str], seconds: int, words: int
) -> None:
    count = int(np.searchsorted(np.cumsum(list(map(len, clips))), seconds * RATE)) + 1
    Path("clips").mkdir()
    for number, clip in enumerate(clips[:count]):
        soundfile.write(f"clips/c{number}.flac", clip, RATE)
    Path("clips/text").write_text("".join(f"c{number} {text}\n" for number, text in enumerate(texts[:count])))
    joined = np.concatenate(clips[:count])
    soundfile.write("long.wav", joined, RATE)
    soundfile.write("live.wav", joined[: int(max(seconds * LIVE_SHARE, 2) * RATE)], RATE)
    Path("long.txt").write_text(" ".join(texts[:count]))
    lines = lines[: np.searchsorted(np.cumsum([line.count(" ") + 1 for line in lines]), words) + 1]
    Path("text.txt").write_text("\n".join(lines))
    rng = random.Random(0)

    def misheard(text: str) -> str:
        return " ".join(word if rng.random() > 0.1 else word[::-1] for word in text.split())

    Path("hyp.txt").write_text("\n".join(map(misheard, lines)))
    rows = (f"c{n} {-rank} {misheard(text)}\n" for n, text in enumerate(texts[:count]) for rank in range(100))
    Path("nbest.txt").write_text("id score text\n" + "".join(rows))


def live() -> None:
    stream = ctcasr.Recognizer(MODEL).stream()
    stream.feed(soundfile.read("live.wav")[0])
    stream.finish()


def jobs() -> dict[str, tuple[str, Callable[[], object]]]:
    options = " ".join(f"--{name} {value}" for name, value in TRAINING.items())
    return {
        "transcribe": (
            f"long.wav -o out.srt --model {MODEL}",
            lambda: ctcasr.format_transcript(ctcasr.Recognizer(MODEL).transcribe("long.wav"), "srt"),
        ),
        "align": (
            f"long.wav long.txt --model {MODEL}",
            lambda: ctcasr.align("long.wav", Path("long.txt").read_text(), MODEL),
        ),
        "stream": ("", live),
        "evaluate": (f"clips --model {MODEL}", lambda: ctcasr.evaluate("clips", model=MODEL)),
        "rescore": (
            f"nbest.txt --audio clips --model {MODEL}",
            lambda: ctcasr.rescore("nbest.txt", "clips", model=MODEL),
        ),
        "train": (f"clips -o made {options}", lambda: ctcasr.train("clips", output="made", **TRAINING)),
        "score": (
            "text.txt hyp.txt --format plain --json",
            lambda: json.dumps(
                ctcasr.score(
                    *(Path(name).read_text().split("\n") for name in ("text.txt", "hyp.txt"))
                ).error_types
            ),
        ),
        "lm build": ("text.txt -o lm.arpa", lambda: ctcasr.build_lm("text.txt", "lm.arpa")),
        "lm lexicon": ("text.txt", lambda: ctcasr.build_lexicon("text.txt")),
        "lm eval": ("trigram.arpa text.txt", lambda: ctcasr.evaluate_lm("trigram.arpa", "text.txt")),
        "lm train": ("text.txt -o made --steps 2", lambda: ctcasr.train_lm("text.txt", "made", steps=2)),
    }


def both_ways(name: str, arguments: str, function: Callable[[], object]) -> tuple[str, str]:
    shutil.rmtree("made", ignore_errors=True)
    with Path("live.wav").open("rb") as sound:
        seconds, megabytes = measure(*name.split(), *arguments.split(), stdin=sound)
    shutil.rmtree("made", ignore_errors=True)
    began = time.process_time()
    function()
    return f"{seconds:.1f} s, {megabytes:.0f} MB", f"{time.process_time() - began:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--only", nargs="+", default=list(jobs()))
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    logging.disable()
    clips, texts = read_clips(options.corpus, 25)
    with options.text.open(encoding="utf-8") as file:
        lines = [line.strip() for line in file.readlines(7 * WORDS[-1]) if line.strip()]
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(size)) for size in SECONDS]
        for folder, seconds, words in zip(folders, SECONDS, WORDS, strict=True):
            folder.mkdir()
            os.chdir(folder)
            write_inputs(clips, texts, lines, seconds, words)
        for job in options.only:
            cells = []
            for folder in folders:
                os.chdir(folder)
                if not cells:
                    jobs()[job][1]()
                cells.append(both_ways(job, *jobs()[job]))
            print(
                f"| `{job}` |",
                *(f"{cell} |" for column in zip(*cells, strict=True) for cell in column),
                flush=True,
            )


if __name__ == "__main__":
    main()
