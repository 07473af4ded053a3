"""Reads a list of keywords: one word or phrase a line, or one column of a table."""

import csv
import re
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import read_text
from ctcasr.text.totals import is_total_row

_TITLE_ROWS = 20
_HEADER = re.compile(r"(key ?|hot ?)?(word|term|phrase)s?:?", re.IGNORECASE)
_NOT_AN_ENTRY = re.compile(r"#\s|```|sep=.$")
_NUMBER = re.compile(r"[-+]?[\d.,]+%?")
_GROUPED_NUMBER = re.compile(r"\D*\d+(,\d+)+\D*")


def read_keywords(path: Path, encoding: str = "utf-8") -> list[str]:
    """The entries as they are written. A table gives the column headed `keyword`, `term` or the like."""
    lines = [line.strip(" ") for line in read_text(path, encoding).split("\n")]
    lines = [line for line in lines if not _NOT_AN_ENTRY.match(line)]
    rows = _rows(lines, path)
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        # In the middle of a plain list, a word such as "term" is an entry and not a header.
        follows_title = number < 5 and not any(rows[number - 1])
        has_other_headings = sum(not _NUMBER.fullmatch(cell) for cell in row if cell) > 1
        stands_apart = number == 0 or follows_title or has_other_headings
        if stands_apart and (columns := [at for at, cell in enumerate(row) if _HEADER.fullmatch(cell)]):
            body = (cells for cells in rows[number + 1 :] if cells != row and not _is_total(cells))
            return [cell for cells in body for cell in cells[columns[0] : columns[0] + 1] if cell]
    entries = []
    for cells in filter(None, (list(filter(None, row)) for row in rows)):
        words = [cell for cell in cells if not _NUMBER.fullmatch(cell)] or cells[:1]
        if len(words) > 1:
            raise CtcasrError(
                f"{path} has {words[0][:40]!r} and {words[1][:40]!r} on one line. Give one keyword a line, "
                "in quotes if it has a comma, or head the column of keywords with 'keyword'."
            )
        if not _is_total(cells):
            entries += words
    return entries


def _rows(lines: list[str], path: Path) -> list[list[str]]:
    """Lines are cut into cells if most have a separator. Otherwise a comma is part of its phrase."""
    filled = [line for line in lines if line and not _GROUPED_NUMBER.fullmatch(line)]
    for separator in "\t;|,":
        if 2 * sum(separator in line for line in filled) > len(filled):
            try:
                rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                return [list(map(str.strip, row)) for row in rows]
            except csv.Error as error:
                raise CtcasrError(f"{path} is not a list of keywords: {error}.") from None
    return [[line.strip(' \t,;"')] for line in lines]


def _is_total(cells: list[str]) -> bool:
    """Without a number beside it, `total` is a keyword like any other."""
    return sum(map(bool, cells)) > 1 and is_total_row(cells)
