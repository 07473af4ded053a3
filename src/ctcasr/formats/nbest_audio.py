"""Finds the recording of each list."""

from ctcasr.formats.nbest.audio import covered, from_corpus, named_or_beside

__all__ = ["covered", "from_corpus", "named_or_beside"]
