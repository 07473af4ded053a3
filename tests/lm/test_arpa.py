"""Reading ARPA files: dialects, known answers, damage and limits."""

import bz2
import gzip
import lzma
import re
from compression import zstd

import numpy as np
import pytest

from ctcasr import CtcasrError, Decoder
from ctcasr.lm.load import load_lm

ARPA = """\\data\\
ngram 1=6
ngram 2=4
ngram 3=1

\\1-grams:
-99\t<s>\t-0.3
-0.7\t</s>\t0
-2.5\t<unk>\t0
-0.6\tdoor\t-0.1
-0.9\t42\t0.25
-1.2\tcafé\t-0.000015

\\2-grams:
-0.12\t<s> door\t-0.2
-0.4\tdoor 42\t0
-0.5\t42 </s>\t0
-0.8\tdoor café\t0

\\3-grams:
-0.05\t<s> door 42

\\end\\
"""
ANSWERS = {"door 42": -0.67, "42 door café": -3.050015, "door window": -3.62, "": -1.0}


def reversed_sections(text):
    return re.sub(r"(?m)(^-.*\n)+", lambda lines: "".join(reversed(lines[0].splitlines(True))), text)


DIALECTS = {
    "plain": str,
    "spaces": lambda text: text.replace("\t", "  ").replace("\n", " \n"),
    "padded counts": lambda text: text.replace("ngram ", "ngram  ").replace("=", "=     "),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
    "blank lines": lambda text: text.replace("\n", "\n\n"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "exponents": lambda text: text.replace("-0.000015", "-1.5e-05").replace("-2.5", "-0.25E+1"),
    "decimal commas": lambda text: text.replace(".", ","),
    "no zero back-offs": lambda text: text.replace("\t0\n", "\n"),
    "preamble": lambda text: "It has \\data\\ and\n\\data\\\nngram 1=nr\n\\1-grams:\n\\end\\\n" + text,
    "capitals": str.upper,
    "no end": lambda text: text.replace("\n\n\\end\\\n", ""),
    "wrong counts": lambda text: text.replace("2=4", "2=9"),
    "empty top order": lambda text: text.replace("3=1", "3=1\nngram 4=0").replace(
        "\\end", "\\4-grams:\n\\end"
    ),
    "unsorted": reversed_sections,
    "repeats": lambda text: text.replace("-0.7\t</s>", "-inf\t</s>\n-0.7\t</s>").replace(
        "-0.4", "-3 door 42\n-0.4"
    ),
}


@pytest.fixture
def load(tmp_path):
    def read(data, **options):
        (path := tmp_path / "model.arpa").write_bytes(data.encode() if isinstance(data, str) else data)
        return load_lm(path, **options)

    return read


def check(model):
    assert {text: model.score(text) for text in ANSWERS} == pytest.approx(ANSWERS, abs=1e-6)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(load, dialect):
    check(load(DIALECTS[dialect](ARPA)))


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, zstd])
def test_compression(load, packer):
    check(load(packer.compress(ARPA.encode())))
    with pytest.raises(CtcasrError, match="model.arpa"):
        load(packer.compress(ARPA.encode())[:-30])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(load, encoding):
    with pytest.raises(CtcasrError, match="`encoding`"):
        load(ARPA.encode(encoding))
    check(load(ARPA.encode(encoding), encoding=encoding))


@pytest.mark.parametrize("symbol", ["<s>", "</s>", "<unk>"])
def test_a_missing_symbol_is_named(load, caplog, symbol):
    model = load("".join(line for line in ARPA.splitlines(True) if symbol not in line))
    assert f"has no {symbol}; using" in caplog.text
    assert np.isfinite(model.score("door window"))


def test_lower_orders(load):
    assert load(ARPA).truncated(2).score("door 42") == pytest.approx(-1.02)
    assert load(ARPA).truncated(1).score("door 42") == pytest.approx(-2.2)
    unigrams = re.sub(r"ngram [23].*\n|(?s:\\2-grams.*)", "", ARPA)
    assert load(unigrams).score("door 42") == pytest.approx(-2.2)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "no `.data.` line"),
        ("the door opened\n", "no `.data.` line"),
        (ARPA[: ARPA.index("-0.5")], "cut short"),
        (ARPA.replace("door 42\t0", "door"), "is not a probability, 2 word"),
        (ARPA.replace("-0.6", "nan"), "is not a probability"),
        (ARPA.replace("2=4", "2=9000000000"), "claims more than"),
        ("iARPA\n" + ARPA, "IRSTLM"),
        ("Trie Language Model", "Sphinx"),
        (gzip.compress(b"x" * 3_000_000), "longer than 1 MB"),
        (gzip.compress(ARPA[:60].encode() + b"\n" * 9_000_000), "hardly any"),
        (gzip.compress(ARPA[: ARPA.index("-99")].encode() + b"-1 a\n" * 900_000), "far more"),
    ],
    ids=range(11),
)
def test_what_is_refused(load, data, message):
    with pytest.raises(CtcasrError, match=f"model.arpa.*{message}"):
        load(data)


def test_damaged_files_load_or_are_refused(load):
    random, outcomes = np.random.default_rng(0), []
    frames = random.normal(size=(30, 7)) * 3
    for _ in range(300):
        data = bytearray(ARPA.encode())
        for _ in range(random.integers(1, 4)):
            at, source = random.integers(len(data), size=2)
            data[at : at + random.integers(4)] = data[source : source + random.integers(12)]
        try:
            model = load(bytes(data))
            best = Decoder("_ dor42", lm=model).decode(frames)
            outcomes.append(np.isfinite(model.score("door 42 x") + best.score))
        except CtcasrError:
            pass
    assert all(outcomes)
    assert 20 < len(outcomes) < 280


@pytest.mark.parametrize(
    ("name", "sentence", "expected"),
    [
        ("kaldi/input.arpa", "a b", -1.89388),
        ("kaldi/input.arpa", "b b b a", -25.73836),
        ("pocketsphinx/104.lm.gz", "go forward ten meters", -1.50515),
        ("pocketsphinx/turtle.lm", "GO FORWARD TEN METERS", -3.4963),
        ("kenlm/test.arpa", "looking on a little the biarritz not_found more .", -30.9168),
    ],
)
def test_known_sentence_scores(shared_data, name, sentence, expected):
    assert load_lm(shared_data / "public" / name).score(sentence) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("pocketsphinx/100.lm.gz", "zzz", -3.2721),
        ("pocketsphinx/100.lm.bz2", "sphinxtrain", -2.7884),
        ("pocketsphinx/100.lm.gz", "david huggins", -0.0361),
        ("pocketsphinx/100.lm.gz", "david huggins daines", -0.4105),
        ("pocketsphinx/turtle.ug.lm", "BACKWARD", -2.3020),
        ("kenlm/test.arpa", "also would consider", -3),
        ("kenlm/test.arpa", "also would consider higher looking", -5),
        ("kenlm/test_nounk.arpa", "zzz", -100),
    ],
)
def test_known_word_scores(shared_data, name, words, expected):
    scores = load_lm(shared_data / "public" / name).word_scores(words, bos=False, eos=False)
    assert scores[-1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "warning"),
    [("missing_backoffs", "skipping"), ("unused_backoffs", "skipping"), ("missing_bos", "<s>")],
)
def test_kaldis_incomplete_models(shared_data, caplog, name, warning):
    assert np.isfinite(load_lm(shared_data / "public" / "kaldi" / f"{name}.arpa").score("a b"))
    assert warning in caplog.text


def test_scores_equal_kenlms_on_its_own_test_model(shared_data):
    path = shared_data / "public" / "kenlm" / "test.arpa"
    ours, theirs = load_lm(path), pytest.importorskip("kenlm").Model(str(path))
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice([*ours.vocabulary, "zzz"], 6)) for _ in range(500)]
    assert ours.score_batch(texts) == pytest.approx([theirs.score(text) for text in texts], abs=1e-3)
