"""`sclite=True` against NIST's own answers, and against the program itself."""

import csv
import random
import re
import shutil
import subprocess
from dataclasses import astuple

import numpy as np
import pytest

import ctcasr
from ctcasr.scoring import sclite, sclite_kernel

FLAGS = {
    "-D": "optional_words",
    "-F": "fragments",
    "-s": "case_sensitive",
    "-c": "characters",
    "NOASCII": "keep_ascii_words",
    "DH": "drop_hyphens",
    "-m": "overlap_only",
}
needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="sctk is not installed")


def options(flags):
    return {"sclite": True} | {FLAGS[flag]: True for flag in flags.split() if flag in FLAGS}


def counts(reference, hypothesis, flags=""):
    return astuple(ctcasr.score(reference, hypothesis, **options(flags)).counts)


def columns(references, hypotheses, **more):
    result = ctcasr.score(references, hypotheses, sclite=True, **more)
    return [result.pairs(number) for number in range(len(references))]


def run_sclite(reference, hypothesis, flags):
    """The counts of each utterance, in the order of sclite's report."""
    files = ["-r", reference, reference.suffix[1:], "-h", hypothesis, hypothesis.suffix[1:]]
    command = ["sctk", "sclite", *files, *flags.split(), "-f", "0", "-o", "pra", "stdout"]
    limited = ["sh", "-c", 'ulimit -v 1000000; ulimit -t 20; exec "$@"', "sh", *command]
    report = subprocess.run(limited, capture_output=True, text=True, check=True).stdout
    return [tuple(map(int, row.split())) for row in re.findall(r"\(#C #S #D #I\) ([\d ]+)", report)]


def test_nist_cases(shared_data):
    folder = shared_data / "public" / "sctk"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    rows = [row for row in rows if not row["ref"].endswith(".ctm") and "vietnamese" not in row["flags"]]
    wrong = []
    for row in rows:
        encoding = "gb2312" if "-e gb" in row["flags"] else "utf-8"
        files = folder / row["ref"], folder / row["hyp"]
        ours = astuple(ctcasr.score(*files, encoding=encoding, **options(row["flags"])).counts)
        if ours != tuple(int(row[key]) for key in ("correct", "sub", "del", "ins")):
            wrong.append((row, ours))
    assert len(rows) == 52 and wrong == []


def test_a_recording_that_the_reference_lacks_is_refused(shared_data):
    folder = shared_data / "public" / "sctk"
    with pytest.raises(ctcasr.CtcasrError, match="file and channel"):
        ctcasr.score(
            folder / "stm2ctm_missing.ref.stm", folder / "stm2ctm_missing.hyp-extra.ctm", sclite=True
        )


def random_text(rng, words, branching, deepest=2, depth=0):
    items = []
    for _ in range(rng.randint(depth > 0, 3 if depth else 12)):
        if depth < deepest and rng.random() < branching:
            branches = [
                random_text(rng, [*words, "@"], branching, deepest, depth + 1)
                for _ in range(rng.randint(2, 3))
            ]
            items.append("{ " + " / ".join(branches) + " }")
        else:
            items.append(rng.choice(words))
    return " ".join(items)


@needs_sclite
@pytest.mark.parametrize(
    ("flags", "words", "branching"),
    [
        ("", "a b c D d é É a;x b* (a)", 0),
        ("-s", "a A b c", 0),
        ("", "a b c d e", 0.2),
        ("-D", "a b c (a) (b) (d) @", 0.1),
        ("-D -F", "ab abc b bc a- ab- -c -bc (a-) (-c) (b) -", 0.1),
        ("-c", "ab abc b é a-b", 0),
        ("-c", "ab abc b c ca", 0.15),
        ("-c -D", "ab abc b c ca (a) (bc)", 0),  # with alternations too, sclite can loop without end
        ("-c NOASCII DH", "ab a-b 好 天气 好ab", 0),
    ],
)
def test_random_pairs(tmp_path, flags, words, branching):
    rng = random.Random(flags + words)
    deepest = 1 if "-c" in flags else 2  # with -c, a tie within nested alternations can fall differently
    files = tmp_path / "ref.trn", tmp_path / "hyp.trn"
    for path in files:
        lines = [
            f"{random_text(rng, words.split(), branching, deepest)} (s_{number:04})\n"
            for number in range(1000)
        ]
        path.write_text("".join(lines), encoding="utf-8")
    ours = [astuple(tally.counts) for tally in ctcasr.score(*files, **options(flags)).by_utterance]
    assert ours == run_sclite(*files, f"-i spu_id -e utf-8 {flags}")


@needs_sclite
@pytest.mark.parametrize("flags", ["", "-m ref hyp"])
def test_random_segments(tmp_path, flags):
    """Times fall on a coarse grid, so many midpoints lie exactly on a boundary."""
    rng = random.Random(1)
    segments, words = [], []
    for recording in range(200):
        cuts = sorted(rng.sample(range(60), 8))
        for start, end in zip(cuts[::2], cuts[1::2], strict=True):
            text = "ignore_time_segment_in_scoring" if rng.random() < 0.1 else random_text(rng, "abc", 0)
            segments.append(f"r{recording:03} A ann {start / 10:.2f} {end / 10:.2f} {text}\n")
        for start in sorted(rng.sample(range(0, 66, 2), 12)):
            words.append(f"r{recording:03} A {start / 10:.2f} 0.20 {rng.choice('abc')}\n")
    files = tmp_path / "ref.stm", tmp_path / "hyp.ctm"
    files[0].write_text("".join(segments))
    files[1].write_text("".join(words))
    ours = [astuple(tally.counts) for tally in ctcasr.score(*files, **options(flags)).by_utterance]
    assert ours == run_sclite(*files, flags)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("a b", "c", "DS"),
        ("a b", "b a", "DCI"),
        ("a b", "b c", "DCI"),
        ("a b c", "c d e", "SSS"),
        ("a b c d e", "d e x y z", "DDDCCIII"),
        ("a { b / @ } e", "a x e", "CIC"),
    ],
)
def test_tie_rule(reference, hypothesis, expected):
    pairs = ctcasr.score(reference, hypothesis, sclite=True).pairs(0)
    marks = [
        "C" if not kind else "S" if said and heard else "D" if said else "I" for said, heard, kind in pairs
    ]
    assert "".join(marks) == expected


@pytest.mark.parametrize("branching", [0, 0.15])
def test_blocks_bands_and_compiling_change_nothing(monkeypatch, branching):
    rng = random.Random(2)
    references = [" ".join(random_text(rng, "abcde", branching) for _ in range(9)) for _ in range(100)]
    hypotheses = [
        " ".join(text.replace("a b", rng.choice(["c", "a", "e e e"])).split()) for text in references
    ]
    hypotheses[::2] = [random_text(rng, "abcde", branching) for _ in range(50)]
    with monkeypatch.context() as patch:
        patch.setattr(sclite, "_most_gaps", lambda said, heard, costs: np.full(len(references), 10_000))
        whole = columns(references, hypotheses)
    monkeypatch.setattr(sclite_kernel, "MAX_CELLS", 10)
    monkeypatch.setattr(sclite_kernel, "FEW_CELLS", 0)
    assert columns(references, hypotheses) == whole
    monkeypatch.setattr(sclite_kernel, "FEW_CELLS", 10**9)
    assert columns(references[:20], hypotheses[:20]) == whole[:20]


def test_stray_braces_are_text():
    assert counts("the n^{th} term", "the n^{th} term") == (3, 0, 0, 0)
    assert counts("a {b c", "a b c") == (2, 1, 0, 0)
    assert counts("a } and/or b", "a } and/or b") == (4, 0, 0, 0)
    assert counts("red\u00a0fox", "red fox") == (0, 1, 0, 1)


def test_any_soup_of_marks_gives_a_whole_alignment():
    rng = random.Random(3)
    soup = ["".join(rng.choices("{{}}/@ab ()-;*\\  \t", k=rng.randint(0, 14))) for _ in range(6000)]
    for flags in ("", "-D -F", "-c DH -D"):
        result = ctcasr.score(soup[:3000], soup[3000:], **options(flags))
        assert result.counts == result.total.counts
        assert sum(result.error_types.values()) == result.counts.errors
        for number, text in enumerate(result.alignment.hypotheses):
            assert " ".join(filter(None, (pair.hypothesis for pair in result.pairs(number)))) == text


def test_a_normalisation_keeps_the_markup():
    reference, hypothesis = (
        "Mr. Lee { paid / spent } (uh) $5, th- then",
        "mister lee spent five dollars the then",
    )
    assert ctcasr.score(reference, hypothesis, normalize="english", **options("-D -F")).wer == 0


def test_flags_need_sclite():
    with pytest.raises(ctcasr.CtcasrError, match="sclite=True"):
        ctcasr.score("a", "a", optional_words=True)


def test_espnets_published_counts(shared_data):
    folder = shared_data / "public" / "espnet-nbest" / "dev_other"
    assert counts(folder / "ref.text", folder / "1best_recog" / "text") == (43485, 6784, 679, 1078)
