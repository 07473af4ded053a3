"""Recognises N-best lists by their layout and content, and reads them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.outputs import note_input
from ctcasr.core.types import Utterance
from ctcasr.formats import nbest_native
from ctcasr.formats.ids import as_id, file_ids
from ctcasr.formats.nbest_lines import LARGEST_SCORE, SCORE, Line, filled_lines, parse_score, read_list_lines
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
    parse_keyed,
    parse_table,
    read_keyed,
)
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
        if ESPNET_FOLDER.fullmatch(part.name):
            return part.parent
    return path if path.is_dir() else None


def _read_folder(folder: Path, encoding: str, format: str | None) -> tuple[str, list[NBest]]:
    paths = sorted(folder.rglob("[!.]*"))
    ranks = [path for path in paths if ESPNET_FOLDER.fullmatch(path.name)]
    if ranks and format in (None, "espnet"):
        return "espnet", read_espnet(ranks, encoding)
    jobs = dict.fromkeys(path.parent for path in paths if path.name in KALDI_WORDS)
    if jobs and format in (None, "kaldi"):
        files = filter(None, (first_file(job, KALDI_WORDS) for job in jobs))
        return "kaldi", read_kaldi(files, encoding)
    hyps = [path for path in paths if path.suffix.lower() == ".hyp"]
    if hyps and format in (None, "pocketsphinx"):
        return "pocketsphinx", read_sphinx(hyps, encoding)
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
            return "pocketsphinx", read_sphinx([path], encoding)
        case _ if not any(map(str.strip, lines)):
            return "table", []
        case "ctcasr":
            return "ctcasr", nbest_native.native_lists(filled_lines(lines, path))
        case "kaldi" if first_file(path.parent, KALDI_ACOUSTIC + KALDI_GRAPH):
            return "kaldi", read_kaldi([path], encoding)
        case "kaldi":
            return "table", lists_without_scores(lines, path)
        case "nemo":
            return "nemo", nemo_lists(lines, path, ids(), size)
        case "table":
            return "table", table_lists(parse_list_table(lines, path))
    raise CtcasrError(f"{path} is one file. For ESPnet's lists, give the folder that holds 1best_recog.")


def _recognise(path: Path, lines: list[str]) -> str:
    """Most of the first lines decide, so that the format's own reader names a damaged one."""
    sample = filled_lines(lines[: 5 * SAMPLE_LINES], path)[:SAMPLE_LINES] or filled_lines(lines, path)
    if any(map(nbest_native.is_mark, sample)):
        return "ctcasr"
    if names := field_names(lines, path):
        return "nemo" if ID_NAMES.isdisjoint(names) else "table"
    if path.name in KALDI_WORDS:
        return "kaldi"
    if not sample:
        return "pocketsphinx" if path.suffix.lower() == ".hyp" else "table"

    def half(conditions: Iterable[object]) -> bool:
        return 2 * sum(map(bool, conditions)) >= len(sample)

    rows = [line.text.split() for line in sample]
    firsts = [row[0] for row in rows]
    if half(len(row) > 2 and SCORE.fullmatch(row[1]) and not row[1].isdigit() for row in rows):
        return "table"
    ranked = half(map(KALDI_KEY.fullmatch, firsts)) and firsts[0].endswith("-1")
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


ESPNET_FOLDER = re.compile(r"(\d{1,9})best_recog")
KALDI_KEY = re.compile(r"(\S+)-([1-9]\d{0,8})")
KALDI_WORDS = ("words_text", "words")
KALDI_ACOUSTIC = ("acwt", "ac_cost")
KALDI_GRAPH = ("lmwt.withlm", "lm_cost", "lmwt", "lmwt.nolm")
KALDI_LM_WEIGHT = 12.0
SPHINX_UNIT = 1024 * math.log(1.0001)
"""Nats in one unit of a PocketSphinx score: a logarithm to base 1.0001, shifted right by 10 bits."""
_SPHINX_PRONUNCIATION = re.compile(r"(?<=\w)\(\d\)(?!\S)")


class _KeyedFile:
    """A file of `key value` lines, whose errors name the line of a key."""

    def __init__(self, path: Path, lines: Sequence[str]) -> None:
        self.path, self._lines = path, lines
        self.values = parse_keyed(lines, path)

    def error(self, key: str, problem: str) -> CtcasrError:
        lines = filled_lines(self._lines, self.path)
        return next((line for line in lines if line.split()[0] == key), lines[0]).error(problem)

    def score(self, key: str) -> float:
        try:
            return parse_score(self.values[key])
        except ValueError as problem:
            raise self.error(key, str(problem)) from None

    def id_and_rank(self, key: str) -> tuple[str, int]:
        if not (match := KALDI_KEY.fullmatch(key)):
            raise self.error(key, "expected an id, a hyphen and a rank from 1, such as utt7-1.")
        return match[1], int(match[2])


class _RankedEntries:
    """Gathers entries that come in any order."""

    def __init__(self) -> None:
        self._entries: dict[str, dict[int, Entry]] = defaultdict(dict)

    def add(self, file: _KeyedFile, key: str, name: str, rank: int, entry: Entry) -> None:
        if self._entries[name].setdefault(rank, entry) is not entry:
            raise file.error(
                key, f"a second entry {rank} for {name[:80]!r}. Give the folder of one decoding run."
            )

    def lists(self, lm_weight: float = 0.0) -> list[NBest]:
        return [
            NBest(name, [entries[rank] for rank in sorted(entries)], lm_weight=lm_weight)
            for name, entries in self._entries.items()
        ]


def read_espnet(folders: Iterable[Path], encoding: str) -> list[NBest]:
    """`folders` are named `1best_recog`, `2best_recog` and so on, once for each job."""
    entries = _RankedEntries()
    for rank, folder in sorted((int(folder.name.partition("b")[0]), folder) for folder in folders):
        texts, scores = _read_matching([folder / "text", folder / "score"], encoding)
        for name, text in texts.values.items():
            entries.add(texts, name, name, rank, Entry(text, scores.score(name)))
    return entries.lists()


def read_kaldi(word_files: Iterable[Path], encoding: str) -> list[NBest]:
    """Each file of words lies beside its costs, which are negated natural logarithms."""
    entries = _RankedEntries()
    for path in word_files:
        acoustic, graph = (first_file(path.parent, names) for names in (KALDI_ACOUSTIC, KALDI_GRAPH))
        if not (acoustic and graph):
            raise CtcasrError(f"{path} needs its costs beside it, in acwt and lmwt.withlm. Copy them there.")
        symbols = _read_symbols(path, encoding) if path.name == "words" else None
        words, *costs = _read_matching([path, acoustic, graph], encoding)
        for key, text in words.values.items():
            try:
                text = text if symbols is None else " ".join(symbols[number] for number in text.split())
            except KeyError as number:
                problem = f"words.txt has no word numbered {number}. Use that of the decoding graph."
                raise words.error(key, problem) from None
            entries.add(
                words, key, *words.id_and_rank(key), Entry(text, *(-file.score(key) for file in costs))
            )
    return entries.lists(KALDI_LM_WEIGHT)


def lists_without_scores(lines: Sequence[str], path: Path) -> list[NBest]:
    """Kaldi's `id-rank text` lines, when they come without any costs."""
    entries, words = _RankedEntries(), _KeyedFile(path, lines)
    for key, text in words.values.items():
        name, rank = words.id_and_rank(key)
        entries.add(words, key, name, rank, Entry(text, -math.log(rank)))
    log.warning("The lists have no scores, so each entry's rank stands in for its score.")
    return entries.lists()


def read_sphinx(files: list[Path], encoding: str) -> list[NBest]:
    """One file for each utterance. An empty file, or the text `(null)`, means that no word was heard."""
    lists = []
    for name, path in zip(file_ids(files), files, strict=True):
        entries = list(map(_sphinx_entry, filled_lines(read_list_lines(path, encoding), path)))
        lists.append(NBest(name, entries or [Entry("", 0.0)]))
    return lists


def first_file(folder: Path, names: Iterable[str]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _sphinx_entry(line: Line) -> Entry:
    """`the(2)` is the second pronunciation of `the`."""
    *words, score = _SPHINX_PRONUNCIATION.sub("", line.text).split()
    return Entry("" if words == ["(null)"] else " ".join(words), line.score(score) * SPHINX_UNIT)


def _read_matching(paths: list[Path], encoding: str) -> list[_KeyedFile]:
    """Files that must have the same keys."""
    files = [_KeyedFile(path, read_list_lines(path, encoding)) for path in paths]
    for file in files:
        for other in files:
            if (key := next((key for key in other.values if key not in file.values), None)) is not None:
                raise other.error(
                    key, f"{key[:80]!r} has no line in {file.path}. Add it there, or remove it here."
                )
    return files


def _read_symbols(path: Path, encoding: str) -> dict[str, str]:
    """The words by number. The decoding folder usually lies beside or inside the graph's."""
    for folder in path.absolute().parents[:4]:
        if table := first_file(folder, ["words.txt", "graph/words.txt"]):
            return {number: word for word, number in read_keyed(table, encoding).items()}
    raise CtcasrError(f"{path} holds word numbers. Copy the graph's words.txt beside it.")
