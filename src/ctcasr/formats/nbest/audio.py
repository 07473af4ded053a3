"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.nbest_audio import covered, from_corpus, named_or_beside
