import numpy as np
import pytest

from ctcasr import CtcasrError, Recognizer


def updates(recognizer, samples, blocks=50, **timing):
    live = recognizer.stream(**timing)
    return [
        update for block in np.array_split(samples, blocks) for update in live.feed(block)
    ] + live.finish()


@pytest.mark.parametrize("greedy", [True, False])
@pytest.mark.parametrize("timing", [{}, {"look_ahead": 0, "chunk": 0.1}, {"chunk": 3, "context": 0}])
def test_final_words_are_the_offline_ones(any_tones, greedy, timing):
    samples, truth = any_tones.say(2.0, any_tones.babble(8), 7.0, any_tones.babble(12, 1), 0.16, "end")
    found = updates(Recognizer(any_tones, greedy=greedy), samples, **timing)
    words = [word for update in found if update.final for word in update.words]
    assert [word.word for word in words] == [word for word, _, _ in truth]
    assert [word.start for word in words] == pytest.approx([start for _, start, _ in truth], abs=0.3)
    assert found[-1].final


def test_a_pause_ends_a_line_soon_and_partial_text_comes_first(tones):
    samples, truth = tones.say(1.0, "good morning to you", 3.0, "bye", 3.0)
    found = updates(Recognizer(tones), samples)
    finals = [update for update in found if update.final]
    assert [update.text for update in finals] == ["good morning to you", "bye"]
    assert finals[0].time < truth[3][2] + 0.6 + 1.0
    assert not found[0].final and found[0].time < 2.0 and finals[0].text.startswith(found[0].text)


def test_speech_without_a_pause_is_settled_on_the_way_in_bounded_windows(tones):
    text = tones.babble(150)
    finals = [update for update in updates(Recognizer(tones), tones.say(text)[0]) if update.final]
    assert " ".join(update.text for update in finals) == text
    assert len(finals) > 3 and max(tones.lengths) < 7


def test_block_sizes_change_nothing(tones):
    samples = tones.say(tones.babble(10), 1.0, tones.babble(5, 1))[0]
    assert updates(Recognizer(tones), samples, 1) == updates(Recognizer(tones), samples, 777)


def test_the_network_rests_during_steady_noise(tones):
    assert updates(Recognizer(tones), np.random.default_rng(0).normal(0, 0.1, 60 * 16_000)) == []
    assert tones.lengths == []


@pytest.mark.parametrize("value", [-1, 640, float("nan")])
def test_timing_is_in_seconds(tones, value):
    with pytest.raises(CtcasrError, match="`look_ahead` is in seconds"):
        Recognizer(tones).stream(look_ahead=value)
