"""Recordings with a speaker on each channel."""

import numpy as np
import pytest

from ctcasr import CtcasrError, Recognizer
from ctcasr.audio.crosstalk import Crosstalk

TURNS = [
    ("Agent", "how can i help you"),
    ("Caller", "my line is down"),
    ("Agent", "since when"),
    ("Caller", "since monday"),
]


def call(tones):
    """The caller's last words start before the agent has finished."""
    agent = tones.say(0.5, TURNS[0][1], 3.0, TURNS[2][1], 3.0)[0]
    caller = tones.say(2.5, TURNS[1][1], 1.5, TURNS[3][1], 3.0)[0]
    return np.stack([agent, caller[: len(agent)]], axis=1)


@pytest.mark.parametrize(
    "leak, delay, levels", [(0, 0, [1, 1]), (0.1, 0, [1, 1]), (0.1, 80, [1, 0.2]), (0.3, 40, [1, 1])]
)
def test_speech_that_bleeds_is_written_once_and_in_turn(tones, leak, delay, levels):
    clean = call(tones) * levels
    samples = clean + leak * np.roll(clean[:, ::-1], delay, axis=0)
    samples += np.random.default_rng(0).normal(0, 3e-3, samples.shape)
    transcript = Recognizer(tones).transcribe(samples, speakers="Agent, Caller")
    assert [(segment.speaker, segment.text) for segment in transcript.segments] == TURNS
    assert (transcript.speakers, transcript.duration) == (("Agent", "Caller"), len(samples) / 16_000)


def test_a_speaker_who_says_nothing_gets_no_words(tones):
    samples = np.outer(tones.say(1.0, "hello is anybody there", 1.0)[0], [1, 0.1])
    samples += np.random.default_rng(0).normal(0, 1e-4, samples.shape)
    segments = Recognizer(tones).transcribe(samples, speakers=["A", "B"]).segments
    assert [(segment.speaker, segment.text) for segment in segments] == [("A", "hello is anybody there")]


@pytest.mark.parametrize("length, blocks", [(1, 1), (511, 3), (1024, 1), (9001, 40)])
def test_a_channel_without_a_leak_comes_through_unchanged(length, blocks):
    samples = np.random.default_rng(length).normal(size=(length, 1)).astype(np.float32)
    parts = np.array_split(samples, blocks)
    isolated = np.concatenate(list(Crosstalk.measure(lambda: parts, 1, "a").isolate(parts, 0, "a")))
    assert isolated == pytest.approx(samples[:, 0], abs=1e-5)


@pytest.mark.parametrize(
    "gains, speakers, message",
    [([1], "A,B", "has 1 channel"), ([1, 1], "A,B", "same sound"), ([1, 0], "A,a", "different name")],
)
def test_channels_that_cannot_be_speakers_are_refused(tones, gains, speakers, message):
    with pytest.raises(CtcasrError, match=message):
        Recognizer(tones).transcribe(np.outer(tones.say("one two")[0], gains), speakers=speakers)
