"""Corpora listed in one file: JSON Lines, tables such as Common Voice's, and LJSpeech's metadata."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.core.types import Utterance
from ctcasr.formats.corpus_folder import as_id, file_ids, listed_path
from ctcasr.formats.tables import (
    FILE_FIELDS,
    SEPARATORS,
    SPEAKER_FIELDS,
    TEXT_FIELDS,
    TITLE_ROWS,
    field_name,
    header_names,
    read_cells,
)


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, without the empty rows that editors and spreadsheets leave."""
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        if "\0" in line:
            raise CtcasrError(f"{path}, line {number} is not text. Save it as UTF-8, or use --encoding.")
        if line.strip(' \t,;|"'):
            yield number, line


def read_manifest(path: Path, encoding: str) -> list[Utterance]:
    """NeMo's format. Entries have no id unless they give one, so they are named after their files."""
    utterances = []
    for number, line in _lines(path, encoding):
        try:
            utterances.append(_manifest_entry(json.loads(line), path.parent, encoding))
        except (ValueError, TypeError, OverflowError, RuntimeError) as error:
            reason = "not JSON" if isinstance(error, json.JSONDecodeError) else error
            raise CtcasrError(
                f'{path}, line {number}: {reason}. Write one {{"audio_filepath": "a.wav"}} a line.'
            ) from None
    uses = Counter(utterance.audio for utterance in utterances)
    names = dict(zip(uses, file_ids(list(uses)), strict=True))
    seen: Counter[Path] = Counter()
    for index, utterance in enumerate(utterances):
        seen[utterance.audio] += 1
        part = f"-{seen[utterance.audio]:04d}" if uses[utterance.audio] > 1 else ""
        utterances[index] = replace(utterance, id=utterance.id or names[utterance.audio] + part)
    return utterances


def _manifest_entry(entry: Any, folder: Path, encoding: str) -> Utterance:
    if not isinstance(entry, dict):
        raise ValueError("not a JSON object")
    fields = {field_name(key): value for key, value in entry.items() if isinstance(value, str | int | float)}

    audio = _first(fields, FILE_FIELDS)
    if not audio or "\0" in audio:
        raise ValueError("no audio_filepath")
    text = _first(fields, TEXT_FIELDS)
    if text is None and (text_file := _first(fields, ["textfilepath"])):
        text = " ".join(read_text(listed_path(text_file, folder, Path()), encoding).split())
    start, duration = float(fields.get("offset") or 0), float(fields.get("duration") or 0)
    if not (0 <= start < math.inf and 0 <= duration < math.inf):
        raise ValueError("offset and duration must be seconds, from 0 up")
    # Without an offset the duration only describes the file, often rounded down.
    end = start + duration if duration and "offset" in fields else None
    number = (_first(fields, ["audiochannel"]) or "").removesuffix(".0")  # as pandas writes it
    if number and not number.isdecimal():
        raise ValueError("audio_channel must be a whole number, from 0 up")
    name, path = as_id(_first(fields, ["id"]) or ""), listed_path(audio, folder, Path())
    channel = int(number) if number else None
    return Utterance(name, path, text, start, end, channel, _first(fields, SPEAKER_FIELDS))


def read_table(path: Path, encoding: str) -> list[Utterance]:
    """Common Voice's tables, and others whose header names a column of files and one of texts."""
    lines = list(_lines(path, encoding))
    for index, separator in product(range(min(len(lines), TITLE_ROWS)), SEPARATORS):
        header = header_names(lines[index][1], separator)
        if set(header) & set(FILE_FIELDS) and set(header) & set(TEXT_FIELDS):
            break
    else:
        raise CtcasrError(f"{path} has no header with the columns 'path' and 'sentence'. Add one.")
    clips = [path.parent / "clips"] if (path.parent / "clips").is_dir() else []
    utterances = []
    for number, cells in read_cells(lines[index + 1 :], separator, path, header):
        row = dict(zip(header, cells, strict=False))
        name, text = _first(row, FILE_FIELDS), _first(row, TEXT_FIELDS)
        if not name or text is None or "".join(cells[len(header) :]).strip():
            raise CtcasrError(f"{path}, line {number}: the cells do not fit the header. Mend or remove it.")
        audio = listed_path(name, *clips, path.parent)
        utterances.append(Utterance("", audio, text, speaker=_first(row, SPEAKER_FIELDS)))
    names = file_ids([utterance.audio for utterance in utterances])
    return [replace(utterance, id=name) for utterance, name in zip(utterances, names, strict=True)]


def read_ljspeech(path: Path, encoding: str) -> list[Utterance]:
    """Of a line's two texts, the second spells numbers out. Rows above the first recording are titles."""
    lines = list(_lines(path, encoding))

    def audio(name: str) -> Path:
        return listed_path(f"{name.removesuffix('.wav')}.wav", path.parent / "wavs")

    for index, separator in product(range(min(len(lines), TITLE_ROWS)), SEPARATORS):
        if os.path.isfile(audio(lines[index][1].partition(separator)[0].strip(' "'))):  # noqa: PTH113 (it raises nothing)
            break
    else:
        raise CtcasrError(f"{path} names no file in wavs/ at its start. Write lines such as 'id|text'.")
    if index:
        log.warning("%s: the first %d line(s) name no file in wavs/, and are skipped.", path, index)
    utterances = []
    for number, cells in read_cells(lines[index:], separator, path):
        name, *texts = map(str.strip, cells)
        if not texts or not name:
            raise CtcasrError(f"{path}, line {number}: expected 'id|text' or 'id|text|spelled-out text'.")
        text = next(filter(None, reversed(texts[:2])), "")
        utterances.append(Utterance(as_id(name.removesuffix(".wav")), audio(name), text))
    return utterances


def _first(fields: dict[str, Any], keys: Iterable[str]) -> str | None:
    return next((str(fields[key]).strip() for key in keys if key in fields), None)
