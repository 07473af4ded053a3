import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_the_licence_covers_the_bundled_dictionary():
    assert {"BSD-2-Clause", "LicenseRef-SCOWL"} <= set(PROJECT["license"].split(" AND "))
    notices = "".join((ROOT / name).read_text("utf-8") for name in PROJECT["license-files"])
    assert "Carnegie Mellon" in notices and "Kevin Atkinson" in notices


def test_no_library_is_capped_and_the_python_versions_agree():
    assert [each for each in PROJECT["dependencies"] if re.search("<|==|~=", each)] == []
    assert PROJECT["requires-python"] == ">=" + (ROOT / ".python-version").read_text().strip()
