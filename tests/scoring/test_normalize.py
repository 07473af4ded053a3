import random

import pytest

import ctcasr
from ctcasr.text import english
from ctcasr.text.normalize import (
    normalize_basic,
    normalize_basic_batch,
    plain_texts,
    plain_words,
    tidy_spaces,
)


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("red\tfox", "red fox"),
        ("red\u00a0fox", "red fox"),
        ("caf\u00e9", "cafe\u0301"),
        ("“Don’t,” she said — well-known…", "don't she said well known"),
        ("STRASSE", "straße"),
        ("ΟΔΟΣ", "οδος"),
        ("İzmir", "izmir"),
        ("¿Qué tal?", "qué tal"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया"),
        ("\u200fمرحبا، بكم؟", "مرحبا بكم"),
        ("今天，天气好。", "今天天气好"),
        ("「はい」、そうです", "はいそうです"),
        ("ＡＢＣ１２", "abc12"),
    ],
)
def test_basic_forgives(reference, hypothesis):
    result = ctcasr.score(reference, hypothesis)
    assert (result.wer, result.cer) == (0, 0)


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("café", "cafe"),
        ("कि", "की"),
        ("ป่า", "ป้า"),
        ("we'll", "well"),
        ("3.5", "35"),
        ("-4", "4"),
        ("5%", "5"),
    ],
)
def test_basic_keeps_what_is_heard(reference, hypothesis):
    assert ctcasr.score(reference, hypothesis).wer == 1


def test_characters_are_counted_as_a_reader_would():
    assert ctcasr.score("café", "cafe").cer == 0.25
    assert ctcasr.score("今天天气好", "今天天气坏").cer == 0.2
    assert ctcasr.score("今天 天气 好", "今天天气坏").cer == 0.2
    assert ctcasr.score("schön", "schon").counts.length == 1


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("Mr. Lee paid $5.", "mister lee paid five dollars"),
        ("the 21st of May", "the twenty first of may"),
        ("1,200 colours", "one thousand two hundred colors"),
        ("in 1999", "in nineteen ninety nine"),
        ("I can't, we're late", "i cannot we are late"),
        ("3.5%", "three point five percent"),
        ("1 of them", "one of them"),
        ("OK, O.K., ok", "okay okay okay"),
        ("Alright", "all right"),
        ("Mm-hmm, umm, uh-huh", "mhm um uhhuh"),
        ("I'm gonna wait 'til then", "i am going to wait until then"),
        ("It's been bad, it's worse, I'd say", "it has been bad it is worse i would say"),
        ("light-headed after the X-rays", "lightheaded after the xrays"),
        ("e-mail the health care web site", "email the healthcare website"),
        ("a non-smoker who co-operates", "a nonsmoker who cooperates"),
        ("a T.V. in the U.S.A., a M.R.I.", "a TV in the USA a MRI"),
        ("a Ph.D. in H_T_M_L_", "a PhD in HTML"),
        ("at 10am or 3 p.m.", "at ten a m or three pm"),
        ("20mg, 5 kg, 150 lbs, 38°", "twenty milligrams five kilogrammes 150 pounds thirty eight degrees"),
        ("100 percent", "a hundred per cent"),
    ],
)
def test_english(reference, hypothesis):
    assert ctcasr.score(reference, hypothesis, normalize="english").wer == 0
    assert ctcasr.score(reference, hypothesis).wer > 0


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [("a part", "apart"), ("may be", "maybe"), ("its", "it's"), ("Ann's", "Ann is"), ("cause", "because")],
)
def test_english_keeps_different_words_apart(reference, hypothesis):
    assert ctcasr.score(reference, hypothesis, normalize="english").wer > 0


def test_every_listed_variant_equals_its_standard_form():
    variants = english._respellings().items() - english.american_spellings().items()
    result = ctcasr.score(*zip(*variants, strict=True), normalize="english")
    assert [result.pairs(number) for number in result.worst(10)] == []


@pytest.mark.parametrize("normalize", ["basic", "english"])
def test_written_and_plain_text_score_alike(normalize):
    written = ["O.K., Dr. Weiß: it's 3.5 mg (i.e. $12), re-checked at 10:30 a.m. — “well-being”!"]
    assert ctcasr.score(written, plain_texts(written), normalize=normalize).wer == 0


def test_none_changes_only_spaces():
    assert ctcasr.score("A  b.\tc", "a b c", normalize="none").counts.errors == 2


def test_a_batch_is_its_texts_one_by_one():
    rng = random.Random(0)
    signs = "aZ19 \t\n\r\u00a0\u2028'’`.,:-/$é\u0301今。½\u200b\ufeff\x1c"
    texts = ["".join(rng.choices(signs, k=rng.randint(0, 9))) for _ in range(3000)]
    assert normalize_basic_batch(texts) == list(map(normalize_basic, texts))
    assert tidy_spaces(texts) == [" ".join(text.split()) for text in texts]
    assert normalize_basic_batch([]) == tidy_spaces([]) == []


def test_plain_words_score_as_the_written_text_does():
    written = "“Don’t,” Dr. Weiß said — it's a well-known X-ray: $3.50, or 12% at 10:30 a.m. 今天，天气好。"
    plain = [word for token in written.split() for word in plain_words(token)]
    expected = "don't dr weiß said it's a well known x ray $3.50 or 12% at 10:30 a m 今天天气好"
    assert plain == expected.split()
    assert ctcasr.score(written, " ".join(plain)).wer == 0
