"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.nbest_reader import *


def nbest_files(path: Path) -> list[Path]:
    return [path]
