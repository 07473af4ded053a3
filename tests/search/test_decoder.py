"""`ctcasr.Decoder` on the inputs that have broken other decoders."""

import math
import string
import subprocess
import sys

import numpy as np
import pytest

from ctcasr import CtcasrError, Decoder
from ctcasr.search.tuning import tune

LABELS = ["_", " ", *string.ascii_lowercase, "'"]
both = pytest.mark.parametrize("greedy", [False, True])


@both
def test_repeats_merge_before_blanks_go(greedy):
    decoder = Decoder(LABELS, greedy=greedy)
    best = decoder.decode(np.eye(len(LABELS))[[LABELS.index(label) for label in "_boo_okk_"]])
    assert best.words == (("book", 1, 8, 1.0, False),)
    assert decoder.alphabet.decode(decoder.alphabet.encode("book")) == "book"


@both
def test_the_blank_may_be_first_last_or_unlisted(frames, greedy):
    first = frames(LABELS, "a cat")
    last = np.roll(first, -1, axis=1)
    for labels, blank, matrix in [
        (LABELS, 0, first),
        (LABELS, None, first),
        (["#", *LABELS[1:]], 0, first),
        ([*LABELS, "<s>", "</s>"], 0, first),
        ({label: n for n, label in reversed(list(enumerate(LABELS)))}, None, first),
        ([*LABELS[1:], "#"], -1, last),
        ([*LABELS[1:], ""], None, last),
        (["|", *LABELS[2:], "[PAD]"], None, last),
        (LABELS[1:], 28, last),
        (LABELS[1:], None, last),
    ]:
        assert Decoder(labels, blank, greedy=greedy).decode(matrix).text == "a cat"


@pytest.mark.parametrize("columns", [27, 31])
def test_another_number_of_columns_is_refused(columns):
    with pytest.raises(CtcasrError, match=f"{columns} columns.*29 labels"):
        Decoder(LABELS, 0).decode(np.zeros((3, columns)))


def test_the_search_adds_paths_that_greedy_decoding_misses():
    matrix = [[0.65, 0.35, 0]] * 2
    assert Decoder("_a ", greedy=True).decode(matrix).text == ""
    found = Decoder("_a ").nbest(matrix, 10)
    assert [(h.text, round(math.exp(h.acoustic), 4)) for h in found] == [("a", 0.5775), ("", 0.4225)]


@both
def test_subword_labels(frames, greedy):
    labels = ["<blank>", "▁good", "▁", "day", "▁I"]
    words = Decoder(labels, greedy=greedy).decode(frames(labels, labels[1:])).words
    assert [span[:3] for span in words] == [("good", 0, 1), ("day", 4, 5), ("I", 6, 7)]
    labels = ["[PAD]", "play", "##ing", "it"]
    assert Decoder(labels, greedy=greedy).decode(frames(labels, labels[1:])).text == "playing it"


def test_unknown_words_keep_their_spaces(frames, unigram_lm):
    lm, matrix = unigram_lm({"the": -1, "cat": -2}), frames(LABELS, "zorp blik quux", noise=1e-4)
    assert Decoder(LABELS, lm=lm).decode(matrix).text == "zorp blik quux"
    assert Decoder(LABELS, lm=lm, lm_weight=0, word_bonus=0).nbest(matrix, 5) == Decoder(LABELS).nbest(
        matrix, 5
    )


@pytest.mark.parametrize("winner", ["cat", "cap"])
def test_the_last_word_and_the_sentence_end_are_scored_once(frames, unigram_lm, winner):
    decoder = Decoder(LABELS, lm=unigram_lm({"cat": -2, "cap": -2}, [f"-0.1\t{winner} </s>"]))
    for ending in ("", " "):
        best = decoder.decode(frames(LABELS, ["c", "a", {"t": 0.5, "p": 0.5}, *ending]))
        assert (best.text, best.lm) == (winner, pytest.approx(-2.1 * math.log(10)))


@both
def test_logits_log_probabilities_and_probabilities_agree(frames, greedy):
    matrix, decoder = frames(LABELS, "a cat", noise=1e-3), Decoder(LABELS, greedy=greedy)
    expected = decoder.decode(matrix)
    logs = np.log(matrix)
    for form in (
        logs,
        logs + np.arange(10)[:, None] * 50,
        logs[None],
        np.asfortranarray(logs),
        logs.tolist(),
    ):
        assert decoder.decode(form).score == pytest.approx(expected.score, abs=1e-4)
    for form in (np.where(matrix < 0.01, -np.inf, logs), logs.astype(np.float16), matrix.astype(np.float16)):
        assert decoder.decode(form).text == expected.text == "a cat"
    assert decoder.decode(matrix[:0]).words == ()
    for bad in (np.nan, np.inf, -np.inf):
        logs[4] = bad
        with pytest.raises(CtcasrError, match="Frame 4 of the decoder's input"):
            decoder.decode(logs)


def test_a_list_has_distinct_texts_and_no_filler():
    labels = ["", "▁a", "b", "▁ab"]
    found = Decoder(labels).nbest([[0, 0.6, 0, 0.4], [0.7, 0, 0.3, 0]], 10)
    assert {h.text: math.exp(h.acoustic) for h in found} == pytest.approx(
        {"ab": 0.46, "a": 0.42, "abb": 0.12}
    )


def test_a_confident_model_still_fills_a_long_list(frames):
    found = Decoder(LABELS).nbest(frames(LABELS, "a cat", noise=1e-7), 100)
    assert len({h.text for h in found}) == 100 and found[0].text == "a cat"


def test_a_batch_keeps_its_order(frames):
    texts = [f"{a} {b}" for a in "abcd" for b in "wxyz"]
    assert [
        h.text for h in Decoder(LABELS).decode_batch([frames(LABELS, t) for t in texts], threads=2)
    ] == texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam": 0}, "`beam`"),
        ({"beam": 2.5}, "whole number"),
        ({"lm_weight": math.nan}, "`lm_weight`"),
        ({"look_ahead": "far"}, "`look_ahead`"),
        ({"lm": "absent.arpa"}, "absent.arpa"),
        ({"lexicon": "absent.txt"}, "absent.txt"),
        ({"lexicon": ["день"]}, "no word"),
        ({"greedy": True, "hotwords": ["york"]}, "hotword"),
        ({"greedy": True, "lexicon": ["york"]}, "lexicon"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CtcasrError, match=message):
        Decoder(LABELS, **options)


def test_greedy_decoding_does_not_load_the_compiler():
    code = "import sys, ctcasr; ctcasr.Decoder('_a', greedy=True).decode([[0, 1]])"
    code += "; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_tuning_finds_the_weight_that_mends_the_errors(frames, unigram_lm):
    matrices = [frames(LABELS, ["c", "a", {"t": 0.25, "p": 0.75}])]
    decoder = Decoder(LABELS, lm=unigram_lm({"cat": -1, "cap": -2}), lm_weight=0.3)
    assert decoder.decode(matrices[0]).text == "cap"
    best = tune(decoder, matrices, lambda texts: texts != ["cat"])
    assert decoder.with_options(**best).decode(matrices[0]).text == "cat"
    assert tune(Decoder(LABELS, greedy=True), matrices, len) == {}
