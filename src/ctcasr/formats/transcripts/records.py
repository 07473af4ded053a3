"""Records with named fields: which field is the id, the text and the speaker."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError
from ctcasr.formats.corpus_folder import as_id, file_ids
from ctcasr.formats.keyed import repeated_id
from ctcasr.formats.tables import FILE_FIELDS, ID_FIELDS, SPEAKER_FIELDS, TEXT_FIELDS
from ctcasr.formats.transcripts.model import Transcripts

_TEXT = (*TEXT_FIELDS, "utterance")
_REFERENCE = ("reference", "ref", "referencetext", "groundtruth", "truth", "target")
_HYPOTHESIS = ("predtext", "hypothesis", "hyp", "hypothesistext", "prediction", "predicted", "pred", "output")
_TEXT_BY_ROLE = {"reference": _REFERENCE + _TEXT, "hypothesis": _HYPOTHESIS + _TEXT}
"""One file can hold both sides, so the role decides which field is read."""
TEXT_NAMES = {*_REFERENCE, *_HYPOTHESIS, *_TEXT}
KNOWN_NAMES = {*ID_FIELDS, *FILE_FIELDS, *SPEAKER_FIELDS, *TEXT_NAMES}


class Record(NamedTuple):
    line: int
    text: str
    id: str = ""
    file: str = ""
    speaker: str = ""
    part_of_file: bool = False


def field_places(names: Sequence[str], role: str) -> list[int]:
    """Where the text, the id, the audio file and the speaker are among the names; -1 where there is none."""
    kinds = _TEXT_BY_ROLE[role], ID_FIELDS, FILE_FIELDS, SPEAKER_FIELDS
    return [next((names.index(name) for name in wanted if name in names), -1) for wanted in kinds]


def from_records(records: list[Record], source: str, name: str) -> Transcripts:
    """A record with no id is named after its audio file, as a corpus would name it."""
    texts = [record.text for record in records]
    speakers = [record.speaker for record in records]
    if not any(record.id or record.file for record in records):
        return Transcripts(source, name, texts, None, speakers if all(speakers) else None)
    uses = Counter(record.file for record in records if not record.id)
    cut_files = {record.file for record in records if record.part_of_file and uses[record.file] > 1}
    names = dict(zip(uses, _file_names([file.replace("\\", "/") or "_" for file in uses]), strict=True))
    parts: Counter[str] = Counter()
    ids: dict[str, None] = {}
    for record in records:
        if not record.id and not record.file:
            raise CtcasrError(f"{source}, line {record.line}: no id. Give one to every record, or to none.")
        key = as_id(record.id) or names[record.file]
        if not record.id and record.file in cut_files:
            parts[key] += 1
            key += f"-{parts[key]:04d}"
        if key in ids:
            raise repeated_id(source, record.line, key)
        ids[key] = None
    return Transcripts(source, name, texts, list(ids), speakers if all(speakers) else None)


def _file_names(files: list[str]) -> list[str]:
    """`file_ids`, without making a slow `Path` of each file unless a name is repeated or has no extension."""
    stems = [as_id(file.rpartition("/")[2].rpartition(".")[0]) for file in files]
    return (
        stems
        if all(stems) and len(set(map(str.casefold, stems))) == len(stems)
        else file_ids(list(map(Path, files)))
    )
