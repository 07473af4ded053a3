"""Models that write capitals, punctuation, digits, bytes and Japanese."""

import math
import re
import string
from collections import defaultdict

import numpy as np
import pytest

from ctcasr import Decoder

LABELS = ["<pad>", " ", *string.ascii_letters, *string.digits, *"'.,?-$%:\""]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
PIECES = ["<unk>", "<|nospeech|>", *BYTES, "▁", "▁Z", "▁z", *"oea.は今日「」。ょき", "です"]
both = pytest.mark.parametrize("greedy", [False, True])


def as_bytes(text):
    return [BYTES[byte] for byte in text.encode()]


@pytest.mark.parametrize("seed", range(3))
def test_variants_of_the_same_words_add_up_and_get_one_lm_score(brute_force, toy_lm, seed):
    labels, words = ["", "a", "A", "b", " ", "-", ","], ["a", "b", "aa", "ab", "ba", "abb", "bab", "aab"]
    matrix, lm = np.random.default_rng(seed).dirichlet([1] * 7, 4), toy_lm(words, seed=seed)
    expected = defaultdict(float)
    for text, acoustic in brute_force(labels, matrix).items():
        expected[tuple(re.findall("[ab]+", text.lower()))] += math.exp(acoustic)
    found = Decoder(labels, lm=lm.path, beam=20_000, margin=math.inf).nbest(matrix, 5000)
    by_words = {tuple(re.findall("[ab]+", h.text.lower())): h for h in found}
    assert len(by_words) == len(found)
    assert {key: math.exp(h.acoustic) for key, h in by_words.items()} == pytest.approx(expected, abs=1e-6)
    for key in filter(set(words).issuperset, by_words):
        assert by_words[key].lm == pytest.approx(lm.sentence(key), abs=1e-4)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("\"Well-known,\" it's 'cats'.", "well known it's cats"),
        ("3.5, $12. 10:30?", "3.5 $12 10:30"),
        ("IT'S 3.Well", "it's 3 well"),
    ],
)
def test_the_lm_and_the_lexicon_see_plain_words(frames, unigram_lm, written, plain):
    path = unigram_lm(dict.fromkeys(plain.split(), -1))
    for lexicon in (None, plain.title().split()):
        best = Decoder(LABELS, lm=path, lexicon=lexicon).decode(frames(LABELS, written))
        assert (best.text, best.lm) == (written, pytest.approx(-math.log(10) * (len(plain.split()) + 1)))


def test_a_cased_lm_scores_a_word_by_its_best_variant(frames, unigram_lm):
    path = unigram_lm({"the": -1, "The": -3}, ["-0.5\t<s> The"])
    assert Decoder(LABELS, lm=path).decode(frames(LABELS, "the THE")).lm == pytest.approx(-2.5 * math.log(10))


@pytest.mark.parametrize("letter_prior", [0, 0.6])
def test_the_lm_has_no_opinion_on_which_number_was_said(frames, unigram_lm, letter_prior):
    decoder = Decoder(LABELS, lm=unigram_lm({"cat": -1, "35": -7}), lm_weight=1, letter_prior=letter_prior)
    found = [decoder.decode(frames(LABELS, text)) for text in ("7", "35", "3.5", "$1,250", "50%")]
    assert [h.text for h in found] == ["7", "35", "3.5", "$1,250", "50%"]
    assert [h.score - h.acoustic for h in found] == pytest.approx([found[0].score - found[0].acoustic] * 5)


def test_variants_leave_room_in_a_narrow_beam(frames, unigram_lm):
    spoken = [
        {"c": 0.55, "C": 0.45},
        {"a": 0.3, "A": 0.25, "o": 0.45},
        {"t": 0.6, "T": 0.4},
        {",": 0.6, ".": 0.4},
    ]
    decoder = Decoder(LABELS, lm=unigram_lm({"cat": -1, "cot": -1}), beam=4)
    assert decoder.decode(frames(LABELS, spoken)).text == "cat,"


def test_hotwords_keep_the_punctuation_around_them(frames):
    hotwords = ["iPhone", "P3-Quattro", "kubectl", "New York", "Yahoo?", "3.5"]
    spoken = '"Iphone\'s p 3 quattro," Kubectl. Kubectl is new. York yahoo? 35 IPHONE-like'
    written = '"iPhone\'s P3-Quattro," kubectl. Kubectl is new. York Yahoo? 35 iPhone-like'
    assert Decoder(LABELS, hotwords=hotwords).decode(frames(LABELS, spoken, noise=1e-12)).text == written


def test_a_short_hotword_earns_only_its_share_of_the_weight(frames):
    decoder = Decoder(LABELS, hotwords=["Al", "Alexandrina"], hotword_weight=12)
    for name, bonus in [("Al", 3), ("Alexandrina", 12)]:
        best = decoder.decode(frames(LABELS, name, noise=1e-12))
        assert (best.text, best.score - best.acoustic) == (name, pytest.approx(bonus))


@both
def test_punctuation_does_not_move_a_words_times(frames, greedy):
    matrix = frames(LABELS, ['"', "H", "i", "<pad>", {".": 0.6, "<pad>": 0.4}, " ", "-"])
    words = Decoder(LABELS, greedy=greedy).decode(matrix).words
    assert [span[:3] for span in words] == [('"Hi.', 2, 5), ("-", 12, 13)]
    assert words[0].confidence > 0.99


@both
def test_bytes_make_characters_and_control_tokens_make_nothing(frames, greedy):
    spoken = ["<|nospeech|>", "▁Z", "o", *as_bytes("ë"), "▁", "<0xE3>", "▁z", *as_bytes("😀\n1\x07")]
    words = Decoder(PIECES, 0, greedy=greedy).decode(frames(PIECES, spoken)).words
    assert [span[:3] for span in words] == [("Zoë", 2, 9), ("z😀", 14, 23), ("1", 26, 27)]


def test_the_lm_and_hotwords_read_characters_that_bytes_spell(frames, unigram_lm):
    matrix = frames(PIECES, ["▁Z", "o", "<0xC3>", {"<0xAB>": 0.3, "<0xA9>": 0.7}, "."])
    assert Decoder(PIECES, 0).decode(matrix).text == "Zoé."
    assert Decoder(PIECES, 0, lm=unigram_lm({"zoë": -1})).decode(matrix).text == "Zoë."
    assert Decoder(PIECES, 0).with_options(hotwords=["ZOË"]).decode(matrix).text == "ZOË."


@both
def test_japanese_comes_in_short_units_that_join_without_spaces(frames, greedy):
    spoken = ["▁", "き", "ょ", "は", "「", *as_bytes("晴"), "」", "o", "e", "です", "。", "▁z"]
    best = Decoder(PIECES, 0, greedy=greedy).decode(frames(PIECES, spoken))
    assert best.text == "きょは「晴」oeです。 z"
    assert [span.word for span in best.words] == ["きょ", "は", "「晴」", "oe", "です。", "z"]
    assert [span.attached for span in best.words] == [False, True, True, True, True, False]


def test_a_japanese_hotword_is_found_inside_a_sentence(frames):
    matrix = frames(PIECES, ["は", "今", {"日": 0.3, "き": 0.7}, "です"])
    assert Decoder(PIECES, 0, hotwords=["今日"]).decode(matrix).text == "は今日です"
