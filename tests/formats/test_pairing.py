"""Which texts are compared: those of the right field, channel and speaker, without their ids."""

import json
from dataclasses import astuple
from itertools import product

import pytest

import ctcasr
from ctcasr.core.types import Transcript, Word
from ctcasr.formats.pairing import pair, texts_by_id
from ctcasr.formats.subtitle_reader import parse_cues
from ctcasr.formats.transcript_reader import read_transcripts
from ctcasr.formats.writers import FORMATS, format_transcript
from ctcasr.text.line_ids import first_words_are_ids


def counts(result):
    """Correct, substituted, deleted and inserted words."""
    return astuple(result.counts)


def manifest(*records):
    return "".join(
        json.dumps({"audio_filepath": f"u{n}.wav"} | fields) + "\n" for n, fields in enumerate(records)
    )


def table(*records):
    rows = [["id", *records[0]], *([f"u{n}", *fields.values()] for n, fields in enumerate(records))]
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("write", [manifest, table])
@pytest.mark.parametrize("name", ["pred_text", "predicted_text", "asr_output", "ASR", "model_transcript"])
def test_a_hypothesis_is_found_beside_its_reference(score, write, name):
    both = write({"text": "a b", name: "a x"}, {"text": "c", name: "c"})
    assert counts(score(both, both, ("both", "both"))) == counts(score("u0 a b\nu1 c", both)) == (2, 1, 0, 0)


@pytest.mark.parametrize("write", [manifest, table])
@pytest.mark.parametrize("name", ["whisper_large", "transcription"])
def test_a_reference_is_never_scored_against_itself(score, write, name):
    both = write({"text": "a b", name: "a x"}, {"text": "c", name: "c"})
    for reference, names in (
        (both, ("both", "both")),
        (both, ("ref", "hyp")),
        ("u0 A B.\nu1 C\nu2 D", ("ref", "hyp")),
    ):
        with pytest.raises(ctcasr.CtcasrError, match=f"If '{name.replace('_', '')}' holds the other side"):
            score(reference, both, names)
    alone = write({"text": "a b", "accent": "welsh"})
    with pytest.raises(ctcasr.CtcasrError, match="against the same text"):
        score(alone, alone, ("both", "both"))
    assert score(alone, alone).wer == 0


def test_a_record_without_its_hypothesis_is_missing(score, warnings, tmp_path):
    (tmp_path / "c.txt").write_text("c")
    both = manifest(
        {"text": "a b", "pred_text": "a b"}, {"text_filepath": "c.txt"}, {"text": "d", "pred_text": None}
    )
    result = score(both, both)
    assert (counts(result), result.missing, len(warnings)) == ((2, 0, 2, 0), ["u1"], 1)


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        (table({"asr": "a", "predicted_text": "b"}), "both 'asr' and 'predictedtext'"),
        (table({"whisper": "a"}), "line 2: no field holds the hypothesis. It has id, whisper"),
        ("[Script Info]\nTitle: a\n", "cannot be scored"),
        ("[00:01.00]a\n", "cannot be scored"),
        ("0.000000\t1.500000\ta\n", "cannot be scored"),
        (manifest({"text": "a", "hypotheses": ["b"]}), "'hypotheses' is a list"),
        (manifest({"text": "a", "nbest": [{"text": "b"}]}), "'nbest' is a list"),
    ],
)
def test_an_unclear_hypothesis_is_refused(score, hypothesis, message):
    with pytest.raises(ctcasr.CtcasrError, match=message):
        score("u0 a", hypothesis)


def test_hypotheses_beside_the_recordings_of_a_corpus(tmp_path):
    for name, text in {
        "text": "u1 3d film\nu2 b",
        "u1.wav": "",
        "u2.wav": "",
        "u1.txt": "3d file",
        "u2.txt": "b",
    }.items():
        (tmp_path / name).write_text(text)
    assert counts(ctcasr.score(tmp_path, tmp_path)) == (2, 1, 0, 0)


def test_parts_of_a_file_pair_by_their_times(score):
    records = [
        json.dumps({"audio_filepath": "a.wav", "offset": at, "text": text}) for at, text in enumerate("abc")
    ]
    assert counts(score("\n".join(records), "\n".join(records[:0:-1]))) == (2, 0, 1, 0)


def test_a_row_of_totals_is_no_utterance(score):
    result = score("id,text,seconds\nu1,total,2\nu2,b,3\nTotal,,5\n", "id,text\nu1,total\nu2,b\nSum,2\n")
    assert (result.ids, result.wer) == (["u1", "u2"], 0)


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("interview\tdoors open", "interview doors shut"),
        ("interview DOORS OPEN", "interview doors shut"),
        ("interview Doors open.", "interview doors shut"),
        ("Interview The door.", "Interview The floor."),
        ("interview I can.", "interview I ran."),
        ("meeting-notes doors open", "meeting-notes doors shut"),
        ("below doors open", "below doors shut"),
        ("talk doors open", "talk doors shut"),
        ("talk doors open", "doors shut"),
        ("7 doors open", '{"id": "7", "text": "doors shut"}'),
    ],
)
def test_the_id_of_a_single_recording_is_no_word(score, tmp_path, reference, hypothesis):
    (tmp_path / "talk.mp3").touch()
    (tmp_path / "audio").mkdir()
    (tmp_path / "audio" / "below.wav").touch()
    assert counts(score(reference, hypothesis)) == (1, 1, 0, 0)


def test_an_ambiguous_first_word_gets_one_note(score, notes):
    assert counts(score("the doors open", "the doors shut")) == (2, 1, 0, 0) and not notes
    assert counts(score("interview doors open", "interview doors shut")) == (2, 1, 0, 0)
    assert ["If 'interview' is an id" in note for note in notes] == [True]


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["utt_id text", "84-121-0 A B", "84-121-1 C"], True),
        (["1 the door", "2 a cat", "3 a dog"], True),
        (["1999 was a year", "2000 was not"], None),
        (["BA12 climb", "BA12 turn", "BA12 land"], None),
        (["4 0 1", "7 7 2", "9 3 3"], False),
        (["12 doors"], False),
        ([], False),
    ],
)
def test_the_rule_for_ids(lines, verdict):
    assert first_words_are_ids(lines) is verdict


@pytest.mark.parametrize(("left", "right"), ["12", "01", "AB"])
@pytest.mark.parametrize("times", ["0.0 2.0", "0 2"])
def test_channels_match_by_number_or_letter(score, left, right, times):
    stm = f"call {left} ann {times} good day\ncall {right} bob {times} hello\n"
    ctm = "call A 0.1 0.2 good\ncall A 0.5 0.2 bay\ncall B 0.3 0.2 hello\n"
    assert counts(score(stm, ctm)) == counts(score(stm, "call-A good bay\ncall-B hello\n")) == (2, 1, 0, 0)


def test_two_channels_are_read_in_time_order_against_one_text(score):
    stm = "call A ann 0.0 1.0 one\ncall A ann 2.0 3.0 three\ncall B bob 1.0 2.0 two\n"
    for hypothesis in (
        "one two three",
        "call one two three",
        "1\n00:00:00,000 --> 00:00:03,000\none two three",
    ):
        assert counts(score(stm, hypothesis)) == (3, 0, 0, 0)


def test_markers_are_words_only_for_sclite(score):
    assert counts(score("u1 good [noise] day", "u1 <s> good day<sos/eos>")) == (2, 0, 0, 0)
    assert counts(score("good [noise] day (u1)", "good day (u1)", sclite=True)) == (2, 0, 1, 0)


def subtitles(*cues, head="WEBVTT\n\n"):
    return head + "".join(f"00:{start:06.3f} --> 00:{end:06.3f}\n{text}\n\n" for start, end, text in cues)


ROLLING = {
    "youtube": [
        (0, 2, " \nno<00:00:00.500><c> way</c>"),
        (2, 2.01, "no way\n "),
        (2.01, 4, "no way\nno<00:00:03.000><c> way</c>"),
        (4, 4.01, "no way\n "),
        (4.01, 6, "no way\nout<00:00:05.000><c> here</c>"),
        (7, 8, "[Music]"),
    ],
    "roll-up": [
        (0, 1, ">> no"),
        (1, 2, ">> no\nway no"),
        (2, 3, ">> no\nway no\nway out"),
        (3, 4, "way no\nway out\nhere"),
    ],
    "growing": [(n, n + 1, "no way no way out here"[:end]) for n, end in enumerate([2, 6, 9, 13, 17, 22])],
    "karaoke": [(0, 1, "<u>no</u> way"), (1, 2, "no <u>way</u>"), (3, 4, "no way out here")],
    "really repeated": [
        (0, 1, "no way"),
        (1, 2, "no way"),
        (2, 3, "JOHN: out"),
        (3, 4, "(LAUGHS)\n♪ here ♪"),
    ],
}


@pytest.mark.parametrize("name", ROLLING)
def test_subtitles_are_read_as_what_was_said(score, name):
    assert counts(score("no way no way out here", subtitles(*ROLLING[name]))) == (6, 0, 0, 0)


@pytest.mark.parametrize(
    "hypothesis",
    [
        "[00:00.000 --> 00:02.000]  good day\n[00:02.000 --> 00:03.000]  hello\n",
        "start\tend\ttext\n0\t2000\tgood day\n2000\t3000\thello\n",
        subtitles((0, 2, "[SPEAKER_00]: good day"), (2, 3, "[SPEAKER_01]: hello"), head=""),
        '```json\n{"text": "\\u001b[32mgood\\u001b[0m day hello\\u0000"}\n```\n',
    ],
)
def test_times_names_and_colours_of_other_programs_are_no_words(score, hypothesis):
    assert counts(score("good day hello", hypothesis)) == (3, 0, 0, 0)


def test_cues_keep_their_times_lines_and_voices():
    text = subtitles((1.5, 3, "<v.loud Ann &amp; Co><i>one</i>\ntwo"), (3, 4, "<v A>three\n<v B>four"))
    assert [astuple(cue) for cue in parse_cues(text.split("\n"), "file")] == [
        (1.5, 3, ("one", "two"), "Ann & Co", "<v.loud Ann &amp; Co><i>one</i>\ntwo"),
        (3, 4, ("three",), "A", ""),
        (3, 4, ("four",), "B", ""),
    ]


def call(*turns, speakers=("Agent", "Dr Lee")):
    words = [(word, speakers[who]) for who, text in turns for word in text.split()]
    timed = tuple(Word(word, at / 2, at / 2 + 0.4, 1.0, speaker=who) for at, (word, who) in enumerate(words))
    return Transcript("call", timed, len(words) / 2, speakers=tuple(filter(None, speakers)))


SAID = call((0, "Good day."), (1, "My card is lost."), (0, "Which one?"))
HEARD = call((0, "Good bay."), (1, "My card is lost. Which"), (0, "one?"))
WITH_SPEAKERS = ["txt", "srt", "vtt", "textgrid", "json", "stm"]


def by_speaker(result):
    return {tally.id.replace("_", " "): astuple(tally.counts) for tally in result.by_speaker}


@pytest.mark.parametrize(("first", "second"), list(product(WITH_SPEAKERS, repeat=2)))
def test_each_speaker_is_scored_against_their_own_words(score, warnings, first, second):
    result = score(format_transcript(SAID, first), format_transcript(HEARD, second))
    assert by_speaker(result) == {"Agent": (2, 1, 1, 0), "Dr Lee": (4, 0, 0, 1)} and not warnings


@pytest.mark.parametrize("name", WITH_SPEAKERS)
def test_speakers_on_one_side_only_are_no_words(score, name):
    written, plain = format_transcript(SAID, name), "good day my card is lost which one"
    assert counts(score(written, plain)) == counts(score(plain, written)) == (8, 0, 0, 0)
    assert counts(score(written, format_transcript(HEARD, "vtt"), join=True)) == (7, 1, 0, 0)


@pytest.mark.parametrize("name", WITH_SPEAKERS)
def test_folders_of_calls(tmp_path, name):
    lone = call((1, "Hello."))
    for folder, format, calls in ("ref", "textgrid", [SAID, lone]), ("hyp", name, [HEARD, lone]):
        (tmp_path / folder).mkdir()
        for number, transcript in enumerate(calls):
            path = tmp_path / folder / f"c{number}{FORMATS[format].suffix}"
            path.write_text(format_transcript(transcript, format))
    result = ctcasr.score(tmp_path / "ref", tmp_path / "hyp")
    assert by_speaker(result) == {"Agent": (2, 1, 1, 0), "Dr Lee": (5, 0, 0, 1)}


def test_a_table_of_turns_is_a_reference(score):
    turns = "speaker,text\nagent,Good day.\nDR LEE,My card is lost.\nagent,Which one?\n"
    assert counts(score(turns, format_transcript(HEARD, "vtt"))) == (6, 1, 1, 1)


def test_speakers_with_other_names_are_scored_together(score, warnings):
    result = score("A: Good day.\nB: My card is lost.\nA: Which one?", format_transcript(HEARD, "vtt"))
    assert counts(result) == (7, 1, 0, 0) and "scored together" in warnings[0]


def test_a_sentence_of_field_names_is_no_header(score):
    lines = "send it\nfile, text\nthank you\n"
    assert counts(score(lines, lines)) == (6, 0, 0, 0)


def test_spoken_words_before_a_colon_stay(score):
    assert counts(score("Question: why\nAnswer: so\n", "question why\nanswer so\n")) == (4, 0, 0, 0)
    assert score("u1: a\nu2: b\n", "u2: b\nu1: a\n").ids == ["u1:", "u2:"]


@pytest.mark.parametrize("reference", ["{}", "talk1 {}", "{} (talk1)", '{{"text": "{}"}}'])
def test_paragraphs_are_one_text(score, reference):
    paragraphs = "we met\n\n7 of us came\n\nand left\n"
    result = score(reference.format("we met 7 of us came and went"), paragraphs)
    assert (counts(result), len(result.ids)) == ((7, 1, 0, 0), 1)
    assert counts(score("we met 7 of\n\nus came and went\n", paragraphs)) == (7, 1, 0, 0)


def textgrid(tiers):
    """The short text form."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 9, "<exists>", len(tiers) + 1]
    lines += ['"TextTier"', '"marks"', 0, 9, 1, 0.5, '"x"']
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}" ! 3 "notes"', 0, 9, len(intervals)]
        lines += [item for at, text in enumerate(intervals) for item in (at, at + 1, f'"{text}"')]
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(
    "tiers",
    [
        {"Agent": ['Good ""day""!', "", "Which\none?"], "Dr Lee": ["", "My card is lost.", ""]},
        {
            "Agent - words": ["good", "sp", "day", "which", "one"],
            "Agent - phones": ["G", "UH1"],
            "words@Dr Lee": ["<unk>"],
            "Dr Lee - utterances": ["My card is lost."],
            "comments": ["loud"],
        },
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tiers_of_a_textgrid(score, tiers, encoding):
    result = score(textgrid(tiers).encode(encoding), format_transcript(SAID, "txt"), ("a.TextGrid", "hyp"))
    assert by_speaker(result) == {"Agent": (4, 0, 0, 0), "Dr Lee": (4, 0, 0, 0)}


def test_a_cut_textgrid_is_refused(score):
    whole = textgrid({"words": ["a", "b"], "phones": ["AH"]})
    assert counts(score(whole, "a b")) == (2, 0, 0, 0)
    for end in range(30, len(whole) - 1, 7):
        with pytest.raises(ctcasr.CtcasrError, match=r"ref, line \d+: expected"):
            score(whole[:end], "a b")


@pytest.mark.parametrize(
    "files",
    [
        {"r.csv": "id,text,Native Accent\nu1,a,welsh\nu2,b,\n"},
        {"r.json": '{"id": "u1", "text": "a", "native_accent": "welsh"}\n{"id": "u2", "text": "b"}'},
        {"r.csv": "text,native accent\na,welsh\nb,\n"},
        {"text": "u1 a\nu2 b", "utt2spk": "u1 x\nu2 y", "spk2native_accent": "x welsh"},
        {"clips/u1.mp3": "", "test.tsv": "path\tsentence\tnative_accent\nu1.mp3\ta\twelsh\nu2.mp3\tb\t\n"},
    ],
)
def test_the_columns_of_a_reference_follow_its_texts(tmp_path, files):
    (tmp_path / "clips").mkdir()
    for name, text in (files | {"hyp": "u2 y\nu1 x"}).items():
        (tmp_path / name).write_text(text)
    reference = read_transcripts(tmp_path / next(iter(files)) if len(files) == 1 else tmp_path)
    pairs = pair(reference, read_transcripts(tmp_path / "hyp", role="hypothesis"))
    assert dict(zip(pairs.references, pairs.column("NativeAccent"), strict=True)) == {"a": "welsh", "b": ""}
    with pytest.raises(ctcasr.CtcasrError, match="no column 'device'. It has .*nativeaccent"):
        pairs.column("device")


def test_references_take_the_ids_of_the_lists(tmp_path):
    for text in "a <sil> b\nc\n", "clips/MON.wav a b\nclips/TUE.wav c\n", "tue c\nmon a b\n":
        (tmp_path / "ref").write_text(text)
        assert texts_by_id(read_transcripts(tmp_path / "ref"), ["mon", "tue"]) == {"mon": "a b", "tue": "c"}


@pytest.mark.parametrize("output", ["", "thank you for watching"])
def test_the_output_of_a_failed_system_is_not_passed_over(score, output):
    with pytest.raises(ctcasr.CtcasrError, match="If 'whisper' holds the other side"):
        score(manifest({"text": "a b"}), manifest({"text": "a b", "whisper": output}))


@pytest.mark.parametrize(
    "hypothesis",
    [
        json.dumps({"segments": [{"text": "good"}, {"text": "day"}], "word_segments": []}),
        json.dumps({"systeminfo": "AVX", "transcription": [{"text": " good"}, {"text": " day"}]}),
        "[_BEG_] good [SPEAKER_TURN] day[_TT_50]",
        "<eng><asr><notimestamps> good day <en-US>",
        "1\n00:00:00,000 --> 00:00:01,000\ngood&nbsp;day\n",
    ],
)
def test_the_words_of_other_recognisers(score, hypothesis):
    assert counts(score("good day", hypothesis)) == (2, 0, 0, 0)
