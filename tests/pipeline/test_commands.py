"""`transcribe`, `align` and `stream` in real processes."""

import json
import os
import signal
import sys
import time

import numpy as np
import pytest
import soundfile

import ctcasr
from ctcasr.core.types import Frames
from ctcasr.models.model import Model
from ctcasr.models.spec import NAMED_MODELS

posix = pytest.mark.skipif(sys.platform != "linux", reason="uses signals, named pipes and /dev/full")


def contents(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir() if path.is_file()}


def test_one_file_prints_its_text_and_standard_input_is_left_alone(run, start, tones, tmp_path):
    audio = tones.save(tmp_path / "a.wav", "hello there")
    (tmp_path / "names").write_text("b.wav\n")
    with (tmp_path / "names").open("rb") as names:
        assert start("transcribe", "a.wav", stdin=names).communicate() == (b"hello there\n", b"")
        assert names.read() == b"b.wav\n"
    assert run("transcribe", "-", feed=audio.read_bytes()) == (0, "hello there\n", "")


def test_a_bad_file_is_named_and_no_result_overwrites_another(run, tones, tmp_path):
    tones.save(tmp_path / "x/a.wav", "one")
    tones.save(tmp_path / "y/a.wav", "two")
    (tmp_path / "bad.wav").write_text("not audio")
    status, output, messages = run("transcribe", "x/a.wav", "bad.wav", "y/a.wav")
    assert (status, output) == (1, "x/a one\ny/a two\n")
    assert messages.startswith("error: bad.wav") and messages.count("\n") == 1
    assert run("transcribe", "x/a.wav", "bad.wav", "y/a.wav", "-o", "out/")[0] == 1
    assert contents(tmp_path / "out") == {"x_a.txt": "one\n", "y_a.txt": "two\n"}


def test_separate_runs_into_one_folder_keep_each_others_results(run, tones, tmp_path):
    tones.save(tmp_path / "x/a.wav", "one")
    tones.save(tmp_path / "y/a.wav", "two")
    assert [run("transcribe", "x", "-o", "out/")[0] for _ in range(2)] == [0, 0]
    status, _, messages = run("transcribe", "y", "-o", "out/")
    assert status == 1 and "--overwrite" in messages
    assert contents(tmp_path / "out") == {"a.txt": "one\n"}
    assert run("transcribe", "y", "-o", "out/", "--overwrite")[0] == 0
    assert contents(tmp_path / "out") == {"a.txt": "two\n"}


def test_parakeet_is_greedy_until_an_lm_is_given_and_then_weighs_it_lightly(tones):
    model = Model(NAMED_MODELS["parakeet"], tones.alphabet, 16_000, 320, lambda x: Frames(tones.log_probs(x)))
    assert ctcasr.Recognizer(model).decoder.options.greedy
    options = ctcasr.Recognizer(model, lm="trigram.arpa").decoder.options
    assert (options.greedy, options.lm_weight) == (False, 0.3)


def test_each_side_of_a_call(run, tones, tmp_path):
    sides = [tones.say("one", 0.24)[0], tones.say(0.24, "two")[0]]
    soundfile.write(tmp_path / "call.wav", np.stack(sides, axis=1), 16_000)
    assert run("transcribe", "call.wav", "--channel", "each")[1] == "call-A one\ncall-B two\n"
    assert run("transcribe", "call.wav", "--channel", "Right", "--format", "ctm")[1].startswith(
        "call B 0.250 "
    )


def test_nbest_lists_name_their_audio(run, tones, tmp_path):
    from ctcasr.formats.nbest_native import MARK

    audio = tones.save(tmp_path / "a.wav", "hello")
    status, output, _ = run("transcribe", "a.wav", "--nbest", "3")
    assert status == 0 and output.startswith(MARK) and f"audio\t{audio}\n" in output
    assert output.split("text\n")[1].split("\n")[0].endswith("\thello")


@pytest.mark.parametrize("output", ["data/text", "data/../data/a.wav", "link"])
def test_an_output_never_overwrites_an_input(run, tones, tmp_path, output):
    before = tones.save(tmp_path / "data/a.wav", "one").read_bytes()
    (tmp_path / "data/text").write_text("a ONE\n")
    (tmp_path / "link").hardlink_to(tmp_path / "data/a.wav")
    assert run("transcribe", "data", "-o", output)[0] == 1
    assert ((tmp_path / "data/text").read_text(), (tmp_path / "data/a.wav").read_bytes()) == (
        "a ONE\n",
        before,
    )


def test_a_failed_run_leaves_the_earlier_output(run, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "out.srt").write_text("earlier")
    assert run("transcribe", "bad.wav", "-o", "out.srt")[0] == 1
    assert contents(tmp_path) == {"bad.wav": "not audio", "out.srt": "earlier"}


@posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_folder_run_is_continued(run, start, tones, tmp_path, stop):
    tones.save(tmp_path / "a.wav", "one")
    os.mkfifo(tmp_path / "b.wav")
    arguments = ("transcribe", "a.wav", "b.wav", "-o", "out/")
    process = start(*arguments)
    with (tmp_path / "b.wav").open("wb"):
        while not (tmp_path / "out/.ctcasr/a.txt").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(stop)
        time.sleep(0.2)
    assert b"Traceback" not in process.communicate()[1] and process.returncode
    assert contents(tmp_path / "out") == {"a.txt": "one\n"}
    (tmp_path / "out/a.txt").write_text("kept\n")
    (tmp_path / "b.wav").unlink()
    tones.save(tmp_path / "b.wav", "two")
    assert run(*arguments, "--resume")[0] == 0
    assert contents(tmp_path / "out") == {"a.txt": "kept\n", "b.txt": "two\n"}


@posix
@pytest.mark.parametrize("command", [["transcribe", "a.wav"], ["stream"]])
def test_a_full_disk_and_a_closed_pipe(run, tones, tmp_path, command):
    feed = tones.save(tmp_path / "a.wav", "one").read_bytes()
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        status, _, messages = run(*command, feed=feed, stdout=full)
    assert status == 1 and "No space left" in messages and messages.count("\n") == 1
    reader, writer = os.pipe()
    os.close(reader)
    assert run(*command, feed=feed, stdout=writer)[1:] == ("", "")
    os.close(writer)


@posix
def test_any_file_name_in_any_locale(run, tones, tmp_path):
    audio = tones.save(tmp_path / "in/schön 你好.wav", "one")
    (tmp_path / "in" / os.fsdecode(b"caf\xe9.wav")).write_bytes(audio.read_bytes())
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert run("transcribe", "in", env=plain) == (0, "caf\ufffd one\nschön_你好 one\n", "")
    assert run("transcribe", "in", "-o", "out/", "--format", "json", env=plain)[0] == 0
    assert "schön 你好.json" in os.listdir(tmp_path / "out")  # noqa: PTH208


def test_align_writes_subtitles_and_a_corpus(run, tones, tmp_path):
    tones.save(tmp_path / "a.wav", 1.0, "hello there good people of the world", 1.0)
    (tmp_path / "a.txt").write_bytes("\ufeffHello there,\r\ngood people of the World!".encode())
    assert run("align", "a.wav", "a.txt", "-o", "a.srt", "--corpus", "data")[0] == 0
    assert (tmp_path / "a.srt").read_text().startswith("1\n00:00:01,010 --> ")
    assert (tmp_path / "data/text").read_text() == "a-00001 Hello there, good people of the World!\n"
    assert "one of the inputs" in run("align", "a.wav", "a.txt", "-o", "a.txt")[2]


def test_stream_reads_wav_and_raw_samples(run, tones, tmp_path):
    data = tones.save(tmp_path / "a.wav", "one two", 2.0, "three").read_bytes()
    assert run("stream", feed=data) == (0, "one two\nthree\n", "")
    updates = map(json.loads, run("stream", "--format", "json", feed=data[44:])[1].splitlines())
    assert [update["text"] for update in updates if update["final"]] == ["one two", "three"]


@posix
def test_stream_answers_before_its_input_ends_and_ctrl_c_keeps_the_last_words(start, tones):
    process = start("stream", "--format", "json")
    process.stdin.write((tones.say("one", 2.0, "two", 0.8)[0] * 32767).astype("<i2").tobytes())
    process.stdin.flush()
    while not json.loads(process.stdout.readline())["text"].startswith("t"):
        pass
    process.send_signal(signal.SIGINT)
    last = json.loads(process.stdout.readlines()[-1])
    assert (last["final"], last["text"], process.communicate()[1]) == (True, "two", b"")


def test_a_second_file_for_an_option_is_refused(run, tones, tmp_path):
    tones.save(tmp_path / "a.wav", "one")
    status, output, messages = run("transcribe", "a.wav", "--lm", "a.arpa", "--lm=b.arpa")
    assert (status, output) == (2, "") and "--lm is given 2 times" in messages


@posix
def test_standard_output_by_name_is_appended_to(run, tones, tmp_path):
    tones.save(tmp_path / "a.wav", "two")
    (tmp_path / "all.txt").write_text("one\n")
    with (tmp_path / "all.txt").open("ab") as file:
        assert run("transcribe", "a.wav", "-o", "/dev/stdout", stdout=file)[0] == 0
    assert (tmp_path / "all.txt").read_text() == "one\ntwo\n"


def test_messages_name_options_not_parameters(run, tones, tmp_path):
    tones.save(tmp_path / "a.wav", "one")
    messages = run("transcribe", "a.wav", "--resume")[2]
    assert messages.startswith("error: --resume needs") and "--output FOLDER/" in messages
