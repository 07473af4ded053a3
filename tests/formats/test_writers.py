import json
import random
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import av
import pysubs2
import pytest
from praatio import textgrid

from ctcasr import CtcasrError, Transcript, Word, format_transcript
from ctcasr.core.types import Utterance
from ctcasr.formats.destination import plan
from ctcasr.formats.writers import timestamp

VOCABULARY = ["A", "I", "THE", "DOOR", "ISN'T", "SCHÖN", "EXTRAORDINARILY", "REMEMBERED"]


def speech(seed, count=200):
    rng, words, time = random.Random(seed), [], 0.0
    for _ in range(count):
        start = round(time + rng.choice([0] * 12 + [0.1, 0.3, 0.7, 2.0]), 3)
        time = round(start + rng.uniform(0.05, 0.7), 3)
        words.append(Word(rng.choice(VOCABULARY), start, time, rng.random()))
    return Transcript("talk", tuple(words), time + 0.5)


def said(text, gap=0.0):
    words = [Word(word, n * (0.3 + gap), n * (0.3 + gap) + 0.3, 1.0) for n, word in enumerate(text.split())]
    return Transcript("a", tuple(words), 60.0)


def saved(folder, transcript, name):
    (folder / f"a.{name}").write_text(format_transcript(transcript, name), encoding="utf-8")
    return str(folder / f"a.{name}")


def test_milliseconds_never_reach_a_thousand():
    assert (timestamp(59.9996, ","), timestamp(3601.5)) == ("00:01:00,000", "01:00:01.500")


@pytest.mark.parametrize("name", ["srt", "vtt"])
@pytest.mark.parametrize("seed", range(5))
def test_cues_are_readable_and_hold_every_word_while_it_is_spoken(tmp_path, name, seed):
    transcript = speech(seed)
    path = saved(tmp_path, transcript, name)
    cues, words = pysubs2.load(path), iter(transcript.words)
    for cue in cues:
        lines = cue.plaintext.split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42 and 0 < cue.duration <= 7000
        assert not (cue.plaintext.isupper() and len(cue.plaintext) > 3)
        inside = [next(words) for _ in cue.plaintext.split()]
        assert cue.plaintext.upper().split() == [word.word for word in inside]
        assert cue.start == round(inside[0].start * 1000) and cue.end >= round(inside[-1].end * 1000)
        assert all(b.start - a.end < 1 for a, b in pairwise(inside))
    assert next(words, None) is None
    assert all(a.end <= b.start for a, b in pairwise(cues))
    with av.open(path) as container:  # FFmpeg's own parsers
        packets = [packet for packet in container.demux() if packet.size]
        found = [(packet.pts, packet.duration, bytes(packet).decode()) for packet in packets]
    assert found == [(cue.start, cue.duration, cue.plaintext) for cue in cues]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("name", ["srt", "vtt"])
def test_ffmpeg_converts_subtitles_without_loss(tmp_path, name):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", saved(tmp_path, speech(0), name), "-f", "srt", "-"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert (result.stdout.strip(), result.stderr) == (format_transcript(speech(0), "srt").strip(), "")


def test_sentence_case_is_added_but_an_authors_case_stays():
    assert "So I think I'm done\n" in format_transcript(said("SO I THINK I'M DONE"), "srt")
    assert "an iPhone from NASA\n" in format_transcript(said("an iPhone from NASA"), "srt")


def test_text_is_never_markup():
    transcript = said(r"<b>A</b> & --> {\an8}x")
    assert "&lt;b&gt;A&lt;/b&gt; &amp; --&gt;" in format_transcript(transcript, "vtt")
    assert not set("<>{}\\") & set(format_transcript(transcript, "srt").split("\n", 2)[2])


@pytest.mark.parametrize("transcript", [speech(0), said('say "hi" <exists> ! 5'), Transcript("a", (), 0.0)])
def test_textgrids_tile_the_recording(tmp_path, transcript):
    grid = textgrid.openTextgrid(saved(tmp_path, transcript, "textgrid"), True, reportingMode="error")
    entries = grid.getTier("words").entries
    assert entries[0].start == 0 and entries[-1].end == pytest.approx(transcript.duration, abs=0.0011)
    assert all(a.end == b.start for a, b in pairwise(entries))
    expected = [(round(word.start, 3), round(word.end, 3), word.word) for word in transcript.words]
    assert [tuple(entry) for entry in entries if entry.label] == expected


def test_line_formats():
    transcript = Transcript("call(1)-B", (Word("hi", 0.5, 0.75, 0.9),), 2.0, channel=1)
    assert format_transcript(transcript, "kaldi") == "call(1)-B hi\n"
    assert format_transcript(transcript, "TRN") == "hi (call[1]-B)\n"
    assert format_transcript(transcript, "ctm") == "call(1) B 0.500 0.250 hi 0.900\n"
    words = [{"word": "hi", "start": 0.5, "end": 0.75, "confidence": 0.9}]
    expected = {"id": "call(1)-B", "text": "hi", "duration": 2.0, "words": words, "channel": 1}
    expected["segments"] = [{"start": 0.5, "end": 0.75, "text": "hi"}]
    assert json.loads(format_transcript(transcript, "json")) == expected


def cue_texts(transcript, name="srt"):
    return [cue.plaintext for cue in pysubs2.SSAFile.from_string(format_transcript(transcript, name))]


def test_cues_and_lines_break_at_sentences_and_clauses():
    text = (
        "We drove down to the coast that morning. Nobody said a word for the first two hours, "
        "and when we stopped, the children were asleep in the back. It was raining again by then."
    )
    assert cue_texts(said(text)) == [
        "We drove down to the coast that morning.",
        "Nobody said a word\nfor the first two hours,",
        "and when we stopped,\nthe children were asleep in the back.",
        "It was raining again by then.",
    ]


@pytest.mark.parametrize("name", ["Mr. Lee", "Dr Lee", "J. R. Lee", "No. 5", "St. Paul"])
def test_no_cue_or_line_ends_in_a_title_or_initial(name):
    for before in range(1, 20):
        transcript = said(f"Then {'they ' * before}saw {name} walk along the river with his two dogs.")
        pause = before + 3  # The speaker hesitates after the title.
        later = [
            replace(word, start=word.start + 1.2, end=word.end + 1.2) for word in transcript.words[pause:]
        ]
        for words in (transcript.words, (*transcript.words[:pause], *later)):
            assert any(name in text for text in cue_texts(replace(transcript, words=words)))


def test_an_aligned_text_keeps_its_breaks_and_unspoken_text_has_no_cue():
    one, two, three, four = said("Roses red violets blue").words
    unspoken = [Word(word, 0.6, 0.6, 0.0, "mismatch") for word in ("Page", "two.", "And")]
    transcript = Transcript("a", (one, replace(two, break_after="paragraph"), *unspoken, three, four), 9.0)
    assert cue_texts(transcript) == ["Roses red", "And violets blue"]
    assert format_transcript(transcript, "txt") == "Roses red\n\nPage two. And violets blue\n"


def test_japanese_has_no_spaces_and_half_as_many_characters_a_line():
    text = "今日は NASA の話をしてから、みんなで駅の近くの店へ行きました。楽しかったです。"
    words = [replace(word, attached=True) for word in said(" ".join(text.replace("NASA", "N"))).words]
    transcript = Transcript("a", tuple(replace(w, start=w.start / 2, end=w.end / 2) for w in words), 60.0)
    assert (
        format_transcript(transcript, "txt")
        == "今日はNの話をしてから、みんなで駅の近くの店へ行きました。楽しかったです。\n"
    )
    assert cue_texts(transcript) == [
        "今日はNの話をしてから、\nみんなで駅の近くの店へ行きました。",
        "楽しかったです。",
    ]


@pytest.mark.parametrize(
    "transcript", [speech(0, 2000), said("He saw Mr. Lee at home. " * 200), said("a " * 900)]
)
def test_long_text_comes_in_paragraphs_of_whole_sentences(transcript):
    paragraphs = format_transcript(transcript, "txt").removesuffix("\n").split("\n\n")
    assert " ".join(paragraphs) == transcript.text
    assert all(240 < len(paragraph) <= 750 for paragraph in paragraphs) and len(paragraphs) > 2
    assert all(paragraph.endswith("home.") for paragraph in paragraphs if "Lee" in paragraph)
    assert format_transcript(speech(0, 60), "txt") == speech(0, 60).text + "\n"


def call(agent="Agent", caller="Caller"):
    """The caller answers before the agent's first sentence ends."""
    turns = [
        (agent, 0, "Hello — how can I help you today?"),
        (caller, 1.5, "Hi."),
        (agent, 4, "Go on. I’m here."),
    ]
    words = [
        replace(word, start=word.start + start, end=word.end + start, speaker=speaker)
        for speaker, start, text in turns
        for word in said(text).words
    ]
    return Transcript("call", tuple(words), 8.0, speakers=(agent, caller), language="en")


def test_a_call_in_text_subtitles_and_json():
    turns = ["Agent: Hello — how can I help you today?", "Caller: Hi.", "Agent: Go on. I’m here."]
    assert format_transcript(call(), "txt") == "\n\n".join(turns) + "\n"
    assert cue_texts(call()) == turns
    assert "00:00:00.000 --> 00:00:02.400\n<v Agent>Hello" in format_transcript(call(), "vtt")
    assert "00:00:01.500 --> 00:00:02.500\n<v Caller>Hi.\n" in format_transcript(call(), "vtt")
    found = json.loads(format_transcript(call(), "json"))
    assert (found["speakers"], found["language"]) == (["Agent", "Caller"], "en")
    assert found["segments"][1] == {"start": 1.5, "end": 1.8, "text": "Hi.", "speaker": "Caller"}
    assert [word["speaker"] for word in found["words"]] == [word.speaker for word in call().words]


def test_a_speakers_name_is_text_and_counts_towards_the_line(tmp_path):
    transcript = call('<b>"Ann"\n& Co', "-->")
    assert '<v &lt;b&gt;"Ann" &amp; Co>' in format_transcript(transcript, "vtt")
    assert [len(line) <= 42 for line in cue_texts(transcript)[0].split("\n")] == [True, True]
    assert format_transcript(transcript, "srt").count("-->") == len(cue_texts(transcript))
    grid = textgrid.openTextgrid(saved(tmp_path, transcript, "textgrid"), False, reportingMode="error")
    assert grid.tierNames == ('<b>"Ann" & Co', "-->")
    assert [tuple(entry) for entry in grid.getTier("-->").entries] == [(1.5, 1.8, "Hi.")]


def test_a_call_in_stm_and_ctm():
    assert format_transcript(call("Ann Lee"), "stm").splitlines() == [
        "call A Ann_Lee 0.000 2.400 Hello how can I help you today",
        "call A Ann_Lee 4.000 4.600 Go on",
        "call A Ann_Lee 4.600 5.200 I'm here",
        "call B Caller 1.500 1.800 Hi",
    ]
    assert format_transcript(call(), "ctm").splitlines()[-2:] == [
        "call A 4.900 0.300 here 1.000",
        "call B 1.500 0.300 Hi 1.000",
    ]


@pytest.mark.parametrize(
    "word, tokens",
    [
        ("Hello —", ["Hello"]),
        ("« New\u00a0York »", ["New", "York"]),
        ("well—no", ["well", "no"]),
        ("($3.50,", ["$3.50"]),
        ("X-ray’s", ["X-ray's"]),
        ("<ALT>", ["ALT"]),
        ("नमस्ते।", ["नमस्ते"]),
        ("...", []),
    ],
)
def test_a_ctm_word_has_no_space_and_no_punctuation_around_it(word, tokens):
    lines = format_transcript(Transcript("a", (Word(word, 1.0, 2.0, 1.0),), 2.0), "ctm").splitlines()
    assert [line.split()[4:-1] for line in lines] == [[token] for token in tokens]
    assert sum(float(line.split()[3]) for line in lines) == bool(tokens)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's scoring toolkit")
@pytest.mark.parametrize("transcript", [call(), replace(said("“Yes,” (he) said; {so} / @"), channel=2)])
def test_nists_tools_accept_stm_and_ctm_and_find_them_equal(tmp_path, transcript):
    stm, ctm = saved(tmp_path, transcript, "stm"), saved(tmp_path, transcript, "ctm")
    subprocess.run(["sctk", "stmValidator", "-i", stm], check=True)
    subprocess.run(["sctk", "ctmValidator", "-i", ctm], check=True)
    command = ["sctk", "sclite", "-r", stm, "stm", "-h", ctm, "ctm", "-o", "sum", "stdout"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    [total] = [line for line in report.splitlines() if "Sum/Avg" in line]
    assert total.split("|")[3].split() == ["100.0"] + ["0.0"] * 5


def test_silence_has_no_cues():
    silence = Transcript("a", (), 10.0)
    found = [format_transcript(silence, name) for name in ("srt", "vtt", "ctm", "kaldi")]
    assert found == ["", "WEBVTT\n\n", "", "a\n"]


def test_output_files_are_distinct_and_inside_the_folder(tmp_path):
    ids = ["a", "A", "x/a", "x_a", "../../up", "/root", "..", "ü" * 300, "ü" * 301]
    files = plan([Utterance(name, Path("b.wav")) for name in ids], "srt", f"{tmp_path}/", True).paths
    assert {file.parent for file in files} == {tmp_path}
    assert len({file.name.casefold() for file in files}) == len(ids)
    assert max(len(file.name.encode()) for file in files) <= 255


def test_what_the_output_name_implies():
    one = [Utterance("a", Path("a.wav"))]
    formats = [plan(one, None, name, False).format for name in ("a.SRT", "a.TextGrid", "a.jsonl", "a", None)]
    assert formats == ["srt", "textgrid", "json", "txt", "txt"]
    with pytest.raises(CtcasrError, match="named like a recording"):
        plan(one, None, "b.wav", False)
    with pytest.raises(CtcasrError, match="FOLDER/"):
        plan([*one, Utterance("b", Path("b.wav"))], "srt", None, True)
