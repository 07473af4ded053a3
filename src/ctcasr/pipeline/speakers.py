"""Transcribing a recording with a speaker on each channel, such as a call, into one transcript."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ctcasr.audio.crosstalk import Crosstalk
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import SENTENCE_PAUSE, Transcript, Word
from ctcasr.pipeline.sources import AudioSource


def speaker_names(speakers: str | Sequence[str]) -> tuple[str, ...]:
    """Check the names, which are a list or one text with commas between them."""
    given = speakers.split(",") if isinstance(speakers, str) else speakers
    if not isinstance(given, Sequence) or not all(isinstance(name, str) for name in given):
        raise CtcasrError(f"`speakers` is a list of names, not {speakers!r}.")
    names = tuple(" ".join(name.split()) for name in given)
    if not names or not all(names) or len({name.casefold() for name in names}) < len(names):
        raise CtcasrError(f"`speakers` needs a different name for each channel, not {speakers!r}.")
    return names


@dataclass(frozen=True, kw_only=True)
class _SpeakerSource(AudioSource):
    """One channel of a recording, without what bleeds into it."""

    recording: AudioSource
    crosstalk: Crosstalk

    def blocks(self, sample_rate: int) -> Iterator[np.ndarray]:
        blocks = self.recording.channel_blocks(sample_rate)
        return self.crosstalk.isolate(blocks, self.utterance.channel or 0, self.utterance.id)


def transcribe_speakers(
    source: AudioSource,
    names: tuple[str, ...],
    sample_rate: int,
    transcribe: Callable[[AudioSource], Transcript],
) -> Transcript:
    """Transcribe each channel alone, and merge their sentences in time order."""
    utterance = source.utterance
    if utterance.channel is not None:
        raise CtcasrError(
            f"{utterance.id} is one channel of its recording. Leave out `speakers` or `channel`."
        )
    if not source.can_be_read_again:
        raise CtcasrError(f"{utterance.id} is a pipe. Save it to a file to use `speakers`.")
    crosstalk = Crosstalk.measure(lambda: source.channel_blocks(sample_rate), len(names), utterance.id)
    channels = [
        transcribe(_SpeakerSource(replace(utterance, channel=n), recording=source, crosstalk=crosstalk))
        for n in range(len(names))
    ]
    return replace(channels[0], words=_merged(channels, names), channel=None, speakers=names)


def _merged(channels: Sequence[Transcript], names: Sequence[str]) -> tuple[Word, ...]:
    """A sentence stays whole, unless its speaker pauses in it after another has started to talk."""
    runs: list[list[Word]] = []
    for channel, name in zip(channels, names, strict=True):
        others = sorted(each.start for other in channels if other is not channel for each in other.segments)
        for segment in channel.segments:
            runs.append([replace(segment.words[0], speaker=name, attached=False)])
            for before, word in pairwise(segment.words):
                interrupted = bisect_right(others, word.start) > bisect_right(others, runs[-1][0].start)
                if interrupted and word.start - before.end >= SENTENCE_PAUSE:
                    runs.append([])
                runs[-1].append(replace(word, speaker=name))
    return tuple(word for run in sorted(runs, key=lambda run: run[0].start) for word in run)
