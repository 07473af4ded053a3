import itertools
import random
import textwrap

import numpy as np
import pysubs2
import pytest

import ctcasr
from ctcasr.alignment.text import text_words
from ctcasr.api.align import align_file, write_clips
from ctcasr.core.alphabet import Alphabet
from ctcasr.search.align import align_words


def test_words_keep_their_spelling_and_unspellable_ones_are_estimated(tones):
    samples, truth = tones.say(3.0, "it cost zwolf in the cafe qiqiuqi", 3.0)
    text = "“It cost $12 — in the\nCafé, 北京.”"
    alignment = ctcasr.align(samples, text, tones)
    assert [word.word for word in alignment.words] == ["“It", "cost", "$12 —", "in", "the", "Café,", "北京.”"]
    assert [word.word for word in alignment.words if word.flag] == ["$12 —", "北京.”"]
    assert {word.flag for word in alignment.words} == {None, "estimated"} and not alignment.mismatches
    found = [(word.start, word.end) for word in alignment.words]
    assert np.allclose(found, [times for _, *times in truth], atol=0.09)


def test_a_long_recording_with_wrong_stretches(any_tones):
    parts = [any_tones.babble(60, seed) for seed in range(4)]
    extra, unspoken = "qqq qwq qzq wqw zqz", "xxxxx xjxjx jxjxj jjjjj"
    samples, truth = any_tones.say(parts[0], 5.0, parts[1], extra, parts[2], 0.6, parts[3])
    alignment = ctcasr.align(samples, " ".join([*parts[:3], unspoken, parts[3]]), any_tones)
    assert [(wrong.text, wrong.heard) for wrong in alignment.mismatches] == [("", extra), (unspoken, "")]
    spoken = [word for word in alignment.words if not word.flag]
    expected = [(word, start) for word, start, _ in truth if word not in extra.split()]
    assert [word.word for word in spoken] == [word for word, _ in expected]
    errors = [abs(word.start - start) for word, (_, start) in zip(spoken, expected, strict=True)]
    assert max(errors) < 4 * any_tones.frame_samples / 16_000


def test_text_before_and_after_the_recording_takes_no_time(tones):
    samples, _ = tones.say(3.0, "one two three", 3.0)
    words = ctcasr.align(samples, "Jazzy quiz. One two three. Funky jump.", tones).words
    assert [word.flag is None for word in words] == [False] * 2 + [True] * 3 + [False] * 2
    assert all(2.9 < word.start <= word.end < 4 for word in words)


@pytest.mark.parametrize(
    "frames, text, cause",
    [(4, "book", "needs 5 frames"), (500, "book", "no speech"), (9, " \n", "no words"), (9, "你好", "spell")],
)
def test_hopeless_input_is_refused(tones, frames, text, cause):
    with pytest.raises(ctcasr.CtcasrError, match=cause):
        ctcasr.align(np.zeros(frames * 320), text, tones)


@pytest.mark.parametrize("seed", range(20))
def test_a_subword_model_may_cut_words_in_any_way(seed):
    alphabet, rng = Alphabet(("", " a", " ab", " b", "a", "b", "ba", "bab"), 0), np.random.default_rng(seed)
    words, spoken = ["abab", "ba", "abb"], []
    for word in words:
        spellings = itertools.chain(*(itertools.product(range(1, 8), repeat=n) for n in range(1, 5)))
        fitting = [
            labels for labels in spellings if "".join(alphabet.labels[n] for n in labels) == " " + word
        ]
        spoken.append(fitting[rng.integers(len(fitting))])
    path, expected = [], []
    for labels in spoken:
        frames = []
        for label in labels:
            path += [0] * rng.integers(path[-1:] == [label], 3)
            frames.append(len(path))
            path += [label] * rng.integers(1, 3)
        expected.append((frames[0], len(path)))
    log_probs = np.log(np.where(np.eye(8)[path], 0.993, 0.001), dtype=np.float32)
    spans = list(align_words(log_probs, alphabet, words))
    assert [(span.start, span.end) for span in spans] == expected
    assert min(span.confidence for span in spans) > 0.99


def test_clips_say_what_their_text_says(tones, tmp_path):
    parts = [tones.babble(50, seed) for seed in range(3)]
    audio = tones.save(tmp_path / "talk.wav", parts[0], 3.0, parts[1], "qqq qwq qzq", parts[2])
    alignment = ctcasr.align(audio, " ".join(parts), tones)
    write_clips(audio, alignment, tmp_path / "data")
    corpus = ctcasr.read_corpus(tmp_path / "data")
    heard = list(ctcasr.Recognizer(tones).transcribe_all(corpus))
    assert [clip.text for clip in heard] == [clip.text for clip in corpus]
    assert all(1 <= clip.duration <= 15 for clip in heard) and sum(len(clip.words) for clip in heard) > 140
    with pytest.raises(ctcasr.CtcasrError, match="already has"):
        write_clips(audio, alignment, tmp_path / "data")


def cues(alignment, name="srt"):
    found = pysubs2.SSAFile.from_string(ctcasr.format_transcript(alignment, name), format_=name)
    return [(cue.start / 1000, cue.plaintext) for cue in found]


def assert_times(alignment, truth, spoken):
    """Each word of the alignment spans as many words of `truth` as its entry of `spoken` has."""
    bounds = itertools.pairwise(itertools.accumulate((len(words.split()) for words in spoken), initial=0))
    expected = [(truth[first][1], truth[last - 1][2]) for first, last in bounds]
    assert np.allclose([(word.start, word.end) for word in alignment.words], expected, atol=0.1)
    assert not any(word.flag for word in alignment.words) and not alignment.mismatches


@pytest.mark.parametrize(
    "text, spoken",
    [
        ("III. 1999 $12", ["three", "nineteen ninety nine", "twelve dollars"]),
        ("Henry VIII, 1999", ["henry", "the eighth", "one thousand nine hundred and ninety nine"]),
        ("Room 205, May 5, 50%", ["room", "two oh five", "may", "fifth", "fifty percent"]),
        ("Mr. Lee & I e-mail St. Paul", ["mister", "lee", "and", "i", "email", "saint", "paul"]),
    ],
)
def test_numbers_and_headings_are_placed_by_their_spoken_form(tones, text, spoken):
    samples, truth = tones.say(1.0, *(item for words in spoken for item in (words, 0.4)), 1.0)
    assert_times(ctcasr.align(samples, text, tones), truth, spoken)


class Writer:
    """The tone model with written labels: it hears q, z and j as 1, 2 and a full stop, and some capitals."""

    sample_rate, frame_samples = 16_000, 320

    def __init__(self, tones, labels):
        self._tones = tones
        self.alphabet = Alphabet(("", *labels, *"qzjT,'A-$"), 0)

    def log_probs(self, samples):
        log_probs = np.pad(self._tones.log_probs(samples), ((0, 0), (0, 9)), constant_values=-20)
        log_probs[:, [21, 31]] = log_probs[:, [21]] + np.log([0.1, 0.9])  # It prefers `T` to `t`.
        return log_probs


@pytest.mark.parametrize(
    "text, spoken",
    [
        ("The 12 cats sat, Mr. Tom", ["the", "qz", "cats", "sat", "mrj", "tomj"]),
        ("the twelve cats sat mister tom", ["the", "qz", "cats", "sat", "mrj", "tomj"]),
        ("THE XII CATS", ["the", "qz", "catsj"]),
        ("the 12 cats", ["the", "twelve", "catsj"]),
    ],
)
def test_a_written_model_aligns_plain_and_written_text_alike(tones, text, spoken):
    model = Writer(tones, " abcdefghi.klmnop1rstuvwxy2")
    samples, truth = tones.say(1.0, *spoken, 1.0)
    assert_times(ctcasr.align(samples, text, model), truth, spoken)


class Pieces:
    """A large vocabulary. For any sound, it writes its pieces in turn, one in every second frame."""

    sample_rate, frame_samples = 16_000, 1280

    def __init__(self, *pieces):
        filler = ["".join(letters) for letters in itertools.product("abcdefghijklmnopqrstuvwxyz", repeat=2)]
        self.alphabet = Alphabet(("", *dict.fromkeys([*pieces, " ", *filler])), 0)
        self._path = [number for piece in pieces for number in (self.alphabet.labels.index(piece), 0)]

    def log_probs(self, samples):
        path = np.pad(self._path, (0, len(samples) // self.frame_samples - len(self._path)))
        return np.log(np.where(np.eye(len(self.alphabet))[path], 0.999, 1e-6), dtype=np.float32)


@pytest.mark.parametrize(
    "pieces, text, words",
    [
        ([' "Don', "’t", ",", " Ren", "é", "e", " won", "."], "DON'T RENEE WON", ["DON'T", "RENEE", "WON"]),
        (
            ["今日", "は", "、", "\udce9", "\udc9b", "\udca8", "です", "ね", "駅", "。"],
            "今日は、雨ですね駅。",
            ["今日は、", "雨ですね", "駅。"],
        ),
    ],
)
def test_written_pieces_bytes_and_japanese(tones, pieces, text, words):
    alignment = ctcasr.align(tones.say(tones.babble(12))[0], text, Pieces(*pieces))
    assert [(word.word, word.flag) for word in alignment.words] == [(word, None) for word in words]
    assert alignment.text == text and min(word.confidence for word in alignment.words) > 0.99


PROSE = (
    "It was late in the year when we came down from the hills, and the river was already high. Nobody at "
    "the ferry would take us over, so we walked on to the bridge that Mr. Lee had built and waited there."
)


@pytest.mark.parametrize("width", [36, 42, 60, 72, 80, 110])
def test_hard_wrapped_prose_keeps_only_its_headings_and_paragraphs(width):
    page = textwrap.fill(PROSE, width)
    words = text_words(f"Chapter One\n{page}\n\n* * *\n{page}\n")
    assert [(word.word, word.break_after) for word in words if word.break_after] == [
        ("One", "line"),
        ("there.", "paragraph"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "The day is done and over all the town\nThe evening star is slowly going down\nAnd we are here",
        "We came down\nfrom the hills in the autumn\nand nobody\nwould take us over",
        "roses are red\nviolets are blue\nsugar is sweet\nand so are you",
        "- Who is there?\n- Nobody.",
        PROSE.replace("high. ", "high.\n"),
    ],
)
def test_verse_scripts_and_sentences_keep_their_lines(text):
    joined = "".join(word.word + ("\n" if word.break_after else " ") for word in text_words(text))
    assert joined == text + " "


def test_lines_are_cues_and_unspoken_lines_have_none(tones):
    samples, truth = tones.say(1.0, "three", 0.5, "we came down from the hills", 2.0, "river was high", 1.0)
    text = "A Quaint Journey\n\nIII.\n\nWe came down\nfrom the hills.\n\n17\n\nThe river was high.\n\n[music]"
    found = cues(ctcasr.align(samples, text, tones))
    assert [text for _, text in found] == ["III.", "We came down", "from the hills.", "The river was high."]
    assert [start for start, _ in found] == pytest.approx([truth[at][1] for at in (0, 1, 4, 7)], abs=0.07)


def test_a_title_does_not_take_the_time_of_other_speech(tones):
    samples, _ = tones.say(1.0, "this recording is in the public domain", 1.0, "we came down", 1.0)
    alignment = ctcasr.align(samples, "A Journey Of Many Weeks Over The Hills.\nWe came down.", tones)
    assert [text for _, text in cues(alignment)] == ["We came down."]


def test_a_title_does_not_share_the_time_of_a_misheard_word(tones):
    alignment = ctcasr.align(
        tones.say(1.0, "qqo", "we came down", 1.0)[0], "A Test\nHello.\nWe came down.", tones
    )
    assert [text for _, text in cues(alignment)] == ["Hello.", "We came down."]


def test_words_are_not_picked_out_of_unrelated_speech(tones):
    samples, _ = tones.say(" qqq zqz xqx qzq xxqq ".join(["we", "came", "down", "from", "the", "hills"]))
    assert cues(ctcasr.align(samples, "Jumpy foxes. We came down from the hills at last.", tones)) == []


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("stop", [".", ""], ids=["written", "plain"])
def test_a_clip_is_found_in_a_whole_chapter(tones, seed, stop):
    rng, vocabulary = random.Random(seed), tones.babble(25, seed).split()  # Phrases recur by chance.
    sentences = [" ".join(rng.choices(vocabulary, k=12)) for _ in range(300)]
    chosen = [0, 299, 150, 7, 200, 90][seed]
    samples, truth = tones.say(0.5, "ughh", sentences[chosen], 0.5)
    alignment = ctcasr.align(samples, f"{stop} ".join(sentences), tones)
    own = alignment.words[12 * chosen : 12 * chosen + 12]
    assert [word for word in alignment.words if word.flag != "mismatch"] == list(own)
    assert [word.start for word in own] == pytest.approx([start for _, start, _ in truth[1:]], abs=0.09)
    assert " ".join(text for _, text in cues(alignment)).lower().split() == [word.word for word in own]


SUBTITLES = """1
00:01:01,000 --> 00:01:03,000
<i>We came down.</i> It was
late & dark.

2
00:01:04,000 --> 00:01:05,000
[door slams]

3
00:01:07,000 --> 00:01:08,000
- Who?
- Me.

4
00:01:30,000 --> 00:01:32,000
This scene was cut from the film.

"""


@pytest.mark.parametrize("given, written", [("srt", "srt"), ("vtt", "vtt"), ("srt", "vtt")])
def test_subtitles_keep_their_cues_and_get_new_times(tones, given, written):
    samples, truth = tones.say(2.0, "we came down it was late and dark", 4.0, "who me", 1.0)
    text = SUBTITLES if given == "srt" else "WEBVTT\n\n" + SUBTITLES.replace(",000", ".000")
    alignment = ctcasr.align(samples, text.replace("\n", "\r\n"), tones)
    starts, texts = zip(*cues(alignment, written), strict=True)
    assert starts == pytest.approx([2.0, 5.0, truth[8][1]], abs=0.05)
    assert texts[1:] == ("[door slams]", "- Who?\n- Me.") and texts[0].startswith("We came down. It was\n")
    assert ("<i>We came down.</i>" in ctcasr.format_transcript(alignment, written)) == (given == written)


@pytest.fixture
def talk(tones, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones.save(tmp_path / "talk.wav", "we came down from the hills")
    (tmp_path / "talk.txt").write_text("We came down from the hills.")
    return lambda text="talk.txt", audio="talk.wav", **options: align_file(audio, text, tones, **options)


def test_corrected_subtitles_are_replaced_only_on_request_and_an_input_never(talk, tmp_path):
    talk(output="subs/", format="srt")
    corrected = (path := tmp_path / "subs" / "talk.srt").read_text().replace("hills", "Hills")
    path.write_text(corrected)
    with pytest.raises(ctcasr.CtcasrError, match="overwrite"):
        talk(output="subs/", format="srt")
    with pytest.raises(ctcasr.CtcasrError, match="one of the inputs"):
        talk(path, output="subs/", format="srt", overwrite=True)
    assert path.read_text() == corrected
    talk(output="subs/", format="srt", overwrite=True)
    assert "hills" in path.read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"talk-00001.flac": "mine"},
        {"text": "My notes on the talk."},
        {"text": "other words", "other.wav": "", "wav.scp": "other other.wav"},
    ],
)
def test_a_corpus_spoils_no_file_of_the_users(talk, tmp_path, files):
    (folder := tmp_path / "data").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(ctcasr.CtcasrError):
        talk(corpus=folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


def test_a_corpus_grows_and_overwrite_replaces_only_the_recordings_own_clips(talk, tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "text").write_bytes(b"other\tCorrected  by me\r\ntalk-00002 old")
    for name in ("other.wav", "talk-00002.flac"):
        (folder / name).touch()
    talk(corpus=folder, overwrite=True)
    expected = b"other\tCorrected  by me\r\ntalk-00001 We came down from the hills.\n"
    assert sorted(path.name for path in folder.iterdir()) == ["other.wav", "talk-00001.flac", "text"]
    for clash in ({"text": folder / "text"}, {"output": folder / "text"}):
        with pytest.raises(ctcasr.CtcasrError, match="inputs|list of the clips"):
            talk(corpus=folder, overwrite=True, **clash)
    assert (folder / "text").read_bytes() == expected


@pytest.mark.parametrize("format", ["textgrid", "json", "stm", "ctm", "markers"])
def test_only_the_words_of_a_transcript_file_are_aligned(talk, tmp_path, format):
    marked = "[NOISE] We came down from the hills<PERIOD><sos/eos>"
    (tmp_path / "given").write_text(
        marked if format == "markers" else ctcasr.format_transcript(talk(), format)
    )
    assert talk("given").text.rstrip(".") == "We came down from the hills"
