"""Make a folder of stored files with the code of one release, taken from the git history.

    python tests/stored/make.py 0.3.0 86598ce

The networks are tiny, and learn a toy language of tones. `expected.json` holds what that release itself
reads from the files, or computes when it goes on with the stopped runs.
"""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile

HERE = Path(__file__).parent.resolve()
WORK = Path("/tmp/ctcasr-stored")
"""The checkpoints of these releases know their audio by its path, size and date, so all three are fixed."""
RATE = 8000
SENTENCES = ["ab ca", "ca ab", "bc ab", "ab bc", "ca bc", "bc ca"]
COMMON = {"dev": "corpus/dev.jsonl", "views": 2, "augment": 0.3, "batch_seconds": 3, "threads": 1}
NEW_RUN = COMMON | {"preset": "mel", "layers": 1, "cells": 6, "learning_rate": 0.03, "epochs": 16}
FINE_TUNING = COMMON | {"init": "model", "teacher": "model", "min_confidence": 0, "epochs": 2}
CHARACTER_LM = {"cells": 6, "steps": 20, "threads": 1}


def copy_corpus(folder):
    """Copy the corpus into a folder, with the date that the checkpoints know."""
    shutil.copytree(HERE / "corpus", folder / "corpus")
    os.utime(folder / "corpus/tones.wav", ns=(0, 0))


def write_corpus(folder):
    """One recording with a sentence in each second. Each character is a tone."""
    rng, time, parts = np.random.default_rng(0), np.arange(1000) / RATE, []
    for sentence in SENTENCES * 2:
        tones = [np.pad(np.sin(2 * np.pi * 400 * (1 + " abc".index(c)) * time), 200) for c in sentence]
        parts.append(0.3 * np.pad(np.concatenate(tones), 500) + rng.normal(0, 0.01, RATE))
    folder.mkdir()
    soundfile.write(folder / "tones.wav", np.concatenate(parts), RATE, "ULAW")
    for name, seconds in {"train": range(6), "dev": range(6, 9), "untranscribed": range(9, 12)}.items():
        records = [
            {"id": f"s{second}", "audio_filepath": "tones.wav", "offset": second, "duration": 1}
            | ({} if name == "untranscribed" else {"text": SENTENCES[second % 6]})
            for second in seconds
        ]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "text.txt").write_text("\n".join(SENTENCES * 3) + "\n")


def stopped(function, step):
    """Run a training function, and interrupt it straight after its first checkpoint at or past `step`."""
    from ctcasr.training import checkpoint

    write = checkpoint.write_checkpoint

    def write_and_stop(folder, state, tensors):
        write(folder, state, tensors)
        if state.step >= step:
            raise KeyboardInterrupt

    with patch.object(checkpoint, "write_checkpoint", write_and_stop), suppress(KeyboardInterrupt):
        function()


def run_release(out):
    """This runs in the release's own code, in `WORK`."""
    import ctcasr
    from ctcasr.cli.main import app

    def last_loss(folder):
        return json.loads(Path(folder, "log.jsonl").read_text().splitlines()[-1])["loss"]

    def new_run():
        ctcasr.train("corpus/train.jsonl", output="model", **NEW_RUN)

    def fine_tune():
        ctcasr.train("corpus/train.jsonl", "corpus/untranscribed.jsonl", output="tuned", **FINE_TUNING)

    def train_lm():
        return ctcasr.train_lm("corpus/text.txt", "lstm", **CHARACTER_LM)

    expected = {}
    with patch("ctcasr.training.loop.CHECKPOINT_SECONDS", 0):
        stopped(new_run, 2)
    shutil.copytree("model", out / "first-epoch")
    new_run()
    expected["first-epoch"] = json.loads(Path("model/log.jsonl").read_text().splitlines()[0])["loss"]
    shutil.copytree("model", out / "model", ignore=shutil.ignore_patterns("c[hu]*", "log*"))
    stopped(fine_tune, 1)
    shutil.copytree("tuned", out / "fine-tuning")
    fine_tune()
    expected["fine-tuning"] = last_loss("tuned")

    samples = np.sin(np.arange(3200) * 2 * np.pi / 20, dtype=np.float32)
    expected["log_probs"] = ctcasr.load_model("model").log_probs(samples).astype(float).round(4).tolist()
    if "train_lm" in ctcasr.__all__:
        stopped(train_lm, 1)
        shutil.copytree("lstm", out / "lstm")
        expected["perplexity"] = ctcasr.evaluate_lm("lstm", "corpus/text.txt").perplexity
        expected["bits"] = train_lm()

    shutil.copy(HERE / "corpus/lm.arpa", "lm.arpa")
    search = ["--model=model", "--lm=lm.arpa", "--beam=4", "--threads=1"]
    app(["transcribe", "corpus/dev.jsonl", *search, "--nbest=3", "-o", "nbest.txt"], standalone_mode=False)
    shutil.copy("nbest.txt", out)
    dev, train = (ctcasr.read_corpus(Path(f"corpus/{name}.jsonl"))[:1] for name in ("dev", "train"))
    ctcasr.evaluate(dev, model="model", lm="lm.arpa", tune=train, save=True, beam=2, lm_weight=0.35)
    shutil.copy("ctcasr-tuned.json", out / "tuned.json")
    (out / "expected.json").write_text(json.dumps(expected) + "\n")


def main(release, commit):
    if not (HERE / "corpus").exists():
        write_corpus(HERE / "corpus")
        build = ["lm", "build", "text.txt", "-o", "lm.arpa"]
        subprocess.run([sys.executable, "-m", "ctcasr", *build], cwd=HERE / "corpus", check=True)
    (code := WORK / "code").mkdir(parents=True)
    try:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=HERE.parents[1])
        subprocess.run(["tar", "-x"], cwd=code, input=archive, check=True)
        for source in code.rglob("*.py"):  # With NUMBA_CACHE_DIR set, releases then share compiled code.
            os.utime(source, (0, 0))
        (code / "lm").mkdir()  # A small LM stands in for the bundled one, which takes long to prepare.
        shutil.copy(HERE / "corpus/lm.arpa", code / "lm/trigram.arpa")
        copy_corpus(WORK)
        variables = {"PYTHONPATH": f"{code}/src", "CTCASR_CACHE": str(code), "CTCASR_BACKEND": "torch"}
        command = [sys.executable, HERE / "make.py", HERE / release]
        subprocess.run(command, cwd=WORK, env=os.environ | variables, check=True)
    finally:
        shutil.rmtree(WORK)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else run_release(Path(sys.argv[1]))
