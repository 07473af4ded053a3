"""What a run may replace, and when it may use what an earlier run left."""

import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import ctcasr
from ctcasr.core.types import Transcript, Utterance, Word
from ctcasr.models.config import ModelConfig
from ctcasr.training import checkpoint
from ctcasr.training.examples import Plan
from ctcasr.training.features import FeatureStore
from ctcasr.training.selection import Skips
from ctcasr.training.settings import PRESETS
from ctcasr.training.teacher import LABELS_FILE, Teacher, model_labels


def write_noise(path, seed):
    """Every seed gives a file of the same size and date."""
    soundfile.write(path, np.random.default_rng(seed).uniform(-1, 1, (48000, 2)), 16000)
    os.utime(path, (0, 0))
    return path


def teacher(text, fingerprint):
    return Teacher("t", fingerprint, lambda: lambda samples: Transcript("", (Word(text, 0, 1, 1.0),), 1))


@pytest.mark.parametrize("name", [*checkpoint.RUN_FILES, checkpoint.CHECKPOINT_FILE, LABELS_FILE])
def test_a_users_file_is_never_replaced(name, tmp_path, make_corpus, tiny):
    data, folder = make_corpus(clips=2), tmp_path / "out"
    (data / "text").unlink()
    folder.mkdir()
    (folder / name).write_text('{"mine": 1}\n')
    with pytest.raises(ctcasr.CtcasrError, match=name):
        ctcasr.train(data, output=folder, teacher="blstm-mel", **tiny)
    assert (folder / name).read_text() == '{"mine": 1}\n'


def test_a_run_goes_on_only_with_its_own_settings_and_clips(tmp_path, make_corpus, tiny):
    data, folder = make_corpus(clips=6), tmp_path / "model"
    first = ctcasr.train(data, output=folder, epochs=1, **tiny)
    before = (folder / "model.safetensors").read_bytes()
    moved = shutil.copytree(data, tmp_path / "elsewhere/data", copy_function=shutil.copy)
    assert ctcasr.train(moved, output=folder, epochs=1, **tiny) == first
    with pytest.raises(ctcasr.CtcasrError, match="holds a run with `seed=0`"):
        ctcasr.train(data, output=folder, seed=1, **tiny)
    write_noise(moved / "data0.wav", 0)
    with pytest.raises(ctcasr.CtcasrError, match="other clips"):
        ctcasr.train(moved, output=folder, **tiny)
    records = [{"audio_filepath": str(clip.audio), "text": clip.text} for clip in ctcasr.read_corpus(data)]
    (folder / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    with pytest.raises(ctcasr.CtcasrError, match="one of the inputs"):
        ctcasr.train(folder / "log.jsonl", output=folder, **tiny)
    assert (folder / "model.safetensors").read_bytes() == before


def test_two_runs_cannot_share_a_folder(tmp_path, make_corpus, tiny):
    data, folder = make_corpus(clips=2), tmp_path / "model"
    with checkpoint.claim_folder(folder, ()):
        with pytest.raises(ctcasr.CtcasrError, match="Another run is using"):
            ctcasr.train(data, output=folder, **tiny)
        with pytest.raises(ctcasr.CtcasrError, match="Another run is using"):
            ctcasr.train_lm([["a b"]], folder)
    assert not folder.exists()


def test_features_follow_a_replaced_recording_and_scratch_files_go(tmp_path):
    for number in range(256):
        scratch = tmp_path / f"features/{number:02x}/.ctcasr-partial-killed.safetensors"
        scratch.parent.mkdir(parents=True)
        scratch.touch()
        os.utime(scratch, (0, 0))
    store = FeatureStore(ModelConfig(*PRESETS["mel"], ()), tmp_path / "features", "cpu", 1)
    plans = ([Plan((Utterance("a", write_noise(tmp_path / "a.wav", seed), "a"),))] for seed in (0, 1, 0))
    first, second, again = [store.examples(each, Skips())[0] for each in plans]
    assert not np.allclose(first.frames(), second.frames()) and again.path == first.path
    assert not list(first.path.parent.glob(".ctcasr-partial-*"))


def test_labels_follow_the_recording_and_the_teacher(tmp_path):
    clip, path = Utterance("a", write_noise(tmp_path / "a.wav", 0)), tmp_path / LABELS_FILE

    def text_from(teacher):
        (label,) = model_labels([clip], teacher, path, 1)
        assert [each.text for each in ctcasr.read_corpus(path)] == [label.text]
        return label.text

    assert text_from(teacher("one", "v1")) == "one"
    with path.open("a") as file:
        file.write('{"audio_filepath": "/cut/short/by/a/ki')
    assert text_from(teacher("not asked", "v1")) == "one"
    assert text_from(teacher("two", "v2")) == "two"
    assert text_from(teacher("not asked, since the run has begun", None)) == "two"
    write_noise(clip.audio, 1)
    assert text_from(teacher("three", "v2")) == "three"


def test_the_label_file_is_a_manifest_of_the_parts_that_were_heard(tmp_path):
    whole = Utterance("a", write_noise(tmp_path / "call.wav", 0))
    parts = [(0.0, None, None), (0.5, 1.7, 0), (1.25, None, 1)]
    clips = [replace(whole, start=start, end=end, channel=channel) for start, end, channel in parts]
    model_labels(clips, teacher("word", "v1"), tmp_path / LABELS_FILE, 2)
    assert [(u.start, u.end, u.channel) for u in ctcasr.read_corpus(tmp_path / LABELS_FILE)] == parts
