"""Rates for punctuation and capitals."""

import json
import random
from dataclasses import astuple

import pytest

import ctcasr


def counts(reference, hypothesis, **options):
    scores = ctcasr.score(reference, hypothesis, **options).punctuation
    return {name: astuple(each) for name, each in scores.items()}


@pytest.mark.parametrize("normalize", ["none", "basic", "english", "whisper"])
def test_only_correct_words_count(normalize):
    reference = "Hello, Dr. Lee. Is it an X-ray? Um, yes. It was 3.5 in Milan."
    hypothesis = "Hello Dr Lee, is it an x-ray? Well, so yes. It was 3.5. In Mulong."
    assert counts(reference, hypothesis, normalize=normalize) == {
        "sentence_ends": (3, 3, 2),
        "question_marks": (1, 1, 1),
        "commas": (1, 1, 0),
        "capitals": (6, 5, 4),
    }


def test_rates():
    ends = ctcasr.score("a. b. c. d. e", "a. b c d e.").punctuation["sentence_ends"]
    assert (ends.precision, ends.recall, ends.f1) == (0.5, 0.25, pytest.approx(1 / 3))


def test_each_side_must_have_them():
    assert counts("Hello, it is 3.5.", "hello it is 3.5") == {}
    assert counts("HELLO THERE", "Hello there.") == {}
    assert counts("Hello there.", "Hello There") == {"capitals": (1, 2, 1)}
    assert counts("hello there.", "Hello there!") == {"sentence_ends": (1, 1, 1)}


def test_a_mark_after_a_space_belongs_to_the_word_before_in_its_utterance():
    assert counts(["« quoi ? » bon", "... oui ."], ["quoi? bon", "oui."]) == {
        "sentence_ends": (2, 2, 2),
        "question_marks": (1, 1, 1),
    }


def test_counts_are_those_of_the_alignment():
    """Each word's capital and full stop are drawn at random, so the answer is known word by word."""
    rng = random.Random(0)

    def draw():
        words = rng.choices(["go", "to", "bed", "now"], k=rng.randint(0, 9))
        return [(word, rng.random() < 0.3, rng.random() < 0.3) for word in words]

    said, heard = [draw() for _ in range(400)], [draw() for _ in range(400)]
    result = ctcasr.score(
        *(
            [
                " ".join((word.title() if big else word) + "." * stop for word, big, stop in row)
                for row in side
            ]
            for side in (said, heard)
        )
    )
    edits, correct = result.alignment.edits, []
    for number, (left, right) in enumerate(zip(said, heard, strict=True)):
        ours = edits.utterances == number
        done = 0
        for position, in_left, in_right in zip(
            edits.positions[ours], edits.said[ours] > 0, edits.heard[ours] > 0, strict=True
        ):
            correct += [(left.pop(0), right.pop(0)) for _ in range(position - done)]
            del left[: int(in_left)], right[: int(in_right)]
            done = position + in_left
        correct += zip(left, right, strict=True)
    assert len(correct) == result.counts.correct and all(a[0] == b[0] for a, b in correct)
    for name, at in ("capitals", 1), ("sentence_ends", 2):
        flags = [(a[at], b[at], a[at] and b[at]) for a, b in correct]
        assert astuple(result.punctuation[name]) == tuple(map(sum, zip(*flags, strict=True)))


def test_any_text_agrees_with_itself():
    rng = random.Random(1)
    signs = "aZ19  \t\u00a0'’`.,?:-/$éİßΣ\u0301今。½¨\u200b\ufeff\x1c"
    texts = ["".join(rng.choices(signs, k=rng.randint(0, 12))) for _ in range(3000)]
    scores = ctcasr.score([*texts, "a b c d"], [*texts, "a x c"]).punctuation
    assert [each.f1 for each in scores.values()] == [1] * 4


def test_the_command_shows_them(cli, tmp_path):
    (tmp_path / "ref").write_text("u1 Yes. It is Ann.\n")
    (tmp_path / "hyp").write_text("u1 Yes, it is Ann.\n")
    report = json.loads(cli("score", "ref", "hyp", "--json", cwd=tmp_path).stdout)
    assert report["wer"] == 0 and report["punctuation"]["capitals"]["f1"] == 0.8
    lines = cli("score", "ref", "hyp", cwd=tmp_path).stdout.splitlines()
    assert ["Sentence", "ends", "2", "1.000", "0.500", "0.667"] in map(str.split, lines)
