import csv
import hashlib
import io
import json
import random

import numpy as np
import pytest
import soundfile

from ctcasr import CtcasrError, read_corpus
from ctcasr.core.outputs import check_output, guarding_inputs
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

    for _ in range(50):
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
        ("flac -cds a.flac|sox -V0 -twav - -r16k -b16 -c1 -t wav - dither 2>/dev/null", ("a.flac", None)),
        ("sox --ignore-length a.wav -t wav -", None),
        ("sox a.wav --type=wav --rate 8000 - rate -v 8k", ("a.wav", None)),
        (r"C:\tools\sox.exe D:\data\a.wav -t wav -", (r"D:\data\a.wav", None)),
        ("sph2pipe -frif -p -c2 a.sph", ("a.sph", 1)),
        ("ffmpeg -nostdin -i a.mp4 -map_channel 0.0.1 -sample_fmt s16 -f wav pipe:1", ("a.mp4", 1)),
        ("ffmpeg -i a.mp4 -af 'pan=mono|c0=c0' -f wav -", ("a.mp4", 0)),
        ("flac -d -c - < a.flac", ("a.flac", None)),
        ("mpg123 -q -w - a.mp3", ("a.mp3", None)),
        ("opusdec --force-wav --rate 16000 a.opus -", ("a.opus", None)),
        ("wav-copy a.ark:12 -", ("a.ark:12", None)),
        ("ffmpeg -ss 3 -i a.mp3 -f wav -", None),
        ("cat $DATA/a.wav", None),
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


def sound(path, seconds=5.0, channels=1, format="WAV"):
    soundfile.write(path, np.zeros((round(8000 * seconds), channels)), 8000, format=format)
    return path


def parts(folder, name, text):
    make(folder, {name: text})
    return [(part.id, part.start, part.end, part.channel) for part in read_corpus(folder / name)]


@pytest.mark.parametrize(
    "text",
    [
        "id,path,offset,duration,audio_channel,text\nx,a.wav,0.5,1.5,0,hi\ny,a.wav,3,1,1,ho\n",
        "Calls;;\nID;File;Start;End;Channel;Text\nx;a.wav;0,5;2;A;hi\ny;a.wav;3;4;B;ho\nTotal;;;6;;\n",
        "id,path,start_time,end_time,channel\nx,a.wav,00:00:00.500,0:02,1\ny,a.wav,0:03,00:00:04,2\n",
        "id\tpath\tstart_ms\tend_ms\tchannel\nx\ta.wav\t500\t2000\t0\ny\ta.wav\t3000\t4000\t1\n",
        "ID,duration,wav,start,stop,channel,wrd\nx,1.5,a.wav,8000,32000,0,hi\ny,1,a.wav,48000,64000,1,ho\n",
    ],
    ids=["as a manifest", "spreadsheet", "clock times", "milliseconds", "speechbrain"],
)
def test_a_table_gives_ids_times_and_channels(tmp_path, text):
    assert parts(tmp_path, "t.csv", text) == [("x", 0.5, 2, 0), ("y", 3, 4, 1)]


@pytest.mark.parametrize(
    ("fields", "span"),
    [
        ({"start": 1, "end": 2.5}, (1, 2.5)),
        ({"start": 1, "end": -1}, (1, None)),
        ({"offset": 1}, (1, None)),
        ({"duration": 2.0}, (0, 2)),
        ({"duration": 5}, (0, None)),  # The file's 5.75 s, rounded down.
        ({"duration": 5.7}, (0, None)),
        ({"begin_time": 100.25, "end_time": 106}, (0, None)),  # The clip was cut from a longer recording.
        ({"offset": None, "duration": float("nan")}, (0, None)),
    ],
)
def test_a_manifest_gives_times_in_any_of_its_fields(tmp_path, fields, span):
    sound(tmp_path / "a.wav", 5.75)
    assert parts(tmp_path, "m.json", json.dumps({"audio_filepath": "a.wav"} | fields)) == [("a", *span, None)]


@pytest.mark.parametrize("times", ["2,1", "-1,2", "Monday,2", ",2\na.wav,2,3"])
def test_impossible_times_are_named(tmp_path, times):
    with pytest.raises(CtcasrError, match="line 2: the (start|end)"):
        parts(tmp_path, "t.csv", f"path,start,end\na.wav,{times}\n")


def test_a_channel_that_could_count_from_either_number_is_reported(tmp_path, warnings):
    assert parts(tmp_path, "t.csv", "path,channel\na.wav,News\n") == [("a", 0, None, None)] and not warnings
    assert parts(tmp_path, "t.csv", "path,channel\na.wav,1\n") == [("a", 0, None, None)]
    assert "audio_channel" in warnings[0]


def test_kaldi_takes_the_first_channel_unless_told_otherwise(tmp_path, warnings):
    sound(tmp_path / "mono.wav"), sound(tmp_path / "s.wav", channels=2), sound(tmp_path / "t.wav", channels=2)
    entries = "a mono.wav\nb s.wav\nc sox s.wav -t wav - remix 2 |\nd sox s.wav -c 1 -t wav - |\n"
    assert [part[3] for part in parts(tmp_path, "wav.scp", entries)] == [None, 0, 1, None]
    assert "1 utterance(s)" in warnings[0]
    every = read_inputs([tmp_path], "utf-8", print, all_channels=True)
    assert [part.channel for part in every] == [None, None, 1, None]


def test_recordings_in_a_kaldi_archive(tmp_path):
    wav, flac = (sound(io.BytesIO(), 0.1, format=name).getvalue() for name in ("WAV", "FLAC"))
    second = b"b AUDIO\2" + len(flac).to_bytes(2, "little") + flac
    (tmp_path / "x.ark").write_bytes(b"a " + wav + second + b"c \0BFM ")
    make(tmp_path, {"wav.scp": f"a x.ark:2\nb x.ark:{len(wav) + 4}\n"})
    assert [part.audio.read_bytes() for part in read_corpus(tmp_path)] == [wav, flac]
    with pytest.raises(CtcasrError, match="no audio at byte"):
        parts(tmp_path, "wav.scp", f"c x.ark:{len(wav + second) + 4}\n")


def test_a_folder_passes_over_no_recording_in_silence(tmp_path, warnings):
    make(tmp_path, dict.fromkeys(["a.weba", "b.m4r", "c.M2TS", "README", "code.ts", "notes.txt"], "words"))
    sound(tmp_path / "d"), sound(tmp_path / "e.bak", format="FLAC")
    (tmp_path / "f.ts").write_bytes(b"G\x40\x11".ljust(188, b"\0") * 2)
    (tmp_path / "cover.jpg").write_bytes(b"\xff\xd8\0")
    assert [part.id for part in read_corpus(tmp_path)] == list("abcdef") and not warnings
    (tmp_path / "g.ulaw").write_bytes(b"\xff\x7f" * 99)
    assert len(read_corpus(tmp_path)) == 6 and "g.ulaw" in warnings[0]


def test_paths_with_drive_letters(tmp_path):
    make(tmp_path, {"clips/a.wav": ""})
    table = "path,text\nC:\\data\\clips\\a.wav,x\nC:\\b.wav,y\nD:\\b.wav,z\n"
    assert [part[0] for part in parts(tmp_path, "t.csv", table)] == ["a", "C/b", "D/b"]
    make(tmp_path, {"wav.scp": "a C:\\data\\clips\\a.wav\nb flac -cds C:/data/clips/a.wav |"})
    assert [part.audio for part in read_corpus(tmp_path)] == [tmp_path / "clips" / "a.wav"] * 2


def test_labels_of_segments_without_times_are_not_taken_for_whole_recordings(tmp_path, warnings):
    audio = sound(tmp_path / "a.wav").resolve()

    def labels(*spans):
        status = audio.stat()
        stamps = [repr(((str(audio), *span, None), status.st_size, status.st_mtime_ns)) for span in spans]
        label = {"audio_filepath": str(audio), "text": "hi", "confidence": 0.9, "labelled_by": "parakeet"}
        records = [label | {"stamp": hashlib.sha256(stamp.encode()).hexdigest()[:16]} for stamp in stamps]
        return parts(tmp_path, "model-labelled.jsonl", "\n".join(map(json.dumps, records)))

    assert labels((0.0, None)) == [("a", 0, None, None)] and not warnings
    with pytest.raises(CtcasrError, match="line 1: this labels a part of a.wav"):
        labels((0.0, 2.0), (2.0, 4.0))
    labels((2.0, 4.0))
    assert "parts of their recordings" in warnings[0]
    make(tmp_path, {"data/wav.scp": f"r {audio}", "data/segments": "x r 0 2\ny r 2 4\nz r 4 5"})
    assert labels((2.0, 4.0), (0.0, 2.0)) == [("a-0001", 2, 4, None), ("a-0002", 0, 2, None)]
    make(tmp_path, {"m.jsonl": '{"audio_filepath": "a.wav", "offset": 1, "duration": 2}'})
    assert labels((1.0, 3.0)) == [("a", 1, 3, None)] and len(warnings) == 1


def test_markers_are_no_part_of_a_text(tmp_path):
    make(tmp_path, {"a.wav": "", "text": "a [NOISE] YES <COMMA> <UNK> GO<sos/eos>"})
    assert read_corpus(tmp_path)[0].text == "YES, <UNK> GO"
    assert read_corpus(tmp_path, keep_markers=True)[0].text.startswith("[NOISE]")


def test_every_file_of_a_corpus_is_guarded(tmp_path):
    files = {
        "m.json": '{"audio_filepath": "a.wav", "text_filepath": "a.txt"}',
        "a.wav": "",
        "a.txt": "hi\nho",
    }
    make(tmp_path, files)
    with guarding_inputs():
        assert read_corpus(tmp_path / "m.json")[0].text == "hi ho"
        for name in files:
            with pytest.raises(CtcasrError, match="one of the inputs"):
                check_output(tmp_path / name, overwrite=True)


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("Start (s),End (s)", "0.5,2"),
        ("Start Time (ms),End Time (ms)", "500,2000"),
        ("segment_start,segment_end", "0.5,2"),
        ("Begin Time - ss.msec,End Time - ss.msec", "0.5,2"),
        ("onset,offset", "0.5,2"),
        ("tmin,tmax", "0.5,2"),
        ("start_sec,dur", "0.5,1.5"),
    ],
)
def test_times_under_other_names(tmp_path, names, times):
    assert parts(tmp_path, "t.csv", f"path,{names}\na.wav,{times}\n") == [("a", 0.5, 2, None)]


@pytest.mark.parametrize("names", ["from,to", "start_sample,end_sample", "start,length", "start,end"])
def test_times_that_cannot_be_read_are_not_ignored(tmp_path, names):
    sound(tmp_path / "a.wav", 4)
    with pytest.raises(CtcasrError, match="line 3: .*seconds"):
        parts(tmp_path, "t.csv", f"path,{names}\na.wav,0,1500\na.wav,1500,3000\n")
