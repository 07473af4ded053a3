"""Every transcript format, clean and as people save it, gives the same counts or names the fault."""

import csv
import io
import json
import random
import re
from dataclasses import astuple

import pytest

import ctcasr
from ctcasr.formats.transcript_reader import FORMATS, read_transcripts
from ctcasr.formats.transcripts import interpret
from ctcasr.scoring.report import report

SAID = {"ann-1": "The café, she said", "ann-2": 'a "red" door', "bob-1": "R&D opened it"}
HEARD = {"ann-1": "the cafe she said", "ann-2": "a door", "bob-1": "r&d opened it up"}
COUNTS = (8, 1, 1, 1)


def table(texts, separator, header=("id", "text")):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(
        [*filter(None, [header]), *texts.items()]
    )
    return file.getvalue()


def lines(layout):
    return lambda texts: "".join(layout.format(key, text) + "\n" for key, text in texts.items())


def records(name):
    return lambda texts: "".join(json.dumps(name(key) | {"text": text}) + "\n" for key, text in texts.items())


def cues(texts, head, point, escape):
    times = "00:00:0{0}{1}000 --> 00:00:0{0}{1}900"
    blocks = (
        f"{n}\n{times.format(n, point)}\n<i>{escape(text)}</i>\n\n"
        for n, text in enumerate(texts.values(), 1)
    )
    return head + "".join(blocks)


WRITERS = {
    "kaldi": lines("{} {}"),
    "tabbed": lines("{}\t{}"),
    "plain": lines("{1}"),
    "trn": lines("{1} ({0})"),
    "jsonl": records(lambda key: {"id": key}),
    "manifest": records(lambda key: {"audio_filepath": f"wav/{key}.wav"}),
    "object": lambda texts: json.dumps(texts, indent=1) + "\n",
    "csv": lambda texts: table(texts, ","),
    "semicolons": lambda texts: table(texts, ";", ("Utt ID", "Transcript")),
    "headless": lambda texts: table(texts, ",", None),
    "tsv": lambda texts: table(texts, "\t"),
    "srt": lambda texts: cues(texts, "", ",", str),
    "vtt": lambda texts: cues(texts, "WEBVTT\n\nNOTE x\n\n", ".", lambda text: text.replace("&", "&amp;")),
}
HABITS = {
    "clean": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "coloured": lambda text: f"\x1b[1;31m{text}\x1b[0m",
    "no last line end": str.rstrip,
    "blank lines around": lambda text: f"\n{text}\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("habit", HABITS)
def test_variants_score_like_the_clean_file(score, name, habit):
    write, change = WRITERS[name], HABITS[habit]
    assert astuple(score(change(write(SAID)), write(HEARD)).counts) == COUNTS
    assert astuple(score(write(SAID), change(write(HEARD))).counts) == COUNTS


def test_formats_with_ids_mix_and_pair_in_any_order(score):
    keyed = [write for name, write in WRITERS.items() if name not in ("plain", "srt", "vtt")]
    for first in keyed:
        for second in keyed:
            assert astuple(score(first(SAID), second(dict(reversed(HEARD.items())))).counts) == COUNTS


def test_a_spreadsheet_with_a_title_and_empty_rows(score):
    sheet = "Results, week 1;\n;\n" + table(SAID, ";", ("ID", "Text")).replace("\nbob", "\n;\nbob") + ";\n"
    assert astuple(score(sheet, WRITERS["kaldi"](HEARD)).counts) == COUNTS


def test_a_table_of_several_text_and_id_columns_gives_those_that_a_corpus_would(score):
    sheet = "file_name,path,sentence,normalized_text\nx.wav,u1.wav,2 b,two b\ny.wav,u2.wav,c,c\n"
    assert astuple(score(sheet, "u2 c\nu1 two b\n").counts) == (3, 0, 0, 0)


def test_one_table_can_hold_both_sides(score):
    both = "id,reference,hypothesis\nu1,a b,a\nu2,c,c\n"
    assert astuple(score(both, both).counts) == (2, 0, 1, 0)


@pytest.mark.parametrize("ids", [["1", "2"], ["0001", "0002"], ["utt1", "utt2"], ["monday", "tuesday"]])
def test_ids_of_any_shape(score, ids):
    first, second = ids
    assert astuple(score(f"{first} a b\n{second} c d\n", f"{second} c d\n{first} a x\n").counts) == (
        3,
        1,
        0,
        0,
    )


def test_first_words_of_plain_lines_are_not_ids(score):
    assert (
        score(
            "the cat sat\n2 dogs ran\nhello there\n", "the cat sat\n2 dogs run\nhello there\n"
        ).counts.length
        == 8
    )


def test_an_empty_line_is_an_empty_hypothesis(score):
    assert astuple(score("a b\nc\nd\n", "\nc\nd\n").counts) == (2, 0, 2, 0)


@pytest.mark.parametrize("sclite", [False, True])
def test_a_missing_hypothesis_counts_and_is_reported(score, warnings, sclite):
    result = score("a b (u1)\nc d e (u2)\n", "a b (u1)\n", sclite=sclite)
    assert (astuple(result.counts), result.missing) == ((2, 0, 3, 0), ["u2"])
    assert "'u2'" in warnings[0]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "message"),
    [
        ("u1 a\nu2 b\n", "u1 a\nu2 b\nu3 c\n", "hyp has 1 id.*'u3'"),
        ("u1 a\nu2 b\n", "u1 a\nu2 b\nu1 c\n", "hyp, line 3: the id 'u1' is repeated"),
        ("a (u1)\nb (u1)\n", "a (u1)\n", "ref, line 2: the id 'u1' is repeated"),
        ("a b\nc d\ne f\n", "a b\nc d\n", "ref has 3 lines and .*hyp has 2, so line 3"),
        ("a (u1)\nb (u2)\nc\n", "a (u1)\n", "ref, line 3: expected trn"),
        ('{"id": "u1", "text": "a"}\n{"id": \n', "u1 a\n", "ref, line .: not valid JSON"),
        ('id,text\nu1,"a\nu2,b\n', "u1 a\n", "ref, line 2: a quote"),
        ('# run 2\n{"text": "a"}\n{"text": "b"}\n', "a\nb\nc\n", "ref, line 1: not valid JSON"),
        ("", "u1 a\n", "ref holds no transcripts"),
        ("u1 café\n".encode("cp1252"), "u1 a\n", "`encoding"),
        ("u1 cafe\n".encode("utf-16-le"), "u1 a\n", "`encoding"),
    ],
)
def test_faults_name_the_place(score, reference, hypothesis, message):
    with pytest.raises(ctcasr.CtcasrError, match=message):
        score(reference, hypothesis)


def test_too_large_a_file_is_refused_unread(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(ctcasr.CtcasrError, match="over 500 MB"):
        ctcasr.score(tmp_path / "big", "a")


STM = ";; two speakers\nrec A ann 0.0 2.0 <O,F> the { red / @ } door\nrec A bob 2.0 4.0 opened\n"
CTM = "rec A 0.1 0.2 the 0.9\nrec A 1.0 0.2 door 0.9\nrec A 2.5 0.2 opens 0.9\n"


@pytest.mark.parametrize("habit", HABITS)
def test_stm_with_ctm(score, habit):
    result = score(HABITS[habit](STM), HABITS[habit]("".join(reversed(CTM.splitlines(keepends=True)))))
    assert [(tally.id, astuple(tally.counts)) for tally in result.by_speaker] == [
        ("ann", (2, 0, 0, 0)),
        ("bob", (0, 1, 0, 0)),
    ]


def test_folders(tmp_path):
    kaldi, loose, librispeech = folders = [tmp_path / name for name in ("kaldi", "loose", "librispeech")]
    for folder in folders:
        folder.mkdir()
    for path in kaldi / "text", librispeech / "ann.trans.txt":
        path.write_text(WRITERS["kaldi"](SAID), encoding="utf-8")
    (kaldi / "utt2spk").write_text("ann-1 x\nann-2 y\nbob-1 y\n")
    for key, text in SAID.items():
        (loose / f"{key}.txt").write_text(text, encoding="utf-8")
        (librispeech / f"{key}.flac").touch()
    assert [astuple(ctcasr.score(folder, HEARD).counts) for folder in folders] == [COUNTS] * 3
    assert [tally.id for tally in ctcasr.score(kaldi, HEARD).by_speaker] == ["x", "y"]


@pytest.mark.parametrize("name", WRITERS)
def test_random_texts_are_read_back(tmp_path, name):
    rng = random.Random(name)
    words = [
        "a",
        "Door",
        "é",
        "今天",
        "7",
        "3.5",
        "it's",
        "so,",
        "why;",
        '"so"',
        "(uh)",
        "a|b",
        "R&D",
        "text",
        "id",
    ]
    for _ in range(40):
        sentences = (
            " ".join(["we", *rng.choices(words, k=rng.randint(0, 6))]) for _ in range(rng.randint(2, 6))
        )
        texts = {f"s{rng.randrange(3)}_{number}": text for number, text in enumerate(sentences)}
        (tmp_path / "file").write_text(WRITERS[name](texts), encoding="utf-8")
        read = interpret(read_transcripts(tmp_path / "file"))
        assert " ".join(read.texts).split() == " ".join(texts.values()).split()
        assert read.ids == (None if name in ("plain", "srt", "vtt") else list(texts))


def damaged(rng, text):
    pieces = re.findall(r"\w+|.", text, re.DOTALL)
    odd = [
        *'\n\n \t"(){}/@;,|:*-<>[]\\\x85\u00a0\u2028',
        "-->",
        ";;",
        "1e99",
        "nan",
        "<ALT_BEGIN>",
        "<ALT_END>",
        "null",
    ]
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(pieces) + 1)
        pieces[at : at + rng.choice([0, 1, 5])] = rng.choices(odd + pieces, k=rng.randint(0, 2))
    return "".join(pieces)


@pytest.mark.parametrize("name", [*WRITERS, "stm", "ctm"])
def test_a_damaged_file_gives_a_report_or_one_line(tmp_path, name):
    rng = random.Random(name)
    clean = [STM, CTM] if name in ("stm", "ctm") else [WRITERS[name](SAID), WRITERS[name](HEARD)]
    side = name == "ctm"
    for _ in range(40):
        for number, text in enumerate(clean):
            (tmp_path / str(number)).write_text(
                damaged(rng, text) if number == side else text, encoding="utf-8"
            )
        try:
            forced = rng.choice([None, None, rng.choice(FORMATS)])
            sides = [read_transcripts(tmp_path / number, format=forced) for number in "01"]
            summary = report([ctcasr.score(*sides, sclite=rng.random() < 0.3)], alignments=True)
        except ctcasr.CtcasrError as error:
            assert "\n" not in str(error) and str(tmp_path) in str(error)
        else:
            assert sum(summary["error_types"].values()) == summary["errors"]
