"""The probabilities of built models, against the textbook, KenLM and the laws of probability."""

import gzip
import math
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest

from ctcasr import CtcasrError, build_lm, evaluate_lm

pytestmark = pytest.mark.usefixtures("small_parts")


def textbook(lines, order, prune):
    """Interpolated modified Kneser-Ney (Chen and Goodman, 1998). A pruned n-gram gives up its whole count."""
    raw = Counter()
    for line in lines:
        words = ("<s>", *line.split(), "</s>")
        raw.update(words[at : at + n] for n in range(1, order + 1) for at in range(len(words) - n + 1))
    del raw["<s>",]
    preceded = Counter(ngram[1:] for ngram in raw)
    counts = {g: raw[g] if len(g) == order or g[0] == "<s>" else preceded[g] for g in raw} | {("<unk>",): 0}
    probabilities, backoffs = {}, {}
    for n in range(1, order + 1):
        level = {ngram: count for ngram, count in counts.items() if len(ngram) == n}
        discount = discounts(Counter(level.values()))
        kept = {g: c - discount[min(c, 3)] for g, c in level.items() if n == 1 or raw[g] > prune[n - 1]}
        totals, spent = Counter(), defaultdict(float)
        for ngram, count in level.items():
            totals[ngram[:-1]] += count
            spent[ngram[:-1]] += kept.get(ngram, 0)
        for ngram, count in kept.items():
            context = ngram[:-1]
            backoffs[context] = 1 - spent[context] / totals[context]
            lower = probabilities[ngram[1:]] if n > 1 else 1 / len(level)
            probabilities[ngram] = count / totals[context] + backoffs[context] * lower
    probabilities["<s>",] = 1
    return {g: (math.log10(p), math.log10(backoffs.get(g, 1))) for g, p in probabilities.items()}


def discounts(n):
    if n[1] and n[2] and n[3]:
        y = n[1] / (n[1] + 2 * n[2])
        estimated = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
        if min(estimated) > 0:
            return [0, *estimated]
    return [0, 0.5, 1, 1.5]


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("order", range(1, 7))
def test_equals_the_textbook(build, random_text, order, pruned):
    lines = random_text(order, words=120)
    prune = ((0, 1, 1, 2, 2, 2) if pruned else (0,) * 6)[:order]
    build(lines, order=order, prune=prune).assert_equals(textbook(lines, order, prune))


@pytest.mark.parametrize(
    ("name", "lines"), [("toy0", ["a a b a", "b a a b"]), ("toy1", ["a a" + " b" * 7, "c"])]
)
def test_reproduces_kenlms_toy_models(build, read_arpa, shared_data, name, lines):
    build(lines).assert_equals(read_arpa(shared_data / f"public/kenlm/{name}.arpa").entries)


@pytest.mark.skipif(not shutil.which("lmplz"), reason="KenLM's lmplz is not on the PATH")
@pytest.mark.parametrize("prune", [(0, 0, 0), (0, 1, 2), (0, 0, 1, 1, 2)])
def test_equals_lmplz(build, read_arpa, random_text, tmp_path, prune):
    lines = random_text(0, lines=3000, words=2000)
    command = [
        "lmplz",
        "-S",
        "80M",
        "-o",
        str(len(prune)),
        "--prune",
        *map(str, prune),
        "--arpa",
        "peer.arpa",
    ]
    subprocess.run(command, input="\n".join(lines) + "\n", text=True, check=True, cwd=tmp_path)
    build(lines, order=len(prune), prune=prune).assert_equals(read_arpa(tmp_path / "peer.arpa").entries)


OPTIONS = [
    {},
    {"order": 1, "max_words": 5, "max_ngrams": 3},
    {"order": 2, "max_ngrams": 1},
    {"prune": (2, 2, 3)},
    {"prune": (0, 10_000)},
    {"max_words": 12},
    {"order": 4, "max_ngrams": 150},
    {"weights": [3, 1]},
    {"weights": [1, 5], "order": 4, "prune": (0, 0, 1), "max_words": 25, "max_ngrams": 120},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_context_sums_to_one(build, random_text, options):
    model = build(random_text(1), random_text(2, lines=40, words=60), **options)
    model.assert_is_a_distribution()
    assert len(model.words - {"</s>", "<unk>"}) <= options.get("max_words", math.inf)
    assert sum(len(ngram) > 1 for ngram in model.entries) <= options.get("max_ngrams", math.inf)


@pytest.mark.parametrize("options", [OPTIONS[0], *OPTIONS[3:]], ids=str)
def test_kenlm_loads_the_model_and_finds_the_same_perplexity(build, random_text, options):
    kenlm = pytest.importorskip("kenlm")
    path, held_out = build(random_text(1), random_text(2), **options).path, random_text(3, words=50)
    peer = kenlm.Model(str(path))
    scores = [score for line in held_out for score in peer.full_scores(line)]
    known = [score for score, _, unknown in scores if not unknown]
    result = evaluate_lm(path, [held_out])
    assert result.unknown_words == len(scores) - len(known) > 0
    assert result.perplexity == pytest.approx(10 ** -(sum(score[0] for score in scores) / len(scores)), 1e-5)
    assert result.known_perplexity == pytest.approx(10 ** -(sum(known) / len(known)), 1e-5)


@pytest.mark.parametrize(
    "lines",
    [
        ["go left", "go right", "stop now", "go left now"],
        ["the cat sat", "a dog ran off"] * 50,
        ["a b c a", "b b c", "c a b a a"],
        ["hello"],
    ],
)
def test_tiny_texts_fall_back_with_a_warning(build, warnings, lines):
    build(lines).assert_is_a_distribution()
    assert len(warnings) == 1 and "fallback discounts" in warnings[0]


def test_weights_mix_the_unigrams_of_the_sources(build):
    # Each source: (count - discount) / 2, plus 1/2 spread over the four words a, b, </s> and <unk>.
    model = build(["a"], ["b"], weights=[3, 1], order=1)
    assert 10 ** model.log_probability(("a",)) == pytest.approx(0.75 * 0.375 + 0.25 * 0.125, abs=1e-5)


def test_a_small_source_with_weight_beats_pooling(build, random_text):
    general, own = random_text(1, lines=3000), random_text(5, lines=400)
    pooled = evaluate_lm(build(general, own[:200]).path, [own[200:]])
    mixed = evaluate_lm(build(general, own[:200], weights=[1, 3]).path, [own[200:]])
    assert mixed.perplexity < 0.9 * pooled.perplexity


def test_pruning_by_entropy_beats_pruning_by_count(build, random_text):
    lines = random_text(1, lines=3500, words=200)
    by_count = build(lines[:3000], prune=(0, 9))
    size = sum(len(ngram) > 1 for ngram in by_count.entries)
    to_beat = evaluate_lm(by_count.path, [lines[3000:]]).perplexity
    assert evaluate_lm(build(lines[:3000], max_ngrams=size).path, [lines[3000:]]).perplexity < to_beat


def test_a_generous_size_limit_changes_nothing(build, random_text):
    build(random_text(1), max_ngrams=10**6).assert_equals(build(random_text(1)).entries)


def test_threads_temporary_files_and_blocks_change_nothing(build, random_text, monkeypatch, tmp_path):
    texts, options = [random_text(1), random_text(2)], {"weights": [1, 2], "max_ngrams": 300}
    expected = build(*texts, threads=1, **options).entries
    for name, lines in zip("ab", texts, strict=True):
        (tmp_path / name).write_text("\n".join(lines))
    monkeypatch.setattr("ctcasr.lm.workspace._STORE_BUDGET", 0)
    monkeypatch.setattr("ctcasr.lm.text_files.BLOCK", 200)
    assert build(tmp_path / "a", tmp_path / "b", threads=3, **options).entries == expected


def test_a_vocabulary_that_outgrows_its_table(tmp_path):
    words = [f"word{number}" for number in range(140_000)]
    assert build_lm([words * 2], tmp_path / "big.arpa", order=1).ngrams == (140_003,)


def test_a_compressed_model_has_the_same_lines(build, random_text, tmp_path):
    plain = build(random_text(1)).path.read_bytes()
    build_lm([random_text(1)], tmp_path / "model.arpa.gz")
    packed = gzip.decompress((tmp_path / "model.arpa.gz").read_bytes())
    assert sorted(packed.splitlines()) == sorted(plain.splitlines())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "`order`"),
        ({"order": 99}, "`order`"),
        ({"prune": (0, 2, 1)}, "decrease"),
        ({"prune": (0, 0, 0, 1)}, "4 thresholds"),
        ({"prune": (5,)}, "every word"),
        ({"max_words": 0}, "`max_words`"),
        ({"weights": [1, 2]}, "`weights`"),
        ({"weights": [math.nan]}, "`weights`"),
        ({"memory": 1 << 20}, "needs at least"),
        ({"normalize": "french"}, "`normalize`"),
    ],
)
def test_a_bad_option_is_named_and_the_old_model_stays(tmp_path, options, message):
    (output := tmp_path / "model.arpa").write_text("old")
    with pytest.raises(CtcasrError, match=message):
        build_lm([["a b"]], output, **options)
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"
