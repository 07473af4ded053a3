"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.nbest_reader import from_pairs, read_nbest
from pathlib import Path


def nbest_files(path: Path) -> list[Path]:
    return [path]
