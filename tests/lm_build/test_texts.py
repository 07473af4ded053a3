"""From the files that people have to sentences of words."""

import gzip
import lzma
import random

import pytest

from ctcasr import CtcasrError, build_lexicon
from ctcasr.api.lm import read_sentences
from ctcasr.lm.overlap import RUN, overlapping


def sentences(*texts, **options):
    return [" ".join(words) for words in read_sentences(texts, **options)]


CLEAN = ["it's cold today", "close the door", "thank you"]
PLAIN = "\n".join(CLEAN) + "\n"
KEYED = "".join(f"utt_{number} {line}\n" for number, line in enumerate(CLEAN))
FILES = {
    "windows.txt": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "terminal.txt": PLAIN.replace("close", "\x1b[32mclose\x1b[0m"),
    "mac.txt": PLAIN.replace("\n", "\r"),
    "gaps.txt": "\n \n" + PLAIN.replace("\n", " \n\n").replace(" ", "\t\u00a0").rstrip(),
    "prose.txt": "It’s cold — today! “Close the door.” Thank you…",
    "nbsp.txt": "It's cold today\u202f!\u00a0Close the door.\u00a0Thank you.",
    "notes.md": "## It's **cold** today\n\n> Close the `door`\n\n| Thank | you |\n",
    "marks.txt": "".join(f"<s> {line} </s>\n" for line in CLEAN),
    "text": KEYED,
    "header.txt": "# made on Monday\nid text\n" + KEYED,
    "an4.transcription": "".join(f"<s> {line} </s> (an{n}-b)\n" for n, line in enumerate(CLEAN)),
    "names.trn": "it's cold today (ann)\nclose the door (bob)\nthank you (eve)\n",
    "call.txt": "Agent: it's cold today\n\nCaller: close the door\n\nAgent: thank you\n",
    "meeting.txt": "Speaker 1: It's cold today. Close the door.\n\nSpeaker 2: Thank you.\n",
    "a.jsonl": "".join(
        f'{{"audio_filepath": "{n}.wav", "text": "{line}"}}\n' for n, line in enumerate(CLEAN)
    ),
    "a.CSV": "id;text\n" + "".join(f"{n};{line}\n" for n, line in enumerate(CLEAN)),
    "a.stm": "".join(f"talk A ann {n}.0 {n}.9 {line}\n" for n, line in enumerate(CLEAN)),
    "a.srt": "".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{line.capitalize()}.\n\n" for n, line in enumerate(CLEAN, 1)
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert sentences(tmp_path / name) == CLEAN


@pytest.mark.parametrize(
    "files",
    [
        {"text": KEYED.encode(), "README.txt": b"not speech"},
        {"1/1-2.trans.txt": KEYED.encode(), "BOOKS.TXT": b"not speech"},
        {"a.txt.gz": gzip.compress(PLAIN[:16].encode()), "b/c.txt.xz": lzma.compress(PLAIN[16:].encode())},
        {"a.md": PLAIN.encode(), ".git/notes.txt": b"not speech", "picture.png": b"\0"},
    ],
)
def test_folders(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert sentences(tmp_path) == CLEAN


def test_wrapped_prose_is_joined_and_split_at_sentences(tmp_path):
    (tmp_path / "a.txt").write_text(
        "Chapter one\n\nMr. J. Smith came\nhome late. He had\nwalked, i.e. not\ndriven. Why? No\none knew.\n"
    )
    expected = [
        "chapter one",
        "mr j smith came home late",
        "he had walked i e not driven",
        "why",
        "no one knew",
    ]
    assert sentences(tmp_path / "a.txt") == expected


@pytest.mark.parametrize("lines", [["HELLO <NOISE> UH-HUH"], ["a [laughter] <unk> b"], ["1 2", "1 3", "2 2"]])
def test_clean_transcripts_stay_as_they_are(tmp_path, lines):
    (tmp_path / "a.txt").write_text("\n".join(lines))
    assert sentences(tmp_path / "a.txt") == lines


@pytest.mark.parametrize(
    ("normalize", "line", "expected"),
    [
        ("auto", "Ça va? Привет, мир. नमस्ते।", ["ça va", "привет мир", "नमस्ते"]),
        ("auto", "cafe\u0301 noir", ["caf\u00e9 noir"]),
        ("auto", "HELLO, WORLD.", ["HELLO WORLD"]),
        ("auto", "今天天气很好。我们去公园吧！", ["今 天 天 气 很 好", "我 们 去 公 园 吧"]),
        ("auto", "今天 天气 很 好", ["今天 天气 很 好"]),
        ("characters", "Hi, you", ["h i y o u"]),
        ("none", "Hello, World. 好。Bye", ["Hello, World. 好。Bye"]),
        ("english", "Dr. Zoë paid $12.50", ["doctor zoe paid twelve dollars fifty"]),
        ("english", "the 21st at 10:05", ["the twenty first at ten oh five"]),
        ("english", "1905 or the 1980s", ["nineteen oh five or the nineteen eighties"]),
        (
            "english",
            "2,300 is 4.5% of 007",
            ["two thousand three hundred is four point five percent of zero zero seven"],
        ),
    ],
)
def test_normalisation(normalize, line, expected):
    assert sentences([line], normalize=normalize) == expected


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("c.trn", "the cat sat (call)\n", "the cat sat"),
        ("call.txt", "Agent: the cat\n\nCaller: a dog\n", "the cat a dog"),
        (
            "d.dict",
            ";;; CMU\n<unk> SPN\nA  AH0\nA(2)  EY1\nHELLO  HH AH0 L OW1\nCAT  K AE1 T\n",
            "A HELLO CAT",
        ),
        ("prose.txt", "Note: the cat (Tom)\nsat down\n", "note the cat tom sat down"),
        ("commands.txt", "打开 灯 吧\n今天 很 好\n", "打开 灯 吧 今天 很 好"),
        ("phones.txt", "K AE1 T\nT AE1 K\n", "K AE1 T"),
        ("keyed-phones.txt", "u1 K AE1 T\nu2 T AE1 K\n", "K AE1 T"),
    ],
)
def test_a_lexicon_has_only_what_is_said(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    assert set(build_lexicon(tmp_path / name)) == set(words.split())


def test_lexicon_counts_and_limits(tmp_path):
    (tmp_path / "a.txt").write_text("one café b\ntwo café b\nthree café c", encoding="cp1252")
    options = {"ids": True, "encoding": "cp1252"}
    assert list(build_lexicon(tmp_path / "a.txt", **options).items()) == [("café", 3), ("b", 2), ("c", 1)]
    assert build_lexicon(tmp_path / "a.txt", min_count=2, **options) == {"café": 3, "b": 2}
    assert build_lexicon(tmp_path / "a.txt", tmp_path / "b", max_words=1, counts=True, **options) == {
        "café": 3
    }
    assert (tmp_path / "b").read_text(encoding="utf-8") == "café\t3\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "No words"),
        (b"... !\n", "No words"),
        ("café".encode("cp1252"), "`encoding`"),
        ("word".encode("utf-16-le"), "`encoding`"),
        (gzip.compress(PLAIN.encode())[:-9], "Cannot read"),
        (b"a" * 500, "without a space"),
        (lzma.compress(b"a " * 10**6), "expands"),
    ],
    ids=range(7),
)
def test_a_bad_text_is_named(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr("ctcasr.lm.text_files.BLOCK", 200)
    (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(CtcasrError, match=message) as error:
        sentences(tmp_path / "bad.txt")
    assert "bad.txt" in str(error.value)


ARPA = "\\data\\\nngram 1=2\n\n\\1-grams:\n-1\t<s>\n-1\t</s>\n\n\\end\\\n"
NOT_PROSE = {
    "a.arpa": (ARPA, "an ARPA model.*`mix`"),
    "a.lm.xz": ("Made by another toolkit\r\n" + ARPA.upper().replace("\n", "\r\n"), "an ARPA model"),
    "a.bin": ("mmap lm http://kheafield.com/code format version 5\n\0", "a KenLM binary"),
    "a.nbest": ("ctcasr-nbest\t1\nid\tdoor\n", "a file of N-best lists"),
    "a.jsonl.xz": (FILES["a.jsonl"], "JSON"),
    "a.csv.xz": (FILES["a.CSV"], "a table"),
    "srt.txt": (FILES["a.srt"], "a subtitle file"),
    "vtt.txt": ("\ufeffWEBVTT\n\n00:01.000 --> 00:02.000\nHello\n", "a subtitle file"),
    "stm": (FILES["a.stm"], "an STM file"),
    "ctm": ("talk A 0.10 0.25 hello 0.9\ntalk A 0.35 0.25 you 1\n", "a CTM file"),
    "a.html": ("<!DOCTYPE html><p>Hello</p>", "a marked-up document"),
    "a.dict": ("HELLO  HH AH0 L OW1\nCAT  K AE1 T\n", "a pronunciation dictionary"),
    "lexicon.txt.xz": ("hello\th ə l oʊ\ncat\tk æ t\n", "a pronunciation dictionary"),
    "wav.scp": ("u1 /data/u1.wav\nu2 /data/u2.wav", "a list of recordings"),
}


@pytest.mark.parametrize("name", NOT_PROSE)
def test_a_file_of_another_kind_is_not_read_as_prose(tmp_path, name):
    text, kind = NOT_PROSE[name]
    (tmp_path / name).write_bytes(lzma.compress(text.encode()) if name.endswith(".xz") else text.encode())
    with pytest.raises(CtcasrError, match=f"{name} is not prose but {kind}"):
        sentences(tmp_path / name)


def test_random_characters_never_break_a_model(build):
    generator = random.Random(0)
    pieces = [*"aB1 .'-\t\n\\\x85\u2028\u00a0\u0301\ud800é。$:", "<s>", "</s>", "<unk>", "\\end\\"]
    for normalize in ["auto", "none", "basic", "english", "characters"] * 3:
        lines = ["".join(generator.choices(pieces, k=25)) for _ in range(4)]
        build(lines, normalize=normalize).assert_is_a_distribution()


def test_exclusion_equals_its_definition(random_text):
    def runs(line):
        words = ("<s>", *line.split(), "</s>")
        return {words[at : at + RUN] for at in range(max(len(words) - RUN, 0) + 1)}

    lines, held_out = random_text(1, 2000, words=4), random_text(2, 100, words=4)
    banned = set().union(*map(runs, held_out))
    assert sentences(lines, exclude=[held_out]) == [line for line in lines if not runs(line) & banned]


def test_exclusion_ignores_case_punctuation_and_ids(tmp_path):
    (tmp_path / "text").write_text("u1 CLOSE THE DOOR\nu2 WE WALKED ALL THE WAY DOWN TO THE SEA\n")
    prose = ["Close the door! Open the door.", "Then they walked all the way down to the shore."]
    assert sentences(prose, exclude=tmp_path / "text") == ["open the door"]


def test_misheard_copies_of_transcripts_overlap():
    texts = ["Let's eat the chocolate tonight.", "lets eat the choclate to night", "let's eat out", ""]
    assert overlapping(texts, ["LET'S EAT THE CHOCOLATE TONIGHT", ""]) == [True, True, False, False]
    assert overlapping(texts, []) == [False] * 4
