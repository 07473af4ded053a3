"""Intervals and verdicts. benchmarks/intervals.py runs larger simulations through the whole scorer."""

import random

import numpy as np
import pytest

import ctcasr
from ctcasr.scoring.statistics import blocks_per_utterance, errors_by_block, estimate_rate


@pytest.mark.parametrize(("recordings", "words"), [(2, 1500), (5, 1500), (200, 30)])
def test_intervals_cover_the_truth_when_errors_come_in_bursts(recordings, words):
    rng, covered = np.random.default_rng(recordings), []
    lengths = np.full(recordings, words)
    blocks = blocks_per_utterance(lengths)
    for _ in range(400):
        rates = rng.choice([0.05, 0.05, 0.05, 0.45], (recordings, words // 15)).repeat(15, axis=1)
        errors = errors_by_block(*np.nonzero(rng.random(rates.shape) < rates), lengths, blocks)
        low, high = estimate_rate(errors, lengths, blocks).interval
        covered.append(low <= 0.15 <= high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_many_utterances_give_the_plain_bootstrap_interval_in_any_order():
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 40, 2000)
    errors, blocks = rng.binomial(lengths, rng.beta(1, 6, 2000)), np.ones(2000, int)
    draws = rng.integers(2000, size=(2000, 2000))
    expected = np.quantile(errors[draws].sum(axis=1) / lengths[draws].sum(axis=1), [0.025, 0.975])
    estimate = estimate_rate(errors, lengths, blocks)
    assert estimate.interval == pytest.approx(expected, abs=0.08 * np.ptp(expected))
    assert estimate_rate(errors[::-1], lengths[::-1], blocks) == estimate


def garble(rng, texts, rate):
    return [" ".join("x" if rng.random() < rate else word for word in text.split()) for text in texts]


def test_the_interval_the_p_value_and_the_verdict_agree():
    rng, verdicts = random.Random(0), set()
    for _ in range(300):
        sizes = [rng.choice([0, 3, 20, 200]) for _ in range(rng.choice([1, 2, 3, 8, 30]))]
        references = [" ".join(map(str, range(size))) for size in sizes]
        old, new = (ctcasr.score(references, garble(rng, references, rng.uniform(0, 0.2))) for _ in range(2))
        test = ctcasr.compare(old, new)
        verdicts.add(test.verdict)
        assert (test.p_value < 0.05) == (test.verdict in ("better", "worse"))
        assert (test.interval is None) == (old.interval is None)
        if test.interval:
            assert test.interval[0] < test.difference < test.interval[1]
            assert (test.interval[0] <= 0 <= test.interval[1]) == (test.verdict == "no clear difference")
    assert len(verdicts) == 4


@pytest.mark.parametrize("recordings", [1, 2, 3])
def test_a_large_gain_on_a_few_long_recordings_is_clear(recordings):
    rng = random.Random(recordings)
    references = [" ".join(map(str, range(1500)))] * recordings
    old, new = (ctcasr.score(references, garble(rng, references, rate)) for rate in (0.2, 0.09))
    test = ctcasr.compare(old, new)
    assert (test.verdict, test.better, test.worse) == ("better", recordings, 0)
    binomial_width = 3.92 * np.sqrt((0.2 * 0.8 + 0.09 * 0.91) / 1500 / recordings)
    assert np.ptp(test.interval) == pytest.approx(binomial_width, rel=0.4)
    assert "few recordings" in ctcasr.score_report(references, references)["notes"][0]


def test_comparison():
    references = ["a b c d"] * 40
    old, new = (ctcasr.score(references, ["a b x d"] * bad + references[bad:]) for bad in (30, 10))
    test = ctcasr.compare(old, new)
    assert (test.verdict, test.difference, test.better, test.worse) == ("better", -0.125, 20, 0)
    assert ctcasr.compare(new, old).verdict == "worse"
    assert (ctcasr.compare(old, old).verdict, ctcasr.compare(old, old).p_value) == ("no clear difference", 1)


def test_only_empty_utterances_may_be_missing_from_one_score():
    said = {f"u{number}": "a b" for number in range(8)}
    old = ctcasr.score(said, said)
    test = ctcasr.compare(old, ctcasr.score({"noise": ""} | said, {"noise": "uh huh"} | said))
    assert (test.difference, test.better, test.worse) == (2 / 16, 0, 1)
    with pytest.raises(ctcasr.CtcasrError, match="different utterances"):
        ctcasr.compare(old, ctcasr.score({"more": "c"} | said, {"more": "c"} | said))


def test_very_little_data_gives_no_interval():
    references = ["a b c d"] * 5
    report = ctcasr.score_report(references, ["x"] * 5, references)
    assert report["wer_interval"] is report["comparisons"][0]["interval"] is None
    assert report["comparisons"][0]["verdict"] == "too little data to test"
    assert "too little data" in report["notes"][0]


def test_no_errors_do_not_prove_a_rate_of_zero():
    """The exact binomial limit for no errors in n trials is about 3 / n."""
    assert ctcasr.score(["a b c d e"] * 200, ["a b c d e"] * 200).interval == pytest.approx(
        (0, 0.003), rel=0.1
    )
