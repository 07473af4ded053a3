"""Files that earlier releases wrote must open whole. `make.py` made them and the expected values."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ctcasr
from ctcasr.formats.nbest_reader import read_nbest
from ctcasr.training import migration
from ctcasr.training.settings import PRESETS, Settings

make = SimpleNamespace(**runpy.run_path(Path(__file__).with_name("make.py")))
RELEASES = ["0.1.0", "0.2.0", "0.3.0", "0.4.0"]


@pytest.fixture(params=RELEASES)
def expected(request, tmp_path, monkeypatch):
    """Work in a copy of a release's files, which the checkpoints take for the folder they were made in."""
    shutil.copytree(make.HERE / request.param, tmp_path, dirs_exist_ok=True)
    make.copy_corpus(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CTCASR_BACKEND", "torch")
    monkeypatch.setattr(
        migration, "_full_path", lambda clip: (make.WORK / "corpus" / clip.audio.name).as_posix()
    )
    return json.loads(Path("expected.json").read_text())


def losses(folder):
    return [json.loads(line)["loss"] for line in (folder / "log.jsonl").read_text().splitlines()]


def test_a_model_gives_the_same_probabilities(expected):
    samples = np.sin(np.arange(3200) * 2 * np.pi / 20, dtype=np.float32)
    np.testing.assert_allclose(
        ctcasr.load_model("model").log_probs(samples), expected["log_probs"], atol=0.05
    )


def test_a_run_that_stopped_in_its_first_epoch_goes_on(expected):
    with pytest.raises(ctcasr.CtcasrError, match="other clips"):
        ctcasr.train("corpus/dev.jsonl", output="first-epoch", **make.NEW_RUN)
    folder = ctcasr.train("corpus/train.jsonl", output="first-epoch", **make.NEW_RUN).folder
    assert losses(folder)[0] == pytest.approx(expected["first-epoch"], rel=0.01)


def test_fine_tuning_goes_on_without_its_initial_model_and_teacher(expected):
    labels = Path("fine-tuning/model-labelled.jsonl")
    texts = [json.loads(line)["text"] for line in labels.read_text().splitlines()]
    shutil.rmtree("model")
    run = ctcasr.train(
        "corpus/train.jsonl", "corpus/untranscribed.jsonl", output="fine-tuning", **make.FINE_TUNING
    )
    assert losses(run.folder)[-1] == pytest.approx(expected["fine-tuning"], rel=0.02)
    labelled = [(clip.start, clip.end, clip.text) for clip in ctcasr.read_corpus(labels)]
    assert labelled == [(start, start + 1, text) for start, text in enumerate(texts, 9)]


@pytest.mark.parametrize("expected", RELEASES[1:], indirect=True)
def test_a_character_lm_scores_the_same_and_goes_on(expected):
    perplexity = ctcasr.evaluate_lm("lstm", "corpus/text.txt").perplexity
    assert perplexity == pytest.approx(expected["perplexity"], rel=1e-3)
    assert ctcasr.train_lm("corpus/text.txt", "lstm", **make.CHARACTER_LM) == pytest.approx(
        expected["bits"], rel=0.01
    )


def test_tuned_weights_are_used(expected):
    (record,) = json.loads(Path("tuned.json").read_text())["tuned"]
    shutil.copy("corpus/lm.arpa", "lm.arpa")
    shutil.copy("tuned.json", "ctcasr-tuned.json")  # It must be newer than the model and the LM.
    options = ctcasr.Recognizer("model", lm="lm.arpa").decoder.options
    assert {name: getattr(options, name) for name in record["weights"]} == record["weights"]


def test_nbest_lists_keep_their_texts_scores_and_times(expected):
    rows = [line.split("\t") for line in Path("nbest.txt").read_text().splitlines() if line.count("\t") == 4]
    written = [(row[4], *map(float, row[1:4])) for row in rows if row[0] != "total"]
    lists = read_nbest(Path("nbest.txt")).lists
    assert [(each.id, each.audio.start, each.audio.end) for each in lists] == [
        (f"s{n}", n, n + 1) for n in (6, 7, 8)
    ]
    assert [(e.text, e.acoustic, e.lm, e.bonus) for each in lists for e in each.entries] == written


def test_an_old_run_goes_on_ignoring_a_duration_without_an_offset(tmp_path):
    line = {"audio_filepath": str(make.HERE / "corpus/tones.wav"), "duration": 2, "text": "a"}
    (path := tmp_path / "list.jsonl").write_text(f"{json.dumps(line)}\n{json.dumps(line | {'offset': 3})}\n")
    assert [clip.end for clip in migration.as_first_read(path, ctcasr.read_corpus(path))] == [None, 5]


@pytest.mark.parametrize("settings", [{}, {"preset": "blstm"}, {"init": "blstm"}])
def test_blstm_meant_the_full_rate_network_before_checkpoints_described_theirs(settings, tmp_path):
    config = migration.run_config(Settings(output=tmp_path, **settings), set("ab é"))
    assert (config.front_end, config.shape) == PRESETS["full-rate"]
    assert "".join(config.labels) == (" 'abcdefghijklmnopqrstuvwxyzé" if "init" in settings else " abé")
