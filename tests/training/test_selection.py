"""Which clips are learnt, and with what text."""

import shutil

import pytest
import soundfile

import ctcasr
from ctcasr.core.alphabet import Alphabet
from ctcasr.training.selection import Selector
from ctcasr.training.settings import Settings
from ctcasr.training.transcripts import join_texts, training_texts

PLAIN = Alphabet(("", *" 'abcdefghijklmnopqrstuvwxyz"), 0)
WRITTEN = Alphabet((*PLAIN.labels, *"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,?-"), 0)


def select(*corpora, initial_labels=None, **options):
    selector = Selector(Settings.gather(None, {"corpora": corpora, **options}), None, initial_labels)
    selection = selector.select()
    return [clip for _, clips in selection.train for clip in clips], selection.dev, selector.skips.lines()


def test_validation_clips_and_their_copies_are_never_learnt(tmp_path, make_corpus):
    first, second = make_corpus("a", 5), make_corpus("b", 4, seed=1)
    renamed, converted = shutil.copytree(second, tmp_path / "c"), shutil.copytree(second, tmp_path / "d")
    for path in converted.glob("*.wav"):
        soundfile.write(path.with_suffix(".ogg"), soundfile.read(path)[0] / 2, 16000)
        path.unlink()
    train, dev, skipped = select(first, second, renamed, converted, dev=second)
    assert [clip.audio.parent for clip in train] == [first] * 5 and len(dev) == 4
    assert "among the validation clips" in skipped[0]

    train, dev, _ = select(second, renamed)
    assert len(train) == 4 and not {clip.id for clip in train} & {clip.id for clip in dev}


def test_learning_the_validation_clips_alone_is_announced(make_corpus, warnings):
    data = make_corpus(clips=3)
    assert len(select(data, dev=data)[0]) == 3
    assert "memorised" in warnings[0]


def test_held_out_sentences_and_foreign_characters_are_left_out(tmp_path, make_corpus):
    data = make_corpus()
    first = ctcasr.read_corpus(data)[0]
    (tmp_path / "test.txt").write_text(first.text.upper() + ".\n")
    train, dev, _ = select(data, exclude=tmp_path / "test.txt")
    assert first.id not in [clip.id for clip in train + dev] and len(train) > 12
    with pytest.raises(ctcasr.CtcasrError, match="`alphabet` lacks 'a'"):
        select(data, alphabet="xyz")


def test_tags_are_dropped_or_become_marks(make_corpus):
    data, dev = make_corpus(clips=3), make_corpus("dev", 1, seed=1)
    texts = ["[NOISE] Well <COMMA> yes <unk> <PERIOD>", "[door slams] NO<sos/eos>", "<SIL> [NOISE]"]
    (data / "text").write_text("".join(f"data{number} {text}\n" for number, text in enumerate(texts)))
    assert [clip.text for clip in select(data, dev=dev)[0]] == ["well yes", "no"]
    assert [clip.text for clip in select(data, dev=dev, initial_labels=WRITTEN.labels)[0]] == [
        "Well, yes.",
        "no",
    ]


@pytest.mark.parametrize(
    ("text", "for_plain", "for_written"),
    [
        (
            "“It’s an X-ray,” said Zoë (twice).",
            "it's an x ray said zoë twice",
            "It's an X-ray, said Zoë twice.",
        ),
        ("HELLO, WORLD.", "hello world", "hello world"),
        ("Hello world", "hello world", "hello world"),
        ("He is 39.", "he is thirty nine", "He is 39."),
        ("room 39", "room 39", "room 39"),
        ("...", "", ""),
    ],
)
def test_a_text_is_taught_in_the_models_own_style(text, for_plain, for_written):
    assert training_texts([text], PLAIN) == [for_plain]
    assert training_texts([text], WRITTEN) == [for_written]


def test_joined_texts_are_written_only_if_all_are():
    assert join_texts(["Yes.", "Why?"]) == "Yes. Why?"
    assert join_texts(["Yes.", "why"]) == "yes why"
