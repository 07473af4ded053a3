"""Each score and search against enumeration, on seeded small cases."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
import torch

import ctcasr
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import Frames
from ctcasr.heads import search
from ctcasr.heads.character_lm import CharacterLm
from ctcasr.heads.scorers import AttentionScorer, Beam, CtcPrefixScorer, LstmScorer, NgramScorer
from ctcasr.heads.search import HeadSearch, best_labels
from ctcasr.lm.load import load_lm
from ctcasr.models.attention import Attention
from ctcasr.models.character_lm import CharacterLstm
from ctcasr.models.transducer import Transducer
from ctcasr.search.options import DecodeOptions
from ctcasr.search.word_scores import WordScorer
from ctcasr.training import losses
from ctcasr.training.losses import head_loss

ALPHABET = Alphabet(("", " ", "a", "b"), 0)


def frames(seed, count, labels=3):
    return np.log(np.random.default_rng(seed).dirichlet([0.6] * labels, count))


def ctc_texts(log_probs):
    texts = defaultdict(float)
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(log_probs)):
        text = tuple(label for label, _ in itertools.groupby(path) if label)
        texts[text] += math.exp(log_probs[range(len(path)), path].sum())
    return texts


def walk(scorer, labels):
    """The score of each label, and then of the end."""
    rows, scores = scorer.start(), []
    for label in labels:
        scores.append(scorer.scores(rows)[0, label])
        rows = scorer.extend(rows, np.array([label]))
    return [*scores, scorer.scores(rows)[0, 0]]


def transducer_paths(log_probs, labels):
    """The log-probability of every way through a lattice of steps by places by labels."""
    moves = len(log_probs) - 1 + len(labels)
    totals = []
    for writes in itertools.combinations(range(moves), len(labels)):
        t = u = total = 0
        for move in range(moves + 1):
            total = total + log_probs[t, u, labels[u] if move in writes else 0]
            t, u = (t, u + 1) if move in writes else (t + 1, u)
        totals.append(total)
    return torch.stack(totals).logsumexp(0)


@pytest.mark.parametrize("seed", range(6))
def test_ctc_prefix_scores_equal_enumeration(seed):
    log_probs = frames(seed, 1 + seed)
    texts = ctc_texts(log_probs)
    for labels in itertools.product((1, 2), repeat=3):
        *steps, end = np.cumsum(walk(CtcPrefixScorer(log_probs), labels))
        for length, score in enumerate(steps, 1):
            expected = sum(p for text, p in texts.items() if text[:length] == labels[:length])
            assert math.exp(score) == pytest.approx(expected, rel=1e-9)
        assert math.exp(end) == pytest.approx(texts[labels], rel=1e-9)


def test_ctc_prefix_scores_stay_in_range_on_a_long_clip():
    log_probs, labels = frames(0, 1500, 29), np.random.default_rng(0).integers(1, 29, 3)
    spoken = np.repeat(np.tile(np.ravel([labels, [0, 0, 0]], "F"), 125), 2)
    log_probs = torch.from_numpy(log_probs + 6 * np.eye(29)[spoken]).log_softmax(1)
    text = np.tile(labels, 125)
    expected = -torch.nn.functional.ctc_loss(
        log_probs, torch.from_numpy(text), [1500], [375], reduction="sum"
    )
    assert sum(walk(CtcPrefixScorer(log_probs.numpy()), text)) == pytest.approx(float(expected), rel=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_transducer_loss_and_gradient_equal_enumeration(seed, monkeypatch):
    monkeypatch.setitem(losses._VALUES_AT_ONCE, "cpu", 20)
    torch.manual_seed(seed)
    steps, count = 1 + seed % 5, seed % 4
    heard, predicted = (torch.randn(rows, 5, dtype=float, requires_grad=True) for rows in (steps, count + 1))
    output, labels = torch.nn.Linear(5, 4, dtype=float), torch.randint(1, 4, (count,))
    inputs = (heard, predicted, *output.parameters())
    expected = -transducer_paths(output((heard[:, None] + predicted).tanh()).log_softmax(2), labels)
    actual = losses.transducer_loss(heard, predicted, output, labels)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        torch.autograd.grad(3 * actual, inputs), torch.autograd.grad(3 * expected, inputs)
    )


@pytest.mark.parametrize(
    "make", [lambda: Attention(6, 4, 8, True), lambda: Attention(6, 4, 8, False), lambda: Transducer(6, 4, 8)]
)
def test_a_clips_loss_does_not_depend_on_its_batch(make):
    torch.manual_seed(0)
    head, encoded, lengths, texts = make(), torch.randn(7, 3, 6), [7, 2, 4], [[2, 1, 3], [], [3] * 5]
    alone = [head_loss(head, encoded[:n, [at]], [n], [texts[at]], 0.1) for at, n in enumerate(lengths)]
    torch.testing.assert_close(head_loss(head, encoded, lengths, texts, 0.1), sum(alone))


@torch.no_grad()
def test_smoothing_is_cross_entropy_against_a_share_of_the_unigram():
    torch.manual_seed(0)
    head, encoded = Attention(6, 4, 8, True), torch.randn(5, 1, 6)
    head.unigram.copy_(torch.tensor([0.1, 0.2, 0.3, 0.4]))
    targets = 0.8 * torch.eye(4)[[2, 3, 0]] + 0.2 * head.unigram
    log_probs = head(encoded, [5], torch.tensor([[2, 3]]))[0]
    expected = torch.nn.functional.cross_entropy(log_probs, targets, reduction="sum")
    torch.testing.assert_close(head_loss(head, encoded, [5], [[2, 3]], 0.2), expected)


@pytest.fixture
def character_lm(tmp_path):
    torch.manual_seed(0)
    CharacterLstm(("", " ", "a", "b", "c"), 2, 8).write(tmp_path)
    return CharacterLm(tmp_path)


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_a_wide_joint_search_finds_the_best_text(seed, character_lm):
    torch.manual_seed(seed)
    head, encoded, log_probs = Attention(6, 4, 8, seed % 2), torch.randn(4, 6), frames(seed, 4, 4)

    def total(text, probability):
        before, after = torch.tensor([0, *text]), torch.tensor([*text, 0])[:, None]
        attention = head(encoded[:, None], [4], before[None, 1:])[0].gather(1, after).sum()
        lm = character_lm.network(before[:, None])[0][:, 0].gather(1, after).sum()
        return 0.7 * math.log(probability) + float(0.3 * attention + 0.2 * lm)

    expected = {text: total(text, p) for text, p in ctc_texts(log_probs).items()}
    scorers = (
        CtcPrefixScorer(log_probs),
        AttentionScorer(head, encoded.numpy()),
        LstmScorer(character_lm, ALPHABET),
    )
    labels, score = best_labels(Beam(list(zip((0.7, 0.3, 0.2), scorers, strict=True))), 500, 100, 4)
    assert tuple(labels) == max(expected, key=expected.get)
    assert score == pytest.approx(max(expected.values()), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_transducer_searches_equal_enumeration_and_plain_greedy(seed, monkeypatch):
    monkeypatch.setattr(search, "MOST_LABELS", 3)
    torch.manual_seed(seed)
    head, encoded, alphabet = Transducer(6, 3, 8), torch.randn(3, 6), Alphabet(("", "a", "b"), 0)
    head.output.weight *= 4
    head.output.bias[0] += 1  # keeps the best text within the three labels that are listed

    def lattice(text):
        heard, predicted = head(encoded[:, None], torch.tensor([text], dtype=torch.long))
        return head.output((heard[0, :, None] + predicted[0]).tanh()).log_softmax(2)

    both = Frames(np.zeros((6, 3), "f4"), encoded.numpy().repeat(2, 0))
    found = HeadSearch(alphabet, DecodeOptions(beam=1000, margin=30), head, 2).decode(both)
    texts = [text for length in range(4) for text in itertools.product((1, 2), repeat=length)]
    scores = {alphabet.decode(text): float(transducer_paths(lattice(text), text)) for text in texts}
    assert found.score == pytest.approx(scores[found.text], abs=1e-4) == max(scores.values())

    text = []
    for step in range(3):
        for _ in range(3):
            text += [label] if (label := int(lattice(text)[step, -1].argmax())) else []
    stream = HeadSearch(alphabet, DecodeOptions(greedy=True), head, 2).begin()
    for block in (both[:1], both[1:1], both[1:4], both[4:]):
        stream.feed(block)
    assert stream.finish().text == alphabet.decode(text)


def test_word_scores_add_up_to_the_ngram_models(tmp_path):
    ctcasr.build_lm([["ab ba", "ab a ba b", "ba ab ab"]], tmp_path / "lm.arpa")
    lm = load_lm(tmp_path / "lm.arpa")
    words = NgramScorer(WordScorer(ALPHABET, DecodeOptions(lm_weight=0.5, word_bonus=2.0), lm, None))
    expected = 0.5 * math.log(10) * lm.score("ba a ab") + 3 * 2.0
    assert sum(walk(words, ALPHABET.encode("ba a ab"))) == pytest.approx(expected, abs=1e-4)


def test_a_character_lm_scores_words_as_the_search_scores_letters(character_lm):
    texts = ["ab ba", "", "b" * 300 + " a"]
    upper = Alphabet(("", "B", " ", "A", ""), 0)
    expected = [sum(walk(LstmScorer(character_lm, upper), upper.encode(text))) for text in texts]
    assert math.log(10) * character_lm.score_batch(texts) == pytest.approx(expected, abs=1e-3)
    assert "é" not in character_lm and "CAB" in character_lm
    assert character_lm.word_scores("ab é ba")[[0, 2, 3]] == pytest.approx(character_lm.word_scores("ab ba"))
    with pytest.raises(ctcasr.CtcasrError, match="labels are characters"):
        LstmScorer(character_lm, Alphabet(("", " a", "b"), 0))
    with pytest.raises(ctcasr.CtcasrError, match="language"):
        LstmScorer(character_lm, Alphabet(("", " ", *"你好"), 0))


def test_a_character_lm_serves_a_model_whose_blank_is_last(character_lm):
    log_probs, options = frames(3, 12, 4).astype("f4"), DecodeOptions(beam=16, word_bonus=2.0)
    first = HeadSearch(ALPHABET, options, lm=character_lm).decode(log_probs)
    last = HeadSearch(Alphabet((" ", "A", "B", ""), 3), options, lm=character_lm).decode(
        log_probs[:, [1, 2, 3, 0]]
    )
    assert first.text and (last.text, last.score) == (first.text.upper(), pytest.approx(first.score))
