import math
import os
import random
from dataclasses import replace
from pathlib import Path

import pytest

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.types import Utterance
from ctcasr.formats.nbest_native import render_nbest
from ctcasr.formats.nbest_reader import read_nbest

OWN = NBest(
    "a-1",
    [
        Entry("the door opens", -4.25, -10.0),
        Entry("12 doors, open", -4.5, -11.0, 0.25),
        Entry("", -90.0, -3.0),
    ],
    Utterance("a-1", Path("/data/my talk.wav").absolute(), None, 0.5, 2.75, 1),
    0.5,
    1.0,
)
LAYOUTS = {
    "ctcasr": {"nbest.txt": render_nbest(OWN) + render_nbest(replace(OWN, id="b", audio=None))},
    "espnet": {
        "logdir/output.1/1best_recog/text": "a-1 THE DOOR\n",
        "logdir/output.1/1best_recog/score": "a-1 tensor(-4.2107)\n",
        "logdir/output.1/2best_recog/text": "a-1 THE DOOR\n",
        "logdir/output.1/2best_recog/score": "a-1 -5.5\n",
        "logdir/output.1/10best_recog/text": "a-1\n",
        "logdir/output.1/10best_recog/score": "a-1 tensor(-1.2e+01, device='cuda:0')\n",
        "logdir/output.2/1best_recog/text": "b A DOOR\n",
        "logdir/output.2/1best_recog/score": "b tensor(-2.)\n",
    },
    "kaldi": {
        "archives.1/words_text": "a-1-1 the door \na-1-10 \na-1-2 a door \n",
        "archives.1/acwt": "a-1-1 8211.4\na-1-10 9000\na-1-2 8200\n",
        "archives.1/lmwt.withlm": "a-1-1 31.7\na-1-10 4\na-1-2 35\n",
        "archives.2/words": "b-1 2 1\n",
        "archives.2/acwt": "b-1 -50.5\n",
        "archives.2/lmwt.withlm": "b-1 7\n",
        "words.txt": "<eps> 0\ndoor 1\nthe 2\n",
    },
    "nemo": {"beams.tsv": "the door\t-4.21\n\t-9.5\nroom 101\t-1.5\nroom 102\t-2.0\n"},
    "pocketsphinx": {"a-1.hyp": "the door -2814\n(null) -3000\nthe door -2800\n", "b.hyp": ""},
    "table": {"nbest.txt": "a-1 -5.5 a door\nb -1.0 12 doors\na-1 -4.25 the door\na-1 -9.0\n"},
}


def written(folder, files, change=str):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(change(text).encode())
    return folder / next(iter(files)) if len(files) == 1 else folder


def read(path):
    return read_nbest(path, ids=lambda: ["a-1", "b"])


def entries(path):
    return {nbest.id: [entry[:3] for entry in nbest.entries] for nbest in read(path).lists}


def test_each_format_has_its_sign_and_log_base(tmp_path):
    found = {name: entries(written(tmp_path / name, files)) for name, files in LAYOUTS.items()}
    assert found["espnet"] == {"a-1": [("THE DOOR", -4.2107, 0), ("", -12, 0)], "b": [("A DOOR", -2, 0)]}
    assert found["kaldi"] == {
        "a-1": [("the door", -8211.4, -31.7), ("a door", -8200, -35), ("", -9000, -4)],
        "b": [("the door", 50.5, -7)],
    }
    assert found["nemo"] == {
        "a-1": [("the door", -4.21, 0), ("", -9.5, 0)],
        "b": [("room 101", -1.5, 0), ("room 102", -2, 0)],
    }
    assert found["pocketsphinx"] == {
        "a-1": [
            ("the door", pytest.approx(math.log(1.0001) * (-2800 << 10)), 0),
            ("", pytest.approx(-307.18, abs=0.01), 0),
        ],
        "b": [("", 0, 0)],
    }
    assert found["table"] == {
        "a-1": [("the door", -4.25, 0), ("a door", -5.5, 0), ("", -9, 0)],
        "b": [("12 doors", -1, 0)],
    }


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \t\n\t\n").rstrip(),
        lambda text: "# decoded on Monday\n" + text.replace("\t", "   "),
    ],
)
def test_saving_a_file_another_way_changes_nothing(tmp_path, name, change):
    changed = read(written(tmp_path / "changed", LAYOUTS[name], change))
    assert (changed.format, changed.lists) == (name, read(written(tmp_path / "clean", LAYOUTS[name])).lists)


@pytest.mark.parametrize(
    "text",
    [
        'id,text,score\nu,"well, no",-1.5\nu,"say ""no""",-2\n',
        'My lists;;\n\nUtterance ID;Score;Hypothesis\nu;-1,5;well, no\n;;\nu;−2;"say ""no"""\n',
        'id\trank\ttext\tscore\nu\t1\t"well, no"\t-1.5\nu\t2\tsay "no"\t-2\n',
        'id score text\nu -1.5 well, no\nu -2 say "no"\n',
        'u\t-1.5\twell, no\nu\t-2\tsay "no"\n',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    assert entries(written(tmp_path, {"n.csv": text})) == {"u": [("well, no", -1.5, 0), ('say "no"', -2, 0)]}


def test_ranks_stand_in_for_missing_scores(tmp_path):
    path = written(tmp_path, {"n.txt": "u-1 the door\nu-2 a door\n"})
    assert entries(path) == {"u": [("the door", 0, 0), ("a door", -math.log(2), 0)]}


@pytest.mark.parametrize("seed", range(30))
def test_our_file_comes_back_as_written(tmp_path, seed):
    chance = random.Random(seed)
    words = ["id", "total", "ctcasr-nbest", "#", "-1.5", "naïve", "今天", '"', '"a"', "a,b", "<unk>"]
    texts = {" ".join(chance.choices(words, k=chance.randrange(4))) for _ in range(8)}
    listed = [Entry(text, *(chance.randrange(-8000, 0) / 16 for _ in range(3))) for text in sorted(texts)]
    audio = tmp_path / chance.choice(["a b.wav", "tab\t.wav", "100%20.wav", os.fsdecode(b"\xff.wav"), "é "])
    nbest = NBest(chance.choice(words), listed, None, chance.random(), chance.uniform(-2, 2))
    nbest = replace(nbest, audio=Utterance(nbest.id, audio), entries=sorted(listed, key=nbest.total)[::-1])
    assert read(written(tmp_path, {"n": render_nbest(nbest)})).lists == [nbest]


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "line"),
    [
        ("ctcasr", "nbest.txt", "-4.5000", "oops", 11),
        ("ctcasr", "nbest.txt", "nbest\t1", "nbest\t2", 1),
        ("ctcasr", "nbest.txt", "id\tb", "id\ta-1", 14),
        ("ctcasr", "nbest.txt", "channel\t1", "channel\t-1", 6),
        ("espnet", "logdir/output.1/2best_recog/score", "-5.5", "tensor(nan)", 1),
        ("espnet", "logdir/output.2/1best_recog/text", "b A DOOR\n", "b A\nc DOOR\n", 2),
        ("kaldi", "archives.1/acwt", "9000", "", 2),
        ("kaldi", "archives.2/words", "2 1", "2 9", 1),
        ("nemo", "beams.tsv", "room 101\t-1.5", "room 101", 3),
        ("pocketsphinx", "a-1.hyp", "the door -2800", "the door", 3),
        ("pocketsphinx", "a-1.hyp", "-2800", "-2,800", 3),
        ("table", "nbest.txt", "-4.25 ", "", 3),
    ],
)
def test_a_malformed_line_is_named(tmp_path, name, file, old, new, line):
    path = written(tmp_path, LAYOUTS[name] | {file: LAYOUTS[name][file].replace(old, new)})
    with pytest.raises(CtcasrError) as error:
        read(path)
    assert str(error.value).startswith(f"{tmp_path / file}, line {line}: ")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no N-best list"),
        ("u1 the door opened\nu2 it shut\n", "line 1: not an N-best list"),
        ("u 1.5 a b\nu 2.5 a c\nu 3.5 a d\n", "as costs do"),
        ("a\t-1.0\nb\t-2.0\nc\t-3.0\n", "not 1 for each of 2"),
        ("u -1.0 " + "a " * 30_000, "line 1: over 50,000 characters"),
        ("".join(f"u -1.0 {n}\n" for n in range(10_001)), "over 10,000 entries"),
    ],
    ids=range(6),
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(CtcasrError, match=cause):
        read(written(tmp_path, {"n.txt": text}))


def test_other_encodings_need_the_option(tmp_path):
    (path := tmp_path / "n.txt").write_text("u -1.0 café\n", encoding="utf-16")
    with pytest.raises(CtcasrError, match="`encoding"):
        read_nbest(path)
    assert read_nbest(path, "utf-16").lists[0].entries[0].text == "café"


def test_real_espnet_lists(shared_data):
    lists = read_nbest(shared_data / "public/espnet-nbest/dev_other").lists
    assert len(lists) == 2864
    assert all(1 <= len(nbest.entries) <= 10 for nbest in lists)
    assert all(nbest.entries[0].acoustic == max(e.acoustic for e in nbest.entries) for nbest in lists)


@pytest.mark.parametrize(
    "text",
    [
        "id,score,text\nu,-1.5,total\nu,-2,a sum\nTotal,-3.5,\n",
        "text;id;score\ntotal;u;-1,5\na sum;u;-2\nGrand Total;;=SUM(C2:C3)\n",
        "u -1.5 total\nu -2.0 a sum\nTOTAL -3.5\n",
        "id,text,hypothesis,score\nu,the reference,total,-1.5\nu,the reference,a sum,-2\n",
        '{"id": "u", "text": "total", "score": -1.5}\n{"id": "u", "text": "a sum", "score": -2}\n',
        "u -1.5 <s> total<sos/eos>\nu -2.0 <|en|>a <sil> sum </s>\nu -3.0 total\n",
    ],
)
def test_totals_references_and_markers_are_no_entries(tmp_path, text):
    assert entries(written(tmp_path, {"n.csv": text})) == {"u": [("total", -1.5, 0), ("a sum", -2, 0)]}


def test_markers_of_espnet_and_pocketsphinx(tmp_path):
    espnet = {"1best_recog/text": "u GOOD MORNING<sos/eos>\n", "1best_recog/score": "u -1\n"}
    assert entries(written(tmp_path / "e", espnet)) == {"u": [("GOOD MORNING", -1, 0)]}
    sphinx = {"u.hyp": "<s> the(2) ++BREATH++ door [NOISE] </s> -2814\n"}
    assert entries(written(tmp_path / "p", sphinx))["u"][0][0] == "the door"
