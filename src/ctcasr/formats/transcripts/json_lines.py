"""JSON Lines, and the same records as a JSON array or as one object of ids and texts."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ctcasr.core.errors import CtcasrError
from ctcasr.formats.tables import field_name
from ctcasr.formats.transcripts.model import Transcripts
from ctcasr.formats.transcripts.records import Record, field_places, from_records

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^\n]*"\s*[,\]]')
_BETWEEN = re.compile(r"[\s,]*")


class _Pairs(list):
    """A JSON object as its keys and values, so that a repeated id is not lost."""


def read_json(text: str, source: str, role: str) -> Transcripts:
    items = [
        (line, item)
        for line, value in _values(text, source)
        for item in (value if type(value) is list else [value])
    ]
    records = [
        record for line, item in items for record in _records(item, line, source, role, len(items) == 1)
    ]
    return from_records(records, source, "json")


def _values(text: str, source: str) -> Iterator[tuple[int, Any]]:
    """Each value at the top of the file, with the line that it starts on. Numbers stay as text."""
    decoder = json.JSONDecoder(object_pairs_hook=_Pairs, parse_float=str, parse_int=str, strict=False)
    line, start, end = 1, 0, 0
    while (between := _BETWEEN.match(text, end)) and between.end() < len(text):
        line, start = line + text.count("\n", start, between.end()), between.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            place = getattr(error, "lineno", line)
            raise CtcasrError(
                f"{source}, line {place}: not valid JSON. Correct it, or name the --format."
            ) from None
        yield line, value


@cache
def _layout(keys: tuple[str, ...], role: str) -> tuple[int, ...]:
    """Where the text, id, file, speaker and offset are among these keys; -1 where there is none."""
    names = [field_name(key) for key in keys]
    return *field_places(names, role), names.index("offset") if "offset" in names else -1


def _records(item: Any, line: int, source: str, role: str, alone: bool) -> list[Record]:
    if isinstance(item, str):
        return [Record(line, _text(item))]
    if isinstance(item, _Pairs) and item:
        keys, values = zip(*item, strict=True)
        layout = _layout(keys, role)
        fields = [values[at] if at >= 0 else None for at in layout]
        if layout[0] >= 0 and isinstance(fields[0], str | None):
            text, key, file, speaker = [
                _text(field) if isinstance(field, str) else "" for field in fields[:4]
            ]
            return [Record(line, text, key, file, speaker, layout[4] >= 0)]
        if alone and max(layout) < 0 and all(isinstance(value, str) for value in values):
            return [Record(line, _text(text), _text(key)) for key, text in item]
    raise CtcasrError(f'{source}, line {line}: no text. Each record is like {{"id": "a1", "text": "hello"}}.')


def _text(value: str) -> str:
    """JSON can spell half of a character, which could not be printed."""
    return (value if value.isascii() else value.encode(errors="replace").decode()).strip()
