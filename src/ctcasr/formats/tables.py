"""What every table that people save has in common: its separators, its quoting and its column names."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import cache

from ctcasr.core.errors import CtcasrError

SEPARATORS = "\t,;|"
TITLE_ROWS = 20
"""How far down a header may stand."""
# Names as `field_name` gives them. Where a table has two of a kind, the earlier one counts.
ID_FIELDS = ("id", "uttid", "utteranceid", "utt", "key", "segmentid", "fileid", "audioid", "clipid")
FILE_FIELDS = (
    *("audiofilepath", "audiofilename", "audio", "path", "filename", "wavfilename", "audiopath", "audiofile"),
    *("filepath", "file", "wav", "clip", "recording", "name"),
)
SPEAKER_FIELDS = ("speaker", "speakerid", "spk", "spkid", "clientid")
TEXT_FIELDS = ("text", "normalizedtext", "sentence", "transcript", "transcription", "txt", "words", "wrd")
_QUOTED_CELL = re.compile(r'(?<![^\t])"((?:[^"\t]|"")*)"(?![^\t])')

Lines = Iterable[tuple[int, str]]
"""Lines with their numbers."""


@cache
def field_name(name: str) -> str:
    """`Utt ID`, `utt_id` and `uttId` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


def header_names(line: str, separator: str) -> list[str]:
    return list(map(field_name, line.split(separator))) if len(line) < 2000 else []


def read_cells(
    lines: Lines, separator: str, source: object, names: Iterable[str] = ()
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty: the number of its first line, and its cells. `names` are the header's."""
    csv.field_size_limit(2**31 - 1)
    if separator in ",;":
        rows = _csv_rows(lines, separator, source)
    else:
        literal = separator == "|" or "clientid" in names  # LJSpeech and Common Voice never quote
        rows = ((number, _split(line, separator, literal)) for number, line in lines)
    return (row for row in rows if "".join(row[1]).strip())


def unquoted(line: str) -> str:
    """A line of tab-separated cells, without the quotes around any whole cell."""
    return _QUOTED_CELL.sub(lambda cell: cell[1].replace('""', '"'), line)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _split(line: str, separator: str, literal: bool) -> list[str]:
    """Corpora leave quotes unbalanced, so they stay, unless they are just what a spreadsheet would add."""
    if '"' in line:
        [cells] = csv.reader([line], delimiter=separator)
        where_needed = [quoted(cell) if {'"', separator} & set(cell) else cell for cell in cells]
        if line in (separator.join(map(quoted, cells)), separator.join(where_needed)):
            return cells
        line = line if literal else unquoted(line)
    return line.split(separator)


def _csv_rows(lines: Lines, separator: str, source: object) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may run over several lines."""
    used: list[tuple[int, str]] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            used.append(line)
            yield line[1].rstrip() + "\n"

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            number, line = used[0]
            if len(used) > 1 or line.count('"') % 2:
                raise CtcasrError(
                    f"{source}, line {number}: a quote is out of place. Put quotes around the whole cell, "
                    "and double those inside it."
                ) from None
            cells = unquoted(line.replace(separator, "\t")).split("\t")  # typed, as in: a,"No" she said
        if cells is None:
            return
        yield used[0][0], [cell.replace("\n", " ") for cell in cells] if len(used) > 1 else cells
        used.clear()
