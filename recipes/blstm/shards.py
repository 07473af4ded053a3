"""Runs Granite over the scenes, and stores the front end's output with the text to be learnt.

    python shards.py SPEECH REPOSITORIES WORK --shards 38

A second run, or a second process beside the first, skips the shards that exist. The teacher is all 16 layers
of Granite. Where `teacher.tsv` beside this file has its text for a scene, only the first eight are run.
"""

import argparse
import fcntl
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

import numpy as np
from scenes import RATE, Corpora, Scene, render

from ctcasr.core.files import replacing, write_text
from ctcasr.models import granite
from ctcasr.models.letter_layout import in_symbols
from ctcasr.models.tandem import RIVALS, piece_alphabet

TEACHER_TEXTS = Path(__file__).with_name("teacher.tsv")
MARKS = ",.?!;:"
ABBREVIATIONS = {"mr": "mister", "mrs": "missus", "dr": "doctor", "st": "saint"}


@dataclass(frozen=True)
class Example:
    name: str
    states: np.ndarray
    pieces: np.ndarray
    probabilities: np.ndarray
    transcript: str
    teacher: str
    """Either text is empty where the scene does not use it."""

    @property
    def text(self) -> str:
        teacher = " ".join(in_symbols(self.teacher).split())
        if self.transcript and teacher:
            return punctuated(self.transcript, teacher)
        return self.transcript or teacher


def punctuated(transcript: str, teacher: str) -> str:
    """A plain transcript's words with the teacher's capitals, marks, abbreviations and digits."""
    words, written = transcript.lower().split(), re.findall(r"[^\s-]+-?", teacher)
    plain = [re.sub(r"^\W+|\W+$", "", word.lower()) for word in written]
    matcher = SequenceMatcher(None, words, [ABBREVIATIONS.get(word, word) for word in plain], autojunk=False)
    result = []
    for kind, start, end, first, last in matcher.get_opcodes():
        ours, theirs = " ".join(words[start:end]), " ".join(written[first:last])
        if kind == "equal" or (ours and re.search(r"\d", theirs)):
            result.append(theirs)
        elif ours:
            ours = ours[0].upper() + ours[1:] if theirs[:1].isupper() else ours
            result.append(re.sub(r"\bi\b", "I", ours) + theirs[len(theirs.rstrip(MARKS)) :])
    return " ".join(result).replace("- ", "-")


def read_shard(path: Path) -> Iterator[Example]:
    with np.load(path) as stored:
        arrays = [np.split(stored[name], stored["ends"][:-1]) for name in granite.Middle._fields]
        for (name, transcript, teacher, *_), *values in zip(stored["texts"].tolist(), *arrays, strict=True):
            yield Example(name, *values, transcript, teacher)


def best_path(pieces: np.ndarray) -> str:
    """The text of the likeliest piece of each frame."""
    return piece_alphabet().decode(pieces[np.diff(pieces, prepend=-1) != 0].tolist())


class Labeller:
    def __init__(self) -> None:
        self.lower = granite.lower_half()
        self.upper = cache(lambda: granite.upper_half(self.lower))
        lines = TEACHER_TEXTS.read_text(encoding="utf-8").splitlines() if TEACHER_TEXTS.exists() else []
        self.known = dict(line.split("\t") for line in lines)

    def write_shard(self, path: Path, scenes: list[Scene]) -> None:
        middles, texts = [], []
        other_speech = render(scenes[1], np.zeros(RATE, np.float32))
        for scene in scenes:
            samples = render(scene, other_speech)
            middle = self.lower(samples)
            teacher = "" if scene.target == "transcript" else self.known.get(scene.name)
            if teacher is None:
                teacher = best_path(self.upper()(middle).argmax(1))
            middles.append(middle)
            texts.append([scene.name, scene.text.strip(), teacher])
            if len(samples) > 3 * RATE and scene.clips:
                other_speech = samples
        states, pieces, probabilities = map(np.concatenate, zip(*middles, strict=True))
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(
                file,
                states=states.astype(np.float16),
                pieces=pieces[:, :RIVALS].astype(np.int16),
                probabilities=probabilities[:, :RIVALS],
                ends=np.cumsum([len(middle.states) for middle in middles]),
                texts=texts,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("speech", "repositories", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--shards", type=int, required=True, help="how many to train on, of ten minutes each")
    arguments = parser.parse_args()
    corpora = Corpora(arguments.speech, arguments.repositories, arguments.work / "texts")
    plans = {f"validation-{name}": scenes for name, scenes in corpora.validation().items()}
    set_aside = (f"{scene.name} {scene.text}\n" for scene in plans["validation-common-voice"])
    write_text(arguments.work / "held-out/common-voice.txt", "".join(set_aside))
    plans["training-openings"] = corpora.openings()
    plans["training-first-words"] = corpora.first_words()
    plans |= {f"training-{number:03}": corpora.training(number) for number in range(arguments.shards)}
    folder, labeller = arguments.work / "shards", Labeller()
    folder.mkdir(exist_ok=True)
    for name, scenes in plans.items():
        with (folder / f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not (path := folder / f"{name}.npz").exists():
                labeller.write_shard(path, scenes)
                print(name, flush=True)
    examples = (e for name in plans if (path := folder / f"{name}.npz").exists() for e in read_shard(path))
    write_text(
        arguments.work / TEACHER_TEXTS.name,
        "".join(f"{e.name}\t{e.teacher}\n" for e in examples if e.teacher),
    )


if __name__ == "__main__":
    main()
