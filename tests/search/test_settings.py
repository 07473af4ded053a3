"""Which search a model gets from its own settings, its language and the caller's options."""

import string
from types import SimpleNamespace

import pytest

from ctcasr import CtcasrError
from ctcasr.api.search import MODELS_OWN, make_search, resolve_settings
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.types import Frames
from ctcasr.lm.load import bundled_lm

LABELS = ["_", " ", *string.ascii_lowercase, "'"]
WITH_TRIGRAM = {"lm": "trigram.arpa", "lm_weight": 1.1, "word_bonus": -2.0, "beam": 64}
GREEDY = {"lm": None, "greedy": True, "lm_weight": 0.3}


def model(search, languages=(), language=None, **fields):
    spec = SimpleNamespace(search=search, languages=languages, language=language)
    return SimpleNamespace(alphabet=Alphabet.from_tokens(LABELS), spec=spec, **fields)


def resolve(model, lm=MODELS_OWN, language=None, **given):
    return resolve_settings(model, lm, None, "builtin", None, "utf-8", language, given)


def test_the_callers_options_override_the_models():
    settings = resolve(model(WITH_TRIGRAM), beam=8)
    assert (settings.lm, settings.options.lm_weight, settings.options.beam) == (bundled_lm(), 1.1, 8)
    assert resolve(model(WITH_TRIGRAM), None).options.word_bonus == 0
    assert resolve(model(WITH_TRIGRAM), greedy=True).lm is None


def test_a_greedy_model_gets_a_beam_only_when_something_needs_one():
    assert resolve(model(GREEDY), None, hotwords=[]).options.greedy
    assert not resolve(model(GREEDY), hotwords=iter(["x"])).options.greedy
    assert not resolve(model(GREEDY), "trigram.arpa").options.greedy
    with pytest.raises(CtcasrError, match="transducer"):
        resolve(model(GREEDY, has_ctc=False), hotwords=["x"])


def test_the_english_trigram_is_kept_from_other_languages():
    many = ("en", "de")
    assert resolve(model(WITH_TRIGRAM, many), language="en-GB").lm == bundled_lm()
    assert resolve(model(WITH_TRIGRAM, many)).lm is None
    assert resolve(model(WITH_TRIGRAM, many, "de")).lm is None
    german = resolve(model(WITH_TRIGRAM), language="de")
    assert (german.lm, german.options.word_bonus) == (None, 0)
    with pytest.raises(CtcasrError, match="is English"):
        resolve(model(GREEDY, many), "trigram.arpa", language="de")


def test_hotwords_for_one_call_leave_the_shared_search_alone(frames):
    matrix = Frames(frames(LABELS, ["c", "a", {"t": 0.3, "p": 0.7}]))
    search = make_search(model(GREEDY))
    assert search.with_hotwords(["cat"]).decode(matrix).text == "cat"
    assert search.decode(matrix).text == "cap"
    with pytest.raises(CtcasrError, match="Greedy"):
        make_search(model(GREEDY), greedy=True).with_hotwords(["cat"])
