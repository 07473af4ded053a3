"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.transcript_reader import FORMATS, Transcripts, read_transcripts
