import json
import logging
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import ctcasr
from ctcasr import CtcasrError
from ctcasr.core.alphabet import Alphabet
from ctcasr.formats.nbest_native import render_nbest
from ctcasr.models.spec import NAMED_MODELS
from ctcasr.rescoring.spelling import Speller
from ctcasr.rescoring.weights import parse_weights


@pytest.fixture
def notes(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ctcasr"), "propagate", True)
    caplog.set_level(logging.INFO, "ctcasr")
    return caplog


def own_file(model, recordings, count=10, **options):
    recognizer = ctcasr.Recognizer(model, **options)
    lists = list(recognizer.nbest_all(recordings, count))
    Path("nbest.txt").write_text("".join(map(render_nbest, lists)))
    return lists


def test_the_audio_overrules_a_wrong_first_best_and_the_text_is_printed_unchanged(corpus, model, lm):
    lists = {
        "u0": [("It cost $11.", -1.0), ("It cost $12.", -1.5), ("It cost", -2.0)],
        "u1": [("WE RAN TO THE CAT", -1.0), ("[noise] WE RAN TO THE CAFÉ!", -2.0)],
    }
    audio = corpus(["it cost twelve dollars", "we ran to the cafe"])
    result = ctcasr.rescore(lists, audio, model=model, lm=lm)
    assert result.texts == {"u0": "It cost $12.", "u1": "WE RAN TO THE CAFÉ!"}
    best = result.ranked("u0")[0]
    assert (best.rank, best.scores["words"], best.scores["ctc"]) == (2, 4, pytest.approx(0, abs=0.01))
    assert best.scores["lm"] == pytest.approx(np.log(10) * load(lm).score("it cost twelve dollars"))
    assert best.total == pytest.approx(sum(result.weights[name] * x for name, x in best.scores.items()))


def load(lm):
    return ctcasr.Decoder(["", "a"], lm=lm).lm


def test_f1_few_possible_texts_and_lists_of_unequal_length(corpus, model, lm):
    decoder = ctcasr.Decoder(["", "a", "b", "ab"], beam=100)
    found = decoder.nbest(np.array([[0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0]]), 10)
    assert sorted(each.text for each in found) == ["a", "ab", "abb"]
    lists = {"u0": [(f"we have {each.text}", each.score) for each in found], "u1": [("cat", -1.0)]}
    lists["u2"] = [(f"the {'a' * (n // 40)} {'o' * (n % 40)}", -n / 1000) for n in range(40, 1039)]
    lists["u2"].append(("the dog", -1.0))
    result = ctcasr.rescore(lists, corpus(["we have abb", "cat", "the dog"]), model=model, lm=lm)
    assert result.texts == {"u0": "we have abb", "u1": "cat", "u2": "the dog"}
    assert [len(result.ranked(name)) for name in lists] == [3, 1, 1000]


@pytest.mark.parametrize("with_audio", [True, False])
@pytest.mark.parametrize("names_lm", [True, False])
def test_f2_the_same_lm_and_weights_keep_order_and_totals(say, model, lm, with_audio, names_lm):
    audio = say(Path("u.wav"), "the cAt  sAt on thE mOp")
    [nbest] = own_file(model, [audio], lm=lm, lm_weight=0.4, word_bonus=0.7, hotwords=["mop"])
    options = ({"lm": lm} if names_lm else {}) | ({} if with_audio else {"audio": None})
    ranked = ctcasr.rescore("nbest.txt", model=model, **options).ranked("u")
    assert len(ranked) > 3
    assert [entry.text for entry in ranked] == [entry.text for entry in nbest.entries]
    shown = [
        float(line.split()[0])
        for line in Path("nbest.txt").read_text().split("text\n")[1].strip().split("\n")
    ]
    assert [entry.total for entry in ranked] == pytest.approx(shown, abs=2e-3)
    assert shown == sorted(shown, reverse=True)


def test_f3_the_empty_text_can_win_and_the_first_word_is_scored(say, model, lm):
    soundfile.write("quiet.wav", np.zeros(32000), 16000)
    say(Path("u.wav"), "cat ran")
    Path("n.txt").write_text("quiet -1.0 the\nquiet -2.0\nu -1.0 dog ran\nu -1.5 cat ran\n")
    result = ctcasr.rescore("n.txt", model=model, lm=lm)
    assert result.texts == {"quiet": "", "u": "cat ran"}
    assert np.isfinite([entry.total for entry in result.ranked("quiet")]).all()


def test_without_audio_the_lm_decides_and_it_is_said(lm, notes):
    Path("n.txt").write_text("u -1.0 we have to cats\nu -1.1 we have two cats\n")
    assert ctcasr.rescore("n.txt", model="never loaded", lm=lm).texts == {"u": "we have two cats"}
    assert "language model alone" in notes.text
    with pytest.raises(CtcasrError, match="`add_own` needs the recordings"):
        ctcasr.rescore("n.txt", lm=lm, add_own=True)
    with pytest.raises(CtcasrError, match="no ctc score"):
        ctcasr.rescore("n.txt", lm=lm, weights="ctc=1")


def test_named_audio_is_found_after_a_move_and_missed_after_deletion(say, model, lm):
    own_file(model, [say(Path("clips/u.wav"), "a cat")], lm=lm)
    Path("moved").mkdir()
    for name in ("clips", "nbest.txt"):
        shutil.move(name, "moved")
    assert "ctc" in ctcasr.rescore("moved/nbest.txt", model=model).weights
    Path("moved/clips/u.wav").unlink()
    with pytest.raises(CtcasrError, match=r"missing: .*u\.wav"):
        ctcasr.rescore("moved/nbest.txt", model=model)


def test_a_corpus_that_lacks_a_recording_is_an_error_unless_it_is_a_subset(corpus, model, lm, notes):
    audio = corpus(["cat", "dog"])
    lists = {f"u{n}": [("cat", -1.0), ("dog", -1.0)] for n in range(3)}
    with pytest.raises(CtcasrError, match="1 of 3 lists have no audio .* 'u2'.*subset"):
        ctcasr.rescore(lists, audio, model=model, lm=lm)
    assert ctcasr.rescore(lists, audio, model=model, lm=lm, subset=True).texts == {"u0": "cat", "u1": "dog"}
    lists |= {"u3": lists["u0"], "u4": lists["u0"]}
    assert list(ctcasr.rescore(lists, audio, model=model, lm=lm).texts) == ["u0", "u1"]
    assert "3 of 5 lists" in notes.text


def test_nemo_beams_follow_their_manifest(corpus, model, lm):
    corpus(["cat", "dog"])
    records = [{"audio_filepath": f"corpus/u{n}.wav", "text": text} for n, text in [(1, "dog"), (0, "cat")]]
    Path("m.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    Path("beams.tsv").write_text("cat\t-1.0\ndog\t-2.0\n" * 2)
    result = ctcasr.rescore("beams.tsv", "m.json", model=model, lm=lm, ref="m.json")
    assert list(result.texts.items()) == [("u1", "dog"), ("u0", "cat")]
    assert (result.report.first_best, result.report.rescored) == (0.5, 0)
    assert list(ctcasr.rescore("beams.tsv", lm=lm, list_size=2).texts) == ["1", "2"]


def test_own_hypotheses_beat_the_oracle_and_both_systems(corpus, model, lm):
    audio = corpus(["the dog ran to the door ZIp"])
    assert ctcasr.Recognizer(model, lm).transcribe(audio / "u0.wav").text != "the dog ran to the door zip"
    lists = {"u0": [("THE CAT RAN TO THE DOOR ZIP", -1.0), ("THE MAT RAN TO THE DOOR ZIP", -2.0)]}
    result = ctcasr.rescore(lists, audio, model=model, lm=lm, add_own=True, ref=audio)
    assert result.texts == {"u0": "THE DOG RAN TO THE DOOR ZIP"}
    assert result.report.rescored == 0 < result.report.oracle
    assert result.ranked("u0")[0].rank is None


def test_another_language_is_not_ranked_by_the_english_model_or_lm(corpus, model, notes):
    lists = {"u0": [("это очень длинное предложение", -1.0), ("это", -1.5)]}
    assert ctcasr.rescore(lists).texts == {"u0": "это очень длинное предложение"}
    assert "lacks most words" in notes.text
    with pytest.raises(CtcasrError, match="cannot spell"):
        ctcasr.rescore(lists, corpus(["cat"]), model=model)


def misleading_lists(count):
    """The external system likes a wrong word by more than the default LM weight can make up for."""
    chance = random.Random(0)
    lists = {
        f"u{n}": [("the door is dog", 0.0), ("the door is open", -chance.uniform(1.5, 3))]
        for n in range(count)
    }
    return lists, dict.fromkeys(lists, "The door is open.")


def test_tuned_weights_are_saved_announced_and_kept_to_their_setting(lm, notes):
    lists, references = misleading_lists(40)
    result = ctcasr.rescore(lists, lm=lm, ref=references, save=True)
    report = result.report
    assert (report.first_best, report.rescored, report.oracle) == (0.25, 0, 0)
    assert report.untuned > 0.1
    notes.clear()
    later = ctcasr.rescore(lists, lm=lm)
    assert (later.weights, later.texts) == (result.weights, result.texts)
    assert "Using the tuned weights in ctcasr-tuned.json" in notes.text
    assert ctcasr.rescore(lists, lm=lm, weights="words=0").weights["external"] == 1
    assert ctcasr.rescore(lists, lm=shutil.copy(lm, "other.arpa")).weights["external"] == 1
    Path("ctcasr-tuned.json").write_text("{")
    with pytest.raises(CtcasrError, match="damaged"):
        ctcasr.rescore(lists, lm=lm)


def test_no_utterance_is_ranked_by_weights_that_saw_its_reference(lm):
    lists, references = misleading_lists(40)
    references |= {f"u{n}": "the door is dog" for n in range(8, 40, 2)}
    runs = [
        ctcasr.rescore(lists, lm=lm, ref=references | {f"u{n}": text for n in range(8)})
        for text in ("the door is dog", "the door is open")
    ]
    assert runs[0].weights != runs[1].weights
    assert runs[0].ranked("u0") == runs[1].ranked("u0")
    assert not Path("ctcasr-tuned.json").exists()


def test_first_best_and_oracle_of_real_lists(shared_data):
    folder = shared_data / "public/espnet-nbest/dev_other"
    report = ctcasr.rescore(folder, lm=None, ref=folder / "ref.text", tune=False, normalize="none").report
    assert (report.words, round(report.oracle * report.words)) == (50948, 6632)
    assert report.first_best == pytest.approx(0.1676, abs=1e-4)


def test_tuned_weights_do_not_outlive_their_lm(lm, notes):
    lists, references = misleading_lists(40)
    shutil.copy(lm, "my.arpa")
    tuned = ctcasr.rescore(lists, lm="my.arpa", ref=references, save=True).weights
    shutil.copy(lm, "my.arpa")
    assert ctcasr.rescore(lists, lm="my.arpa").weights == tuned
    ctcasr.build_lm([["the door is open"]], "my.arpa")
    assert ctcasr.rescore(lists, lm="my.arpa").weights["external"] == 1 != tuned["external"]
    assert "my.arpa has changed" in notes.text


def test_a_loaded_model_has_the_weights_of_its_name(corpus, model, lm, monkeypatch):
    monkeypatch.setattr("ctcasr.api.recognizer.load_model", lambda *arguments, **options: model)
    lists, audio = {"u0": [("cat", -1.0)]}, corpus(["cat"])
    small = ctcasr.rescore(lists, audio, model=model, lm=lm).weights
    model.spec = NAMED_MODELS["parakeet"]
    by_name, loaded = (
        ctcasr.rescore(lists, audio, model=each, lm=lm).weights for each in ("parakeet", model)
    )
    assert by_name == loaded != small


def test_the_output_replaces_no_input(corpus, model, lm):
    audio = corpus(["cat"])
    Path("n.txt").write_text("u0 -1.0 dog\nu0 -2.0 cat\n")
    shutil.copy(lm, "my.arpa")
    for output in ("n.txt", audio / "text", "my.arpa"):
        with pytest.raises(CtcasrError, match="one of the inputs"):
            ctcasr.rescore("n.txt", audio, model=model, lm="my.arpa", output=output)
    assert model.calls == 0
    ctcasr.rescore("n.txt", audio, model=model, lm=lm, output="best.txt")
    assert Path("best.txt").read_text() == "u0 cat\n"


def test_weights_as_people_type_them():
    assert parse_weights("1,1,11") == {"external": 1, "ctc": 1, "lm": 11, "words": 0}
    assert parse_weights("CTC = 0.5; word-bonus:-1") == {"ctc": 0.5, "words": -1}
    for text in ("ctc=0,5", "ctx=1", "lm=nan", "0.5"):
        with pytest.raises(CtcasrError, match="as in ctc=0.5"):
            parse_weights(text)


def test_a_model_that_ends_its_texts_with_a_space_is_not_penalised():
    speller = Speller(Alphabet.from_tokens(["<pad>", "|", "A", "B"]))
    assert speller.spell(["a, b"], np.eye(4)[[2, 1, 3, 1, 0]]) == [[2, 1, 3, 1]]
    assert speller.spell(["a, b"], np.eye(4)[[2, 1, 3, 0]]) == [[2, 1, 3]]


def test_the_command_prints_id_text_lines_and_protects_its_inputs(cli, lm):
    lists, references = misleading_lists(40)
    Path("n.txt").write_text("".join(f"{u} {s:.2f} {text}\n" for u in lists for text, s in lists[u]))
    Path("ref").write_text("".join(f"{u} {text}\n" for u, text in references.items()))
    done = cli("rescore", "n.txt", "--lm", lm, "--ref", "ref")
    assert done.stdout == "".join(f"{u} the door is open\n" for u in lists)
    assert all(
        word in done.stderr for word in ("first-best  25.00%", "rescored     0.00%", "oracle", "Saved")
    )
    first = json.loads(cli("rescore", "n.txt", "--lm", lm, "--json").stdout.split("\n")[0])
    assert (first["text"], [entry["rank"] for entry in first["entries"]]) == ("the door is open", [2, 1])
    refused = cli("rescore", "n.txt", "-o", "./n.txt")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "one of the inputs" in refused.stderr


def test_a_neural_lm_scores_as_transformers_does(tmp_path):
    import tokenizers
    import torch
    import transformers

    vocabulary = {word: number for number, word in enumerate(["<s>", "The", "cat", "sat", "."])}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "."))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, bos_token="<s>").save_pretrained("lm")
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=5, n_positions=8, n_embd=8, n_layer=1, n_head=1)
    network = transformers.GPT2LMHeadModel(config).eval()
    network.save_pretrained("lm")
    lists = {"u": [("THE CAT SAT", -1.0), ("THE CAT", -2.0), ("", -3.0), ("cat " * 20, -4.0)]}
    ranked = ctcasr.rescore(lists, lm=None, neural_lm="lm", weights={"neural": 0, "words": 0}).ranked("u")
    for entry, tokens in zip(ranked, [[0, 1, 2, 3, 4], [0, 1, 2, 4]], strict=False):
        loss = network(torch.tensor([tokens]), labels=torch.tensor([tokens])).loss.item()
        assert entry.scores["neural"] == pytest.approx(-loss * (len(tokens) - 1), abs=1e-4)
    assert ranked[2].scores["neural"] == 0
    assert ranked[3].scores["neural"] == pytest.approx(21 * np.log(1 / 5), rel=0.1)


def test_an_overlong_entry_is_refused_before_the_model_loads(corpus):
    with pytest.raises(CtcasrError, match="over 10,000 characters"):
        ctcasr.rescore({"u0": [("cat " * 3000, -1.0)]}, corpus(["cat"]), model="never loaded")


def test_the_letter_score_is_the_prior_that_the_search_takes_out(say, model, lm):
    audio = say(Path("u.wav"), "the cat sat")
    options = {"lm": lm, "lm_weight": 0.5, "letter_prior": 0.4}
    found = ctcasr.Decoder(model.alphabet, **options).decode(model.log_probs(soundfile.read(audio)[0]))
    [entry] = ctcasr.rescore({"u": [(found.text, 0.0)]}, ".", model=model, lm=lm).ranked("u")
    refund = found.score - found.acoustic - 0.5 * found.lm
    assert entry.scores["letters"] == pytest.approx(-refund / (0.5 * 0.4), abs=1e-3)
