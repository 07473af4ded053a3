import os
import subprocess
import sys

HELPER = "from ctcasr.core.jit import inner\n@inner\ndef value():\n    return {}\n"
KERNEL = """
from ctcasr.core.jit import kernel
from constants import MORE
from helper import value
answer = kernel(lambda: value() + MORE)
"""


def test_the_kernel_cache_follows_helpers_and_survives_damage(tmp_path):
    def run():
        code = "from main import answer; print(answer(), len(answer.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(
            [sys.executable, "-Bc", code], cwd=tmp_path, env=environment, text=True
        )

    (tmp_path / "constants.py").write_text("MORE = 0")
    (tmp_path / "main.py").write_text(KERNEL)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    assert run() == "1 0\n"
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    assert [run(), run()] == ["2 0\n", "2 1\n"]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"damaged")
    assert run() == "2 0\n"
    (tmp_path / "constants.py").write_text("MORE = 10")
    assert run() == "12 0\n"
