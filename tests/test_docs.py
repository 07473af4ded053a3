"""The manual's `sh` and `python` blocks run, page by page, and its links lead somewhere.

An `output` block is what the block before it must print. In it, `...` stands for any text.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from itertools import pairwise
from pathlib import Path

import pytest
import soundfile

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "models/README.md",
    ROOT / "lm/README.md",
]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name(page):
    return str(page.relative_to(ROOT))


def runnable(page):
    """Each example's language, its code, and the output that the page shows for it."""
    blocks = [*BLOCK.findall(page.read_text("utf-8")), ("", "")]
    return [
        (language, code, following if kind == "output" else "...")
        for (language, code), (kind, following) in pairwise(blocks)
        if language in ("sh", "python")
    ]


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if runnable(page)], ids=name)
def test_examples_run(page, tmp_path):
    sample = shutil.copy(ROOT / "samples/hello.flac", tmp_path)
    soundfile.write(tmp_path / "file.wav", *soundfile.read(sample))
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    for language, code, shown in runnable(page):
        shell = ["bash", "-eo", "pipefail"] if language == "sh" else [sys.executable]
        done = subprocess.run([*shell, "-c", code], cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, f"{code}\n{done.stderr.decode()}"
        printed, flags = done.stdout.decode(), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, printed, flags), f"{code}\nprinted\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_a_file_and_heading(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
