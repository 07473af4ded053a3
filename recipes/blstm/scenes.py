"""Plans the recordings that the BLSTM learns from and is validated on, and renders their sound.

A scene is one or more clips in a row, which may be distorted or cut off. Scenes come in shards of a few
minutes. Every training shard has the same mixture, and depends only on its number.
"""

import csv
import random
import re
import subprocess
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from ctcasr.audio import augment
from ctcasr.audio.read import read_audio
from ctcasr.formats.corpus import read_corpus
from ctcasr.models.letter_layout import in_symbols

RATE = 16000
PITCH_BY_VOICE = {"slt": 175, "rms": 100, "awb": 125, "kal16": 105}
CONVERSATIONS = ("meetings", "consultations", "orders")
OPENING_WORDS = ("Hello", "Hi", "Good", "Thanks", "Okay", "Yes", "Yeah", "No", "Sorry", "Well")


@dataclass(frozen=True)
class Clip:
    audio: Path | None
    """Without a file, Flite speaks the text."""
    text: str = ""


@dataclass(frozen=True)
class Scene:
    name: str
    clips: Sequence[Clip]
    """Without any, the scene is noise or silence."""
    target: Literal["transcript", "punctuated", "teacher"]
    """The clips' text as it is, that text with the teacher's capitals and marks, or the teacher's text."""
    distorted: bool = False
    trimmed: bool = False
    cut: bool = False

    @property
    def text(self) -> str:
        return " ".join(clip.text for clip in self.clips)


class Corpora:
    def __init__(self, speech: Path, repositories: Path, texts: Path) -> None:
        self.speech, self.texts = speech, texts
        self.common_voice = repositories / "whisper/dataset"

    def validation(self) -> dict[str, list[Scene]]:
        turns = self._lines("validation")
        sets = {
            "tune": [[Clip(u.audio, u.text or "")] for u in read_corpus(self.speech / "tune")],
            "common-voice": [[clip] for clip in self._validated if _is_set_aside(clip)],
            "conversation": [[Clip(None, turn) for turn in turns[n : n + 2]] for n in range(0, 120, 2)],
        }
        return {
            name: [
                Scene(f"{name}-{number}", clips, "transcript", distorted=number % 3 == 0)
                for number, clips in enumerate(groups)
            ]
            for name, groups in sets.items()
        }

    def training(self, shard: int) -> list[Scene]:
        """About ten minutes."""
        rng = random.Random(shard)
        validated = [clip for clip in self._validated if not _is_set_aside(clip)]
        scenes: list[Scene] = []

        def add(
            clips: Sequence[Clip],
            target: Literal["transcript", "punctuated", "teacher"],
            distorted: float,
            cut: bool = False,
        ) -> None:
            name = f"{shard}-{len(scenes)}"
            scenes.append(Scene(name, clips, target, rng.random() < distorted, rng.random() < 0.8, cut))

        for clips in _in_groups(_share(validated, shard, 54), rng):
            add(clips, "transcript", 0.65)
        for clips in _in_groups(_share(self._untranscribed, shard, 36), rng):
            add(clips, "teacher", 0.0, cut=rng.random() < 0.25)
        for clip in _share(self._librispeech, shard, 10):
            add([clip], "punctuated", 0.75)
        for kind in CONVERSATIONS:
            turns = self._lines(kind)
            start = rng.randrange(len(turns) - 100)
            short = [turn for turn in turns[start : start + 100] if len(turn) < 120]
            add([Clip(None, turn) for turn in short[:5]], "transcript", 0.7)
            add([Clip(None, rng.choice(rng.choice(turns).split()).strip(",.?!"))], "transcript", 0.5)
        add([], "transcript", 0.0)
        return scenes

    def openings(self) -> list[Scene]:
        """Short turns that start with a greeting or an answer. Granite often misses a clip's first word."""
        rng = random.Random(0)
        turns = [turn for kind in CONVERSATIONS for turn in self._lines(kind) if len(turn) < 50]
        chosen = []
        for word in OPENING_WORDS:
            starting = sorted({turn for turn in turns if re.match(rf"{word}\b", turn)})
            chosen += rng.sample(starting, min(len(starting), 20))
        return [
            Scene(
                f"opening-{number}", [Clip(None, turn)], "transcript", rng.random() < 0.6, rng.random() < 0.5
            )
            for number, turn in enumerate(chosen)
        ]

    def first_words(self) -> list[Scene]:
        """More of the same, cut to three words so that many voices can be afforded."""
        rng = random.Random(1)
        turns = [turn.split()[:3] for kind in CONVERSATIONS for turn in self._lines(kind)]
        chosen = []
        for word, count in zip(OPENING_WORDS, (90, 30, 20, 20, 15, 15, 15, 15, 15, 15), strict=True):
            chosen += rng.choices([turn for turn in turns if turn[0].rstrip(",.?!") == word], k=count)
        chosen += rng.sample(turns, 100)
        return [
            Scene(
                f"first-{n}",
                [Clip(None, " ".join(turn))],
                "transcript",
                rng.random() < 0.7,
                rng.random() < 0.5,
            )
            for n, turn in enumerate(chosen)
        ]

    @cached_property
    def _validated(self) -> list[Clip]:
        with (self.common_voice / "validated.tsv").open(encoding="utf-8") as lines:
            rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
            clips = [Clip(self.common_voice / "clips" / row["path"], _ended(row["sentence"])) for row in rows]
        return _shuffled([clip for clip in clips if clip.audio in self._usable])

    @cached_property
    def _untranscribed(self) -> list[Clip]:
        paths = self._usable - {clip.audio for clip in self._validated}
        return _shuffled([Clip(path) for path in sorted(paths)])

    @cached_property
    def _usable(self) -> set[Path]:
        """The Common Voice clips that are not in the `voices` test set."""
        tested = {path.name for path in (self.speech / "voices").iterdir()}
        return {path for path in self.common_voice.glob("clips/*.mp3") if path.name not in tested}

    @cached_property
    def _librispeech(self) -> list[Clip]:
        return _shuffled([Clip(u.audio, u.text or "") for u in read_corpus(self.speech / "train")])

    def _lines(self, kind: str) -> list[str]:
        return (self.texts / f"{kind}.txt").read_text(encoding="utf-8").splitlines()


def _is_set_aside(clip: Clip) -> bool:
    return zlib.crc32(clip.text.encode()) % 6 == 0


def _ended(sentence: str) -> str:
    sentence = " ".join(in_symbols(sentence.replace("—", " ")).split())
    return sentence + "." * sentence[-1:].isalnum()


def _shuffled(clips: list[Clip]) -> list[Clip]:
    return random.Random(0).sample(clips, len(clips))


def _share(clips: list[Clip], shard: int, count: int) -> list[Clip]:
    return [clips[number % len(clips)] for number in range(shard * count, (shard + 1) * count)]


def _in_groups(clips: list[Clip], rng: random.Random) -> Iterator[list[Clip]]:
    while clips:
        size = rng.choice([1, 1, 2, 3, 4])
        yield clips[:size]
        clips = clips[size:]


def render(scene: Scene, other_speech: np.ndarray) -> np.ndarray:
    """The scene's samples. Babble is made from `other_speech`."""
    rng = np.random.default_rng(zlib.crc32(scene.name.encode()))
    if not scene.clips:
        sound = augment.noise(int(rng.uniform(1, 8) * RATE), RATE, rng)
        return (sound / sound.std() * 10 ** rng.uniform(-5, -1)).astype(np.float32)
    parts = [read_audio(clip.audio, RATE) if clip.audio else _spoken(clip.text, rng) for clip in scene.clips]
    if scene.trimmed:
        parts = [_trimmed(part, rng) for part in parts]
    if len(parts) > 1:
        parts = [part * (0.05 / (part.std() + 1e-6)) for part in parts]
    samples = np.concatenate(parts)
    if scene.cut:
        start, end = rng.uniform(0, 0.4, 2) * min(len(samples), 5 * RATE)
        samples = samples[int(start) : len(samples) - int(end)]
    if scene.distorted:
        samples = augment.distort(augment.change_speed(samples, RATE, rng), RATE, rng, other_speech)
    return samples.astype(np.float32)


def _spoken(text: str, rng: np.random.Generator) -> np.ndarray:
    voice = str(rng.choice(list(PITCH_BY_VOICE)))
    stretch, pitch = rng.uniform(0.75, 1.05), PITCH_BY_VOICE[voice] * rng.uniform(0.8, 1.3)
    settings = ["--setf", f"duration_stretch={stretch}", "--setf", f"int_f0_target_mean={pitch}"]
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        subprocess.run(["flite", "-voice", voice, *settings, "-t", f" {text}", "-o", wav.name], check=True)
        return read_audio(wav.name, RATE)


def _trimmed(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Without most of the silence at each end, so that joined clips have the short pauses of real talk."""
    hop = RATE // 50
    levels = samples[: len(samples) // hop * hop].reshape(-1, hop).std(1)
    loud = np.flatnonzero(levels >= 0.04 * levels.max(initial=0))
    if not len(loud):
        return samples
    before, after = (rng.uniform(0.04, 0.3, 2) * RATE).astype(int)
    return samples[max(0, loud[0] * hop - before) : (loud[-1] + 1) * hop + after]
