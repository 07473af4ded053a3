"""N-best lists with a line for each entry: tables, JSON Lines, `id score text`, and NeMo's `text score`."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.types import Utterance
from ctcasr.formats.ids import as_id
from ctcasr.formats.nbest_lines import filled_lines, parse_score
from ctcasr.formats.records import (
    FILE_FIELDS,
    HYPOTHESIS_FIELDS,
    ID_FIELDS,
    JSON_START,
    SEPARATORS,
    TEXT_FIELDS,
    Records,
    TableLayout,
    find_header,
    parse_json,
    parse_table,
)

_ID_FIELDS = (*ID_FIELDS, "utterance")
ID_NAMES = set(_ID_FIELDS)
_SCORE_FIELDS = ("score", "total", "logprob")
_TEXT_FIELDS = (*HYPOTHESIS_FIELDS, *TEXT_FIELDS)
_AUDIO_FIELDS = tuple(name for name in FILE_FIELDS if name not in ("name", "clip", "recording"))
_KNOWN_FIELDS = {*_ID_FIELDS, *_SCORE_FIELDS, *_TEXT_FIELDS, *_AUDIO_FIELDS}


def field_names(lines: Sequence[str], path: Path) -> list[str]:
    """The names that a file gives its fields, in a header or as JSON."""
    if _is_json(lines):
        return parse_json(lines, path).names
    return layout.names if (layout := _find_header(lines)) else []


def parse_list_table(lines: Sequence[str], path: Path) -> Records:
    """Without a header, the columns are the id, the score and the text."""
    if _is_json(lines):
        return parse_json(lines, path)
    return parse_table(
        lines, _find_header(lines) or TableLayout(" ", ["id", "score", "text"]), path, _TEXT_FIELDS
    )


def _is_json(lines: Sequence[str]) -> bool:
    return bool(JSON_START.match("\n".join(lines[:5])))


def _find_header(lines: Sequence[str]) -> TableLayout | None:
    def is_header(layout: TableLayout) -> bool:
        names = set(layout.names)
        complete = not names.isdisjoint(_SCORE_FIELDS) and not names.isdisjoint(_TEXT_FIELDS)
        return complete and (layout.separator != " " or names <= _KNOWN_FIELDS)

    return find_header(lines, is_header, SEPARATORS + " ")


def table_lists(records: Records) -> list[NBest]:
    lists: dict[str, NBest] = {}
    columns = records.column(_ID_FIELDS), records.column(_AUDIO_FIELDS), _entries(records)
    for row, (key, file, entry) in enumerate(zip(*columns, strict=True)):
        if not (name := as_id(key or "")):
            raise records.error(row, "no id. Give each entry the id of its utterance, in a column named id.")
        if name not in lists:
            lists[name] = NBest(name, [], Utterance(name, Path(file)) if file else None)
        lists[name].entries.append(entry)
    steps = [pair for nbest in lists.values() for pair in pairwise(entry.acoustic for entry in nbest.entries)]
    if len(steps) > 1 and all(0 < a <= b for a, b in steps) and any(a < b for a, b in steps):
        raise CtcasrError(f"The scores in {records.source} rise, as costs do. Negate them: higher is better.")
    for nbest in lists.values():
        nbest.entries.sort(key=nbest.total, reverse=True)
    return list(lists.values())


def nemo_lists(lines: Sequence[str], path: Path, ids: Sequence[str], size: int | None) -> list[NBest]:
    """The lines carry no ids. They come in equal runs, one for each of `ids`, or else of `size` lines."""
    if field_names(lines, path):
        entries = _entries(parse_list_table(lines, path))
    else:
        filled = filled_lines(lines, path)
        separator = "\t" if any("\t" in line.text for line in filled) else None
        cells = [(line, line.text.rsplit(separator, 1)) for line in filled]
        entries = [Entry("".join(text).strip(), line.score(score)) for line, (*text, score) in cells]
    if not ids and not size:
        raise CtcasrError(
            f"{path} has no ids, like NeMo's beams. Give its manifest as `audio`, or a `list_size`."
        )
    size = size or max(1, len(entries) // len(ids))
    ids = ids or [str(number + 1) for number in range(-(-len(entries) // size))]
    if size * len(ids) != len(entries):
        raise CtcasrError(
            f"{path} has {len(entries)} entries, which is not {size} for each of {len(ids)} utterances. "
            "Give the manifest that was decoded."
        )
    runs = [entries[start : start + size] for start in range(0, len(entries), size)]
    return [NBest(name, sorted(run, key=lambda e: -e.acoustic)) for name, run in zip(ids, runs, strict=True)]


def _entries(records: Records) -> list[Entry]:
    """Where a table has both, the entry is in the field of hypotheses, and `text` is the reference."""
    if not (name := records.find(_TEXT_FIELDS)) and records.rows:
        raise records.error(0, "no field holds the entry's text. Name one 'text'.")
    entries = []
    for row, (text, score) in enumerate(
        zip(records.column([name or ""]), records.column(_SCORE_FIELDS), strict=True)
    ):
        try:
            entries.append(Entry(text or "", parse_score(score or "")))
        except ValueError as problem:
            raise records.error(row, str(problem)) from None
    return entries
