import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from ctcasr.audio.copies import content_hash, find_copies
from ctcasr.audio.read import read_audio
from ctcasr.core.types import Utterance

SAMPLE = Path(__file__).parents[2] / "samples/hello.flac"


def test_copies_are_found_in_any_format_and_other_speech_is_not(tmp_path):
    samples = read_audio(SAMPLE, 16000)
    shutil.copy(SAMPLE, tmp_path / "bytes.flac")
    soundfile.write(tmp_path / "lossy.mp3", 0.5 * np.pad(samples, 803), 16000)
    soundfile.write(tmp_path / "narrow.wav", read_audio(SAMPLE, 8000), 8000, "ULAW")
    soundfile.write(tmp_path / "slower.wav", samples, 15000)
    (tmp_path / "broken.wav").write_text("no audio")
    cases = [
        ("bytes.flac", "other words", True),
        ("lossy.mp3", "HELLO THERE", True),
        ("narrow.wav", None, True),
        ("slower.wav", "hello there", False),
        ("broken.wav", None, False),
        ("missing.wav", None, False),
    ]
    clips = [Utterance(name, tmp_path / name, text) for name, text, _ in cases]
    held_out = [Utterance("a", SAMPLE, "Hello, there."), Utterance("b", tmp_path / "gone.wav", "x")]
    assert find_copies(clips, held_out) == [copied for *_, copied in cases]


def test_parts_of_a_recording_are_copies_where_they_overlap():
    held_out = Utterance("a", SAMPLE, "a", 1.0, 2.0, 0)
    parts = {(0, None, None): True, (1.2, 1.8, 0): True, (1.9, 3, 0): False, (1, 2, 1): False}
    clips = [replace(held_out, text="b", start=a, end=b, channel=channel) for a, b, channel in parts]
    assert find_copies(clips, [held_out]) == list(parts.values())


def test_the_stamp_notices_a_replacement_of_the_same_size_and_date(tmp_path):
    stamps = []
    for content in (b"one", b"two", b"one"):
        (tmp_path / "new").write_bytes(content)
        os.utime(tmp_path / "new", (0, 0))
        stamps.append(content_hash((tmp_path / "new").replace(tmp_path / "file")))
    assert stamps[0] == stamps[2] != stamps[1]
