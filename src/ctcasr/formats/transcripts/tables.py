"""CSV and TSV, with a header or as rows of an id and its text."""

from collections.abc import Sequence
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError
from ctcasr.formats.tables import SEPARATORS, TITLE_ROWS, header_names, read_cells
from ctcasr.formats.transcripts.lines import looks_like_id, most
from ctcasr.formats.transcripts.model import Transcripts
from ctcasr.formats.transcripts.records import KNOWN_NAMES, TEXT_NAMES, Record, field_places, from_records


class Layout(NamedTuple):
    separator: str
    names: list[str]
    first_row: int


def find_layout(lines: Sequence[str], sample: Sequence[str], forced: bool = False) -> Layout | None:
    """The layout, if the lines are a table. `sample` is the first few that are not blank."""
    for number, line in enumerate(lines[:TITLE_ROWS]):
        for separator in SEPARATORS:
            names = header_names(line, separator)
            if _is_header(names, line.split(separator), [row for row in sample if row != line], separator):
                return Layout(separator, names, number + 1)
    for separator in SEPARATORS[1:]:  # `id<TAB>text` is read as `id text`
        rows = [row.partition(separator) for row in sample]
        ids = [key.strip('" ') for key, found, _ in rows if found]
        named = most(looks_like_id(key) and len(key.split()) == 1 for key in ids)
        # `1,000 men` and `1999, she said` are sentences.
        spaced = all(key.isdigit() and (text[:1] == " " or text[:1].isdigit()) for key, _, text in rows)
        if len(ids) == len(rows) and (forced or (named and not spaced)):
            return Layout(separator, ["id", "text"], 0)
    return None


def _is_header(names: list[str], cells: list[str], rows: Sequence[str], separator: str) -> bool:
    """A sentence can hold a field's name between commas, so more is asked than that."""
    if len(list(filter(None, names))) < 2 or TEXT_NAMES.isdisjoint(names):
        return False
    if len(KNOWN_NAMES.intersection(names)) > 1:
        return True
    tight = separator == "\t" or not any(cell.startswith(" ") for cell in cells)
    return tight and not looks_like_id(cells[0]) and most(separator in row for row in rows)


def read_table(lines: Sequence[str], layout: Layout, source: str, role: str) -> Transcripts:
    names = layout.names
    columns = field_places(names, role)
    if columns[0] < 0:
        raise CtcasrError(f"{source} has no column for the {role}. Call that column '{role}' or 'text'.")
    if columns[0] > 0 and columns[1:3] == [-1, -1] and names[0] not in KNOWN_NAMES - {"utterance"}:
        columns[1] = 0 if names[0].endswith(("id", "utterance")) else -1
    records = []
    header = lines[layout.first_row - 1] if layout.first_row else None
    body = (row for row in enumerate(lines[layout.first_row :], layout.first_row + 1) if row[1] != header)
    for line, cells in read_cells(body, layout.separator, source, names):
        if len(cells) > len(names) and any(cells[len(names) :]):
            cells = _with_whole_text(cells, layout, columns[0], f"{source}, line {line}")
        elif len(cells) < max(columns) + (max(columns) != columns[0]):
            raise CtcasrError(f"{source}, line {line}: too few columns. Part them with {layout.separator!r}.")
        cells += [""] * (len(names) + 1 - len(cells))
        text, key, file, speaker = [cells[column].strip() for column in columns]
        records.append(Record(line, text, key, file, speaker))
    return from_records(records, source, "csv")


def _with_whole_text(cells: list[str], layout: Layout, column: int, place: str) -> list[str]:
    """A row with more cells than the header. That is clear only if the text comes last."""
    if layout.separator == "|" and layout.first_row == 0:  # LJSpeech: the last text has numbers spelled out
        return [cells[0], next(filter(None, reversed(cells)))]
    if column != len(layout.names) - 1:
        raise CtcasrError(f"{place}: too many columns. Put quotes around a text with {layout.separator!r}.")
    return [*cells[:column], layout.separator.join(cells[column:])]
