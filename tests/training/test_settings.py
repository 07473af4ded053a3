import dataclasses
import inspect
import random
from contextlib import suppress
from pathlib import Path

import pytest

from ctcasr import CtcasrError
from ctcasr.cli.train import train
from ctcasr.core.files import bundled
from ctcasr.models.config import ModelConfig
from ctcasr.training.settings import Settings, TrainOptions

CLEAN = 'corpora = ["a", "b"]\nbatch_seconds = 30\npreset = "mel"\n'


def read(tmp_path, text, **given):
    (tmp_path / "ctcasr.toml").write_bytes(text.encode())
    return Settings.gather(tmp_path / "ctcasr.toml", given)


def test_the_file_and_the_command_have_the_same_settings():
    names = {field.name for field in dataclasses.fields(Settings)}
    assert set(inspect.signature(train).parameters) == names | {"config"}
    assert TrainOptions.__optional_keys__ == names - {"corpora"}


def test_the_command_passes_on_every_option(monkeypatch):
    calls, names = [], set(inspect.signature(train).parameters) - {"corpora"}
    monkeypatch.setattr("ctcasr.api.train.train", lambda *corpora, **options: calls.append(options))
    train(**{name: name for name in names})
    assert calls == [{name: name for name in names}]


@pytest.mark.parametrize("model", sorted(path.parent for path in bundled("models").glob("*/config.json")))
def test_a_preset_is_the_network_of_the_model_with_its_name(model):
    config = ModelConfig.read(model)
    assert Settings(preset=model.name).network() == (config.front_end, config.shape)


def test_a_folder_does_not_take_the_place_of_a_named_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("blstm").mkdir()
    given = ["blstm", "./blstm", Path("blstm")]
    assert [Settings.gather(None, {"init": each}).init for each in given] == ["blstm", "./blstm", "./blstm"]


def test_options_win_and_paths_are_relative_to_the_file(tmp_path):
    settings = read(tmp_path, CLEAN, batch_seconds=10, seed=None)
    assert settings == Settings((tmp_path / "a", tmp_path / "b"), preset="mel", batch_seconds=10)
    assert Settings.gather(None, {"dev": "x"}).dev == (Path("x"),)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("batch_seconds", "Batch-Seconds").replace("mel", "MEL"),
        "# Mine\n[train]\n" + CLEAN,
    ],
)
def test_variants_read_like_the_clean_file(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 3", "Unknown setting 'epoch'"),
        ('epochs = "3"', "epochs cannot be"),
        ("epochs = true", "epochs cannot be"),
        ("epochs = nan", "`epochs` must be"),
        ("weight_decay = -1", "from 0 to 10"),
        ("entropy = -1", "from 0 to 1"),
        ("corpora = [1]", "corpora cannot be"),
        ("corpora = []", "corpora is empty"),
        ("preset = mel", "not valid TOML"),
        ('objective = "wer"', "second stage"),
        ("run_commands = true", "`run_commands=True`"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(CtcasrError, match=cause):
        read(tmp_path, text)


def test_any_value_is_taken_or_refused_cleanly(tmp_path):
    rng, taken = random.Random(0), []
    values = ["1", "-1", "0.5", "inf", '"x"', '""', "[]", '["x"]', "[[1]]", "{a = 1}", "true", "2020-01-01"]
    for _ in range(300):
        with suppress(CtcasrError):
            taken.append(
                read(tmp_path, f"{rng.choice(dataclasses.fields(Settings)).name} = {rng.choice(values)}")
            )
    assert 20 < len(taken) < 150
