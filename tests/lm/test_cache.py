import os

import numpy as np
import pytest

from ctcasr import Decoder
from ctcasr.lm.load import load_lm


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CTCASR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def arpa(tmp_path, cache):
    """Large enough to be cached."""
    lines = ["-1 <s>", "-1 </s>", "-9 <unk>", "-2 a", "-3 b", *(f"-7 filler{n}" for n in range(6000))]
    path = tmp_path / "model.arpa"
    path.write_text("\n".join(["\\data\\", f"ngram 1={len(lines)}", "\\1-grams:", *lines, "\\end\\"]))
    return path


def best(arpa):
    return Decoder("_ ab", lm=arpa).decode([[0, 0, 0.5, 0.5]]).text


def test_the_second_load_parses_nothing(arpa, monkeypatch):
    assert best(arpa) == "a"
    monkeypatch.delattr("ctcasr.lm.arpa.read_arpa")
    assert (load_lm(arpa).score("a b"), best(arpa)) == (-6, "a")


@pytest.mark.parametrize("has_ctime", [True, False])
def test_a_change_is_seen_even_with_the_same_size_and_time(arpa, monkeypatch, has_ctime):
    if not has_ctime:
        monkeypatch.setattr("ctcasr.lm.cache.file_stamp", lambda path: "as on Windows")
    assert best(arpa) == "a"
    before = arpa.stat()
    arpa.write_text(arpa.read_text().replace("-2 a\n-3 b", "-2 b\n-3 a"))
    os.utime(arpa, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (load_lm(arpa).score("a"), best(arpa)) == (-4, "b")


@pytest.mark.parametrize("keep", [0, 5, 100, -64, None])
def test_a_damaged_cache_is_rebuilt(arpa, cache, keep):
    best(arpa)
    entries = list(cache.rglob("*.npy"))
    for entry in entries:
        data = entry.read_bytes()
        entry.unlink()
        entry.write_bytes(
            data[:keep] if keep is not None else data[:128] + np.random.default_rng(0).bytes(len(data) - 128)
        )
    assert len({entry.parent for entry in entries}) == 2
    assert (load_lm(arpa).score("a b"), best(arpa)) == (-6, "a")


def test_a_cache_that_cannot_be_written_is_not_needed(arpa, cache):
    cache.write_text("a file in the folder's place")
    assert best(arpa) == "a"
