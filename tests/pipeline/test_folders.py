"""Output folders: what is kept, what is resumed, and how processes share the work."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ctcasr import CtcasrError, transcribe_files
from ctcasr.pipeline.sharding import current_shard


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts(folder="out"):
    return {path.name: path.read_text().strip() for path in Path(folder).glob("*.*") if path.is_file()}


def replace_keeping_size_and_date(tones):
    before = Path("x/001.wav").stat()
    tones.save(Path("x/001.wav"), "two")
    os.utime("x/001.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    return "x", {}


def other_folder(tones):
    tones.save(Path("y/001.wav"), "two")
    os.utime("y/001.wav", (0, 0))
    return "y", {}


@pytest.mark.parametrize("change", [replace_keeping_size_and_date, other_folder])
def test_resume_never_keeps_another_recordings_text(tones, change):
    tones.save(Path("x/001.wav"), "one")
    transcribe_files("x", "out/", model=tones)
    folder, options = change(tones)
    with pytest.raises(CtcasrError, match="other audio"):
        transcribe_files(folder, "out/", model=tones, resume=True, **options)
    assert texts() == {"001.txt": "one"}
    transcribe_files(folder, "out/", model=tones, resume=True, overwrite=True, **options)
    assert texts() == {"001.txt": "two"}


def test_resume_notices_another_channel_another_part_and_other_options(tones):
    left, right = tones.say("one", 1.0, "six")[0], tones.say("two", 1.0, "ten")[0]
    soundfile.write("a.wav", np.stack([left, right], axis=1), 16_000)
    Path("words.txt").write_text("two\n")
    for offset, options, expected in [
        (0, {"channel": 0}, "one"),
        (0, {"channel": 1}, "two"),
        (0.9, {"channel": 1}, "ten"),
        (0.9, {"channel": 1, "lexicon": "words.txt"}, None),
    ]:
        Path("list.jsonl").write_text(
            f'{{"id": "a", "audio": "a.wav", "offset": {offset}, "duration": 0.57}}'
        )
        tones.lengths.clear()
        transcribe_files("list.jsonl", "out/", model=tones, resume=True, overwrite=True, **options)
        assert tones.lengths and expected in (None, texts()["a.txt"])


def test_resume_keeps_corrections_after_the_folders_have_moved(tones):
    tones.save(Path("x/a.wav"), "one")
    transcribe_files("x", "out/", model=tones)
    Path("out/a.txt").write_text("One!")
    shutil.copytree("x", "y")
    shutil.copytree("out", "moved")
    tones.lengths.clear()
    transcribe_files("y", "moved/", model=tones, resume=True)
    assert (texts("moved"), tones.lengths) == ({"a.txt": "One!"}, [])


@pytest.mark.skipif(os.name != "posix", reason="needs a colon in a name, and file modes")
def test_subtitles_get_the_recordings_exact_name_and_keep_their_mode(tones):
    tones.save(Path("talks/Part 1: intro.wav"), "one")
    transcribe_files("talks", "talks/", model=tones, format="srt")
    (subtitles := Path("talks/Part 1: intro.srt")).chmod(0o600)
    transcribe_files("talks", "talks/", model=tones, format="srt", overwrite=True)
    assert subtitles.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("output", ["a.txt", "list.jsonl", "words.txt"])
def test_no_file_that_the_run_reads_is_replaced(tones, output):
    tones.save(Path("a.wav"), "one")
    files = {"a.txt": "ONE", "list.jsonl": '{"audio": "a.wav", "text_filepath": "a.txt"}', "words.txt": "one"}
    for name, text in files.items():
        Path(name).write_text(text)
    with pytest.raises(CtcasrError, match="one of the inputs"):
        transcribe_files("list.jsonl", output, model=tones, lexicon="words.txt", overwrite=True)
    assert Path(output).read_text() == files[output]


def test_a_killed_process_and_a_second_run_give_the_files_of_one_process(tones, start, run):
    for number in range(5):
        tones.save(Path(f"in/{number}.wav"), tones.babble(3, number))
    inputs = [f"in/{number}.wav" for number in range(5)]
    transcribe_files(inputs, "alone/", model=tones)

    def launch(rank):
        environment = os.environ | {"RANK": str(rank), "WORLD_SIZE": "2"}
        return start("transcribe", *inputs, "-o", "out/", "--resume", env=environment)

    Path("in/3.wav").rename("kept.wav")
    os.mkfifo("in/3.wav")  # The second process stalls on this recording, and is killed there.
    first, second = launch(0), launch(1)
    with Path("in/3.wav").open("wb"):
        second.kill()
    assert (first.wait(), second.wait()) == (0, -9)
    assert {"0.txt", "2.txt", "4.txt"} <= texts().keys() < texts("alone").keys()
    Path("kept.wav").replace("in/3.wav")
    assert [process.wait() for process in (launch(0), launch(1))] == [0, 0]
    assert texts() == texts("alone")


ARRAY = {"SLURM_ARRAY_TASK_COUNT": 3, "SLURM_ARRAY_TASK_MIN": 10, "SLURM_ARRAY_TASK_STEP": 5}


@pytest.mark.parametrize(
    "variables, folder, share",
    [
        ({}, "in", (0, 1)),
        ({"RANK": 1, "WORLD_SIZE": 4}, "in", (1, 4)),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4}, "in", (0, 1)),
        ({"SLURM_PROCID": 2, "SLURM_STEP_NUM_TASKS": 4}, "in", (2, 4)),
        (ARRAY | {"SLURM_ARRAY_TASK_ID": 20}, "in", (2, 3)),
        (ARRAY | {"SLURM_ARRAY_TASK_ID": 20}, "part-020", (0, 1)),
        (ARRAY | {"SLURM_ARRAY_TASK_ID": 15, "RANK": 1, "WORLD_SIZE": 2}, "in", (4, 6)),
        (ARRAY | {"SLURM_ARRAY_TASK_ID": 10, "SLURM_ARRAY_TASK_MAX": 40}, "in", None),
    ],
)
def test_the_share_of_each_launchers_process(monkeypatch, variables, folder, share):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    if share is None:
        with pytest.raises(CtcasrError, match="not evenly numbered"):
            current_shard([Path(folder)])
    else:
        assert current_shard([Path(folder)]) == share
