import io
from dataclasses import replace

import numpy as np
import pytest

import ctcasr
from ctcasr import CtcasrError, Recognizer
from ctcasr.core.types import Frames
from ctcasr.models.model import Model


@pytest.mark.parametrize("name", ctcasr.__all__)
def test_every_public_name_loads_and_is_documented(name):
    assert getattr(ctcasr, name).__doc__


def test_paths_bytes_and_open_files_give_one_text(tones, tmp_path):
    path = tones.save(tmp_path / "a b.wav", "one two")
    with path.open("rb") as file:
        forms = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), file]
        found = [ctcasr.transcribe(audio, model=tones) for audio in forms]
    assert {each.text for each in found} == {"one two"}
    assert [each.id for each in found] == ["a_b", "a_b", "audio", "audio", "a_b"]


@pytest.mark.parametrize(
    "audio, options, message",
    [
        (None, {}, "Audio is one path"),
        (["a.wav"], {}, "Audio is one path"),
        (io.StringIO(), {}, "binary mode"),
        (b"", {}, "empty"),
        (np.zeros(9), {"sample_rate": "16k"}, "`sample_rate`"),
        (np.zeros(9), {"sample_rate": 0}, "`sample_rate`"),
        (np.zeros(9), {"channel": "left"}, "`channel`"),
        (np.zeros(9), {"hotword": "x"}, "Use 'hotwords'"),
        (np.zeros(9), {"language": 5}, "`language`"),
        (np.zeros(9), {"threads": "2"}, "`threads`"),
        (np.zeros(9), {"speakers": 2}, "`speakers`"),
        (np.zeros(9), {"model": 3}, "`model`"),
    ],
)
def test_a_wrong_argument_gets_our_own_error(tones, audio, options, message):
    with pytest.raises(CtcasrError, match=message):
        ctcasr.transcribe(audio, **{"model": tones} | options)


def test_segments_and_plain_text(written_tones):
    samples, truth = written_tones.say("we stop", 0.2, "you", 1.0, "stop")
    transcript = Recognizer(written_tones).transcribe(samples)
    assert [segment.text for segment in transcript.segments] == ["We stop.", "You stop."]
    assert transcript.segments[1].start == pytest.approx(truth[2][1], abs=0.05)
    plain = Recognizer(written_tones, plain=True)
    assert plain.transcribe(samples).text == "we stop you stop"
    assert next(plain.nbest_all([samples])).entries[0].text == "we stop you stop"
    live = plain.stream()
    assert " ".join(u.text for u in live.feed(samples) + live.finish() if u.final) == "we stop you stop"


def test_hotwords_apply_to_one_call(tones):
    recognizer, samples = Recognizer(tones), tones.say("call siobhan")[0]
    texts = [recognizer.transcribe(samples, hotwords=words).text for words in (["Siobhan"], [])]
    assert texts == ["call Siobhan", "call siobhan"]


@pytest.fixture
def named_models(monkeypatch, tones, written_tones):
    """The default model takes loud tones for German. Only the other models write capitals."""
    loaded = []

    def load(spec, device=None):
        loaded.append(spec.name)
        if spec.name != "blstm":
            return Model(
                spec, written_tones.alphabet, 16_000, 320, lambda x: Frames(written_tones.log_probs(x))
            )

        def network(samples):
            return Frames(tones.log_probs(samples), language="de" if samples.max() > 0.5 else None)

        return Model(replace(spec, search=tones.decoding), tones.alphabet, 16_000, 320, network)

    monkeypatch.setattr("ctcasr.api.recognizer.load_model", load)
    return loaded


def test_another_language_goes_to_granite_unless_a_model_is_named(tones, named_models, warnings):
    english, german = tones.say("hello")[0], 2 * tones.say("hallo")[0]
    recognizer = Recognizer()
    assert (recognizer.transcribe(english).text, named_models) == ("hello", ["blstm"])
    found = recognizer.transcribe(german)
    assert (found.text, found.language, warnings) == ("Hallo.", "de", [])
    assert recognizer.transcribe(english, language="fr-CA").language == "fr"
    assert named_models == ["blstm", "granite"]
    assert Recognizer("blstm").transcribe(german).text == "hallo"
    assert len(warnings) == 1 and "does not seem to understand" in warnings[0]
    with pytest.raises(CtcasrError, match="does not know the language 'de'"):
        Recognizer("blstm").transcribe(german, language="de")
