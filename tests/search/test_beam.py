"""The search against oracles: every path, torch's CTC loss, and direct sums over the lexicon."""

import math
import re

import numpy as np
import pytest

from ctcasr import Decoder
from ctcasr.search.options import LOOK_AHEADS
from ctcasr.search.spelling import spelling_scorer

UNPRUNED = {"beam": 20_000, "margin": math.inf}
WORDS = ["a", "b", "aa", "ab", "ba", "abb", "bab", "aab"]
ALPHABETS = [["", "a", "b", " "], ["a", " a", "ab", "", " b"], ["", "a", "", "b a", " "]]


def random_frames(seed, frames, labels, sharpness=1.0):
    return np.random.default_rng(seed).dirichlet(np.full(labels, 1 / sharpness), frames)


def test_the_papers_check_value():
    frames = [[0.7, 0.1, 0.2], [0.2, 0.5, 0.3], [0.1, 0.5, 0.4]]
    best = Decoder(["A", "B"], blank=2).decode(frames)
    assert (best.text, math.exp(best.acoustic)) == ("AB", pytest.approx(0.510))


@pytest.mark.parametrize("labels", ALPHABETS)
@pytest.mark.parametrize("seed", range(4))
def test_every_text_has_the_probability_of_all_its_paths(brute_force, labels, seed):
    frames = random_frames(seed, 5, len(labels))
    expected = brute_force(labels, frames)
    decoder = Decoder(labels, **UNPRUNED)
    assert {h.text: h.acoustic for h in decoder.nbest(frames, 5000)} == pytest.approx(expected, abs=1e-5)
    assert decoder.decode(frames).text == max(expected, key=expected.get)


@pytest.mark.parametrize("seed", range(3))
def test_probabilities_equal_torchs_ctc_loss(seed):
    torch = pytest.importorskip("torch")
    frames = np.log(random_frames(seed, 9, 4))
    for found in Decoder("_abc", **UNPRUNED).nbest(frames, 50):
        target = torch.tensor(["_abc".index(letter) for letter in found.text])
        loss = torch.nn.functional.ctc_loss(torch.tensor(frames), target, [9], [len(target)], reduction="sum")
        assert found.acoustic == pytest.approx(-loss.item(), abs=1e-5)


@pytest.mark.parametrize("look_ahead", LOOK_AHEADS)
@pytest.mark.parametrize(("order", "labels"), [(1, 0), (2, 1), (3, 0), (4, 2), (6, 1)])
def test_scores_with_an_lm_and_a_lexicon(brute_force, toy_lm, look_ahead, order, labels):
    labels, lm = ALPHABETS[labels], toy_lm(WORDS, order)
    frames = random_frames(order, 5, len(labels))
    expected = {
        text: acoustic + 0.7 * lm.sentence(text.split()) + 0.4 * len(text.split())
        for text, acoustic in brute_force(labels, frames).items()
        if set(text.split()) <= set(WORDS)
    }
    options = {"lm_weight": 0.7, "word_bonus": 0.4, "look_ahead": look_ahead, **UNPRUNED}
    found = Decoder(labels, lm=lm.path, lexicon=WORDS, **options).nbest(frames, 5000)
    assert {h.text: h.score for h in found} == pytest.approx(expected, abs=1e-4)
    assert [h.lm for h in found] == pytest.approx([lm.sentence(h.text.split()) for h in found], abs=1e-4)
    assert [h.score for h in found] == sorted((h.score for h in found), reverse=True)


def test_an_unknown_word_is_priced_by_its_spelling(toy_lm):
    lm, spelling = toy_lm(WORDS), spelling_scorer(WORDS)
    decoder = Decoder(ALPHABETS[0], lm=lm.path, unknown_cost=2.5, **UNPRUNED)
    found = decoder.nbest(random_frames(0, 6, 4), 5000)
    assert "bb a" in [h.text for h in found]
    for hypothesis in found:
        words = hypothesis.text.split()
        expected = lm.sentence([word if word in WORDS else "<unk>" for word in words])
        for word in words:
            expected += (word not in WORDS) * (spelling(word) - 2.5 - lm.log10([], "<unk>") * math.log(10))
        assert hypothesis.lm == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("weight", [0.5, 1.0, 1.7])
def test_exact_look_ahead_is_the_sum_over_the_lexicon(toy_lm, order, weight):
    """While a word is unfinished, a prefix's weight is the numerator of the paper's Pr(k|y)."""
    lm, lexicon = toy_lm(WORDS, order, seed=order), WORDS[1:]
    decoder = Decoder(
        ALPHABETS[0], lm=lm.path, lexicon=lexicon, lm_weight=weight, word_bonus=0, look_ahead="exact"
    )
    random = np.random.default_rng(order)
    for _ in range(40):
        *history, word = random.choice(lexicon, random.integers(1, 6)).tolist()
        start = word[: random.integers(1, len(word) + 1)]
        stream = decoder.with_options(beam=1).begin()
        stream.feed(np.eye(4)[[n for c in " ".join([*history, start]) for n in (ALPHABETS[0].index(c), 0)]])
        prefix = stream._work.beam[0]
        found = prefix["factor"] * math.exp(stream._status["weight"] - prefix["past"])
        direct = sum(10 ** (weight * lm.log10(["<s>", *history], v)) for v in lexicon if v.startswith(start))
        assert found == pytest.approx(direct, rel=1e-4)


def test_length_normalisation_ranks_by_score_per_character(brute_force):
    frames = random_frames(0, 5, 4) + [0.8, 0, 0, 0]
    frames /= 1.8
    expected = {text: score / max(len(text), 1) for text, score in brute_force(ALPHABETS[0], frames).items()}
    best = Decoder(ALPHABETS[0], length_norm=True, **UNPRUNED).decode(frames)
    assert (best.text, best.score) == (max(expected, key=expected.get), pytest.approx(max(expected.values())))
    assert best.text != Decoder(ALPHABETS[0], **UNPRUNED).decode(frames).text


@pytest.mark.parametrize("seed", range(3))
def test_a_hotword_earns_its_weight_wherever_it_occurs_whole(seed):
    hotwords = ["a b", "b", "a b a", "aa", "b a a"]
    frames = random_frames(seed, 7, 4)
    decoder = Decoder(ALPHABETS[0], hotwords=hotwords, hotword_weight=1.5, **UNPRUNED)
    for found in decoder.nbest(frames, 5000):
        words = found.text.split()
        ends = [" ".join(["", *words[:at]]) for at in range(1, len(words) + 1)]
        earned = sum(max(len(h.split()) * end.endswith(" " + h) for h in hotwords) for end in ends)
        assert found.score - found.acoustic == pytest.approx(1.5 * earned, abs=1e-5)


@pytest.mark.parametrize("labels", ALPHABETS)
@pytest.mark.parametrize("kind", ["greedy", "plain", "lm", "lexicon", "length_norm"])
def test_feeding_in_blocks_equals_decoding_at_once(toy_lm, labels, kind):
    options = {
        "greedy": {"greedy": True},
        "plain": {"beam": 5},
        "lm": {"lm": toy_lm(WORDS).path, "hotwords": ["a bb"]},
        "lexicon": {"lexicon": WORDS, "beam": 8},
        "length_norm": {"length_norm": True, "beam": 3},
    }[kind]
    decoder, frames = Decoder(labels, **options), random_frames(0, 3000, len(labels), sharpness=6)
    whole, stream, taken = decoder.decode(frames), decoder.begin(), []
    for block in np.split(frames, np.sort(np.random.default_rng(0).integers(0, 3000, 60))):
        stream.feed(block)
        stream.partial()
        taken += stream.take()
    rest = stream.finish()
    assert (*taken, *rest.words) == whole.words
    assert rest.score == pytest.approx(whole.score)
    assert len(taken) > len(rest.words) or kind == "length_norm"
    times = [time for span in whole.words for time in (span.start, span.end)]
    assert all(span.start < span.end and 0 < span.confidence <= 1 for span in whole.words)
    assert times == sorted(times) or "b a" in labels  # one label can be part of two words


def test_a_long_stream_keeps_its_memory_flat(toy_lm):
    stream = Decoder(ALPHABETS[0], lm=toy_lm(WORDS).path).begin()
    room = len(stream._traces)
    for seed in range(60):
        stream.feed(random_frames(seed, 500, 4, sharpness=4))
        stream.take()
    assert len(stream._traces) == room
    assert math.isfinite(stream.finish().score)


@pytest.mark.parametrize("seed", range(40))
def test_extreme_frames_and_weights_still_give_a_result(toy_lm, seed):
    random = np.random.default_rng(seed)
    labels = ALPHABETS[seed % 3]
    logits = random.normal(size=(80, len(labels))) * random.choice([0, 1, 30, 1000])
    logits[:, 1:][random.random((80, len(labels) - 1)) < 0.2] = -np.inf
    choices = {
        "beam": [1, 2, 50],
        "margin": [0, None, math.inf],
        "lm_weight": [0, 0.01, 10],
        "word_bonus": [-50, 0, 50],
        "unknown_cost": [-50, 1000],
        "hotword_weight": [0, 100],
        "look_ahead": LOOK_AHEADS,
        "lexicon": [None, WORDS[2:]],
    }
    options = {name: values[random.integers(len(values))] for name, values in choices.items()}
    best = Decoder(labels, lm=toy_lm(WORDS).path, hotwords=["ab ab"], **options).decode(logits)
    assert -math.inf < best.acoustic < 1e-3
    assert not math.isnan(best.score)
    if options["lexicon"]:
        assert set(best.text.split()) <= set(options["lexicon"])
    for span in best.words:
        assert re.fullmatch("[ab]+", span.word) and 0 <= span.start < span.end <= len(logits)


def test_the_letter_prior_refunds_each_letter_and_nothing_else(toy_lm):
    decoder = Decoder(ALPHABETS[0], lm=toy_lm(WORDS).path, lm_weight=0.8, letter_prior=0.5, **UNPRUNED)
    prior = decoder._beam_searches[0].vocabulary.tables.prior
    assert np.exp(prior).sum(axis=1) == pytest.approx([1, 1, 1], abs=0.01)
    for found in decoder.nbest(random_frames(0, 6, 4), 5000):
        letters = [" ab".index(letter) for letter in " ".join(["", *found.text.split(), ""])]
        refund = -0.4 * prior[letters[:-1], letters[1:]].sum()
        assert found.score == pytest.approx(found.acoustic + 0.8 * found.lm + refund, abs=1e-4)
