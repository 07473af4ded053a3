"""Transcripts in tables and JSON: which field holds the text of each side, and who spoke."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from ctcasr.core.errors import CtcasrError
from ctcasr.formats.ids import loose_id, record_ids
from ctcasr.formats.records import (
    CHANNEL_FIELDS,
    FILE_FIELDS,
    HYPOTHESIS_FIELDS,
    ID_FIELDS,
    REFERENCE_FIELDS,
    SEPARATORS,
    SPEAKER_FIELDS,
    START_FIELDS,
    TEXT_FIELDS,
    Fields,
    Records,
    TableLayout,
    find_header,
    parse_table,
)
from ctcasr.formats.transcripts import Transcripts
from ctcasr.formats.turns import Turn, join_turns
from ctcasr.formats.utterance_fields import record_texts
from ctcasr.text.line_ids import SAMPLE_LINES, looks_like_id, most

type Role = Literal["reference", "hypothesis"]

EITHER_SIDE = (*TEXT_FIELDS, "utterance", "textfilepath")
"""The fields whose names do not say which side they hold."""
_TEXT_WORD = "(?:text|txt|transcript|transcription|sentence|output|result|words|str|hypothesis|prediction)s?"
_OTHER_NAMES = {
    "reference": re.compile(
        rf"(?:ref|reference|groundtruth|gt|gold|true|target|expected|human)s?(?:{_TEXT_WORD})?"
    ),
    "hypothesis": re.compile(
        r"(?:pred|predicted|prediction|hyp|hypo|hypothesis|hypothese|asr|stt|recogni[sz]ed|decoded|generated)"
        rf"s?(?:{_TEXT_WORD})?|(?:model|system|output|auto){_TEXT_WORD}"
    ),
}
_NAMES = {"reference": REFERENCE_FIELDS, "hypothesis": HYPOTHESIS_FIELDS}
_NOT_TEXTS = {*ID_FIELDS, *FILE_FIELDS, *SPEAKER_FIELDS, "textfilepath"}
_WORD = re.compile(r"[^\W\d_]+")


def from_records(records: Records, format: str, role: Role, encoding: str) -> Transcripts:
    names, ids = _text_fields(records, role), record_ids(records)
    texts = record_texts(records, names, encoding) if "textfilepath" in names else records.column(names)
    turns = {}
    if not names and len(texts) == 1:  # WhisperX and whisper.cpp write only the segments of the text.
        parts = [part for array in ("segments", "transcription") for part in records.children(0, array)]
        if parts and all("text" in part for part in parts):
            texts = [" ".join(part["text"] or "" for part in parts)]
    for row in range(len(texts)) if records.nested and (ids or len(texts) == 1) else ():
        if found := _speaker_turns(records, row):
            turns[ids[row] if ids else ""] = found
            texts[row] = texts[row] or join_turns(found)
    present = [
        text is not None or not row.keys().isdisjoint(names)
        for text, row in zip(texts, records.rows, strict=True)
    ]
    if not all(present) and (role == "reference" or not any(present) or not ids):
        row = present.index(False)
        found_names = ", ".join(records.rows[row])[:200] or "no fields"
        raise records.error(
            row, f"no field holds the {role}. It has {found_names}. Name one {(names or [role])[0]!r}."
        )
    if role == "hypothesis" and set(names) <= set(EITHER_SIDE):
        _refuse_lists_of_hypotheses(records, texts)
    speakers = records.column(SPEAKER_FIELDS)
    transcripts = Transcripts(
        str(records.source),
        format,
        _printable(texts),
        ids and _printable(ids),
        _printable(speakers) if all(speakers) else None,
        turns=turns,
        fields=records.rows,
        text_fields=names,
        places=_places(records),
    )
    # A record without its hypothesis is left out, so that it counts as missing.
    return transcripts if all(present) else transcripts.select(present)


def _refuse_lists_of_hypotheses(records: Records, texts: Sequence[str | None]) -> None:
    """Beside an N-best list, `text` is the reference unless it is the list's first entry."""
    for (row, name), entries in records.nested.items():
        if entries and (name == "nbest" or _OTHER_NAMES["hypothesis"].fullmatch(name)):
            first = (
                entries[0]
                if isinstance(entries[0], str)
                else next(records.children(row, name), {}).get("text")
            )
            if first is not None and comparable_words(first) != comparable_words(texts[row] or ""):
                raise records.error(
                    row, f"{name!r} is a list. Put the text to score in a field 'hypothesis'."
                )


def _printable(texts: Sequence[str | None]) -> list[str]:
    """JSON can spell half of a character, which could not be printed."""
    return [
        text.encode(errors="replace").decode() if text and not text.isascii() else text or ""
        for text in texts
    ]


def _places(records: Records) -> list[tuple[object, ...]] | None:
    if records.find(ID_FIELDS) or not (records.find(FILE_FIELDS) and records.find(START_FIELDS)):
        return None
    columns = (records.column(names) for names in (FILE_FIELDS, START_FIELDS, CHANNEL_FIELDS))
    try:
        return [
            (loose_id(file or ""), float(start or 0), channel or None)
            for file, start, channel in zip(*columns, strict=True)
        ]
    except ValueError:
        return None


def _text_fields(records: Records, role: Role) -> list[str]:
    """The fields that hold this side's text, because one file can hold both sides."""
    if name := records.find(_NAMES[role]):
        return [name]
    general = [name for name in EITHER_SIDE if name in records.names]
    named = list(filter(_OTHER_NAMES[role].fullmatch, records.names))
    if role == "reference" and general:  # Beside `text`, a field such as `ref_text` may be a prompt.
        return general
    if len(named) > 1:
        raise CtcasrError(
            f"{records.source}: both {named[0]!r} and {named[1]!r} could be the {role}. Name one '{role}'."
        )
    return named or general


def rival_field(rows: Sequence[Fields], used: Sequence[str], texts: Sequence[str]) -> str | None:
    """Another field that holds a version of the texts, since it is about as long and shares words."""
    sample = list(zip(rows[:SAMPLE_LINES], map(comparable_words, texts), strict=False))
    for name in dict.fromkeys(name for row, _ in sample for name in row):
        versions = [(comparable_words(row.get(name) or ""), words) for row, words in sample]
        related = sum(
            2 * len(version) >= len(words) and not set(version).isdisjoint(words)
            for version, words in versions
        )
        differs = any(version != words for version, words in versions)
        if name not in used and name not in _NOT_TEXTS and differs and 3 * related >= len(sample):
            return name
    return None


def failed_field(rows: Sequence[Fields], used: Collection[str]) -> str | None:
    """Another field that is always empty or always a sentence, as the output of a failed system is."""
    sample = rows[:SAMPLE_LINES]
    for name in dict.fromkeys(name for row in sample for name in row):
        values = [row.get(name) for row in sample]
        failed = set(values) == {""} or all(len((value or "").split()) > 2 for value in values)
        if failed and name not in used and name not in _NOT_TEXTS:
            return name
    return None


def comparable_words(text: str) -> list[str]:
    return _WORD.findall(text[:2000].casefold())


def _speaker_turns(records: Records, row: int) -> list[Turn]:
    """A JSON record's segments, or else its words, if they name their speakers."""
    for array, text_name in (("segments", "text"), ("words", "word"), ("words", "text")):
        first = next(records.children(row, array), {})
        if first.get("speaker") and first.get(text_name) is not None:
            parts = records.children(row, array)
            return [Turn(0, 0, part.get(text_name) or "", part.get("speaker") or "") for part in parts]
    return []


def find_table(lines: Sequence[str], sample: Sequence[str], forced: bool) -> TableLayout | None:
    """The layout, if the lines are a table. `sample` is the first few that are not blank."""
    if layout := find_header(lines, lambda layout: _is_header(layout, lines[layout.first_row - 1], sample)):
        return layout
    for separator in SEPARATORS[1:]:  # Lines of `id<TAB>text` are read as `id text`.
        rows = [row.partition(separator) for row in sample]
        ids = [key.strip('" ') for key, found, _ in rows if found]
        named = most(looks_like_id(key) and len(key.split()) == 1 for key in ids)
        # `1,000 men` and `1999, she said` are sentences.
        spaced = all(key.isdigit() and (text[:1] == " " or text[:1].isdigit()) for key, _, text in rows)
        if len(ids) == len(rows) and (forced or (named and not spaced)):
            return TableLayout(separator, ["id", "text"])
    return None


def _is_header(layout: TableLayout, line: str, sample: Sequence[str]) -> bool:
    """A sentence can hold a field's name between commas, so more is asked than that."""
    names = set(layout.names) - {""}
    if len(names) < 2:
        return False
    texts = names.intersection([*EITHER_SIDE, *REFERENCE_FIELDS, *HYPOTHESIS_FIELDS])
    known = (
        texts | names & _NOT_TEXTS | {x for x in names if any(p.fullmatch(x) for p in _OTHER_NAMES.values())}
    )
    cells = line.split(layout.separator)
    tight = layout.separator == "\t" or not any(cell.startswith(" ") for cell in cells)
    below = sample[sample.index(line) + 1 :] if line in sample else []
    has_rows = most(layout.separator in row for row in below)
    if len(known) > 1 and (tight or (texts and has_rows)):
        return True
    keyed = bool(texts) or layout.names[0] in (*ID_FIELDS, *FILE_FIELDS)
    return keyed and tight and has_rows and not looks_like_id(cells[0])


def table_records(lines: Sequence[str], layout: TableLayout, source: str) -> Records:
    names = layout.names
    if layout.separator == "|" and not layout.first_row:  # In LJSpeech, a second text spells numbers out.
        records = parse_table(lines, layout, source)
        for row in records.rows:
            row["text"] = (row["text"] or "").rstrip("|").rpartition("|")[2].strip()
        return records
    has_id = not {*ID_FIELDS, *FILE_FIELDS}.isdisjoint(names)
    has_text = not {*TEXT_FIELDS, *REFERENCE_FIELDS, *HYPOTHESIS_FIELDS}.isdisjoint(names)
    if not has_id and has_text and names[0].endswith(("id", "utterance")) and names[0] not in SPEAKER_FIELDS:
        layout = layout._replace(names=["id", *names[1:]])
    return parse_table(lines, layout, source)
