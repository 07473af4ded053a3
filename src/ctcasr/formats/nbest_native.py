"""Our own N-best file."""

from ctcasr.formats.nbest.own import MARK, render_nbest

__all__ = ["MARK", "render_nbest"]
