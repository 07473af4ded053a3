"""Rates by speaker and by other columns, and the report function."""

import json
import random

import pytest

import ctcasr


@pytest.fixture
def files(tmp_path):
    rng = random.Random(0)
    accents = rng.choices(["Irish", "irish ", "Welsh", ""], k=60)
    said = [" ".join(rng.choices("abc", k=rng.randint(1, 9))) for _ in accents]
    heard = [text.replace("a b", "x") for text in said]
    rows = [
        f"u{number},{accent},phone,{said[number]}\n" for number, accent in enumerate(["Irish", *accents[1:]])
    ]
    (tmp_path / "ref.csv").write_text("id,Accent,device,text\n" + "".join(rows))
    (tmp_path / "hyp").write_text("".join(f"u{number} {heard[number]}\n" for number in reversed(range(60))))
    return tmp_path / "ref.csv", tmp_path / "hyp"


def test_each_group_scores_as_it_would_alone(files):
    result = ctcasr.score(*files, by=["accent", "device"])
    accents = [line.split(",")[1].strip().title() for line in files[0].read_text().splitlines()[1:]]
    assert sorted(group.id for group in result.by_column["accent"]) == ["", "Irish", "Welsh"]
    for group in result.by_column["accent"]:
        sides = (
            [text for text, accent in zip(side, accents, strict=True) if accent == group.id]
            for side in result.written
        )
        alone = ctcasr.score(*sides)
        assert (group.counts, group.cer, group.interval) == (alone.counts, alone.cer, alone.interval)
    assert [(group.id, group.counts) for group in result.by_column["device"]] == [("phone", result.counts)]


def test_the_command_prints_what_the_function_returns(cli, files):
    report = ctcasr.score_report(*files, files[1], by="accent")
    printed = cli("score", *files, files[1], "--by", "accent", "--json").stdout
    assert json.loads(printed) == json.loads(json.dumps(report))
    rows = [line.split()[:2] for line in cli("score", *files, "--by", "accent").stdout.splitlines()]
    for group in report["by_column"]["accent"]:
        assert [group["id"] or "(empty)", f"{group['wer']:.2%}"] in rows


def test_wrong_arguments_are_named(files):
    with pytest.raises(ctcasr.CtcasrError, match="(?s)'age'.*device"):
        ctcasr.score(*files, by="age")
    with pytest.raises(ctcasr.CtcasrError, match="no option 'normalise'"):
        ctcasr.score(*files, normalise="none")


def test_the_page_replaces_its_own_file_but_no_input(files, tmp_path):
    (page := tmp_path / "page.html").write_text("old")
    ctcasr.score_report(*files, html=page)
    assert page.read_text().lstrip().startswith("<!doctype html>")
    (keywords := tmp_path / "keywords").write_text("a\n")
    for path in (*files, keywords):
        before = path.read_text()
        with pytest.raises(ctcasr.CtcasrError, match="one of the inputs"):
            ctcasr.score_report(*files, keywords=keywords, html=path)
        assert path.read_text() == before
