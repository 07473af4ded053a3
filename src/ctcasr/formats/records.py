"""The one reader of records."""

from ctcasr.formats.corpus_folder import read_keyed
from ctcasr.formats.keyed import parse_keyed

__all__ = ["parse_keyed", "read_keyed"]
