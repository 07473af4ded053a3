"""Labels from another model for clips that have no transcript, and the file that keeps them."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from threading import Lock

import numpy as np

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import write_text
from ctcasr.core.outputs import check_output
from ctcasr.core.types import Transcript, Utterance
from ctcasr.models.config import SAMPLE_RATE
from ctcasr.training import migration
from ctcasr.training.examples import Unusable, audio_stamp, read_clip

LABELS_FILE = "model-labelled.jsonl"

type Transcribe = Callable[[np.ndarray], Transcript]
"""Transcribes samples at `SAMPLE_RATE`. Several threads call it at once."""


@dataclass(frozen=True)
class Teacher:
    name: str
    fingerprint: str | None
    """A hash of the model. It is None once a run has begun, since its labels must then stay as they are."""
    load: Callable[[], Transcribe]


@dataclass(frozen=True)
class Label:
    """A line of the label file, which is also a manifest."""

    audio_filepath: str
    text: str
    confidence: float
    labelled_by: str
    stamp: str
    """A hash of the audio that was labelled."""
    offset: float = 0.0
    duration: float | None = None
    audio_channel: int | None = None
    model_stamp: str | None = None
    """The teacher's fingerprint."""

    def for_clip(self, clip: Utterance) -> Label:
        """The label with the clip's present path, times and hash."""
        return replace(
            self,
            audio_filepath=str(clip.audio.resolve()),
            stamp=audio_stamp(clip),
            offset=clip.start,
            duration=None if clip.end is None else round(clip.end - clip.start, 6),
            audio_channel=clip.channel,
        )

    def place(self) -> tuple[str, float, float | None, int | None]:
        return self.audio_filepath, self.offset, self.duration, self.audio_channel

    def line(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False) + "\n"


def model_labels(
    clips: Sequence[Utterance], teacher: Teacher, path: Path, threads: int
) -> list[Label | Unusable]:
    """A label for each clip. Each is appended to `path` when it is made, so a stopped run loses none."""
    check_output(path, overwrite=True)
    stored = _read(path)
    known = {label.stamp: label for label in stored if teacher.fingerprint in (None, label.model_stamp)}
    found = [known.get(audio_stamp(clip)) or known.get(migration.audio_stamp(clip)) for clip in clips]
    labels = [label and label.for_clip(clip) for label, clip in zip(found, clips, strict=True)]

    # The file stays a true manifest: it loses the labels of replaced recordings and of another teacher.
    redone = {Label("", "", 0, "", "").for_clip(clip).place() for clip in clips}
    reused = {label.stamp for label in found if label}
    others = [label for label in stored if label.place() not in redone and label.stamp not in reused]
    if (current := list(dict.fromkeys([*others, *filter(None, labels)]))) != stored or _is_cut_short(path):
        write_text(path, "".join(label.line() for label in current))

    made: dict[Utterance, Label | Unusable] = {}
    if wanted := list(dict.fromkeys(clip for clip, label in zip(clips, labels, strict=True) if not label)):
        made = _make_labels(wanted, teacher, path, threads)
    return [label or made[clip] for clip, label in zip(clips, labels, strict=True)]


def _make_labels(
    clips: list[Utterance], teacher: Teacher, path: Path, threads: int
) -> dict[Utterance, Label | Unusable]:
    loading, load = Lock(), cache(teacher.load)

    def label(clip: Utterance) -> Label | Unusable:
        try:
            samples = read_clip(clip, SAMPLE_RATE)
        except Unusable as reason:
            return reason
        with loading:  # The teacher is not needed, and may have gone, if only unusable clips are left.
            transcribe = load()
        heard = transcribe(samples)
        confidence = round(fmean([word.confidence for word in heard.words] or [0]), 4)
        return Label("", heard.text, confidence, teacher.name, "", model_stamp=teacher.fingerprint).for_clip(
            clip
        )

    log.info("Labelling %d clips with %s.", len(clips), teacher.name)
    made = {}
    with (
        ThreadPoolExecutor(threads) as pool,
        progress.task("Labelling", len(clips)) as advance,
        path.open("a", encoding="utf-8", newline="\n") as file,
    ):
        for clip, result in zip(clips, pool.map(label, clips, buffersize=4 * threads), strict=True):
            made[clip] = result
            if isinstance(result, Label):
                print(result.line(), end="", file=file, flush=True)
            advance(1)
    return made


def _read(path: Path) -> list[Label]:
    """The labels of earlier runs. A file with anything else in it is the user's, and is refused."""
    labels = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            labels.append(Label(**json.loads(line)))
        except (ValueError, TypeError) as error:
            cut_by_a_kill = isinstance(error, ValueError) and b'{"audio_filepath": "'.startswith(line[:20])
            if line.strip() and not cut_by_a_kill:
                raise CtcasrError(
                    f"Training would replace {path}, which it did not write. Choose another `output`."
                ) from None
    return labels


def _is_cut_short(path: Path) -> bool:
    return path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
