import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

import ctcasr
from ctcasr.models.config import ModelConfig
from ctcasr.training import checkpoint, trainer


def weights(folder):
    return load_file(folder / checkpoint.CHECKPOINT_FILE)


def log(folder):
    return [json.loads(line) | {"seconds": 0} for line in (folder / "log.jsonl").read_text().splitlines()]


def test_bare_command_learns_chinese_characters_end_to_end(tmp_path, cli, make_corpus, tiny):
    make_corpus(letters="你好世界", spaced=False, clips=40)
    unseen = make_corpus("unseen", letters="你好世界", spaced=False, clips=8, seed=1)
    settings = tiny | {"epochs": 10, "learning_rate": 0.02, "augment": 0}
    (tmp_path / "ctcasr.toml").write_text(
        "".join(f"{key} = {json.dumps(v)}\n" for key, v in settings.items())
    )
    trained = cli("train", cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    assert "Set aside 3 clips" in trained.stderr and "Epoch 10 of 10" in trained.stderr
    assert (tmp_path / "model/curves.png").read_bytes().startswith(b"\x89PNG")
    assert cli("transcribe", unseen, "--model", "model", "-o", "hyp.txt", cwd=tmp_path).returncode == 0
    assert json.loads(cli("score", unseen / "text", tmp_path / "hyp.txt", "--json").stdout)["cer"] < 0.15


@pytest.mark.parametrize("stopped_in", ["step", "checkpoint"])
def test_a_stopped_run_goes_on_as_if_it_had_not_been(tmp_path, make_corpus, tiny, monkeypatch, stopped_in):
    data, settings = make_corpus(), tiny | {"epochs": 2}
    ctcasr.train(data, output=tmp_path / "straight", **settings)
    owner, name = (trainer.Trainer, "_learn") if stopped_in == "step" else (checkpoint, "save")
    real, calls = getattr(owner, name), iter(range(1000))

    def stopping(*arguments):
        result = real(*arguments)
        if next(calls) == 13:
            raise KeyboardInterrupt
        return result

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(owner, name, stopping)
    with pytest.raises(KeyboardInterrupt):
        ctcasr.train(data, output=tmp_path / "stopped", **settings)
    assert checkpoint.read_state(tmp_path / "stopped").step > 10
    ctcasr.train(data, output=tmp_path / "stopped", **settings)
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "straight"), rtol=0, atol=0)
    assert log(tmp_path / "stopped") == log(tmp_path / "straight")


@pytest.mark.parametrize("objective", ["ctc", "transducer"])
def test_two_processes_make_the_same_update_as_one(objective, tmp_path, make_corpus, tiny):
    data, settings = make_corpus(), tiny | {"epochs": 0.01, "batch_seconds": 12, "objective": objective}
    ctcasr.train(data, output=tmp_path / "one", **settings)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [
        *torchrun,
        "--nproc-per-node=2",
        "-m",
        "ctcasr",
        "train",
        data,
        "-o",
        tmp_path / "two",
        *options,
    ]
    subprocess.run(command, check=True, timeout=600)
    one, two = weights(tmp_path / "one"), weights(tmp_path / "two")
    gradients = [name for name in one if name.endswith(".mean")]
    assert len(gradients) > 10
    for name in gradients:  # the margin allows for bfloat16
        assert (one[name] - two[name]).norm() < 0.02 * one[name].norm(), name


def test_unusable_clips_are_counted_and_the_rest_learnt(tmp_path, make_corpus, tiny, warnings):
    data = make_corpus()
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, 16000 * 40)
    for name, samples in {
        "long": noise,
        "short": noise[:160],
        "dense": noise[:2000],
        "mute": noise[:9000],
    }.items():
        soundfile.write(data / f"{name}.wav", samples, 16000)
    (data / "broken.wav").write_text("not audio")
    with (data / "text").open("a") as text:
        text.write("long ab\nshort ab\ndense abba dd\nbroken ab\n")
    model = ctcasr.train(data, dev=make_corpus("dev", 3), output=tmp_path / "model", epochs=1, **tiny)
    report = "\n".join(warnings)
    for line in (
        "long: longer than",
        "short: shorter",
        "dense: the transcript",
        "broken: the audio",
        "mute: no ",
    ):
        assert f"Skipped 1 clip, such as {line}" in report
    assert all(tensor.isfinite().all() for tensor in weights(model.folder).values())


def test_weight_decay_shrinks_the_weights_and_entropy_raises_the_doubt(tmp_path, make_corpus, tiny):
    data = make_corpus()

    def trained(name, **given):
        folder = ctcasr.train(
            data, output=tmp_path / name, epochs=4, learning_rate=0.02, **tiny, **given
        ).folder
        frames = ctcasr.load_model(folder).log_probs(soundfile.read(data / "data0.wav")[0])
        return weights(folder)["project.weight"].norm(), -(np.exp(frames) * frames).sum(1).mean()

    size, doubt = trained("plain")
    assert trained("decayed", weight_decay=5)[0] < 0.7 * size
    assert trained("doubting", entropy=0.5)[1] > 1.2 * doubt


def test_a_trained_model_teaches_grows_and_trains_on_errors(tmp_path, make_corpus, tiny, warnings):
    data, dev = make_corpus(clips=40), make_corpus("dev", 8, seed=1)
    first = ctcasr.train(
        data, dev=dev, output=tmp_path / "a", epochs=8, learning_rate=0.02, augment=0, **tiny
    )
    assert first.cer < 0.15
    common = {"dev": dev, "init": first.folder, "epochs": 1, "views": 1, "augment": 0, "threads": 1}

    silent = make_corpus("unlabelled", 6, seed=2)
    truth = {clip.audio.name: clip.text for clip in ctcasr.read_corpus(silent)}
    (silent / "text").unlink()
    ctcasr.train(silent, teacher=first.folder, min_confidence=0.2, output=tmp_path / "b", **common)
    labels = ctcasr.read_corpus(tmp_path / "b/model-labelled.jsonl")
    assert ctcasr.score([truth[clip.audio.name] for clip in labels], [clip.text for clip in labels]).cer < 0.2
    untrained = ctcasr.train(data, dev=dev, output=tmp_path / "untrained", epochs=0.01, **tiny)
    with pytest.raises(ctcasr.CtcasrError, match="confidence is below 0.9"):
        ctcasr.train(silent, teacher=str(untrained.folder), output=tmp_path / "c", **common)

    grown = ctcasr.train(make_corpus("more", 8, letters="ABCDÉ"), output=tmp_path / "d", **common)
    assert ModelConfig.read(grown.folder).labels == ("", " ", *"abcdé")
    assert grown.cer < 0.25
    assert ctcasr.train(data, objective="wer", output=tmp_path / "e", **common).cer < 0.15
