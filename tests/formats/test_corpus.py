import csv
import json
import random

import pytest

from ctcasr import CtcasrError, read_corpus
from ctcasr.formats.corpus import read_inputs
from ctcasr.formats.wav_scp import parse_conversion

TEXTS = {"a-1": 'the "door opened', "a-2": "schön, 你好"}


def rows(pattern):
    return "".join(pattern.format(id=name, text=text) + "\n" for name, text in TEXTS.items())


MANIFEST = "".join(json.dumps({"audio_filepath": f"w/{n}.wav", "text": t}) + "\n" for n, t in TEXTS.items())
LAYOUTS = {  # what is given to the reader, where the audio is, and the lists
    "folder": (".", "{}.wav", {"text": rows("{id} {text}")}),
    "librispeech": (".", "a/b/{}.flac", {"a/b/a.trans.txt": rows("{id} {text}")}),
    "kaldi": (
        ".",
        "w/{}.wav",
        {"text": rows("{id}\t{text}"), "wav.scp": rows("{id} flac -cds w/{id}.wav |")},
    ),
    "manifest": ("m.json", "w/{}.wav", {"m.json": MANIFEST}),
    "ljspeech": (".", "wavs/{}.wav", {"metadata.csv": rows("{id}|2|{text}")}),
    "common voice": (".", "clips/{}.mp3", {"test.tsv": "up\tpath\tsentence\n" + rows("2\t{id}.mp3\t{text}")}),
}
SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r").rstrip(),
    "loose": lambda text: "\n" + text.replace("\n", "  \n\n"),
}


def make(folder, files, encoding="utf-8"):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding=encoding, newline="")


def lay_out(folder, layout, change=lambda text: text, encoding="utf-8"):
    given, audio, lists = LAYOUTS[layout]
    make(folder, {audio.format(name): "" for name in TEXTS})
    make(folder, {name: change(text) for name, text in lists.items()}, encoding)
    return folder / given


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_however_it_was_saved(tmp_path, layout, saving):
    corpus = read_corpus(lay_out(tmp_path, layout, SAVINGS[saving]))
    expected = [(name, text, tmp_path / LAYOUTS[layout][1].format(name)) for name, text in TEXTS.items()]
    assert [(part.id, part.text, part.audio) for part in corpus] == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_another_encoding_must_be_named(tmp_path, layout):
    path = lay_out(tmp_path, layout, encoding="utf-16")
    with pytest.raises(CtcasrError, match="`encoding"):
        read_corpus(path)
    assert {part.id: part.text for part in read_corpus(path, "utf-16")} == TEXTS


@pytest.mark.parametrize("layout", LAYOUTS)
def test_damaged_lists_give_utterances_or_a_message(tmp_path, layout):
    rng = random.Random(layout)

    def damage(text):
        at = rng.randrange(len(text))
        insert = rng.choice(
            ["", "\n", "\t", "|", '"', "'", "\0", "{", "[" * 5000, "x" * 5000, "~x", "\\", "/"]
        )
        return text[:at] + insert + text[at + rng.randrange(4) :]

    for _ in range(100):
        try:
            corpus = read_corpus(lay_out(tmp_path, layout, damage))
        except CtcasrError as error:
            assert str(tmp_path) in str(error) and "\n" not in str(error)
        else:
            assert all(part.id.split() == [part.id] for part in corpus)


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("layout", ["ljspeech", "common voice"])
def test_tables_as_spreadsheets_save_them(tmp_path, layout, separator, quoting):
    lay_out(tmp_path, layout)
    [name] = LAYOUTS[layout][2]
    suffix = ".mp3" if layout == "common voice" else ""
    table = [["My corpus", ""], ["", ""], ["Path", "Sentence"], *([n + suffix, t] for n, t in TEXTS.items())]
    with (tmp_path / name).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(table)
    assert {part.id: part.text for part in read_corpus(tmp_path) if part.audio.exists()} == TEXTS


def test_windows_paths_in_a_manifest(tmp_path):
    corpus = read_corpus(lay_out(tmp_path, "manifest", lambda text: text.replace("/", "\\\\")))
    assert [part.audio for part in corpus] == [tmp_path / "w" / f"{name}.wav" for name in TEXTS]


def test_kaldi_segments_and_speakers(tmp_path):
    lists = {
        "wav.scp": "r a b.wav",
        "segments": "u r 0.5 2.75\nv r 3 -1 1",
        "utt2spk": "u ann",
        "text": "v hi",
    }
    make(tmp_path, lists)
    found = [
        (u.id, u.audio.name, u.start, u.end, u.channel, u.speaker, u.text) for u in read_corpus(tmp_path)
    ]
    assert found == [("u", "a b.wav", 0.5, 2.75, None, "ann", None), ("v", "a b.wav", 3, None, 1, None, "hi")]


@pytest.mark.parametrize("segment", ["u r 2 1", "u r 0,5 1", "u other 0 1", "u r nan 1", "u r"])
def test_a_bad_segment_is_named(tmp_path, segment):
    make(tmp_path, {"wav.scp": "r a.wav", "segments": segment})
    with pytest.raises(CtcasrError, match="segments, 'u'"):
        read_corpus(tmp_path)


def test_manifest_parts_of_one_file_get_their_own_ids(tmp_path):
    entries = [{"audio_filepath": "a.wav", "offset": offset, "duration": 2} for offset in (0, 5)]
    make(tmp_path, {"m.jsonl": "\n".join(map(json.dumps, entries))})
    found = [(part.id, part.start, part.end) for part in read_corpus(tmp_path / "m.jsonl")]
    assert found == [("a-0001", 0, 2), ("a-0002", 5, 7)]


def test_a_manifest_may_pick_a_channel(tmp_path):
    def read(*values):
        entries = [{"audio_filepath": "a.wav", "audio_channel": value} for value in values]
        make(tmp_path, {"m.jsonl": "\n".join(map(json.dumps, entries))})
        return [part.channel for part in read_corpus(tmp_path / "m.jsonl")]

    assert read(0, 1, 1.0, "2", None, "") == [0, 1, 1, 2, None, None]
    for wrong in (-1, 0.5, "both"):
        with pytest.raises(CtcasrError, match="line 2: audio_channel"):
            read(0, wrong)


@pytest.mark.parametrize(
    "command, expected",
    [
        ("flac -c -d -s 'my dir/a.flac'", ("my dir/a.flac", None)),
        ("/usr/bin/sox a.wav -t wav -r 16000 -b 16 - remix 2", ("a.wav", 1)),
        ("sph2pipe -f wav -p -c 1 a.sph", ("a.sph", 0)),
        ("ffmpeg -i a.mp3 -f wav -ar 16000 -ac 1 -", ("a.mp3", None)),
        ("flac -cds a.flac | sox -t wav - -r 8000 -t wav -", ("a.flac", None)),
        ("sox a.wav -t wav - speed 0.9", None),
        ("sox a.wav -t wav - trim 1 2", None),
        ("sox -r 8000 a.wav -t wav -", None),
        ("sox a.wav b.wav -t wav -", None),
        ("flac -cds a.flac; touch x", None),
        ("flac -cds a.flac | wav-reverberate - -", None),
        ("", None),
    ],
)
def test_only_plain_conversions_are_understood(command, expected):
    assert (parse_conversion(command) or [])[:2] == (expected or [])


def test_other_commands_run_only_on_request(tmp_path):
    make(tmp_path, {"wav.scp": f"u touch {tmp_path}/ran && echo sound |"})
    with pytest.raises(CtcasrError, match="`run_commands=True`"):
        read_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()
    assert read_corpus(tmp_path, run_commands=True)[0].audio.read_text() == "sound\n"
    make(tmp_path, {"wav.scp": "u echo broken >&2; false |"})
    with pytest.raises(CtcasrError, match="'u' failed .broken"):
        read_corpus(tmp_path, run_commands=True)


def test_equal_names_get_distinct_ids_and_a_bad_input_spares_the_rest(tmp_path):
    names = ["x/a.wav", "y/a.wav", "y/a.mp3", "y/my talk.WAV"]
    make(tmp_path, dict.fromkeys([*names, "y/._a.wav"], ""))
    errors = []
    given = [tmp_path / name for name in ["x/a.wav", "gone.wav", *names]]
    assert [part.id for part in read_inputs(given, "utf-8", errors.append)] == [
        "x/a",
        "a.wav",
        "a.mp3",
        "my_talk",
    ]
    assert ["gone.wav" in str(error) for error in errors] == [True]
    assert len({part.id for part in read_corpus(tmp_path)}) == 4
