"""Our own N-best file, as `docs/rescore.md` describes it. Each list is a whole block, so files can join."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.types import Utterance
from ctcasr.formats.ids import as_id
from ctcasr.formats.nbest_lines import Line
from ctcasr.formats.records import quoted, unquoted

MARK = "ctcasr-nbest"
VERSION = "1"
_COLUMNS = ("total", "acoustic", "lm", "bonus")
_NUMBERS = ("start", "end", "channel", "lm_weight", "word_bonus")


def render_nbest(nbest: NBest) -> str:
    lines = [f"{MARK}\t{VERSION}\tnatural logarithms; higher is better", f"id\t{_as_cell(nbest.id)}"]
    if part := nbest.audio:
        name = str(part.audio.absolute())
        if not name.isprintable() or name != name.strip():
            name = "file://" + quote(os.fsencode(name))
        place = {"audio": name, "start": part.start or None, "end": part.end, "channel": part.channel}
        lines += [f"{key}\t{value}" for key, value in place.items() if value is not None]
    lines += [f"lm_weight\t{nbest.lm_weight}", f"word_bonus\t{nbest.word_bonus}"]
    lines.append("\t".join([*_COLUMNS, "text"]))
    for entry in sorted(nbest.entries, key=nbest.total, reverse=True):
        scores = [f"{score + 0.0:.4f}" for score in (nbest.total(entry), *entry[1:])]
        lines.append("\t".join([*scores, *filter(None, [_as_cell(" ".join(entry.text.split()))])]))
    return "\n".join(lines) + "\n\n"


def _as_cell(text: str) -> str:
    """The text in a form that is read back unchanged, even if it is itself in quotes."""
    return text if unquoted(text) == text else quoted(text)


def is_mark(line: Line) -> bool:
    return line.text[: len(MARK)].lower() == MARK


def native_lists(lines: Iterable[Line]) -> list[NBest]:
    blocks: list[list[Line]] = []
    for line in lines:
        if is_mark(line):
            blocks.append([line])
        elif blocks and not line.text.startswith("#"):
            blocks[-1].append(line)
    lists: dict[str, NBest] = {}
    for block in blocks:
        nbest = _read_block(block)
        if lists.setdefault(nbest.id, nbest) is not nbest:
            raise block[0].error(f"a second list for {nbest.id[:80]!r}. Keep one list for each id.")
    return list(lists.values())


def _read_block(block: list[Line]) -> NBest:
    mark, body = block[0], iter(block[1:])
    if mark.text.split()[1:2] != [VERSION]:
        raise mark.error(
            f"expected '{MARK} {VERSION}', with tabs or spaces. A later version needs an upgrade."
        )
    words: dict[str, str] = {}
    numbers: dict[str, float] = {}
    for line in body:
        key, value = line.split()
        if line.text.lower().split() == [*_COLUMNS, "text"]:
            break
        if (key := key.lower()) in _NUMBERS:
            numbers[key] = line.score(value)
            if numbers[key] < 0 and key != "word_bonus":
                raise line.error(f"{key} cannot be negative.")
        elif key in ("id", "audio") and value:
            words[key] = value
        else:
            raise line.error(f"expected id, audio, {', '.join(_NUMBERS)} or '{' '.join(_COLUMNS)} text'.")
    entries = list(map(_read_entry, body))
    if "id" not in words or not entries:
        raise mark.error("this list needs an id and at least one entry. Was the file cut short?")
    name = as_id(words["id"])
    audio = _utterance(name, words["audio"], numbers) if "audio" in words else None
    nbest = NBest(name, entries, audio, numbers.get("lm_weight", 0.0), numbers.get("word_bonus", 0.0))
    return replace(nbest, entries=sorted(entries, key=nbest.total, reverse=True))


def _read_entry(line: Line) -> Entry:
    fields = line.text.split(None, len(_COLUMNS))
    if len(fields) < len(_COLUMNS):
        raise line.error(f"expected {len(_COLUMNS)} scores ({', '.join(_COLUMNS)}), then the text.")
    _, *scores = map(line.score, fields[: len(_COLUMNS)])
    return Entry("".join(fields[len(_COLUMNS) :]), *scores)


def _utterance(name: str, audio: str, numbers: dict[str, float]) -> Utterance:
    if audio.startswith("file://"):
        audio = unquote(audio.removeprefix("file://"), errors="surrogateescape").replace("\0", "")
        audio = audio[1:] if re.match("/[A-Za-z]:", audio) else audio  # This is file:///C:/ on Windows.
    channel = int(numbers["channel"]) if "channel" in numbers else None
    return Utterance(name, Path(audio), None, numbers.get("start", 0.0), numbers.get("end"), channel)
