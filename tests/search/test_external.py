"""KenLM as an oracle, and pyctcdecode as a choice."""

import gzip
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from ctcasr import CtcasrError, Decoder
from ctcasr.lm.load import load_lm

WORDS = ["a", "b", "c", "ab", "ba", "cab"]
LABELS = ["<pad>", "<s>", "|", *"acpt"]
SPOKEN = [*"a|ca", {"t": 0.3, "p": 0.7}]
external = partial(Decoder, decoder="pyctcdecode")


@pytest.mark.parametrize("order", range(1, 7))
def test_lm_scores_follow_the_back_off_formula_and_kenlm(toy_lm, order):
    toy, random = toy_lm(WORDS, order, suffixes=True), np.random.default_rng(order)
    sentences = [random.choice(WORDS, length).tolist() for length in random.integers(0, 9, 200)]
    sentences += [[word for word in gram if word in WORDS] for gram in toy.grams]
    scores = load_lm(toy.path).score_batch(sentences)
    assert scores * np.log(10) == pytest.approx([toy.sentence(words) for words in sentences], abs=1e-4)
    if order > 1:  # KenLM refuses a unigram model
        kenlm = pytest.importorskip("kenlm")
        theirs = kenlm.Model(str(toy.path))
        assert scores == pytest.approx([theirs.score(" ".join(words)) for words in sentences], abs=1e-4)


def test_pyctcdecode_takes_the_same_inputs(frames, unigram_lm, tmp_path):
    pytest.importorskip("pyctcdecode")
    (packed := tmp_path / "lm.arpa.gz").write_bytes(
        gzip.compress(unigram_lm({"A": -1, "CAT": -1}).read_bytes())
    )
    decoder, matrix = external(LABELS, lm=packed), frames(LABELS, SPOKEN)
    assert [span[:3] for span in decoder.decode(matrix).words] == [("a", 0, 1), ("cat", 4, 9)]
    assert decoder.with_options(lm_weight=0.0).nbest(matrix, 2)[0].lm < decoder.decode(matrix).lm * 0.999
    refunded = decoder.with_options(lm_weight=1.0, word_bonus=-2.0, letter_prior=0.5).decode(matrix)
    assert refunded == decoder.with_options(lm_weight=0.75, word_bonus=1.0).decode(matrix)
    assert decoder.decode(matrix[:0]).text == ""
    pieces = ["", "▁a", "▁ca", "t"]
    assert external(pieces).decode(frames(pieces, pieces[1:])).text == "a cat"


@pytest.mark.parametrize("kind", ["probing", "trie"])
def test_a_kenlm_binary(frames, unigram_lm, tmp_path, kind):
    pytest.importorskip("pyctcdecode")
    if not shutil.which("build_binary"):
        pytest.skip("KenLM's build_binary is not on the path")
    arpa, binary = unigram_lm({"a": -1, "cat": -1}), tmp_path / "lm.bin"
    subprocess.run(["build_binary", kind, arpa, binary], check=True, capture_output=True)
    assert sorted(load_lm(binary).vocabulary) == ["a", "cat"]
    assert load_lm(binary).score("A cat") == pytest.approx(load_lm(arpa).score("a cat"))
    assert Decoder(LABELS, lm=binary).decode(frames(LABELS, SPOKEN)).text == "a cat"


def test_without_the_extra_one_line_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    monkeypatch.setitem(sys.modules, "pyctcdecode", None)
    (binary := tmp_path / "lm.bin").write_bytes(b"mmap lm http://kheafield.com/code format version 5\n")
    with pytest.raises(CtcasrError, match=r"lm.bin is a KenLM binary.*ctcasr\[kenlm\]"):
        Decoder(LABELS, lm=binary)
    with pytest.raises(CtcasrError, match=r"ctcasr\[kenlm\]"):
        external(LABELS)
