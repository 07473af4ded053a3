import json
import subprocess
import sys

import pytest


@pytest.fixture
def run(cli, tmp_path):
    (tmp_path / "ref").write_text("ann-1 go to the boutique\nbob-1 [red]hello\x1b[2J Milan\n")
    (tmp_path / "hyp").write_text("ann-1 go two bootik\nbob-1 [red]hello\x1b[2J Mulong now\n")
    return lambda *arguments: cli("score", *arguments, cwd=tmp_path)


def test_json(run):
    report = json.loads(run("ref", "hyp", "--json", "-u", "--normalize", "none").stdout)
    counts = [report[key] for key in ("words", "correct", "substitutions", "deletions", "insertions")]
    assert (counts, report["wer"]) == ([6, 2, 3, 1, 1], 5 / 6)
    assert (report["normalize"], report["normalize_version"], report["format_version"]) == ("none", 1, 1)
    assert sum(report["error_types"].values()) == 5
    assert [row["errors"] for row in report["by_utterance"]] == [3, 2]


def test_tables_are_plain_in_a_pipe_and_transcripts_stay_text(run):
    output = run("ref", "hyp", "-a", "-u", "--normalize", "none").stdout
    assert output.startswith("WER 83.33%") and "Normalisation: none (version 1)" in output
    assert "boutique → bootik" in output and "[red]hello" in output and "\x1b" not in output


def test_systems_side_by_side(run):
    assert "too little data to test" in run("ref", "hyp", "ref").stdout
    report = json.loads(run("ref", "hyp", "ref", "--json").stdout)
    assert report["systems"][1]["wer"] == 0 and report["comparisons"][0]["difference"] == -report["wer"]


@pytest.mark.parametrize(("limit", "status"), [("0.5", 1), ("50%", 1), ("90", 0), ("1", 1)])
def test_fail_above(run, limit, status):
    done = run("ref", "hyp", "--fail-above", limit)
    assert done.returncode == status and done.stderr.startswith("error: ") == bool(status)


def test_the_page_never_replaces_an_input(run, tmp_path):
    before = (tmp_path / "hyp").read_text()
    done = run("ref", "hyp", "--html", "./hyp")
    assert done.returncode == 1 and "one of the inputs" in done.stderr
    assert (tmp_path / "hyp").read_text() == before


def test_no_heavy_import(tmp_path):
    (tmp_path / "a").write_text("one two\n")
    (tmp_path / "b").write_text("one too\n")
    program = (
        "import sys; from ctcasr.cli.main import make_app; app = make_app();"
        "app(['score', 'a', 'b'], standalone_mode=False);"
        "sys.exit(bool({'torch', 'numba', 'jinja2'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True, capture_output=True)
