import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import ctcasr
from ctcasr import CtcasrError
from ctcasr.api import tuned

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


def test_tuned_weights_reach_the_recogniser_of_that_model_and_lm_only(corpus, model, lm, monkeypatch):
    monkeypatch.setattr("ctcasr.api.recognizer.load_model", lambda name: model)
    model.decoding = {"lm": lm, "lm_weight": 0.01}
    test, dev = corpus(TEXTS), corpus(["a cAt rAn to a dog", "the dOor is open"], "dev", "d")
    assert ctcasr.evaluate(test, model="tones", lm=lm).rows["trigram"].score.wer > 0
    row = ctcasr.evaluate(test, model="tones", lm=lm, tune=dev, save=True).rows["trigram"]
    assert row.score.wer == 0
    assert ctcasr.Recognizer("tones").decoder.options.lm_weight == row.weights["lm_weight"] > 0.01
    assert ctcasr.Recognizer("tones", lm_weight=2).decoder.options.lm_weight == 2
    assert ctcasr.Recognizer("another").decoder.options.lm_weight == 0.01
    assert ctcasr.evaluate(test, model="tones", lm=lm).rows["trigram"].weights == row.weights
    assert json.loads(tuned.FILE.read_text())["format_version"] == 1


def test_the_bundled_trigram_has_one_name():
    from ctcasr.lm.load import bundled_lm

    assert tuned.name_of(bundled_lm()) == tuned.name_of("trigram.arpa") == "trigram.arpa"


def test_refusals(corpus, model, lm, say):
    audio = corpus(TEXTS)
    with pytest.raises(CtcasrError, match="in both corpora"):
        ctcasr.evaluate(audio, model=model, lm=lm, tune=audio)
    with pytest.raises(CtcasrError, match="no transcripts"):
        ctcasr.evaluate(say(Path("alone/a.wav"), "cat").parent, model=model, lm=lm)
    Path("n.txt").write_text("u0 -1.0 a cat\n")
    with pytest.raises(CtcasrError, match="no list for 2"):
        ctcasr.evaluate(audio, model=model, lm=lm, nbest="n.txt")
    assert model.calls == 0


def test_the_plot_names_each_peak(say, model):
    import matplotlib

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ctcasr.plot_labels(say(Path("a.wav"), "the cat"), "a.svg", model)
    texts = [node.text for node in ElementTree.parse("a.svg").iter("{http://www.w3.org/2000/svg}text")]
    assert sorted(text for text in texts if len(text) == 1 and not text.isdigit()) == sorted("the_cat")
    with pytest.raises(CtcasrError, match="End its name in"):
        ctcasr.plot_labels("a.wav", "a.wav", model)
