import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ctcasr
from ctcasr import CtcasrError
from ctcasr.api import tuned
from ctcasr.lm.load import bundled_lm
from ctcasr.models.spec import ModelSpec

TEXTS = ["the cAt sat on the mat", "the dOg ran to the door", "we have two cats"]


def test_the_table_from_one_run_of_the_network(corpus, model, lm):
    audio = corpus(TEXTS)
    Path("n.txt").write_text(
        "u0 -1.0 the dog sat on the mat\nu0 -2.0 the cat sat on the mat\n"
        "u1 -1.0 the dog ran to the mat\nu2 -1.0 we have two cats\nother -1.0 a cat\n"
    )
    result = ctcasr.evaluate(audio, model=model, lm=lm, nbest="n.txt")
    assert {name: row.score.counts.errors for name, row in result.rows.items()} == {
        "no LM": 2,
        "lexicon": 0,
        "unigram": 0,
        "bigram": 0,
        "trigram": 0,
        "external system": 2,
        "combination": 1,
        "combination + own": 0,
    }
    assert model.calls == len(TEXTS)
    greedy = result.rows["no LM"]
    assert (greedy.score.wer, greedy.score.cer) == (2 / 16, 2 / len("".join(TEXTS)))
    assert sum(greedy.score.error_types.values()) == 2
    assert greedy.speed > 0


@pytest.fixture
def saved_model(model, lm):
    """The tone model, as if it had been loaded from the folder `tones`."""
    Path("tones").mkdir()
    Path("tones/model.safetensors").write_text("weights")
    model.spec = ModelSpec("tones", Path("tones").resolve(), search={"lm": lm, "lm_weight": 0.01})
    return model


def lm_weight(model, *arguments, **options):
    return ctcasr.Recognizer(model, *arguments, **options).decoder.options.lm_weight


def test_tuned_weights_reach_that_model_and_lm_until_either_changes(corpus, saved_model, lm):
    test, dev = corpus(TEXTS), corpus(["a cAt rAn to a dog", "the dOor is open"], "dev", "d")
    assert ctcasr.evaluate(test, model=saved_model, lm=lm).rows["trigram"].score.wer > 0
    row = ctcasr.evaluate(test, model=saved_model, lm=lm, tune=dev, save=True).rows["trigram"]
    assert row.score.wer == 0
    assert lm_weight(saved_model) == row.weights["lm_weight"] > 0.01
    assert lm_weight(saved_model, lm_weight=2) == 2
    assert lm_weight(saved_model, shutil.copy(lm, "other.arpa")) == 0.01
    assert ctcasr.evaluate(test, model=saved_model, lm=lm).rows["trigram"].weights == row.weights
    Path("tones/model.safetensors").write_text("trained further")
    assert lm_weight(saved_model) == 0.01


def write_version_1(*pairs):
    records = [
        {"for": {"command": "transcribe", "model": model, "lm": lm}, "weights": {"lm_weight": 0.35}}
        for model, lm in pairs
    ]
    tuned.FILE.write_text(json.dumps({"format_version": 1, "tuned": records}))


def test_weights_of_version_1_hold_until_a_file_is_newer_than_they_are(saved_model, lm):
    shutil.copy(lm, "my.arpa")
    write_version_1(("tones", "my.arpa"))
    saved = tuned.FILE.stat().st_mtime
    assert lm_weight(saved_model, "my.arpa") == 0.35
    tuned.decoding_setting(saved_model, lm).remember({"lm_weight": 0.5})
    assert (lm_weight(saved_model, "my.arpa"), lm_weight(saved_model)) == (0.35, 0.5)
    os.utime("my.arpa", (saved + 1e-3, saved + 1e-3))
    assert lm_weight(saved_model, "my.arpa") == 0.01


def test_weights_of_version_1_follow_their_model_to_its_new_name(model, lm, monkeypatch):
    write_version_1(("blstm", str(lm)), ("blstm", "trigram.arpa"))
    monkeypatch.setattr(tuned, "sampled_hash", lambda path: "a newer trigram")
    for name, expected in [("blstm-fast", {"lm_weight": 0.35}), ("blstm", {})]:
        model.spec = ModelSpec(name, "owner/name", "revision")
        assert tuned.tuned_decoding(model, lm) == expected
        assert tuned.tuned_decoding(model, bundled_lm()) == {}


def test_the_bundled_trigram_has_one_name():
    assert tuned.lm_identity(bundled_lm()).name == tuned.lm_identity("trigram.arpa").name == "trigram.arpa"


def test_refusals(corpus, model, lm, say):
    audio = corpus(TEXTS)
    for tune in (audio, shutil.copytree(audio, "copy"), corpus(TEXTS[1:], "renamed", "r")):
        with pytest.raises(CtcasrError, match="in both corpora"):
            ctcasr.evaluate(audio, model=model, lm=lm, tune=tune)
    with pytest.raises(CtcasrError, match="one of the inputs"):
        ctcasr.evaluate(audio, model=model, lm=shutil.copy(lm, "lm.svg"), plot="lm.svg")
    with pytest.raises(CtcasrError, match="no transcripts"):
        ctcasr.evaluate(say(Path("alone/a.wav"), "cat").parent, model=model, lm=lm)
    Path("n.txt").write_text("u0 -1.0 a cat\n")
    with pytest.raises(CtcasrError, match="no list for 2"):
        ctcasr.evaluate(audio, model=model, lm=lm, nbest="n.txt")
    assert model.calls == 0


def test_the_plot_names_each_peak(say, model):
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert not ctcasr.evaluate(say(Path("a.wav"), "the cat"), model=model, plot="a.svg").rows
    texts = [node.text for node in ElementTree.parse("a.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert sorted(text for text in texts if len(text) == 1 and not text.isdigit()) == sorted("the_cat")
    with pytest.raises(CtcasrError, match="End its name in"):
        ctcasr.plot_labels("a.wav", "a.wav", model)
