"""One corpus in every layout gives each command the same ids, stretches of sound and texts."""

import csv
import json
import random
from typing import NamedTuple

import numpy as np
import pytest
import soundfile

import ctcasr
from ctcasr.core.alphabet import Alphabet
from ctcasr.training.examples import read_clip
from ctcasr.training.selection import Selector
from ctcasr.training.settings import Settings

RATE, FRAME = 16000, 320
LABELS = ["", " ", *"abcdefgh"]
TONES = 0.5 * np.sin(2 * np.pi * np.outer(10 + 5 * np.arange(len(LABELS)), np.arange(FRAME)) / FRAME)


class ToneModel:
    """Hears each label as a tone, so its text shows which samples it was given."""

    alphabet = Alphabet(tuple(LABELS), 0)
    sample_rate, frame_samples = RATE, FRAME
    pads_short_clips = False  # Padding would move its frames off the tones.

    def log_probs(self, samples):
        frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
        logits = np.abs(frames @ TONES.T)
        logits = 20 * logits / (logits.max(axis=1, keepdims=True) + 1) + (np.arange(len(LABELS)) == 0)
        return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


class Part(NamedTuple):
    id: str
    text: str
    samples: np.ndarray
    recording: str
    start: float
    end: float
    channel: int


def make_parts(folder, seed):
    """Write each part as a clip, and again within a two-channel recording."""
    chance, parts = random.Random(seed), []
    for recording in "call1", "call2":
        sound, position = np.zeros((0, 2)), 0
        for number in range(1, chance.randint(3, 4)):
            text = " ".join("".join(chance.choices("abcdefgh", k=3)) for _ in range(chance.randint(2, 4)))
            tones = [TONES[label] for letter in text for label in (LABELS.index(letter), 0)]
            samples, channel = np.concatenate([TONES[0]] * 5 + tones + [TONES[0]] * 5), chance.randrange(2)
            both = np.column_stack([samples[::-1], samples] if channel else [samples, samples[::-1]])
            sound, start, position = np.vstack([sound, both]), position, position + len(samples)
            name = f"{recording}-{number:04d}"
            parts.append(Part(name, text, samples, recording, start / RATE, position / RATE, channel))
        soundfile.write(folder / f"{recording}.wav", sound, RATE)
    return parts


def clips(folder, parts, suffix=".wav"):
    folder.mkdir(parents=True, exist_ok=True)
    for part in parts:
        soundfile.write(folder / f"{part.id}{suffix}", part.samples, RATE)


def lines(path, rows):
    path.write_text("".join(f"{row}\n" for row in rows))
    return path


def table(path, header, rows, separator=","):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header.split(), *rows])
    return path


def plain_folder(folder, parts):
    clips(folder, parts)
    return lines(folder / "text", (f"{p.id} {p.text}" for p in parts)).parent


def librispeech(folder, parts):
    clips(folder / "a" / "b", parts, ".flac")
    lines(folder / "a" / "b" / "a-b.trans.txt", (f"{p.id} {p.text}" for p in parts))
    return folder


def ljspeech(folder, parts):
    clips(folder / "wavs", parts)
    return lines(folder / "metadata.csv", (f"{p.id}|1 2|{p.text}" for p in parts)).parent


def common_voice(folder, parts):
    clips(folder / "clips", parts)
    rows = (["x", f"{p.id}.wav", p.text] for p in parts)
    return table(folder / "test.tsv", "client_id path sentence", rows, "\t").parent


def kaldi(folder, parts):
    lines(folder / "wav.scp", (f"{name} sox ../{name}.wav -t wav - |" for name in ("call1", "call2")))
    lines(folder / "segments", (f"{p.id} {p.recording} {p.start} {p.end} {p.channel}" for p in parts))
    return lines(folder / "text", (f"{p.id} {p.text}" for p in parts)).parent


def manifest_of_clips(folder, parts):
    clips(folder, parts)
    records = (
        {
            "audio_filepath": f"{p.id}.wav",
            "duration": p.end - p.start,
            "text_filepath": lines(folder / f"{p.id}.lab", [p.text]).name,
        }
        for p in parts
    )
    return lines(folder / "m.json", map(json.dumps, records))


def manifest_of_segments(folder, parts):
    fields = ["audio_filepath", "offset", "duration", "audio_channel", "text"]
    rows = ([f"../{p.recording}.wav", p.start, p.end - p.start, p.channel, p.text] for p in parts)
    return lines(folder / "m.jsonl", (json.dumps(dict(zip(fields, row, strict=True))) for row in rows))


def json_by_id(folder, parts):
    clips(folder, parts)
    records = {p.id: {"wav": f"{p.id}.wav", "words": p.text} for p in parts}
    return lines(folder / "m.json", [json.dumps(records, indent=1)])


def table_with_ids(folder, parts):
    rows = ([p.id, f"../{p.recording}.wav", p.start, p.end - p.start, p.channel, p.text] for p in parts)
    return table(folder / "t.csv", "id path offset duration audio_channel text", rows)


def table_without_ids(folder, parts):
    rows = ([p.text, f"..\\{p.recording}.wav", p.start, p.end, "AB"[p.channel]] for p in parts)
    return table(folder / "t.csv", "Transcript File Start End Channel", rows, ";")


LAYOUTS = [
    *(plain_folder, librispeech, ljspeech, common_voice, kaldi),
    *(manifest_of_clips, manifest_of_segments, json_by_id, table_with_ids, table_without_ids),
]


@pytest.mark.parametrize(("seed", "write"), list(enumerate(LAYOUTS)))
def test_every_command_sees_the_same_corpus(tmp_path, monkeypatch, seed, write):
    monkeypatch.chdir(tmp_path)
    parts = make_parts(tmp_path, seed)
    (tmp_path / "corpus").mkdir()
    corpus, texts = write(tmp_path / "corpus", parts), {part.id: part.text for part in parts}

    recognizer = ctcasr.Recognizer(ToneModel(), lm=None, greedy=True, threads=1)
    heard = {each.id: each.text for each in recognizer.transcribe_all(ctcasr.read_corpus(corpus))}
    assert heard == texts

    score = ctcasr.score(corpus, heard)
    assert (score.ids, score.wer, score.counts.length) == (
        list(texts),
        0,
        len(" ".join(texts.values()).split()),
    )

    # Each list holds every text with one score, so only the right sound can pick the right entry.
    lists = {name: [(text, 0.0) for text in texts.values()] for name in texts}
    rescored = ctcasr.rescore(lists, corpus, model=ToneModel(), lm=None, ref=corpus, tune=False, threads=1)
    assert rescored.texts == texts and rescored.report.rescored == 0

    selection = Selector(Settings(corpora=(corpus,)), None, None).select()
    taught = {clip.id: clip for clip in selection.train[0][1] + selection.dev}
    assert {name: clip.text for name, clip in taught.items()} == texts
    for part in parts:
        samples = read_clip(taught[part.id], RATE)
        assert samples.shape == part.samples.shape and np.corrcoef(samples, part.samples)[0, 1] > 0.999
