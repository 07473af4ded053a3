"""Granite's first half as a front end: the letter layout, the language test and the loaded model."""

import itertools

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import ctcasr
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.files import bundled
from ctcasr.models import blstm_model, front_ends, granite, tandem
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import GRANITE_STATES, Head, ModelConfig, Shape
from ctcasr.models.letter_layout import SLOTS_PER_FRAME, SYMBOLS, LetterLayout, Spike, find_spikes, in_symbols
from ctcasr.models.spoken_language import other_language
from ctcasr.models.store import write_model

PIECES = ("", " the", " bookkeeper", "ll", "l", " Café", ",", " 100%", "日本", " responsibility")


def best_text(slots):
    return "".join(SYMBOLS[symbol] for symbol, _ in itertools.groupby(slots.argmax(1)))


def certain(path):
    return np.array(path)[:, None], np.ones((len(path), 1), np.float32)


@pytest.mark.parametrize("seed", range(30))
def test_the_layout_of_a_certain_path_spells_its_ctc_text(seed):
    rng = np.random.default_rng(seed)
    path = [0] * 30 + rng.choice(len(PIECES), 12, p=[0.46] + [0.06] * 9).tolist() + [0] * (seed % 3 * 20)
    slots = LetterLayout(PIECES).lay_out(find_spikes(*certain(path)), len(path))
    assert best_text(slots) == in_symbols("".join(PIECES[piece] for piece, _ in itertools.groupby(path)))
    assert slots.shape == (SLOTS_PER_FRAME * len(path), len(SYMBOLS))


@pytest.mark.parametrize("seed", range(10))
def test_spikes_add_up_to_the_expected_number_of_occurrences(seed):
    probabilities = np.random.default_rng(seed).uniform(0.01, 0.3, 7)
    expected = sum(
        np.where(path, probabilities, 1 - probabilities).prod() * sum(on for on, _ in itertools.groupby(path))
        for path in itertools.product([0, 1], repeat=7)
    )
    spikes = find_spikes(np.ones((7, 1), int), probabilities[:, None])
    assert sum(spike.probability for spike in spikes) == pytest.approx(expected)


def test_a_spread_piece_is_one_spike_and_a_repeated_one_is_two():
    spikes = find_spikes(np.ones((5, 1), int), np.array([[0.5], [0.6], [0.01], [1.0], [0.0]]))
    assert spikes == [Spike(1, 1, pytest.approx(0.804)), Spike(3, 1, pytest.approx(0.99))]


def test_rivals_share_slots_from_their_frame_on():
    slots = LetterLayout(["", " at", " it"]).lay_out([Spike(2, 1, 0.6), Spike(2, 2, 0.3)], 5)
    found = {(slot, SYMBOLS[symbol]): slots[slot, symbol] for slot, symbol in np.argwhere(slots) if symbol}
    assert found == pytest.approx({(8, " "): 0.9, (9, "a"): 0.6, (9, "i"): 0.3, (10, "t"): 0.9})
    np.testing.assert_allclose(slots.sum(1), 1, rtol=1e-6)


@pytest.mark.parametrize("frames", [0, 1, 5])
def test_more_letters_than_slots_still_give_probabilities(frames):
    spikes = [Spike(frame, piece, 0.9) for frame in range(frames) for piece in (2, 9)]
    slots = LetterLayout(PIECES).lay_out(spikes, frames)
    np.testing.assert_allclose(slots.sum(1), np.ones(SLOTS_PER_FRAME * frames), rtol=1e-6)


@pytest.mark.parametrize("language", granite.GRANITE.languages)
def test_pieces_drawn_from_a_language_are_told_apart(language):
    table = load_file(bundled("lm") / "pieces.safetensors")[language].astype(float)
    chances = np.exp(table) * (table < 0)
    pieces = np.random.default_rng(0).choice(len(table), 30, p=chances / chances.sum())
    assert other_language(pieces, np.full(30, 0.95)) == (None if language == "en" else language)
    assert other_language(pieces, np.full(30, 0.4)) == "und"
    assert other_language(np.zeros(30, int), np.full(30, 0.4)) is None


@pytest.fixture
def made_up_granite(tmp_path, monkeypatch):
    def lower(samples):
        rng, frames = np.random.default_rng(0), len(samples) // granite.FRAME_SAMPLES
        states = rng.standard_normal((frames, GRANITE_STATES), np.float32)
        return granite.Middle(states, *certain(rng.integers(1, 8, frames) * (np.arange(frames) % 4 == 0)))

    monkeypatch.setenv("CTCASR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(granite, "lower_half", lambda device: lower)
    for module in (blstm_model, front_ends):
        monkeypatch.setattr(module, "piece_alphabet", lambda: Alphabet(PIECES, 0))


@pytest.mark.parametrize("head", [None, Head("transducer", 8)])
def test_a_loaded_model_equals_its_blstm_on_the_training_frames(made_up_granite, tmp_path, warnings, head):
    torch.manual_seed(0)
    config = ModelConfig(tandem.FRONT_END, Shape(1, 16, 1, SLOTS_PER_FRAME), SYMBOLS, head=head)
    blstm, samples = Blstm(config), np.zeros(32000, np.float32)
    write_model(tmp_path / "model", config, blstm)
    encoded = blstm(torch.from_numpy(front_ends.load_front_end(config.front_end)(samples))[:, None])
    frames = ctcasr.load_model(tmp_path / "model").frames(samples)
    np.testing.assert_allclose(
        frames.log_probs, blstm.logits(encoded).log_softmax(2)[:, 0].detach(), atol=0.05
    )
    assert not warnings and (frames.encoded is None) == (head is None)
    if head:
        np.testing.assert_allclose(frames.encoded, encoded[:, 0].detach().repeat_interleave(4, 0), atol=0.05)
