"""Recognises N-best lists by their layout and content, and reads them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.outputs import note_input
from ctcasr.formats import nbest_native, nbest_tables, nbest_toolkits
from ctcasr.formats.nbest_lines import LARGEST_SCORE, SCORE, filled_lines, read_list_lines
from ctcasr.text.line_ids import SAMPLE_LINES
from ctcasr.text.markers import without_markers_batch
from ctcasr.text.normalize import tidy_spaces

FORMATS = ("ctcasr", "espnet", "kaldi", "nemo", "pocketsphinx", "table")
MOST_ENTRIES = 10_000


@dataclass(frozen=True)
class NBestFile:
    path: Path
    format: str
    lists: list[NBest]
    """No list is empty, and no text comes twice in one."""


def read_nbest(
    path: Path,
    encoding: str = "utf-8",
    format: str | None = None,
    ids: Callable[[], Sequence[str]] = tuple,
    list_size: int | None = None,
) -> NBestFile:
    """Read a file or a folder. `ids` and `list_size` serve NeMo's file, which has no ids of its own."""
    if format and (format := format.lower()) not in FORMATS:
        raise CtcasrError(f"Unknown N-best format {format!r}. Choose from {', '.join(FORMATS)}.")
    if not path.exists():
        raise CtcasrError(f"{path} does not exist. Give an N-best file or folder.")
    if folder := _folder_of(path):
        found, lists = _read_folder(folder, encoding, format)
    else:
        found, lists = _read_file(path, encoding, format, ids, list_size)
    note_input(*(path.parent / nbest.audio.audio for nbest in lists if nbest.audio))
    return _checked(path, found, lists)


def from_pairs(lists: Mapping[str, Sequence[tuple[str, float]]]) -> NBestFile:
    """Lists that a program holds: `(text, score)` pairs by id."""
    found = []
    for name, pairs in lists.items():
        if not pairs or not all(isinstance(text, str) and score <= LARGEST_SCORE for text, score in pairs):
            raise CtcasrError(f"The list {name!r} needs (text, score) pairs, with scores that are not NaN.")
        entries = [Entry(text, max(float(score), -LARGEST_SCORE)) for text, score in pairs]
        found.append(NBest(name, sorted(entries, key=lambda entry: -entry.acoustic)))
    return _checked(Path("the lists"), "table", found)


def _folder_of(path: Path) -> Path | None:
    """The folder to search. Any part of ESPnet's output stands for all the ranks beside it."""
    for part in (path, path.parent):
        if nbest_toolkits.ESPNET_FOLDER.fullmatch(part.name):
            return part.parent
    return path if path.is_dir() else None


def _read_folder(folder: Path, encoding: str, format: str | None) -> tuple[str, list[NBest]]:
    paths = sorted(folder.rglob("[!.]*"))
    ranks = [path for path in paths if nbest_toolkits.ESPNET_FOLDER.fullmatch(path.name)]
    if ranks and format in (None, "espnet"):
        return "espnet", nbest_toolkits.read_espnet(ranks, encoding)
    jobs = dict.fromkeys(path.parent for path in paths if path.name in nbest_toolkits.KALDI_WORDS)
    if jobs and format in (None, "kaldi"):
        files = filter(None, (nbest_toolkits.first_file(job, nbest_toolkits.KALDI_WORDS) for job in jobs))
        return "kaldi", nbest_toolkits.read_kaldi(files, encoding)
    hyps = [path for path in paths if path.suffix.lower() == ".hyp"]
    if hyps and format in (None, "pocketsphinx"):
        return "pocketsphinx", nbest_toolkits.read_sphinx(hyps, encoding)
    ours = [path for path in paths if path.suffix.lower() == ".nbest" and format in (None, "ctcasr")]
    lines = (line for path in ours for line in filled_lines(read_list_lines(path, encoding), path))
    if lists := nbest_native.native_lists(lines):
        return "ctcasr", lists
    raise CtcasrError(
        f"{folder} holds no {format or 'N-best'} lists. Give a file, or the folder with ESPnet's "
        "1best_recog, Kaldi's words_text or PocketSphinx's .hyp files."
    )


def _read_file(
    path: Path, encoding: str, format: str | None, ids: Callable[[], Sequence[str]], size: int | None
) -> tuple[str, list[NBest]]:
    lines = read_list_lines(path, encoding)
    match format or _recognise(path, lines):
        case "pocketsphinx":
            return "pocketsphinx", nbest_toolkits.read_sphinx([path], encoding)
        case _ if not any(map(str.strip, lines)):
            return "table", []
        case "ctcasr":
            return "ctcasr", nbest_native.native_lists(filled_lines(lines, path))
        case "kaldi" if nbest_toolkits.first_file(
            path.parent, nbest_toolkits.KALDI_ACOUSTIC + nbest_toolkits.KALDI_GRAPH
        ):
            return "kaldi", nbest_toolkits.read_kaldi([path], encoding)
        case "kaldi":
            return "table", nbest_toolkits.lists_without_scores(lines, path)
        case "nemo":
            return "nemo", nbest_tables.nemo_lists(lines, path, ids(), size)
        case "table":
            return "table", nbest_tables.table_lists(nbest_tables.parse_list_table(lines, path))
    raise CtcasrError(f"{path} is one file. For ESPnet's lists, give the folder that holds 1best_recog.")


def _recognise(path: Path, lines: list[str]) -> str:
    """Most of the first lines decide, so that the format's own reader names a damaged one."""
    sample = filled_lines(lines[: 5 * SAMPLE_LINES], path)[:SAMPLE_LINES] or filled_lines(lines, path)
    if any(map(nbest_native.is_mark, sample)):
        return "ctcasr"
    if names := nbest_tables.field_names(lines, path):
        return "nemo" if nbest_tables.ID_NAMES.isdisjoint(names) else "table"
    if path.name in nbest_toolkits.KALDI_WORDS:
        return "kaldi"
    if not sample:
        return "pocketsphinx" if path.suffix.lower() == ".hyp" else "table"

    def half(conditions: Iterable[object]) -> bool:
        return 2 * sum(map(bool, conditions)) >= len(sample)

    rows = [line.text.split() for line in sample]
    firsts = [row[0] for row in rows]
    if half(len(row) > 2 and SCORE.fullmatch(row[1]) and not row[1].isdigit() for row in rows):
        return "table"
    ranked = half(map(nbest_toolkits.KALDI_KEY.fullmatch, firsts)) and firsts[0].endswith("-1")
    if ranked and 2 * len(set(firsts)) > len(firsts):
        return "kaldi"
    if half(re.fullmatch(r"-\d+", row[-1]) for row in rows) and not any("\t" in line.text for line in sample):
        return "pocketsphinx"
    if half(SCORE.fullmatch(row[-1]) for row in rows):
        return "pocketsphinx" if path.suffix.lower() == ".hyp" else "nemo"
    raise sample[0].error(
        "not an N-best list. Write 'id score text' lines, or a header that names those three columns."
    )


def _checked(path: Path, format: str, lists: list[NBest]) -> NBestFile:
    if not lists:
        raise CtcasrError(f"There is no N-best list in {path}. Check the path.")
    return NBestFile(path, format, [_distinct(nbest, path) for nbest in lists])


def _distinct(nbest: NBest, path: Path) -> NBest:
    """Drop markers such as `<sos/eos>`. A text that comes twice keeps its first place and its best score."""
    if len(nbest.entries) > MOST_ENTRIES:
        raise CtcasrError(f"{path}: {nbest.id[:80]!r} has over {MOST_ENTRIES:,} entries. Keep the best ones.")
    best: dict[str, Entry] = {}
    texts = tidy_spaces(without_markers_batch([entry.text for entry in nbest.entries]))
    for entry, text in zip(nbest.entries, texts, strict=True):
        entry = entry if text == entry.text else entry._replace(text=text)
        if (kept := best.setdefault(entry.text, entry)) is not entry:
            best[entry.text] = max(kept, entry, key=nbest.total)
    return replace(nbest, entries=list(best.values()))
