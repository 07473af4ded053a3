"""The lines and scores that N-best files are made of."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError
from ctcasr.formats.records import line_error, read_lines, unquoted

LONGEST_LINE = 50_000
LARGEST_SCORE = 1e12
SCORE = re.compile(r"[-+−]?(?:(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?|inf|nan)", re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_TENSOR = re.compile(r"(?:tensor|np\.float\d+)\((.*?)(?:, *\w+=.*)?\)", re.IGNORECASE)


class Line(NamedTuple):
    path: object
    number: int
    text: str

    def error(self, problem: str) -> CtcasrError:
        return line_error(self.path, self.number, problem)

    def split(self) -> tuple[str, str]:
        """The first word, and the rest."""
        first, *rest = self.text.split(None, 1)
        return first, "".join(rest)

    def score(self, field: str) -> float:
        try:
            return parse_score(field)
        except ValueError as problem:
            raise self.error(str(problem)) from None


def parse_score(field: str) -> float:
    """A number as people and programs print it. Minus infinity stands for a probability of 0."""
    field = (tensor[1] if (tensor := _TENSOR.fullmatch(field)) else field).replace("−", "-")
    if _THOUSANDS.fullmatch(field):
        raise ValueError(f"the comma in {field} is ambiguous. Write a decimal point, or no separator.")
    try:
        value = float(field.replace(",", "."))
    except ValueError:
        value = math.nan
    if not value <= LARGEST_SCORE:
        raise ValueError(f"expected a score, but found {field[:40]!r}. Correct or remove the line.")
    return max(value, -LARGEST_SCORE)


def read_list_lines(path: Path, encoding: str) -> list[str]:
    """All the lines of a file, with those of any comment at the top made blank."""
    lines = read_lines(path, encoding)
    if len(longest := max(lines, key=len, default="")) > LONGEST_LINE:
        problem = f"over {LONGEST_LINE:,} characters. Cut the audio into parts."
        raise line_error(path, lines.index(longest) + 1, problem)
    for at, line in enumerate(lines):
        if line.strip() and line.split()[0].strip("#"):
            break
        lines[at] = ""
    return lines


def filled_lines(lines: Sequence[str], path: Path) -> list[Line]:
    """The lines that hold anything, without the quotes that spreadsheets put around a cell."""
    texts = (unquoted(line) if '"' in line and "\t" in line else line for line in lines)
    return [Line(path, number, text) for number, text in enumerate(map(str.strip, texts), 1) if text]
