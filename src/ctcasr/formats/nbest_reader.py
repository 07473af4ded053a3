"""Reads N-best lists."""

from ctcasr.formats.nbest.read import FORMATS, NBestFile, from_pairs, read_nbest

__all__ = ["FORMATS", "NBestFile", "from_pairs", "read_nbest"]
