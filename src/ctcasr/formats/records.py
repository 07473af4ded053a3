"""The one reader of records: `id text` lines, tables and JSON.

Corpora, transcripts and N-best lists are views of these records. Fields are known by the names that
`field_name` gives them, and where a file has two fields of one kind, the one listed first here counts.
"""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.text.line_ids import heading_length
from ctcasr.text.totals import is_total_row

ID_FIELDS = ("id", "uttid", "utteranceid", "utt", "key", "segmentid", "fileid", "audioid", "clipid")
FILE_FIELDS = (
    *("audiofilepath", "audiofilename", "audio", "path", "filename", "wavfilename", "audiopath", "audiofile"),
    *("filepath", "file", "wav", "clip", "recording", "name"),
)
SPEAKER_FIELDS = ("speaker", "speakerid", "spk", "spkid", "clientid")
_TIME_FORMS = [
    prefix + "{}" + time + unit
    for unit in ("", "s", "sec", "secs", "seconds", "ssmsec", "ms", "msec", "milliseconds")
    for prefix in ("", "segment", "seg")
    for time in ("", "time")
]
"""The ways to name a time, such as `start`, `segment_start` and `Start Time (ms)`."""
START_FIELDS, END_FIELDS, DURATION_FIELDS = (
    tuple(form.format(word) for form in _TIME_FORMS for word in words)
    for words in (("onset", "offset", "start", "begin", "tmin"), ("end", "stop", "tmax"), ("duration", "dur"))
)
CHANNEL_FIELDS = ("audiochannel", "channelselector", "channel")
TEXT_FIELDS = ("text", "normalizedtext", "sentence", "transcript", "transcription", "txt", "words", "wrd")
REFERENCE_FIELDS = ("reference", "ref", "referencetext", "groundtruth", "truth", "target")
HYPOTHESIS_FIELDS = (
    *("predtext", "hypothesis", "hyp", "hypothesistext", "prediction", "predicted", "pred", "output"),
)
SEPARATORS = "\t,;|"
TITLE_ROWS = 20
"""How far down a table's header may stand."""
JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^\n]*"\s*[,\]]')

_ANY_TEXT_FIELD = {*TEXT_FIELDS, *REFERENCE_FIELDS, *HYPOTHESIS_FIELDS, "utterance"}
_LONGEST_HEADER = 2000
TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ESCAPED_CONTROL = re.compile(r"\\(?<!\\\\)u00(?:00|1[bB]\[[\d;]*[mK])")
"""A NUL or a terminal colour, as JSON writes it."""
_QUOTED_CELL = re.compile(r'(?<![^\t])"((?:[^"\t]|"")*)"(?![^\t])')
_BETWEEN_JSON_VALUES = re.compile(r"[\s,]*")

type Fields = dict[str, str | None]
"""A record's values by field name. None is JSON's null."""


class _JsonObject(tuple):
    """A JSON object as pairs of a key and a value, so that a repeated key is not lost."""


@dataclass(frozen=True)
class Records:
    source: object
    rows: list[Fields] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)
    nested: dict[tuple[int, str], list] = field(default_factory=dict)
    """The JSON arrays inside the records, by row and field name."""

    @cached_property
    def names(self) -> list[str]:
        """The fields that any record has."""
        return list(dict.fromkeys(chain.from_iterable(self.rows)))

    def find(self, names: Iterable[str]) -> str | None:
        """The first of these fields that any record has."""
        return next((name for name in names if name in self.names), None)

    def column(self, names: Iterable[str]) -> list[str | None]:
        """For each record, the value of the first of these fields that it has."""
        if not (present := [name for name in names if name in self.names]):
            return [None] * len(self.rows)
        first, *others = present
        values = [row.get(first) for row in self.rows]
        for name in others:
            values = [
                row.get(name) if old is None else old for old, row in zip(values, self.rows, strict=True)
            ]
        return values

    def children(self, row: int, name: str) -> Iterator[Fields]:
        """The objects in one of a record's arrays, such as its `segments`."""
        return (
            _json_fields(item)[0] for item in self.nested.get((row, name), ()) if type(item) is _JsonObject
        )

    def error(self, row: int, problem: str) -> CtcasrError:
        return line_error(self.source, self.line_numbers[row], problem)


def line_error(source: object, number: int, problem: str) -> CtcasrError:
    return CtcasrError(f"{source}, line {number}: {problem}")


def require_unique(ids: Sequence[str], line_numbers: Sequence[int], source: object) -> None:
    first_rows: dict[str, int] = {}
    for row, key in enumerate(ids if len(set(ids)) < len(ids) else ()):
        if first_rows.setdefault(key, row) != row:
            problem = f"the id {key[:80]!r} is repeated. Keep one line for each id."
            raise line_error(source, line_numbers[row], problem)


@cache
def field_name(name: str) -> str:
    """`Utt ID`, `utt_id` and `uttId` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


def read_lines(path: Path, encoding: str) -> list[str]:
    """The lines of a text file, without terminal colours or the byte-order marks of joined files."""
    text = read_text(path, encoding)
    if "\0" in text:
        raise CtcasrError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            '`encoding="utf-16"`.'
        )
    if "\x1b" in text:
        text = TERMINAL_COLOUR.sub("", text)
    lines = text.replace("\n\ufeff", "\n").split("\n")
    if not lines[-1]:
        lines.pop()
    if len(lines) > 1 and lines[0].startswith("```") and lines[-1].strip() == "```":  # It came from Markdown.
        lines[0] = lines[-1] = ""
    return lines


def read_keyed(path: Path, encoding: str) -> dict[str, str]:
    """A file of `id text` lines, such as Kaldi's `text`, `wav.scp` and `utt2spk`."""
    return parse_keyed(read_lines(path, encoding), path)


def parse_keyed(lines: Sequence[str], source: object) -> dict[str, str]:
    """The rest of each line by its first word. Blank lines and a heading at the top are skipped."""
    first = heading_length(lines)
    body = lines[first:]
    if body and "\t" in body[0]:  # A spreadsheet may have saved it.
        body = [unquoted(line) if '"' in line else line for line in body]
    rows = map(str.split, body, repeat(None), repeat(1))
    values = {row[0]: row[1].rstrip() if len(row) > 1 else "" for row in rows if row}
    if len(values) < len(body):  # There are blank lines or repeated ids.
        keys = {number: line.split()[0] for number, line in enumerate(body, first + 1) if line.strip()}
        require_unique(list(keys.values()), list(keys), source)
    return values


class TableLayout(NamedTuple):
    separator: str
    """One of `SEPARATORS`, or a space for any white space."""
    names: list[str]
    first_row: int = 0
    """The index of the line after the header."""


def find_header(
    lines: Sequence[str], is_header: Callable[[TableLayout], object], separators: str = SEPARATORS
) -> TableLayout | None:
    """The first line that `is_header` accepts, with any of the separators. Lines above it are titles."""
    tried = 0
    for number, line in enumerate(lines, 1):
        for separator in separators if len(line) < _LONGEST_HEADER else ():
            cells = line.split(None if separator == " " else separator)
            if is_header(layout := TableLayout(separator, list(map(field_name, cells)), number)):
                return layout
        if (tried := tried + bool(line.strip())) >= TITLE_ROWS:
            break
    return None


def parse_table(
    lines: Sequence[str], layout: TableLayout, source: object, free_text: Collection[str] = ()
) -> Records:
    """The rows of a table, without empty rows, repeats of the header and rows of totals.

    A text may hold the separator without quotes if it is in the last column, or in one named in `free_text`.
    """
    names = layout.names
    last = len(names) - 1
    texts = [at for at, name in enumerate(names) if name in _ANY_TEXT_FIELD]
    keys = [at for at, name in enumerate(names) if name in (*ID_FIELDS, *FILE_FIELDS, *SPEAKER_FIELDS)]
    spilling = next((at for at in reversed(texts) if at == last or names[at] in free_text), None)
    fewest = max([max(keys, default=0) + 1, *texts])
    places = [(name, names.index(name)) for name in dict.fromkeys(names) if name]
    records = Records(source)
    for number, cells in _table_rows(lines, layout, source):
        if is_total_row(cells) and not _is_spoken(cells, texts, keys):
            log.info("%s, line %d: a row of totals is skipped.", source, number)
            continue
        extra = len(cells) - len(names)
        if extra > 0 and "".join(cells[len(names) :]).strip():
            if spilling is None:
                raise line_error(
                    source, number, f"too many cells. Put quotes around a text with {layout.separator!r}."
                )
            end = spilling + extra + 1
            cells[spilling:end] = [layout.separator.join(cells[spilling:end])]
        elif extra < 0 and layout.separator == " " and spilling is not None:
            cells.insert(spilling, "")  # White space cannot show an empty cell.
        if len(cells) < fewest:
            raise line_error(source, number, f"too few cells. Part them with {layout.separator!r}.")
        cells += [""] * (len(names) - len(cells))
        records.rows.append({name: cells[at].strip() for name, at in places})
        records.line_numbers.append(number)
    return records


def _is_spoken(cells: list[str], texts: list[int], keys: list[int]) -> bool:
    """Whether a word such as `total` is this row's text, and not a label in place of its id."""
    filled = [at for at, cell in enumerate(cells) if cell.strip()]
    return filled[0] in texts and (not keys or any(at in keys for at in filled))


def _table_rows(lines: Sequence[str], layout: TableLayout, source: object) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty or the header: the number of its first line, and its cells."""
    csv.field_size_limit(2**31 - 1)
    separator, names, first_row = layout
    header = lines[first_row - 1].strip() if first_row else None
    numbered = (row for row in enumerate(lines[first_row:], first_row + 1) if row[1].strip() != header)
    if separator in ",;":
        rows = _csv_rows(numbered, separator, source)
    elif separator == " ":
        rows = ((number, unquoted(line).split()) for number, line in numbered)
    else:
        literal = separator == "|" or "clientid" in names  # LJSpeech and Common Voice never quote.
        rows = ((number, _split(line, separator, literal)) for number, line in numbered)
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


def _csv_rows(
    lines: Iterable[tuple[int, str]], separator: str, source: object
) -> Iterator[tuple[int, list[str]]]:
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
                problem = (
                    "a quote is out of place. Put quotes around the whole cell, and double those inside it."
                )
                raise line_error(source, number, problem) from None
            cells = unquoted(line.replace(separator, "\t")).split("\t")  # It was typed: a,"No" she said
        if cells is None:
            return
        yield used[0][0], [cell.replace("\n", " ") for cell in cells] if len(used) > 1 else cells
        used.clear()


def parse_json(lines: Sequence[str], source: object) -> Records:
    """JSON Lines, a JSON array of records or texts, or one object of ids with their records or texts."""
    text = _ESCAPED_CONTROL.sub("", "\n".join(lines))
    items = [
        (number, item)
        for number, value in _json_values(text, source)
        for item in (value if type(value) is list else [value])
    ]
    if len(items) == 1 and type(entries := items[0][1]) is _JsonObject and _is_keyed_by_id(entries):
        number = items[0][0]
        items = [
            (number, _JsonObject([("id", key), *([("text", value)] if isinstance(value, str) else value)]))
            for key, value in entries
        ]
    records = Records(source)
    for row, (number, item) in enumerate(items):
        if isinstance(item, str):
            item = _JsonObject([("text", item)])
        if type(item) is not _JsonObject:
            raise line_error(source, number, 'expected a record, such as {"id": "a1", "text": "hello"}.')
        fields, arrays = _json_fields(item)
        records.rows.append(fields)
        records.line_numbers.append(number)
        for name, array in arrays:
            records.nested[row, name] = array
    return records


def _json_values(text: str, source: object) -> Iterator[tuple[int, object]]:
    """Each value at the top of the file, with the line that it starts on. Numbers stay as text."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_JsonObject,
        parse_float=str,
        parse_int=str,
        parse_constant=lambda name: None if name == "NaN" else name,
        strict=False,
    )
    number, start, end = 1, 0, 0
    while (between := _BETWEEN_JSON_VALUES.match(text, end)) and between.end() < len(text):
        number, start = number + text.count("\n", start, between.end()), between.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            raise line_error(
                source, getattr(error, "lineno", number), "not valid JSON. Correct it."
            ) from None
        yield number, value


def _is_keyed_by_id(item: _JsonObject) -> bool:
    known = {*ID_FIELDS, *FILE_FIELDS, *SPEAKER_FIELDS, *_ANY_TEXT_FIELD}
    kinds = {type(value) for _, value in item}
    return (kinds <= {str} or kinds == {_JsonObject}) and all(field_name(key) not in known for key, _ in item)


def _json_fields(item: _JsonObject) -> tuple[Fields, list[tuple[str, list]]]:
    """An object's plain values, and its arrays. `{"audio": {"path": ...}}` gives the field `audiopath`."""
    fields: Fields = {}
    arrays = []
    for key, value in item:
        if type(value) is str:
            fields[field_name(key)] = value.strip()
        elif type(value) is list:
            arrays.append((field_name(key), value))
        elif type(value) is _JsonObject:
            fields |= {field_name(key + name): inner.strip() for name, inner in value if type(inner) is str}
        else:
            fields[field_name(key)] = None if value is None else str(value).lower()
    return fields, arrays
