"""An old name, which goes when its callers have moved."""

# ruff: noqa
from ctcasr.formats.nbest_native import MARK, render_nbest
