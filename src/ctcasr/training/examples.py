"""The audio of training examples: clips as they are, or joined, distorted and cut off as in long audio."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ctcasr.audio import augment
from ctcasr.audio.chunks import Chunker
from ctcasr.audio.copies import content_hash
from ctcasr.audio.read import read_audio
from ctcasr.core.errors import CtcasrError
from ctcasr.core.hashing import digest
from ctcasr.core.types import Utterance
from ctcasr.models.config import SAMPLE_RATE, ModelConfig
from ctcasr.search.align import frames_needed
from ctcasr.training.transcripts import join_texts

LONGEST, SHORTEST = 30.0, 0.1
"""The limits of a clip's length in seconds. Whisper's encoder has no positions beyond the first."""
MARGIN = 0.3
"""Seconds of silence kept at each end of a clip."""
PADDED_SECONDS = 3
"""`Chunker` never pads a longer clip."""
JOINED_SHARE, JOINED_CHARACTERS = 0.25, 280
"""The share of distorted clips that are joined to the next, and the longest text that may result."""
NO_SPEECH_SHARE = 0.012
CUT_OFF_SHARE = 0.1


class Unusable(Exception):
    """A clip that training skips. The message is a reason that many clips can share."""


@dataclass(frozen=True)
class Plan:
    """How to make one example. With no clips it is noise alone, and with no seed it is not distorted."""

    clips: tuple[Utterance, ...]
    seed: int | None = None

    def stamp(self) -> str:
        """A hash of all that the example's audio and text depend on."""
        return digest([(audio_stamp(clip), clip.text) for clip in self.clips], self.seed)


@dataclass(frozen=True)
class Rendering:
    """An example's audio. The first `lead` and last `tail` samples are cut-off speech outside the text."""

    samples: np.ndarray
    text: str
    lead: int
    tail: int
    skipped: dict[int, str]
    """The reason why a clip of the plan was left out, by its position."""


def plan_view(clips: Sequence[Utterance], share: float, rng: Generator) -> Iterator[Plan]:
    """One pass over the clips in random order, with `share` of them distorted."""
    group: list[Utterance] = []
    for number in rng.permutation(len(clips)):
        clip, seed = clips[number], int(rng.integers(2**63))
        if rng.random() < NO_SPEECH_SHARE * share:
            yield Plan((), seed)
        if rng.random() >= share:
            yield Plan((clip,))
        elif sum(len(each.text or "") for each in (*group, clip)) > JOINED_CHARACTERS:
            yield Plan((clip,), seed)
        elif rng.random() < JOINED_SHARE:
            group.append(clip)
        else:
            yield Plan((*group, clip), seed)
            group = []
    if group:
        yield Plan(tuple(group), int(rng.integers(2**63)))


def render(plan: Plan, config: ModelConfig, pad: bool = False) -> Rendering:
    """With `pad`, a clip of a word or two gets the silence around it that it would get in `transcribe`."""
    rng = np.random.default_rng(plan.seed)
    if not plan.clips:
        sound = augment.noise(int(rng.uniform(0.5, 8) * SAMPLE_RATE), SAMPLE_RATE, rng)
        return Rendering(sound / np.abs(sound).max() * np.float32(10 ** rng.uniform(-4, 0)), "", 0, 0, {})
    parts, texts, skipped = [], [], {}
    for number, clip in enumerate(plan.clips):
        try:
            parts.append(_speech(clip, config, None if plan.seed is None else rng, pad))
            texts.append(clip.text or "")
        except Unusable as reason:
            skipped[number] = str(reason)
    if plan.seed is None or not parts:
        return Rendering(parts[0] if parts else np.zeros(0), join_texts(texts), 0, 0, skipped)
    level = parts[0].std()
    parts = [part * (level / (part.std() + 1e-9) * np.float32(rng.uniform(0.6, 1.5))) for part in parts]
    speech = np.concatenate([each for part in parts for each in (part, _pause(rng))])
    room = max(0, int(LONGEST * SAMPLE_RATE) - len(speech)) // 3
    lead, tail = (min(room, _cut_off_length(rng), len(parts[0]) // 2) for _ in range(2))
    transcribed = np.concatenate([_pause(rng)[:room], speech])
    whole = np.concatenate([parts[-1][len(parts[-1]) - lead :], transcribed, parts[0][:tail]])
    return Rendering(augment.distort(whole, SAMPLE_RATE, rng, speech), join_texts(texts), lead, tail, skipped)


def read_clip(utterance: Utterance, sample_rate: int) -> np.ndarray:
    """The samples of a clip, without the long silence at its ends, which costs time and teaches little."""
    limit = utterance.start + LONGEST + 1
    end = limit if utterance.end is None else min(limit, utterance.end)
    try:
        samples = read_audio(
            utterance.audio, sample_rate, start=utterance.start, end=end, channel=utterance.channel
        )
    except CtcasrError:
        raise Unusable("the audio is missing or unreadable") from None
    if len(samples) > LONGEST * sample_rate:
        raise Unusable(f"longer than {LONGEST:.0f} s (`ctcasr align` can cut such recordings)")
    if len(samples) < SHORTEST * sample_rate:
        raise Unusable(f"shorter than {SHORTEST} s")
    step = sample_rate // 50
    power = samples[: len(samples) // step * step].reshape(-1, step).var(1)
    loud = np.flatnonzero(power >= np.percentile(power, 95) / 1000)
    margin = int(MARGIN * sample_rate)
    return samples[max(0, loud[0] * step - margin) : (loud[-1] + 1) * step + margin]


def audio_stamp(clip: Utterance) -> str:
    """A hash of a clip's audio by content, which stays the same when its file is moved or touched."""
    return digest(content_hash(clip.audio), float(clip.start), clip.end and float(clip.end), clip.channel)


def _speech(clip: Utterance, config: ModelConfig, rng: Generator | None, pad: bool) -> np.ndarray:
    """A clip's samples, mostly at another speed if `rng` is given. They leave a frame for every label."""
    samples, text = read_clip(clip, SAMPLE_RATE), clip.text or ""
    is_short = pad and len(samples) < PADDED_SECONDS * SAMPLE_RATE
    if is_short and len(chunks := list(Chunker([samples], SAMPLE_RATE))) == 1:
        samples = chunks[0].samples
    frames = frames_needed(text) + 2 * config.shape.emit
    if len(samples) < frames * config.frame_samples:
        raise Unusable("the transcript is too long for the audio")
    changed = augment.change_speed(samples, SAMPLE_RATE, rng) if rng and rng.random() < 0.7 else samples
    return changed if len(changed) >= frames * config.frame_samples else samples


def _pause(rng: Generator) -> np.ndarray:
    return np.zeros(int(rng.uniform(0.1, 1.2) * SAMPLE_RATE) * (rng.random() < 0.12), np.float32)


def _cut_off_length(rng: Generator) -> int:
    return int(rng.uniform(0.4, 1.3) * SAMPLE_RATE) * (rng.random() < CUT_OFF_SHARE)
