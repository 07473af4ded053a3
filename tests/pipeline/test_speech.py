"""The default model on the bundled sample, and on real speech."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import ctcasr

ENDING = "this is a short test of speech recognition"
SPEECH, RATE = soundfile.read(Path(__file__).parents[2] / "samples" / "hello.flac", dtype="float32")


@pytest.fixture(scope="module")
def recognizer():
    return ctcasr.Recognizer(plain=True)


@pytest.fixture(scope="module")
def starts(recognizer):
    return [word.start for word in recognizer.transcribe(SPEECH).words[-8:]]


@pytest.mark.parametrize(
    "rate, gains", [(8000, [1]), (22_050, [0, 1]), (44_100, [1, -1]), (16_000, [0.01, 0.01])]
)
def test_rates_channels_and_loudness_change_neither_words_nor_times(
    recognizer, starts, tmp_path, rate, gains
):
    soundfile.write(tmp_path / "a.wav", np.outer(soxr.resample(SPEECH, RATE, rate), gains), rate)
    transcript = recognizer.transcribe(tmp_path / "a.wav")
    assert transcript.text.endswith(ENDING)
    assert [word.start for word in transcript.words[-8:]] == pytest.approx(starts, abs=0.2)


def test_silence_hum_and_noise_in_turn_give_no_words(recognizer):
    time = np.arange(60 * RATE) / RATE
    hum = sum(0.1 / n * np.sin(2 * np.pi * 50 * n * time) for n in (1, 2, 3))
    samples = np.concatenate([0 * time, hum, np.random.default_rng(0).normal(0, 0.1, len(time)), 0 * time])
    assert recognizer.transcribe(samples).text == ""
    live = recognizer.stream()
    assert [update for update in live.feed(samples) + live.finish() if update.final and update.text] == []


def test_no_aligned_word_stretches_into_the_silence(recognizer):
    text = "1999. This is a short test of speech $12."
    words = ctcasr.align(np.pad(SPEECH, 3 * RATE), text, recognizer.model).words
    assert [word.flag is None for word in words] == [False, *[True] * 7, False]
    assert all(3 <= word.start <= word.end <= 3 + len(SPEECH) / RATE for word in words)
    # The first sentence does not fit the short word in its place, so it counts as unspoken.
    assert all(word.start < word.end for word in words[1:])


def test_live_text(recognizer):
    live = recognizer.stream()
    assert " ".join(u.text for u in live.feed(SPEECH) + live.finish() if u.final).endswith(ENDING)


def test_the_sample_comes_out_as_written_english():
    transcript = ctcasr.transcribe(SPEECH)
    assert transcript.text[0].isupper() and transcript.text.endswith("speech recognition.")
    assert transcript.language == "en"


@pytest.mark.parametrize("model, most_errors", [("blstm", 8), ("blstm-fast", 18), ("blstm-mel", 45)])
def test_the_bundled_models_get_no_worse_on_real_speech(shared_data, model, most_errors):
    """Each limit is a few words above what the model gets, since processors round differently."""
    clips = ctcasr.read_corpus(shared_data / "speech/tune")[::20]
    texts = [transcript.text for transcript in ctcasr.Recognizer(model).transcribe_all(clips)]
    counts = ctcasr.score([clip.text for clip in clips], texts, normalize="whisper").counts
    assert counts.length > 150 and counts.errors <= most_errors, counts
