"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.records import parse_keyed
