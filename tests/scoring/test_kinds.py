import csv
from pathlib import Path

import pytest

import ctcasr
from ctcasr.formats.records import parse_keyed

LABELLED = Path(__file__).with_name("labelled")


def kinds(reference, hypothesis, **options):
    counts = ctcasr.score(f"so {reference} then", f"so {hypothesis} then", **options).error_types
    return {kind: count for kind, count in counts.items() if count}


@pytest.mark.parametrize("options", [{}, {"sclite": True}, {"normalize": "none"}])
@pytest.mark.parametrize(
    ("reference", "hypothesis", "kind"),
    [
        ("boutique", "bootik", "phonetic_misspelling"),
        ("illustrate", "alstrait", "phonetic_misspelling"),
        ("Milan", "Mulong", "out_of_vocabulary"),
        ("DUKAKIS", "DEKAKIS", "out_of_vocabulary"),
        ("to", "two", "homophone"),
    ],
)
def test_the_papers_examples(reference, hypothesis, kind, options):
    assert kinds(reference, hypothesis, **options) == {kind: 1}


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("their", "there", {"homophone": 1}),
        ("sought", "sawd", {"phonetic_misspelling": 1}),
        ("anyone", "any one", {"split_or_merged": 2}),
        ("any one", "anyone", {"split_or_merged": 2}),
        ("i'd", "i would", {"split_or_merged": 2}),
        ("a name", "an ame", {"split_or_merged": 2}),
        ("walked", "walks", {"inflection": 1}),
        ("mice", "mouse", {"inflection": 1}),
        ("21", "twenty one", {"number_format": 2}),
        ("five dollars", "$5", {"number_format": 2}),
        ("five", "6", {"other_substitution": 1}),
        ("cat", "dog", {"other_substitution": 1}),
        ("cat", "zzgrb", {"other_substitution": 1}),
        ("the boutique", "bootik", {"deletion": 1, "phonetic_misspelling": 1}),
        ("boutique the", "bootik", {"deletion": 1, "phonetic_misspelling": 1}),
        ("cat", "big cat", {"insertion": 1}),
    ],
)
def test_kinds(reference, hypothesis, expected):
    assert kinds(reference, hypothesis) == expected


def test_the_vocabulary_can_be_a_list_a_lexicon_or_a_model(tmp_path):
    (tmp_path / "words").write_text("SO S OW1\nTHEN DH EH1 N\nMILAN M IH0 L AA1 N\n")
    unigrams = "".join(f"-1\t{word}\n" for word in ["<s>", "</s>", "<unk>", "so", "then", "milan"])
    (tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=6\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    for source in {"lexicon": ["Milan"]}, {"lexicon": tmp_path / "words"}, {"lm": tmp_path / "lm.arpa"}:
        assert kinds("boutique", "bootik", **source) == {"out_of_vocabulary": 1}
        assert kinds("milan", "milaan", **source) == {"phonetic_misspelling": 1}


def test_another_language_is_not_full_of_names():
    result = ctcasr.score("über die schöne Brücke gehen wir", "über die schönen Brücke ge hen wir")
    assert {kind for kind, count in result.error_types.items() if count} == {
        "other_substitution",
        "split_or_merged",
    }


@pytest.mark.parametrize(("name", "least"), [("blstm", 180), ("espnet", 175)])
def test_agreement_with_model_labelled_errors(shared_data, name, least):
    """200 errors of each system on LibriSpeech dev-other (Panayotov and others, 2015; CC BY 4.0)."""
    espnet = shared_data / "public" / "espnet-nbest" / "dev_other"
    hypotheses = LABELLED / "blstm-hypotheses.txt" if name == "blstm" else espnet / "1best_recog" / "text"
    said, heard = (
        parse_keyed(path.read_text().splitlines(), path) for path in (espnet / "ref.text", hypotheses)
    )
    rows = list(csv.DictReader((LABELLED / f"{name}.tsv").read_text().splitlines(), delimiter="\t"))
    result = ctcasr.score(*([texts[row["id"]] for row in rows] for texts in (said, heard)))
    pairs = [result.pairs(number)[int(row["column"])] for number, row in enumerate(rows)]
    assert [pair[:2] for pair in pairs] == [(row["reference"], row["hypothesis"]) for row in rows]
    agreed = sum(pair.kind == row["kind"] for pair, row in zip(pairs, rows, strict=True))
    print(f"{name}: {agreed} of {len(rows)}")
    assert agreed >= least
