"""A text's model interpolated with another model."""

import math
import shutil

import pytest

from ctcasr import CtcasrError, build_lm, evaluate_lm


@pytest.fixture
def general(build, random_text, read_arpa, tmp_path):
    def make(lines=None, **options):
        built = build(lines or random_text(1, lines=400), **options).path
        return read_arpa(shutil.copy(built, tmp_path / "general.arpa"))

    return make


def probability(model, ngram):
    """A model gives nothing to a word that it lacks."""
    return 10 ** model.log_probability(ngram) if (ngram[-1],) in model.entries else 0


@pytest.mark.parametrize(("domain_order", "general_order"), [(3, 3), (2, 4), (4, 1), (1, 1)])
def test_equals_the_definition_and_sums_to_one(build, general, random_text, domain_order, general_order):
    lines = random_text(5, lines=60, words=70)
    other = general(order=general_order, prune=(0, 1)[:general_order])
    models = {0.25: build(lines, order=domain_order), 0.75: other}
    mixed = build(lines, order=domain_order, mix=other.path, mix_weight=0.25)
    mixed.assert_is_a_distribution()
    assert mixed.entries.keys() >= models[0.25].entries.keys() | other.entries.keys()
    for ngram in (ngram for ngram in mixed.entries if len(ngram) > 1):
        histories = [ngram[:end] for end in range(1, len(ngram))]
        inside, outside = (
            prior * math.prod(probability(each, h) for h in histories) for prior, each in models.items()
        )
        share = min(inside / (inside + outside), 0.5)
        expected = share * probability(models[0.25], ngram) + (1 - share) * probability(other, ngram)
        assert mixed.entries[ngram][0] == pytest.approx(math.log10(expected), abs=1e-4)


def test_a_key_word_is_likely_after_the_domains_words_only(build, general):
    mixed = build(["open valve", "valve shut", "shut valve"] * 5, mix=general().path, mix_weight=0.5)
    assert 10 ** mixed.log_probability(("open", "shut")) > 0.005 > 10 ** mixed.log_probability(("a", "shut"))


def test_the_chosen_weight_keeps_most_of_both_models(general, random_text, tmp_path):
    other, lines = general(), random_text(5, lines=600, words=70)
    build_lm([lines[:400]], tmp_path / "domain.arpa")
    assert 0.1 < build_lm([lines[:400]], tmp_path / "mixed.arpa", mix=other.path).mix_weight <= 0.5

    def bits(name, text):
        return math.log2(evaluate_lm(tmp_path / f"{name}.arpa", [text]).perplexity)

    in_domain = {name: bits(name, lines[400:]) for name in ("general", "mixed", "domain")}
    assert in_domain["general"] - in_domain["mixed"] > 0.7 * (in_domain["general"] - in_domain["domain"]) > 0
    ordinary = random_text(1, lines=600)[400:]
    assert bits("mixed", ordinary) < 0.8 * bits("general", ordinary) + 0.2 * bits("domain", ordinary)


def test_kenlm_loads_it(build, general, random_text):
    kenlm = pytest.importorskip("kenlm")
    mixed, held_out = build(random_text(5, words=70), mix=general().path), random_text(3)
    expected = sum(map(kenlm.Model(str(mixed.path)).score, held_out))
    assert evaluate_lm(mixed.path, [held_out]).log_probability == pytest.approx(expected, 1e-5)


def test_one_sentence_takes_the_other_models_letter_case(build, general):
    mixed = build(["Open the valve."], mix=general(["OPEN THE DOOR", "CLOSE IT"]).path)
    assert mixed.words == {"OPEN", "THE", "DOOR", "CLOSE", "IT", "VALVE", "</s>", "<unk>"}
    mixed.assert_is_a_distribution()


def test_another_toolkits_model_becomes_a_distribution(build, shared_data):
    mixed = build(["go back ten meters"], mix=shared_data / "public/pocketsphinx/turtle.lm")
    mixed.assert_is_a_distribution()


def test_refusals(general, tmp_path):
    path = general().path
    with pytest.raises(CtcasrError, match="one of the inputs"):
        build_lm([["a b"]], path, mix=path)
    for options in ({"mix_weight": 0.5}, {"mix": path, "mix_weight": 1}):
        with pytest.raises(CtcasrError, match="`mix_weight`"):
            build_lm([["a b"]], tmp_path / "new.arpa", **options)
