import random

import numpy as np
import pytest

from ctcasr import CtcasrError, Recognizer
from ctcasr.audio.chunks import Chunker
from ctcasr.pipeline.timing import timed_words
from ctcasr.search.results import Span

RATE = 16_000


def noises(seconds):
    rng, t = np.random.default_rng(0), np.arange(seconds * RATE) / RATE
    white = rng.normal(0, 0.1, len(t))
    pink = np.fft.irfft(np.fft.rfft(white) / np.sqrt(np.arange(len(t) // 2 + 1) + 20 * seconds))
    return {
        "silence": 0 * t,
        "offset": 0 * t + 0.2,
        "dither": rng.integers(-1, 2, len(t)) / 32768,
        "50 Hz hum": 0.3 * np.sin(2 * np.pi * 50 * t),
        "60 Hz buzz": sum(0.2 / n * np.sin(2 * np.pi * 60 * n * t) for n in range(1, 30)),
        "white": white,
        "pink": 0.1 * pink / pink.std(),
    }


@pytest.mark.parametrize("name, sound", noises(60).items(), ids=lambda value: str(value)[:10])
def test_steady_sound_never_reaches_the_model(tones, name, sound):
    transcript = Recognizer(tones).transcribe(sound)
    assert (transcript.words, transcript.duration, tones.lengths) == ((), 60, [])


@pytest.mark.parametrize("seed", range(4))
def test_seams_lose_and_repeat_no_word(any_tones, seed):
    rng = random.Random(seed)
    pauses = [0] if seed == 0 else [0, 0.3, 0.7, 2.0, 9.0]
    items = [
        x for n in range(8) for x in (any_tones.babble(rng.randint(1, 30), n + seed), rng.choice(pauses))
    ]
    samples, truth = any_tones.say(*items)
    recognizer = Recognizer(any_tones)
    words = recognizer.transcribe(samples).words
    assert [word.word for word in words] == [word for word, _, _ in truth]
    assert max(any_tones.lengths) <= 21
    assert all(a.start < a.end <= b.start for a, b in zip(words, words[1:], strict=False))
    [joined] = recognizer.map_log_probs(lambda _, frames: recognizer.decoder.decode(frames).text, [samples])
    assert joined.split() == [word.word for word in words]


@pytest.mark.parametrize("samples", [14 * RATE, 20 * RATE - 1, 20 * RATE, 20 * RATE + 321, 28 * RATE + 1])
def test_the_last_word_is_kept_at_any_length(tones, samples):
    sound = tones.say(tones.babble(120), "end")[0][-samples:]
    assert Recognizer(tones).transcribe(sound).words[-1].word == "end"


def test_times_do_not_drift(any_tones):
    samples, truth = any_tones.say(*[item for _ in range(20) for item in (59.013, "mark")])
    words = Recognizer(any_tones).transcribe(samples).words
    assert [word.start for word in words] == pytest.approx([start for _, start, _ in truth], abs=0.015)
    assert words[-1].end <= len(samples) / RATE
    assert sum(any_tones.lengths) < 0.05 * len(samples) / RATE


def test_quiet_speech_after_loud_speech_is_kept(tones):
    loud, quiet = tones.say("loud words", 3.0)[0], tones.say("soft words", 3.0)[0] / 1000
    assert Recognizer(tones).transcribe(np.concatenate([loud, quiet, loud])).text.count("words") == 3


def test_pieces_do_not_depend_on_the_size_of_blocks(tones):
    samples = tones.say(tones.babble(70), 4.0, tones.babble(100, 1), 0.5, tones.babble(60, 2))[0]
    cuts = [
        [(p.start, len(p.samples), p.lead) for p in Chunker(np.array_split(samples, count), RATE)]
        for count in (1, 7, 1000)
    ]
    assert cuts[0] == cuts[1] == cuts[2]


@pytest.mark.parametrize("length", [0, 1, 319, 2000])
def test_a_tiny_recording_has_no_words(tones, length):
    assert Recognizer(tones).transcribe(np.ones(length, np.int16)).text == ""


def test_rates_and_channels_of_arrays(tones):
    left, right = tones.say("one", 0.24)[0], tones.say(0.24, "two")[0]
    stereo = np.stack([left, right]).repeat(3, axis=1)
    texts = [Recognizer(tones).transcribe(stereo, sample_rate=48_000, channel=n).text for n in (0, 1)]
    assert texts == ["one", "two"]


def test_many_recordings_keep_their_order_around_a_bad_one(tones, tmp_path):
    texts = [tones.babble(1 + 37 * n % 90, n) for n in range(20)]
    paths = [tones.save(tmp_path / f"{n}.wav", text) for n, text in enumerate(texts)]
    paths.insert(5, tmp_path / "gone.wav")
    recognizer, errors = Recognizer(tones, threads=3), []
    assert [found.text for found in recognizer.transcribe_all(paths, errors.append)] == texts
    assert ["gone.wav" in str(error) for error in errors] == [True]
    with pytest.raises(CtcasrError, match="gone.wav"):
        list(recognizer.transcribe_all(paths))


@pytest.mark.parametrize("seed", range(6))
def test_a_sentence_that_is_cut_gets_no_false_stop_or_capital_and_loses_no_word(written_tones, seed):
    rng = random.Random(seed)
    pauses = [0] if seed == 0 else [0, 0.3, 0.7, 2.0, 9.0]
    items = []
    for n in range(16):
        items += [written_tones.babble(rng.randint(1, 30), n + seed), *rng.choice([[], ["stop"]])]
        items.append(rng.choice(pauses))
    samples, truth = written_tones.say(*items, "stop")
    sentences = " ".join(word for word, _, _ in truth).split("stop")[:-1]
    transcript = Recognizer(written_tones).transcribe(samples)
    assert transcript.text == " ".join(f"{sentence}stop.".strip().capitalize() for sentence in sentences)
    starts = [word.start for word in transcript.words]
    assert starts == pytest.approx([start for _, start, _ in truth], abs=0.06)
    assert len(written_tones.lengths) > 2 and max(written_tones.lengths) <= 30


def test_a_short_clip_reaches_the_model_alike_however_it_is_cut(tones):
    word = tones.say("one")[0]
    for silence in (0, 0.1, 0.3, 4):
        [found] = Recognizer(tones).transcribe(np.pad(word, round(silence * RATE))).words
        assert (found.word, found.start) == ("one", pytest.approx(silence, abs=0.02))
    assert len(set(tones.lengths)) == 1 and tones.lengths[0] > 0.5 + len(word) / RATE


@pytest.mark.parametrize("doubt, text", [(0.3, "a"), (0.001, "")])
def test_an_unclear_lone_word_is_not_dropped(tones, doubt, text):
    hear = tones.log_probs

    def unsure(samples):
        frames = np.full((len(hear(samples)), 28), 1e-9)
        frames[:, 0], frames[17, [0, 2]] = 1, [1 - doubt, doubt]
        return np.log(frames, dtype=np.float32)

    tones.log_probs = unsure
    assert Recognizer(tones).transcribe(tones.say("abc")[0]).text == text


def test_a_mark_on_its_own_is_no_word():
    spans = [Span(text, n, n + 1, 1.0) for n, text in enumerate([",", "right", ",", ".", "so", "."])]
    words = timed_words(spans, 1, 1, lambda start, end: (start, end))
    assert [(word.word, word.end) for word in words] == [("right,", 2), ("so.", 5)]
