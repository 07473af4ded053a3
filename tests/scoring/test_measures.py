"""Rates, intervals and tests, against jiwer and against brute force."""

import random
from dataclasses import astuple

import jiwer
import numpy as np
import pytest

import ctcasr
from ctcasr.scoring import word_ids


def jiwer_counts(references, hypotheses):
    result = jiwer.process_words(references, hypotheses)
    return result.hits, result.substitutions, result.deletions, result.insertions


def random_texts(rng, count, longest):
    words = ["a", "b", "A", "cat", "cart", "é", "a,", "2", "two"]
    return [" ".join(rng.choices(words, k=rng.randint(0, longest))) for _ in range(count)]


def test_counts_are_jiwers():
    rng = random.Random(0)
    references, hypotheses = (random_texts(rng, 3000, 12) + random_texts(rng, 20, 300) for _ in range(2))
    result = ctcasr.score(references, hypotheses, normalize="none")
    ours = [astuple(tally.counts) for tally in result.by_utterance]
    assert ours == list(map(jiwer_counts, references, hypotheses, strict=False))
    assert astuple(result.counts) == jiwer_counts(references, hypotheses)
    assert result.cer == pytest.approx(jiwer.cer(references, hypotheses))
    assert result.ser == np.mean([said != heard for said, heard in zip(references, hypotheses, strict=True)])


@pytest.mark.parametrize(("size", "wrong"), [(3000, 0.1), (5000, 0.7), (20_000, 0.02), (20_000, 0.2)])
def test_long_texts_break_ties_as_jiwer_does(size, wrong):
    rng = random.Random(size)
    said = rng.choices("abcdefgh", k=size)
    heard = [rng.choice(["", "a", "b", word + " c"]) if rng.random() < wrong else word for word in said]
    texts = " ".join(said), " ".join(filter(None, heard))
    result = ctcasr.score(*texts)
    assert astuple(result.counts) == jiwer_counts(*texts)
    assert result.cer == pytest.approx(jiwer.cer(*texts))


def test_each_view_shows_the_same_alignment():
    rng = random.Random(1)
    references, hypotheses = random_texts(rng, 1000, 10), random_texts(rng, 1000, 10)
    result = ctcasr.score(references, hypotheses, normalize="none")
    for number, tally in enumerate(result.by_utterance):
        pairs = result.pairs(number)
        assert [pair.reference for pair in pairs if pair.reference] == references[number].split()
        assert [pair.hypothesis for pair in pairs if pair.hypothesis] == hypotheses[number].split()
        assert sum(pair.kind is not None for pair in pairs) == tally.counts.errors
        assert all(pair.reference == pair.hypothesis for pair in pairs if not pair.kind)
    assert sum(result.error_types.values()) == result.counts.errors


def test_empty_texts():
    assert astuple(ctcasr.score(["", "a b c"], ["uh huh", ""]).counts) == (0, 0, 3, 2)
    assert ctcasr.score([""], ["uh huh"]).wer == 2
    assert ctcasr.score([""], [""]).wer == 0


def test_speakers_add_up():
    result = ctcasr.score(
        {"ann-1": "a b", "bob-1": "c", "ann-2": "d e"}, {"bob-1": "c", "ann-1": "a", "ann-2": "d e"}
    )
    assert [(tally.id, tally.wer, tally.ser) for tally in result.by_speaker] == [
        ("ann", 0.25, 0.5),
        ("bob", 0, 0),
    ]


def test_word_ids_are_equal_exactly_for_equal_words(monkeypatch):
    rng = random.Random(2)
    words = ["".join(rng.choices("ab\0é今\ud800\u00a0", k=rng.randint(1, 10))) for _ in range(40_000)]
    words += ["abcdefgh", "abcdefghi", "abcdefghj", "abcdefg", "a" * 16, "a" * 17, "a" * 16 + "b"] * 3
    texts = [" ".join(words[start : start + 7]) for start in range(0, len(words), 7)] + [""]
    monkeypatch.setattr(word_ids, "BATCH_CHARACTERS", 100_000)
    ids = word_ids.WordIds()
    encoded, lengths = ids.encode(texts)
    assert lengths.tolist() == [text.count(" ") + bool(text) for text in texts]
    assert np.array(ids.words, object)[encoded].tolist() == words
    assert len(ids.words) == len(set(words)) + 1


def test_batches_and_huge_vocabularies_change_no_count(monkeypatch):
    rng = random.Random(3)
    references, hypotheses = random_texts(rng, 300, 12), random_texts(rng, 300, 12)
    monkeypatch.setattr(word_ids, "BATCH_CHARACTERS", 40)
    monkeypatch.setattr(word_ids, "LAST_CHARACTER", 5)
    result = ctcasr.score(references, hypotheses, normalize="none")
    assert [astuple(tally.counts) for tally in result.by_utterance] == list(
        map(jiwer_counts, references, hypotheses)
    )


def test_keywords():
    references = ["call Ann in New York", "new cars", "go home"]
    hypotheses = ["call Anne in new york", "new york cars", "go ann home"]
    keywords = ctcasr.score(references, hypotheses, keywords=["ANN", "New York"]).keywords
    assert [astuple(row) for row in keywords.keywords] == [("ann", 1, 1, 1), ("new york", 1, 0, 1)]
    assert (keywords.words, keywords.errors) == (3, 3)


@pytest.mark.parametrize(
    "text",
    [
        "Ann\r\nTerm\r\n\r\nWashington, D.C.\r\n1,000\r\n",
        '# Names\n"Ann",\n"Term",\n"Washington, D.C.",\n"1,000",\n',
        "Our report\n\nKeywords\nAnn\nTerm\nWashington, D.C.\n1,000\n",
        "sep=;\nkind;Keyword\nname;Ann\nlaw;Term\n;\ncity;Washington, D.C.\nsize;1,000 \n",
        "Ann\t2\nTerm\t1.5\nWashington, D.C.\t3\n1,000\t1\nTotal\t7.5\n",
    ],
)
def test_keyword_files_as_people_save_them(tmp_path, text):
    (tmp_path / "list").write_bytes(text.encode())
    keywords = ctcasr.score("a", "a", keywords=tmp_path / "list").keywords.keywords
    assert [row.keyword for row in keywords] == ["ann", "term", "washington d c", "1,000"]


@pytest.mark.parametrize("text", ["Ann, Bob, New York\n", "Ann,name\nMilan,city\n"])
def test_keywords_side_by_side_are_refused(tmp_path, text):
    (tmp_path / "list").write_text(text)
    with pytest.raises(ctcasr.CtcasrError, match="'Ann' and .* on one line"):
        ctcasr.score("a", "a", keywords=tmp_path / "list")


def test_too_long_a_text_is_refused():
    with pytest.raises(ctcasr.CtcasrError, match="up to 2,000,000 characters"):
        ctcasr.score("a " * 1_000_001, "b")
    with pytest.raises(ctcasr.CtcasrError, match="up to 250,000 words"):
        ctcasr.score("a " * 250_001, "b", sclite=True)
