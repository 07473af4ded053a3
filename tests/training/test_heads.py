"""Both heads and the character LSTM, from training to text, on the toy language of tones."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import ctcasr
from ctcasr.models.config import ModelConfig
from ctcasr.training import checkpoint

SENTENCES = ["ab cad", "dab ab cad", "cad bc", "bc dab ab"] * 60


@pytest.mark.parametrize("objective", ["hybrid", "transducer"])
def test_a_head_learns_transcribes_and_streams(objective, tmp_path, make_corpus, tiny):
    data, dev = make_corpus(clips=60), make_corpus("dev", 8, seed=1)
    common = {"dev": dev, "augment": 0, "views": 1, "batch_seconds": 5, "threads": 1}
    first = ctcasr.train(data, output=tmp_path / "ctc", epochs=4, learning_rate=0.02, **tiny | common)
    common |= {"objective": objective, "learning_rate": 0.002}
    model = ctcasr.train(data, init=first.folder, output=tmp_path / "head", epochs=5, **common).folder
    clips = ctcasr.read_corpus(dev)
    said = [clip.text for clip in clips]
    ctcasr.train_lm([said * 20], tmp_path / "lstm", cells=16, steps=10, threads=1)
    ctcasr.build_lm([said], tmp_path / "lm.arpa")
    for options in (
        {},
        {"greedy": True},
        {"ctc_weight": 1},
        {"lm": tmp_path / "lm.arpa"},
        {"lm": tmp_path / "lstm"},
        {"lm": tmp_path / "lstm", "ctc_weight": 1},
    ):
        heard = [each.text for each in ctcasr.Recognizer(model, **options).transcribe_all(clips)]
        assert ctcasr.score(said, heard).cer < 0.2, options

    recognizer = ctcasr.Recognizer(model)
    assert recognizer.transcribe(np.zeros(160_000, np.float32)).text == ""
    assert recognizer.model.log_probs(np.zeros(1600)).shape[1] == len(recognizer.model.alphabet)
    assert len(next(recognizer.nbest_all(clips[:1], 3)).entries) == 3
    samples = [soundfile.read(clip.audio, dtype="float32")[0] for clip in clips]
    hiss = np.random.default_rng(0).normal(0, 0.01, 32_000).astype(np.float32)
    paused = np.concatenate([part for each in samples for part in (each, hiss)])
    assert ctcasr.score([" ".join(said)], [recognizer.transcribe(paused).text]).cer < 0.3
    alone = ctcasr.Recognizer(model, ctc_weight=0).transcribe(paused)
    assert 0 < len(alone.text) < 3 * len(" ".join(said))
    for audio in (paused, np.concatenate(samples * 2)):
        live = recognizer.stream(context=1.0, look_ahead=0.5)
        words = [word for each in live.feed(audio) + live.finish() if each.final for word in each.words]
        expected = "".join(said * (1 if audio is paused else 2)).replace(" ", "")
        assert ctcasr.score([expected], ["".join(word.word for word in words)]).cer < 0.35
        assert all(a.end <= b.start for a, b in zip(words, words[1:], strict=False))
    assert list(ctcasr.evaluate(dev, model=model, lm=tmp_path / "lm.arpa").rows.values())[-1].score.cer < 0.2

    more = make_corpus("more", 8, letters="abcde")
    grown = ctcasr.train(more, init=model, output=tmp_path / "grown", epochs=0.01, **common)
    assert ModelConfig.read(grown.folder).labels[-1] == "e" and grown.cer < 0.3
    with pytest.raises(ctcasr.CtcasrError, match="CTC head only"):
        ctcasr.Recognizer(first.folder, ctc_weight=0.5)


def test_lm_train_serves_eval_and_rescore(tmp_path, cli):
    (tmp_path / "text.txt").write_text("\n".join(SENTENCES))
    trained = cli(
        "lm",
        "train",
        "text.txt",
        "-o",
        "lstm",
        "--cells=24",
        "--steps=80",
        "--learning-rate=0.03",
        cwd=tmp_path,
    )
    assert trained.returncode == 0, trained.stderr
    result = json.loads(cli("lm", "eval", "lstm", "text.txt", "--json", cwd=tmp_path).stdout)
    assert result["perplexity"] < 3 and result["unknown_words"] == 0
    lists = {"u": [("DBA AB ACD", -1.0), ("DAB AB CAD", -1.2), ("dab ab ¿x", -1.2)]}
    assert ctcasr.rescore(lists, None, lm=tmp_path / "lstm").texts == {"u": "DAB AB CAD"}
    with pytest.raises(ctcasr.CtcasrError, match="needs an ARPA file"):
        ctcasr.Decoder(["", "a"], lm=tmp_path / "lstm")


def test_lm_train_goes_on_after_a_stop_and_replaces_nothing(tmp_path, monkeypatch):
    settings = {"cells": 8, "steps": 30, "threads": 1}
    ctcasr.train_lm([SENTENCES], tmp_path / "straight", **settings)
    write = checkpoint.write_checkpoint

    def stopping(folder, state, tensors):
        if state.step == 20:
            raise KeyboardInterrupt
        write(folder, state, tensors)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "write_checkpoint", stopping)
        ctcasr.train_lm([SENTENCES], tmp_path / "stopped", **settings)
    ctcasr.train_lm([SENTENCES], tmp_path / "stopped", **settings)
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("stopped", "straight")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    with pytest.raises(ctcasr.CtcasrError, match="other clips or texts"):
        ctcasr.train_lm([["ab"]], tmp_path / "straight", **settings)
    (tmp_path / "straight" / checkpoint.CHECKPOINT_FILE).unlink()
    with pytest.raises(ctcasr.CtcasrError, match="would replace"):
        ctcasr.train_lm([SENTENCES], tmp_path / "straight", **settings)


def test_the_recipe_goes_from_kaldi_directories_to_a_score(tmp_path, make_corpus):
    folders = []
    for seed, name in enumerate(["train", "dev", "test"]):
        clips = ctcasr.read_corpus(make_corpus(name, 8 if seed == 0 else 2, seed=seed))
        folders.append(folder := tmp_path / "kaldi" / name)
        folder.mkdir(parents=True)
        (folder / "wav.scp").write_text("".join(f"{clip.id} {clip.audio}\n" for clip in clips))
        (folder / "text").write_text("".join(f"{clip.id} {clip.text}\n" for clip in clips))
    options = ["--preset=pyramid", "--pitch", "--attention=dot", "--layers=2", "--cells=16", "--epochs=0.5"]
    command = [Path(__file__).parents[2] / "recipes/kaldi/run.sh", *folders, tmp_path / "work", *options]
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0 and "WER" in done.stdout, done.stderr
    assert ModelConfig.read(tmp_path / "work/model").head.kind == "dot"
    assert [line.split()[0] for line in (tmp_path / "work/hypotheses.txt").open()] == ["test0", "test1"]
