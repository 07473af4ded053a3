"""How utterances get their ids. Corpora and transcripts share these rules, so that their ids match."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ctcasr.formats.records import FILE_FIELDS, ID_FIELDS, Records, require_unique

_FILE_NAME = re.compile(r"(?:.*[/\\])?([^/\\]+)\.[A-Za-z]\w{2,3}")
_DRIVE = re.compile(r"^([A-Za-z]):(?=/)")


def as_id(name: str) -> str:
    """Ids hold no white space, since it ends the id in an `id text` line."""
    return "_".join(name.split())


def file_id(path: Path) -> str:
    return as_id(path.stem)


def loose_id(key: str) -> str:
    """A form in which `clips/A1.wav` equals `a1`."""
    match = _FILE_NAME.fullmatch(key)
    return as_id(match[1] if match else key).casefold()


def file_ids(paths: Sequence[Path]) -> list[str]:
    """Each file's name without the extension. Equal names also get their folders, then their extensions."""
    return _ids_of_paths([path.as_posix() for path in paths], Path())


def record_ids(records: Records) -> list[str] | None:
    """Each record's id, or else its audio file's. The parts of one file are numbered: `a-0001`, `a-0002`."""
    given = [as_id(key) if key else "" for key in records.column(ID_FIELDS)]
    ids = given if all(given) else _named_after_files(records, given)
    require_unique(ids or (), records.line_numbers, records.source)
    return ids


def _named_after_files(records: Records, given: list[str]) -> list[str] | None:
    files = [name and posixpath.normpath(name.replace("\\", "/")) for name in records.column(FILE_FIELDS)]
    if not any(given) and not any(files):
        return None
    uses = Counter(filter(None, files))
    names = dict(zip(uses, _ids_of_paths(list(uses), Path(str(records.source)).parent), strict=True))
    parts: Counter[str] = Counter()
    ids = []
    for row, (key, file) in enumerate(zip(given, files, strict=True)):
        if file:
            parts[file] += 1
            key = key or (f"{names[file]}-{parts[file]:04d}" if uses[file] > 1 else names[file])
        if not key:
            raise records.error(row, "no id. Give one to every record, or to none.")
        ids.append(key)
    return ids


def _ids_of_paths(paths: Sequence[str], folder: Path) -> list[str]:
    """The paths have forward slashes, and may lie on several drives. Relative ones start at `folder`."""
    ids = [as_id(posixpath.splitext(posixpath.basename(path))[0]) or "_" for path in paths]
    start = folder.absolute().as_posix()
    for keep_suffix in (False, True):
        counts = Counter(map(str.casefold, ids))
        if len(counts) == len(ids):
            break
        clashing = {
            at: _DRIVE.sub(r"/\1", path if _DRIVE.match(path) else posixpath.join(start, path)).split("/")
            for at, path in enumerate(paths)
            if counts[ids[at].casefold()] > 1
        }
        shared = len(os.path.commonprefix([parts[:-1] for parts in clashing.values()]))
        for at, parts in clashing.items():
            name = "/".join(parts[shared:])
            ids[at] = as_id(name if keep_suffix else posixpath.splitext(name)[0]) or "_"
    return ids
