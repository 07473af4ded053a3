"""The rows that a spreadsheet adds to sum a table up."""

import re
from collections.abc import Sequence

_LABEL = re.compile(
    r"(?:(?:\S+ )?(?:sub-?)?totals?|sum|average|mean|overall|gesamt|summe|totaal|totale)\s*:?", re.IGNORECASE
)
_FIGURE = re.compile(r"[\d\s.,:%+−-]*|[-+]?[\d.,]+e[-+]?\d+|=.*", re.IGNORECASE)


def is_total_row(cells: Sequence[str]) -> bool:
    """Whether a row holds a label such as `Total`, and after it nothing but numbers and formulas."""
    if cells and cells[0].strip() and not _LABEL.fullmatch(cells[0].strip()):  # Most rows end here.
        return False
    filled = filter(None, map(str.strip, cells))
    return bool(_LABEL.fullmatch(next(filled, ""))) and all(map(_FIGURE.fullmatch, filled))
