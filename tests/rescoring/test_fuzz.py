"""Damaged lists end in a ranking or in a one-line error. CTCASR_FUZZ_ROUNDS makes the run longer."""

import math
import os
import random
import runpy
from pathlib import Path

import numpy as np
import pytest

from ctcasr.api.rescore import make_rescorer
from ctcasr.core.errors import CtcasrError
from ctcasr.formats.nbest_audio import named_or_beside

FILES = runpy.run_path(str(Path(__file__).parents[1] / "formats" / "test_nbest_files.py"))
PIECES = [
    *'\n\n\t\t ,;|"-.#0e()/\0\r\x85',
    "nan",
    "-inf",
    "1e999",
    "9" * 30,
    "é今",
    "²",
    "٣",
    "id,score,text\n",
    "a" * 300,
]


def damaged(text, chance):
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randint(0, len(text)), chance.randint(0, len(text))
        insert = chance.choice(["", chance.choice(PIECES), chance.choice(PIECES), text[other : other + 30]])
        text = text[:at] + insert + text[at + chance.choice([0, 0, 1, 5, 1000]) :]
    return text


@pytest.mark.parametrize("name", FILES["LAYOUTS"])
def test_damaged_lists(tmp_path, name, model, lm):
    chance, layout, ranked = random.Random(name), FILES["LAYOUTS"][name], 0
    frames = model.log_probs(np.random.default_rng(0).normal(size=16000))
    clean = FILES["read"](FILES["written"](tmp_path, layout))
    rescorer, _ = make_rescorer(name, clean.lists, model, lm, add_own=True)
    for _ in range(int(os.environ.get("CTCASR_FUZZ_ROUNDS", 60))):
        file = chance.choice(list(layout))
        path = FILES["written"](tmp_path, layout | {file: damaged(layout[file], chance)})
        try:
            lists = FILES["read"](path).lists
            for nbest in lists:
                table = rescorer.score(nbest, frames[: chance.choice([0, 3, 50])])
                assert all(map(math.isfinite, table.totals(rescorer.weights)))
            ranked += 1
            named_or_beside(lists, path, None, subset=True)
        except CtcasrError as error:
            assert "\n" not in str(error)
    assert ranked
