"""Lists with a line for each entry: NeMo's `text score`, `id score text`, and tables with a header."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.types import Utterance
from ctcasr.formats.corpus_folder import as_id
from ctcasr.formats.nbest.rows import Row, content
from ctcasr.formats.tables import SEPARATORS, TITLE_ROWS, field_name, read_cells

_NAMES = {
    **dict.fromkeys(["id", "utt", "uttid", "utterance", "utteranceid", "key"], "id"),
    **dict.fromkeys(["score", "total", "logprob"], "score"),
    **dict.fromkeys(["text", "hyp", "hypothesis", "transcript"], "text"),
    **dict.fromkeys(["audio", "audiofilepath", "path"], "audio"),
}


class Header(NamedTuple):
    place: int
    separator: str
    names: list[str]


def find_header(rows: Sequence[Row]) -> Header | None:
    for index, row in enumerate(rows[:TITLE_ROWS]):
        for separator in SEPARATORS + " ":
            cells = row.text.split(separator) if separator != " " else row.text.split()
            names = [_NAMES.get(field_name(cell), "") for cell in cells]
            if {"score", "text"} <= set(names) and (separator != " " or all(names)):
                return Header(index, separator, names)
    return None


def read_table(rows: Sequence[Row], header: Header | None) -> list[NBest]:
    """Without a header, the columns are the id, the score and the text."""
    body = rows[header.place + 1 :] if header else content(rows)
    heading = rows[header.place].text if header else None
    lists: dict[str, NBest] = {}
    for row in body:
        if row.text == heading or not row.text.strip(",;|"):
            continue
        cells = _cells(row, header or Header(0, " ", ["id", "score", "text"]))
        if not (name := as_id(cells.get("id", ""))):
            raise row.error("no id. Give each entry the id of its utterance, in a column named id.")
        audio = Utterance(name, Path(cells["audio"])) if cells.get("audio") else None
        entry = Entry(cells.get("text", ""), row.score(cells.get("score", "")))
        lists.setdefault(name, NBest(name, [], audio)).entries.append(entry)
    steps = [pair for nbest in lists.values() for pair in pairwise(entry.acoustic for entry in nbest.entries)]
    if len(steps) > 1 and all(0 < a <= b for a, b in steps) and any(a < b for a, b in steps):
        raise CtcasrError(f"The scores in {rows[0].path} rise, as costs do. Negate them: higher is better.")
    for nbest in lists.values():
        nbest.entries.sort(key=nbest.total, reverse=True)
    return list(lists.values())


def read_nemo(rows: Sequence[Row], ids: Sequence[str], size: int | None) -> list[NBest]:
    """The lines carry no ids. They come in equal runs, one for each of `ids`, or else of `size` lines."""
    path, header = rows[0].path, find_header(rows)
    separator = "\t" if any("\t" in row.text for row in rows) else None
    entries = [_nemo_entry(row, separator) for row in (rows[header.place + 1 :] if header else content(rows))]
    if not ids and not size:
        raise CtcasrError(f"{path} has no ids, like NeMo's beams. Add --audio MANIFEST, or --list-size N.")
    size = size or max(1, len(entries) // len(ids))
    ids = ids or [str(number + 1) for number in range(-(-len(entries) // size))]
    if size * len(ids) != len(entries):
        raise CtcasrError(
            f"{path} has {len(entries)} entries, which is not {size} for each of {len(ids)} utterances. "
            "Give the manifest that was decoded."
        )
    runs = [entries[start : start + size] for start in range(0, len(entries), size)]
    return [NBest(name, sorted(run, key=lambda e: -e.acoustic)) for name, run in zip(ids, runs, strict=True)]


def _nemo_entry(row: Row, separator: str | None) -> Entry:
    *text, score = row.text.rsplit(separator, 1)
    return Entry("".join(text).strip(), row.score(score))


def _cells(row: Row, header: Header) -> dict[str, str]:
    separator, names = header.separator, header.names
    if separator in ",;":
        _, cells = next(read_cells([(row.number, row.text)], separator, row.path), (0, []))
    else:
        cells = row.text.split() if separator == " " else row.text.split(separator)
    text, extra = names.index("text"), len(cells) - len(names)
    if extra > 0:  # the text holds the separator
        cells[text : text + extra + 1] = [separator.join(cells[text : text + extra + 1])]
    elif extra < 0 and separator == " ":
        cells.insert(text, "")
    return {name: cell.strip() for name, cell in reversed(list(zip(names, cells, strict=False)))}
