"""One reader for every corpus layout."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ctcasr.core.errors import CtcasrError
from ctcasr.core.outputs import note_input
from ctcasr.core.types import Utterance
from ctcasr.formats.corpus_folder import file_id, file_ids, read_folder
from ctcasr.formats.corpus_kaldi import read_kaldi
from ctcasr.formats.corpus_tables import read_ljspeech, read_manifest, read_table

_MANIFESTS = {".json", ".jsonl", ".ndjson", ".manifest"}
_TABLES = {".tsv", ".csv"}
_LIST_NAMES = ("wav.scp", "text", "metadata.csv")
_LIST_PATTERNS = (*_LIST_NAMES, "text.txt", "segments", "utt2spk", "*.trans.txt", "*.tsv")
_COMMON_VOICE_LISTS = ("validated.tsv", "train.tsv", "test.tsv", "dev.tsv")


def read_corpus(path: str | Path, encoding: str = "utf-8", *, run_commands: bool = False) -> list[Utterance]:
    """The utterances of a folder of audio, a Kaldi directory, a JSON Lines manifest, a LibriSpeech, Common
    Voice or LJSpeech folder, or one audio file. Ids are unique, and `text` is None where there is none.

    With `run_commands`, a shell runs those commands of a Kaldi `wav.scp` that are more than a conversion.
    """
    path = Path(path)
    if not path.exists():
        raise CtcasrError(f"{path} does not exist. Check the path.")
    if path.name in ("wav.scp", "text") and path.is_file():
        path = path.parent
    if (path / "wav.scp").is_file():
        utterances = read_kaldi(path, encoding, run_commands)
    else:
        utterances = _read_directory(path, encoding) if path.is_dir() else _read_file(path, encoding)
    if not utterances:
        raise CtcasrError(f"{path} holds no recordings (WAV, FLAC, MP3 and the like). Check the path.")
    _require_unique(utterances, path)
    note_input(*(utterance.audio for utterance in utterances))
    return utterances


def _read_directory(folder: Path, encoding: str) -> list[Utterance]:
    if (folder / "metadata.csv").is_file() and (folder / "wavs").is_dir():
        return read_ljspeech(folder / "metadata.csv", encoding)
    if (folder / "clips").is_dir():
        for name in _COMMON_VOICE_LISTS:
            if (folder / name).is_file():
                return read_table(folder / name, encoding)
    return read_folder(folder, encoding)


def _read_file(path: Path, encoding: str) -> list[Utterance]:
    suffix = path.suffix.lower()
    if suffix in _MANIFESTS:
        return read_manifest(path, encoding)
    if path.name == "metadata.csv" and (path.parent / "wavs").is_dir():
        return read_ljspeech(path, encoding)
    if suffix in _TABLES:
        return read_table(path, encoding)
    return [Utterance(file_id(path), path)]


def is_corpus(path: Path) -> bool:
    """Whether `read_corpus` takes the path for a folder or a list, rather than for one recording."""
    return path.is_dir() or path.name in _LIST_NAMES or path.suffix.lower() in _MANIFESTS | _TABLES


def corpus_files(path: Path) -> list[Path]:
    """The lists and transcripts that reading `path` may open, which no output may replace."""
    if path.is_dir():
        return [file for pattern in _LIST_PATTERNS for file in path.rglob(pattern)]
    return corpus_files(path.parent) if path.name in _LIST_NAMES else [path]


def read_inputs(
    paths: Sequence[Path], encoding: str, on_error: Callable[[CtcasrError], None], run_commands: bool = False
) -> list[Utterance]:
    """The utterances of several files and corpora, each once, with ids that are unique among them all."""
    found: dict[tuple[object, ...], Utterance] = {}
    for path in paths:
        try:
            for part in read_corpus(path, encoding, run_commands=run_commands):
                found.setdefault((part.id, os.path.realpath(part.audio), part.start, part.channel), part)
        except CtcasrError as error:
            on_error(error)
    utterances = list(found.values())
    counts = Counter(utterance.id for utterance in utterances)
    clashing = [i for i, utterance in enumerate(utterances) if counts[utterance.id] > 1]
    # An id stands in for its file's name, so that equal ids are told apart by folder and extension.
    stand_ins = [_named_after_id(utterances[i]) for i in clashing]
    for i, name in zip(clashing, file_ids(stand_ins), strict=True):
        utterances[i] = replace(utterances[i], id=name)
    _require_unique(utterances, "The input")
    return utterances


def _named_after_id(utterance: Utterance) -> Path:
    return utterance.audio.parent / f"{Path(utterance.id).name}{utterance.audio.suffix}"


def _require_unique(utterances: list[Utterance], where: object) -> None:
    for name, count in Counter(utterance.id for utterance in utterances).most_common(1):
        if count > 1:
            raise CtcasrError(f"{where} lists the id {name!r} {count} times. Give each utterance its own id.")
