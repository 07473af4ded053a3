"""Recognises N-best lists by their layout and content, and reads them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.outputs import note_input
from ctcasr.formats.nbest import folders, own, tables
from ctcasr.formats.nbest.rows import LARGEST_SCORE, NUMBER, Row, content, read_rows
from ctcasr.text.normalize import tidy_spaces

FORMATS = ("ctcasr", "espnet", "kaldi", "nemo", "pocketsphinx", "table")
MOST_ENTRIES = 10_000
_SAMPLE = 200
_SCORE = re.compile(NUMBER, re.IGNORECASE)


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


def nbest_files(path: Path) -> list[Path]:
    """The files that reading `path` may open, which no output may replace."""
    names = {
        *folders.KALDI_WORDS,
        *folders.KALDI_ACOUSTIC,
        *folders.KALDI_GRAPH,
        "words.txt",
        "text",
        "score",
    }
    names |= {"wav.scp", "segments", "utt2spk"}
    if not (folder := _folder_of(path)):
        return [path, *map(path.with_name, names)]
    return [
        file for file in folder.rglob("*") if file.name in names or file.suffix.lower() in (".hyp", ".nbest")
    ]


def _folder_of(path: Path) -> Path | None:
    """The folder to search. Any part of ESPnet's output stands for all the ranks beside it."""
    for part in (path, path.parent):
        if folders.ESPNET_FOLDER.fullmatch(part.name):
            return part.parent
    return path if path.is_dir() else None


def _read_folder(folder: Path, encoding: str, format: str | None) -> tuple[str, list[NBest]]:
    paths = sorted(folder.rglob("[!.]*"))
    ranks = [path for path in paths if folders.ESPNET_FOLDER.fullmatch(path.name)]
    if ranks and format in (None, "espnet"):
        return "espnet", folders.read_espnet(ranks, encoding)
    jobs = dict.fromkeys(path.parent for path in paths if path.name in folders.KALDI_WORDS)
    if jobs and format in (None, "kaldi"):
        files = filter(None, (folders.first_file(job, folders.KALDI_WORDS) for job in jobs))
        return "kaldi", folders.read_kaldi(files, encoding)
    hyps = [path for path in paths if path.suffix.lower() == ".hyp"]
    if hyps and format in (None, "pocketsphinx"):
        return "pocketsphinx", folders.read_sphinx(hyps, encoding)
    ours = [path for path in paths if path.suffix.lower() == ".nbest" and format in (None, "ctcasr")]
    if lists := own.read_own(row for path in ours for row in read_rows(path, encoding)):
        return "ctcasr", lists
    raise CtcasrError(
        f"{folder} holds no {format or 'N-best'} lists. Give a file, or the folder with ESPnet's "
        "1best_recog, Kaldi's words_text or PocketSphinx's .hyp files."
    )


def _read_file(
    path: Path, encoding: str, format: str | None, ids: Callable[[], Sequence[str]], size: int | None
) -> tuple[str, list[NBest]]:
    rows = list(read_rows(path, encoding))
    match format or _recognise(path, rows):
        case "pocketsphinx":
            return "pocketsphinx", folders.read_sphinx([path], encoding)
        case _ if not rows:
            return "table", []
        case "ctcasr":
            return "ctcasr", own.read_own(rows)
        case "kaldi" if folders.first_file(path.parent, folders.KALDI_ACOUSTIC + folders.KALDI_GRAPH):
            return "kaldi", folders.read_kaldi([path], encoding)
        case "kaldi":
            return "table", folders.read_ranks_alone(rows)
        case "nemo":
            return "nemo", tables.read_nemo(rows, ids(), size)
        case "table":
            return "table", tables.read_table(rows, tables.find_header(rows))
    raise CtcasrError(f"{path} is one file. For ESPnet's lists, give the folder that holds 1best_recog.")


def _recognise(path: Path, rows: list[Row]) -> str:
    """Most of the first lines decide, so that a damaged one is named by the reader."""
    if any(map(own.is_mark, rows[:_SAMPLE])):
        return "ctcasr"
    if header := tables.find_header(rows):
        return "table" if "id" in header.names else "nemo"
    sample = [row.text for row in islice(content(rows), _SAMPLE)]
    words = [line.split() for line in sample]
    if path.name in folders.KALDI_WORDS:
        return "kaldi"
    if not sample:
        return "pocketsphinx" if path.suffix.lower() == ".hyp" else "table"

    def most(facts: list[object]) -> bool:
        return 2 * sum(map(bool, facts)) >= len(facts)

    firsts = [line[0] for line in words]
    ranked = most(list(map(folders.KALDI_KEY.fullmatch, firsts))) and firsts[0].endswith("-1")
    if most([len(line) > 2 and _SCORE.fullmatch(line[1]) and not line[1].isdigit() for line in words]):
        return "table"
    if ranked and 2 * len(set(firsts)) > len(firsts):
        return "kaldi"
    if most([re.fullmatch(r"-\d+", line[-1]) for line in words]) and not any("\t" in line for line in sample):
        return "pocketsphinx"
    if most([_SCORE.fullmatch(line[-1]) for line in words]):
        return "pocketsphinx" if path.suffix.lower() == ".hyp" else "nemo"
    raise next(content(rows)).error(
        "not an N-best list. Write 'id score text' lines, or a header that names those three columns."
    )


def _checked(path: Path, format: str, lists: list[NBest]) -> NBestFile:
    if not lists:
        raise CtcasrError(f"There is no N-best list in {path}. Check the path.")
    return NBestFile(path, format, [_distinct(nbest, path) for nbest in lists])


def _distinct(nbest: NBest, path: Path) -> NBest:
    """A text that comes twice keeps its first place and its best score."""
    if len(nbest.entries) > MOST_ENTRIES:
        raise CtcasrError(f"{path}: {nbest.id[:80]!r} has over {MOST_ENTRIES:,} entries. Keep the best ones.")
    best: dict[str, Entry] = {}
    for entry, text in zip(nbest.entries, tidy_spaces([entry.text for entry in nbest.entries]), strict=True):
        entry = entry if text == entry.text else entry._replace(text=text)
        if (kept := best.setdefault(entry.text, entry)) is not entry:
            best[entry.text] = max(kept, entry, key=nbest.total)
    return replace(nbest, entries=list(best.values()))
