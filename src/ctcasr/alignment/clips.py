"""Cutting an aligned recording into clips that are safe to train on, and adding them to a corpus."""

import io
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile

from ctcasr.alignment.plain_spelling import SPOKEN_SIGN
from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import naming_faults, replacing
from ctcasr.core.outputs import check_output
from ctcasr.core.types import Alignment, join_words
from ctcasr.formats.audio_files import has_audio_suffix
from ctcasr.formats.ids import as_id, file_id
from ctcasr.formats.writers import channel_name

CLIP_RATE = 16_000
_SHORTEST, _LONGEST = 1.0, 15.0
_LONG_PAUSE = 1.5
_MARGIN = 0.25


@dataclass(frozen=True)
class Clip:
    start: float
    end: float
    text: str


def choose_clips(alignment: Alignment) -> Iterator[Clip]:
    """Clips of 1 to 15 s, cut at the longest pauses, with no flagged word and no unwritten speech.

    Numbers in digits are left out too, since they do not show how they were said.
    """
    words = alignment.words
    starts = [word.start for word in words]
    ends = [word.end for word in words]
    # A clip that starts or ends at a word takes half of the pause beside it, up to a margin.
    middles = [(a + b) / 2 for a, b in zip(ends, starts[1:], strict=False)]
    firsts = [max(limit, start - _MARGIN) for limit, start in zip([0.0, *middles], starts, strict=True)]
    lasts = [
        min(limit, end + _MARGIN) for limit, end in zip([*middles, alignment.duration], ends, strict=True)
    ]
    usable = [word.flag is None and not SPOKEN_SIGN.search(word.word) for word in words]
    for mismatch in alignment.mismatches:
        first = max(bisect_left(ends, mismatch.start) - 1, 0)
        for index in range(first, min(bisect_left(starts, mismatch.end) + 1, len(words))):
            usable[index] = False
    pauses = np.subtract(starts[1:], ends[:-1])
    for good, group in groupby(range(len(words)), usable.__getitem__):
        indices = list(group)
        pending = [(indices[0], indices[-1])] if good else []
        while pending:
            first, last = pending.pop()
            seconds = lasts[last] - firsts[first]
            if last > first and (seconds > _LONGEST or pauses[first:last].max() > _LONG_PAUSE):
                # Of equal pauses, the one nearest to the middle is taken.
                off_centre = np.abs(np.linspace(-1, 1, last - first))
                cut = first + int(np.argmax(pauses[first:last] - 0.05 * off_centre))
                pending += [(cut + 1, last), (first, cut)]
            elif _SHORTEST <= seconds <= _LONGEST:
                yield Clip(firsts[first], lasts[last], join_words(words[first : last + 1]))


def _clip_samples(blocks: Iterable[np.ndarray], clips: Iterable[Clip]) -> Iterator[np.ndarray]:
    """The samples of each clip, in one pass over the recording."""
    blocks = iter(blocks)
    held, position = np.zeros(0, np.float32), 0
    for clip in clips:
        first, last = round(clip.start * CLIP_RATE), round(clip.end * CLIP_RATE)
        while position + len(held) < last and (block := next(blocks, None)) is not None:
            past = min(first - position, len(held))
            held, position = np.concatenate([held[past:], block]), position + past
        yield held[first - position : last - position]


class ClipFolder:
    """One recording's part of a corpus: the clips `NAME-00001.flac` and so on, and their lines in `text`."""

    def __init__(self, folder: Path, recording: str, channel: int | None, *, overwrite: bool) -> None:
        """Refuse at once if adding the clips would replace or spoil something of the user's."""
        side = "" if channel is None else f"-{channel_name(channel)}"
        self._name = re.sub(r"[/\\]|^\.", "_", as_id(recording)) + side
        self._folder, self._listing, self._overwrite = folder, folder / "text", overwrite
        if folder.is_file():
            raise CtcasrError(f"{folder} is a file. Give a folder for the corpus.")
        check_output(self._listing, overwrite=True)
        listed = {_listed_id(line) for line in self._lines()} - {""}
        if (
            listed
            and not (overwrite and any(map(self._is_own, listed)))
            and not self._lists_audio_files(listed)
        ):
            raise CtcasrError(
                f"{self._listing} is not a list of the audio files beside it. Use a new folder."
            )
        if not overwrite and (taken := list(filter(self._is_own, listed))):
            raise CtcasrError(
                f"{folder} already has {min(taken)}. Add `overwrite=True`, or use another folder."
            )
        for path in self._earlier_clips():
            check_output(path, overwrite=overwrite)

    def write(self, clips: list[Clip], blocks: Iterable[np.ndarray]) -> None:
        """Write the clips from the recording's blocks. Other recordings' lines stay as they are."""
        stale, added = set(self._earlier_clips()), []
        for number, (clip, samples) in enumerate(zip(clips, _clip_samples(blocks, clips), strict=True), 1):
            encoded, path = io.BytesIO(), self._folder / f"{self._name}-{number:05d}.flac"
            soundfile.write(encoded, samples.clip(-1, 1), CLIP_RATE, format="FLAC")
            check_output(path, overwrite=self._overwrite)
            with replacing(path) as scratch:
                scratch.write_bytes(encoded.getvalue())
            stale.discard(path)
            added.append(f"{path.stem} {clip.text}\n".encode("utf-8", "surrogateescape"))
        others = [line for line in self._lines() if not self._is_own(_listed_id(line))]
        if others and not others[-1].endswith((b"\n", b"\r")):
            others.append(b"\n")
        with replacing(self._listing) as scratch:
            scratch.write_bytes(b"".join(others + added))
        for path in stale if self._overwrite else ():
            path.unlink()

    def _lines(self) -> list[bytes]:
        """The list is read as bytes, so that it is written back exactly and does not count as an input."""
        with naming_faults(self._listing, "utf-8"):
            return self._listing.read_bytes().splitlines(keepends=True) if self._listing.exists() else []

    def _is_own(self, name: str) -> bool:
        return re.fullmatch(rf"{re.escape(self._name)}-\d{{5}}", name) is not None

    def _earlier_clips(self) -> list[Path]:
        return [path for path in self._folder.glob("*.flac") if self._is_own(path.stem)]

    def _lists_audio_files(self, listed: set[str]) -> bool:
        """A Kaldi folder's `text` lists what `wav.scp` names, so clips added there would be lost."""
        files = filter(has_audio_suffix, self._folder.rglob("*"))
        return not (self._folder / "wav.scp").exists() and not listed.isdisjoint(map(file_id, files))


def _listed_id(line: bytes) -> str:
    return next(iter(line.decode("utf-8-sig", "surrogateescape").split()), "")
