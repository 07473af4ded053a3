"""Rescoring with models that write capitals, punctuation and digits."""

import itertools
import math
import string
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from ctcasr.api.rescore import make_rescorer
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.nbest import Entry, NBest
from ctcasr.rescoring.spelling import make_speller

CHARACTERS = ["", " ", *string.ascii_letters, *string.digits, *"'.,?-:$%\""]
WORDS = ["the", "The", "door", "cost", "well", "known", "Mr", "mister", "Ma", "ma", "I", "i", "at", "dog"]
PIECES = [*CHARACTERS, *(f" {word}" for word in WORDS), "known", "rilla", "Well", " $", ' "']
SAID = {
    "characters": list('"Well-known Mr. Marilla, the door cost $12 at 10:30.'),
    "pieces": [
        *[' "', "Well", "-", "known", " Mr", ".", " Ma", "rilla", ",", " the", " door", " cost"],
        *[" $", "1", "2", " at", " ", "1", "0", ":", "3", "0", "."],
    ],
}


def frames_of(labels, said):
    """Each label for one frame, with a blank after it. Every other label has a chance of about 1e-6."""
    path = [number for label in said for number in (labels.index(label), 0)]
    logits = 14.0 * np.eye(len(labels))[path]
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


@pytest.fixture(params=SAID)
def heard(request):
    labels = CHARACTERS if request.param == "characters" else PIECES
    return Alphabet(tuple(labels), 0), frames_of(labels, SAID[request.param])


def test_case_punctuation_and_digits_do_not_change_the_score(heard):
    alphabet, frames = heard
    score = make_speller(alphabet).scorer(frames)
    same = [
        "WELL KNOWN MISTER MARILLA THE DOOR COST TWELVE DOLLARS AT TEN THIRTY",
        "well-known mr marilla the door cost $12 at 10:30",
        "Well known, Mr. Marilla! The door cost 12 dollars at ten thirty?",
    ]
    scores = score(same)
    assert scores[0] == scores[1] == scores[2] == pytest.approx(0, abs=0.05)
    wrong = score(
        [same[0].replace(*pair) for pair in [("TWELVE", "THIRTEEN"), ("DOOR", "DOG"), ("MISTER ", "")]]
    )
    assert wrong.max() < -10
    assert wrong[0] == pytest.approx(-14, abs=1.5), "a number that was not heard is one digit off"


def test_the_score_is_the_sum_over_all_ways_of_writing():
    labels = ("", "a", "A", "b", ".")
    logits = np.random.default_rng(0).normal(size=(5, len(labels)))
    frames = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    totals = Counter()
    for path in itertools.product(range(len(labels)), repeat=len(frames)):
        letters = [labels[label].lower().strip(".") for label in path]
        text = "".join(letter for letter, _ in itertools.groupby(letters))
        totals[text] += math.exp(frames[range(len(frames)), path].sum())
    scores = make_speller(Alphabet(labels, 0)).scorer(frames)([f"{text.upper()}." for text in totals])
    assert np.exp(scores) == pytest.approx(list(totals.values()))


def test_no_frames_fit_only_the_empty_text(heard):
    alphabet, frames = heard
    assert make_speller(alphabet).scorer(frames[:0])(["", "<unk>", "two"]).tolist() == [0, 0, -math.inf]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [("THE DOG COST TEN", "THE DOOR COST TWELVE"), ("The dog cost 10.", "The door cost 12.")],
)
def test_own_hypotheses_take_the_style_of_the_list(listed, expected):
    model = SimpleNamespace(alphabet=Alphabet(tuple(CHARACTERS), 0))
    nbest = NBest("u", [Entry(listed, -1.0)])
    rescorer, _ = make_rescorer("table", [nbest], model, None, add_own=True)
    assert (
        rescorer.score(nbest, frames_of(CHARACTERS, "The door cost 12.")).best(rescorer.weights) == expected
    )
