"""The lines and numbers that all N-best files are made of."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import read_text
from ctcasr.formats.tables import quoted, unquoted

LONGEST_LINE = 50_000
LARGEST_SCORE = 1e12
NUMBER = r"[-+−]?(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|nan)"
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    path: Path
    number: int
    text: str

    def error(self, problem: str) -> CtcasrError:
        return CtcasrError(f"{self.path}, line {self.number}: {problem}")

    def split(self) -> tuple[str, str]:
        """The first word, and the rest."""
        first, *rest = self.text.split(None, 1)
        return first, "".join(rest)

    def score(self, field: str) -> float:
        """A field of this row as a number. Minus infinity stands for a probability of 0."""
        field = field.replace("−", "-")
        if _THOUSANDS.fullmatch(field):
            raise self.error(f"the comma in {field} is ambiguous. Write a decimal point, or no separator.")
        try:
            value = float(field.replace(",", "."))
        except ValueError:
            value = math.nan
        if not value <= LARGEST_SCORE:
            raise self.error(f"expected a score, but found {field[:40]!r}. Correct or remove the line.")
        return max(value, -LARGEST_SCORE)


def read_rows(path: Path, encoding: str) -> Iterator[Row]:
    """The lines that hold anything, without the quotes that spreadsheets put around a cell."""
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if len(line) > LONGEST_LINE:
            raise Row(path, number, "").error(f"over {LONGEST_LINE:,} characters. Cut the audio into parts.")
        if "\0" in line:
            raise Row(path, number, "").error(f"not {encoding} text. Name its --encoding (utf-16?).")
        if '"' in line and "\t" in line:
            line = unquoted(line)
        if line := line.lstrip("\ufeff").strip():
            yield Row(path, number, line)


def as_cell(text: str) -> str:
    """The text in a form that `read_rows` gives back, even if it is itself in quotes."""
    return text if unquoted(text) == text else quoted(text)


def content(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows after any comments at the top."""
    return dropwhile(lambda row: row.text.split()[0].strip("#") == "", rows)
