"""Names, languages, devices, downloads and the cache of conversions."""

import json
import os
import shutil
import time
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pytest
import torch

import ctcasr
from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import bundled
from ctcasr.models import device
from ctcasr.models.blstm import Blstm
from ctcasr.models.config import FrontEnd, ModelConfig, Shape
from ctcasr.models.spec import NAMED_MODELS, choose_model, find_model
from ctcasr.models.store import write_model
from ctcasr.models.torch_modules import load_module

pytestmark = pytest.mark.usefixtures("cache")


def own_model(folder, seed=0):
    torch.manual_seed(seed)
    config = ModelConfig(
        FrontEnd("mel", 80, 160), Shape(1, 16, 4, 2), ("", " ", "a", "b"), {"lm": None, "greedy": True}
    )
    write_model(folder, config, Blstm(config))
    return folder


def test_a_folder_with_a_models_name_does_not_replace_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("blstm", "granite"):
        own_model(tmp_path / name)
        assert find_model(f"./{name}").source == find_model(Path(name)).source == tmp_path / name
    assert find_model().source == find_model("BLSTM").source == bundled("models/blstm").resolve()
    assert find_model("granite") is find_model(NAMED_MODELS["granite"].source) is NAMED_MODELS["granite"]


@pytest.mark.parametrize(
    ("language", "name", "code"),
    [
        ("en-GB", "blstm", "en"),
        ("DE", "granite", "de"),
        ("pt_BR", "granite", "pt"),
        (" nl", "parakeet-v3", "nl"),
    ],
)
def test_a_language_picks_a_model_that_knows_it(language, name, code):
    spec = choose_model(None, language)
    assert (spec.name, spec.language) == (name, code)
    assert code == "en" or spec.search["lm"] is None


def test_a_language_that_the_model_lacks_is_refused_with_a_remedy():
    with pytest.raises(CtcasrError, match='blstm does not know.*`model="parakeet-v3"`'):
        choose_model("blstm", "nl")
    with pytest.raises(CtcasrError, match="No named model knows.*bg cs.*hub id"):
        choose_model(None, "zh")
    with pytest.raises(CtcasrError, match="two-letter code"):
        choose_model(None, "German")
    assert choose_model("some/checkpoint", "zh").language == "zh"


def test_faults_name_the_model_and_a_remedy(tmp_path):
    with pytest.raises(CtcasrError, match="Unknown model 'nope'. Use .*parakeet"):
        ctcasr.load_model("nope")
    with pytest.raises(CtcasrError, match="is not a model"):
        ctcasr.load_model(tmp_path)
    (own_model(tmp_path) / "model.safetensors").write_bytes(b"junk")
    with pytest.raises(CtcasrError, match="missing or damaged"):
        ctcasr.load_model(tmp_path)
    fields = json.loads((tmp_path / "config.json").read_text()) | {"format_version": 99}
    (tmp_path / "config.json").write_text(json.dumps(fields))
    with pytest.raises(CtcasrError, match="Upgrade ctcasr"):
        ctcasr.load_model(tmp_path)


def test_the_cache_survives_damage_and_follows_the_weights(tmp_path, speech, cache, notes, monkeypatch):
    monkeypatch.setattr("ctcasr.core.hashing._QUICK_TO_HASH", 1000)
    folder = own_model(tmp_path / "model")
    weights, first = folder / "model.safetensors", ctcasr.load_model(folder).log_probs(speech)
    weights.touch()
    ctcasr.load_model(folder)
    assert notes == [f"Preparing {folder} for this computer. This happens once."]

    [graph] = cache.rglob("*.onnx")
    graph.write_bytes(graph.read_bytes()[:1000])
    assert np.array_equal(ctcasr.load_model(folder).log_probs(speech), first)

    before = weights.stat()  # As `cp -p` or `rsync -t` would, new weights keep the size and the date.
    shutil.copyfile(own_model(tmp_path / "other", seed=1) / weights.name, weights)
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert weights.stat().st_size == before.st_size
    assert not np.allclose(ctcasr.load_model(folder).log_probs(speech), first, atol=0.1)
    assert len(list(cache.rglob("*.onnx"))) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, speech, cache, warnings):
    cache.parent.write_text("a file where the folder should be")
    assert len(ctcasr.load_model(own_model(tmp_path / "model")).log_probs(speech)) == 124
    assert len(warnings) == 1 and "Set CTCASR_CACHE" in warnings[0]


class Doubler(torch.nn.Module):
    traceable = False

    def forward(self, x):
        if torch.jit.is_tracing() and not self.traceable:
            raise MemoryError("out of memory")
        return 2 * x, x[::2]


def test_a_failed_conversion_falls_back_to_torch_and_is_tried_again_later(cache, warnings, monkeypatch):
    def outputs():
        module = load_module("doubler", "1", lambda: (Doubler(), {}), "cpu")
        return [output.tolist() for output in module.run(np.float32([1, 2, 3]))]

    assert outputs() == [[2, 4, 6], [1, 3]]
    monkeypatch.setattr(Doubler, "traceable", True)
    outputs()
    assert warnings == ["doubler runs in torch, which is slower: out of memory"] * 2
    [refusal] = cache.glob("*.refused")
    os.utime(refusal, (0, time.time() - 25 * 3600))
    assert outputs() == [[2, 4, 6], [1, 3]] and len(warnings) == 2 and any(cache.rglob("*.onnx"))


class Hub:
    """Stands in for `snapshot_download`, and writes the hub cache's layout."""

    def __init__(self, root):
        self.root, self.revisions, self.requests, self.online = root, {}, 0, True

    def __call__(self, repository, revision, allow_patterns, local_files_only):
        home = self.root / f"models--{repository.replace('/', '--')}"
        main = home / "refs" / "main"
        if local_files_only:
            return home / "snapshots" / (revision or main.read_text())
        if not self.online:
            raise ConnectionError("no route")
        self.requests += 1
        commit = revision or [*self.revisions][-1]
        folder = home / "snapshots" / commit
        for path in (folder, main.parent):
            path.mkdir(parents=True, exist_ok=True)
        main.write_text(commit)
        for path in self.revisions[commit].iterdir():
            if any(fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, folder)
        return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    hub = Hub(tmp_path / "hub")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(hub.root))
    monkeypatch.setattr("huggingface_hub.snapshot_download", hub)
    return hub


def test_a_model_from_the_hub_stays_local_until_it_is_updated(tmp_path, hub, speech):
    hub.revisions["first"] = own_model(tmp_path / "first")
    first = ctcasr.load_model("some/model").log_probs(speech)
    hub.revisions["second"] = own_model(tmp_path / "second", seed=1)
    assert np.array_equal(ctcasr.load_model("some/model").log_probs(speech), first) and hub.requests == 1
    ctcasr.download("some/model")
    updated = ctcasr.load_model("some/model")
    assert updated.spec.fingerprint() == "second" and not np.allclose(
        updated.log_probs(speech), first, atol=0.1
    )


@pytest.mark.parametrize("lost", ["config.json", "model.safetensors", "vocab.txt"])
def test_an_interrupted_download_is_finished_or_explained(tmp_path, hub, lost):
    hub.revisions["first"] = tmp_path / "first"
    (tmp_path / "first").mkdir()
    for name in ("config.json", "model.safetensors", "vocab.txt"):
        (tmp_path / "first" / name).write_text("{}")
    spec = find_model("some/model")
    (spec.folder() / lost).unlink()
    hub.online = False
    with pytest.raises(CtcasrError, match=r"Cannot download some/model \(no route\)"):
        spec.folder()
    hub.online = True
    assert (spec.folder() / lost).is_file() and hub.requests == 2


def test_a_gpu_is_used_only_if_torch_supports_it(monkeypatch, warnings):
    monkeypatch.delenv("CTCASR_BACKEND")
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(device, "_is_supported", device._is_supported.__wrapped__)
    answers = {"is_available": True, "device_count": 2, "current_device": 1, "get_device_name": "GTX 1080"}
    for name, answer in (answers | {"get_arch_list": ["sm_75", "sm_90a", "sm_120", "compute_120"]}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(6, 1), (8, 6)].__getitem__)
    assert (
        list(map(device.choose_device, [None, "cuda", "CPU"])) == ["cuda:1", "cuda:1", "cpu"] and not warnings
    )
    assert device.choose_device("cuda:0") == "cpu" and "GTX 1080" in warnings[0]
    for wrong, message in (("cuda:2", "finds no GPU"), ("gpu", "must be auto, cpu")):
        with pytest.raises(CtcasrError, match=message):
            device.choose_device(wrong)
    monkeypatch.setenv("CTCASR_BACKEND", "int8")
    assert device.choose_device() == "cpu"
