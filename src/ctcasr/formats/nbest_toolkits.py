"""The N-best lists of ESPnet, Kaldi and PocketSphinx, which are spread over several files."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.nbest import Entry, NBest
from ctcasr.formats.ids import file_ids
from ctcasr.formats.nbest_lines import Line, filled_lines, parse_score, read_list_lines
from ctcasr.formats.records import parse_keyed, read_keyed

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
