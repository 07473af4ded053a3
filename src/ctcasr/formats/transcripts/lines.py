"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.pairing import _interpret_both as settle_pair
from ctcasr.formats.transcript_reader import interpret as settle
