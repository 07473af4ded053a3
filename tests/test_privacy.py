"""A run leaves no telemetry file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ctcasr.core.files import cache_dir

SAMPLE = str(Path(__file__).parents[1] / "samples/hello.flac")
RUNS = {
    "command": ["-m", "ctcasr", "transcribe", SAMPLE, "--model", "blstm-mel", "--greedy"],
    "library": ["-c", f"import ctcasr; ctcasr.transcribe({SAMPLE!r}, model='blstm-mel', greedy=True)"],
}


def files_left_by(arguments, home):
    """ONNX Runtime keeps quiet where it sees a variable such as CI, so the run gets only a few."""
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}
    environment = kept | {"HOME": str(home), "TMPDIR": str(home), "CTCASR_CACHE": str(cache_dir())}
    subprocess.run([sys.executable, *arguments], env=environment, cwd=home, check=True, capture_output=True)
    return [path.name for path in home.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_writes_nothing_outside_its_cache(name, tmp_path):
    assert files_left_by(RUNS[name], tmp_path) == []
