"""Where a job's samples come from: a file or part of one, a file's bytes, or an array."""

import io
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ctcasr.audio.containers import AudioFile
from ctcasr.audio.read import array_blocks, probe, read_blocks, read_channels, resample, to_model_input
from ctcasr.core.errors import CtcasrError
from ctcasr.core.outputs import note_input
from ctcasr.core.types import Utterance
from ctcasr.formats.ids import file_id

type Audio = AudioFile | Utterance | np.ndarray
"""A path, a file's bytes, an open binary file, an entry of a corpus, or an array of samples."""

STANDARD_INPUT = Utterance("stdin", Path("-"))
_TYPICAL_BYTES_A_SECOND = 32_000


@dataclass(frozen=True)
class AudioSource:
    """An utterance whose samples are read from its path or, if it is given, from `file`."""

    utterance: Utterance
    file: bytes | BinaryIO | None = None
    name: str | None = None
    """What messages call a `file`."""

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        """The utterance's channel, or all channels mixed."""
        part = self.utterance
        return read_blocks(
            self._audio, sample_rate, start=part.start, end=part.end, channel=part.channel, name=self.name
        )

    def channel_blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        """Every channel, as blocks of samples by channels."""
        part = self.utterance
        return read_channels(self._audio, sample_rate, start=part.start, end=part.end, name=self.name)

    def channel_count(self) -> int:
        return probe(self._audio, name=self.name)[0]

    @property
    def can_be_read_again(self) -> bool:
        """A pipe can be read only once."""
        if self.file is None:
            return self.utterance.audio.is_file() or not self.utterance.audio.exists()
        return isinstance(self.file, bytes) or self.file.seekable()

    @cached_property
    def rough_seconds(self) -> float:
        """A guess at the length that needs no decoding, for a progress bar."""
        part = self.utterance
        if part.end is not None:
            return part.end - part.start
        try:
            return part.audio.stat().st_size / _TYPICAL_BYTES_A_SECOND
        except OSError:
            return 0.0

    @cached_property
    def seconds(self) -> float:
        """The length that a file's header gives, or else `rough_seconds`."""
        part = self.utterance
        if part.end is not None or self.file is not None or not part.audio.is_file():
            return self.rough_seconds
        return (probe(part.audio)[1] or 0.0) - part.start

    @property
    def _audio(self) -> AudioFile:
        return self.utterance.audio if self.file is None else self.file


@dataclass(frozen=True, kw_only=True)
class ArraySource(AudioSource):
    """Samples in memory. The utterance gives only the id and the channel."""

    samples: np.ndarray
    rate: int

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        blocks, channel = array_blocks(self.samples), self.utterance.channel
        return to_model_input(blocks, self.rate, sample_rate, channel=channel, name="The array")

    def channel_blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        return resample(array_blocks(self.samples), self.rate, sample_rate, name="The array")

    @property
    def can_be_read_again(self) -> bool:
        return True

    @cached_property
    def rough_seconds(self) -> float:
        return max(self.samples.shape, default=0) / self.rate


def as_source(audio: Audio, array_rate: int, channel: int | None = None) -> AudioSource:
    """Check what a caller gave as audio. An array's samples are taken to be at `array_rate`."""
    if channel is not None and (not isinstance(channel, Integral) or isinstance(channel, bool)):
        raise CtcasrError(f"`channel` is a number from 0, not {channel!r}.")
    if isinstance(audio, str | os.PathLike):
        audio = Utterance(file_id(Path(audio)), Path(audio))
    if isinstance(audio, Utterance):
        utterance = audio if channel is None else replace(audio, channel=channel)
        if utterance.audio is STANDARD_INPUT.audio:
            return AudioSource(utterance, sys.stdin.buffer, "Standard input")
        note_input(utterance.audio)
        return AudioSource(utterance)
    unnamed = Utterance("audio", Path(), channel=channel)
    if isinstance(audio, bytes | bytearray | memoryview):
        return AudioSource(unnamed, bytes(audio))
    if not isinstance(audio, np.ndarray) and hasattr(audio, "read"):
        if isinstance(audio, io.TextIOBase) or getattr(audio, "closed", False):
            raise CtcasrError("An audio file must be open, and in binary mode: open(path, 'rb').")
        name = getattr(audio, "name", None)
        return AudioSource(
            replace(unnamed, id=file_id(Path(name))) if isinstance(name, str) else unnamed, audio
        )
    if not isinstance(array_rate, Integral) or array_rate <= 0:
        raise CtcasrError(f"`sample_rate` is a whole number of hertz, not {array_rate!r}.")
    return ArraySource(unnamed, samples=_as_array(audio), rate=int(array_rate))


def _as_array(audio: object) -> np.ndarray:
    try:
        samples = np.asarray(audio)
    except ValueError, TypeError, RuntimeError:
        samples = np.asarray(None)
    if samples.dtype.kind not in "fiu" or not samples.ndim:
        raise CtcasrError(
            f"Audio is one path, bytes, an open binary file or an array of samples, not {audio!r:.80}."
        )
    return samples
