"""Fine-tuning keeps what a model knew: its other words, and its capitals and punctuation."""

import shutil
from dataclasses import replace

import pytest
import soundfile
import torch
from safetensors.torch import load_file

import ctcasr
from ctcasr.models.config import ModelConfig
from ctcasr.models.store import write_model
from ctcasr.training import checkpoint, trainer
from ctcasr.training.run import InitialModel, first_network

QUICK = {"views": 1, "augment": 0, "batch_seconds": 5, "learning_rate": 0.02, "threads": 1}


@pytest.fixture
def general(tmp_path, make_corpus, tiny, monkeypatch):
    """A model of the whole toy language, trained on the corpus `data`."""
    monkeypatch.setenv("CTCASR_BACKEND", "torch")
    return ctcasr.train(make_corpus(clips=40), output=tmp_path / "general", epochs=8, **tiny | QUICK).folder


def written(text):
    """A style that a tiny network can learn: one letter is a capital, and each word is a sentence."""
    return text.replace("b", "B").replace(" ", ". ")


def greedy_texts(folder, clips):
    model = ctcasr.load_model(folder)
    decoder = ctcasr.Decoder(model.alphabet, greedy=True)
    return [decoder.decode(model.log_probs(soundfile.read(clip.audio)[0])).text for clip in clips]


def test_a_narrow_domain_costs_nothing_by_default_and_a_warning_otherwise(
    general, tmp_path, make_corpus, warnings, monkeypatch
):
    narrow = make_corpus("narrow", 40, letters="ab", seed=1, style=lambda text: text.replace("b", "e"))
    options = QUICK | {"init": general, "ordinary": make_corpus("ordinary", 60, seed=2), "epochs": 3}
    forgetful = ctcasr.train(narrow, output=tmp_path / "forgetful", keep=False, **options)
    assert forgetful.wer < forgetful.wer_before / 2
    assert forgetful.ordinary_wer > forgetful.ordinary_wer_before + 0.3
    assert "Ordinary speech has suffered" in warnings.pop()

    kept = ctcasr.train(narrow, output=tmp_path / "kept", **options)
    assert kept.ordinary_wer < kept.ordinary_wer_before + 0.1 and not warnings

    learn = trainer.Trainer._learn

    def stopping(self, *arguments):
        if self.state.step == self.epoch_steps + 2:
            raise KeyboardInterrupt
        return learn(self, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "_learn", stopping)
        ctcasr.train(narrow, output=tmp_path / "stopped", **options)
    shutil.rmtree(general)
    ctcasr.train(narrow, output=tmp_path / "stopped", **options)
    for name in (checkpoint.CHECKPOINT_FILE, "model.safetensors"):
        torch.testing.assert_close(
            *(load_file(tmp_path / run / name) for run in ("stopped", "kept")), rtol=0, atol=0
        )


def test_the_style_of_the_transcripts_changes_neither_kind_of_model(general, tmp_path, make_corpus):
    styled, shouted = (
        make_corpus("styled", 40, seed=1, style=written),
        make_corpus("caps", seed=2, style=str.upper),
    )
    plain = ctcasr.train(styled, init=general, output=tmp_path / "plain", epochs=0.1, **QUICK)
    assert ModelConfig.read(plain.folder).labels == ("", " ", *"abcd")

    initial = InitialModel.read(str(general))
    config = replace(initial.config, labels=(*initial.config.labels, *"B."))
    write_model(tmp_path / "grown", config, first_network(config, [], 0, initial))
    writer = ctcasr.train(styled, init=tmp_path / "grown", output=tmp_path / "writer", epochs=8, **QUICK)
    tuned = ctcasr.train(
        shouted, init=writer.folder, output=tmp_path / "tuned", epochs=2, **QUICK | {"learning_rate": 0.003}
    )
    assert ModelConfig.read(tuned.folder).labels == config.labels
    clips = ctcasr.read_corpus(make_corpus("unseen", 10, seed=3, style=written))
    heard = greedy_texts(tuned.folder, clips)
    assert ctcasr.score([clip.text for clip in clips], heard, normalize="none").cer < 0.1, heard
