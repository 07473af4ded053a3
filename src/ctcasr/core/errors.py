"""How the library reports to the user without printing.

A message names a parameter as Python spells it, in backticks: `lm_weight`, `overwrite=True`, `beam=256`,
`lm=None` or `format="srt"`. The command line shows these as its own options, such as `--lm-weight`,
`--overwrite`, `--beam 256`, `--lm none` and `--format srt`.
"""

import logging

log = logging.getLogger("ctcasr")
"""Notes (`info`) and warnings. The command line shows both on standard error."""


class CtcasrError(Exception):
    """A fault that the user can fix. The message is one line that names the input and the remedy."""
