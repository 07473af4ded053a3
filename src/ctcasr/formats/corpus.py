"""Every corpus layout as a list of utterances. A new layout needs a reader here, listed in `_LAYOUTS`."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.outputs import note_input
from ctcasr.core.types import Utterance
from ctcasr.formats import utterance_fields, wav_scp
from ctcasr.formats.audio_files import header_info, listed_path, select_audio, visible_files
from ctcasr.formats.ids import as_id, file_id, file_ids, record_ids
from ctcasr.formats.records import (
    FILE_FIELDS,
    REFERENCE_FIELDS,
    SPEAKER_FIELDS,
    TEXT_FIELDS,
    Records,
    TableLayout,
    find_header,
    parse_json,
    parse_table,
    read_keyed,
    read_lines,
)
from ctcasr.text.markers import without_markers

_TEXT_FIELDS = (*TEXT_FIELDS, *REFERENCE_FIELDS)
_MOST_LISTS_SEARCHED = 100
_COMMON_VOICE_LISTS = ("validated.tsv", "train.tsv", "test.tsv", "dev.tsv")


@dataclass(frozen=True)
class _Options:
    encoding: str
    run_commands: bool = False
    all_channels: bool = False
    keep_markers: bool = False
    finds_label_times: bool = True


def read_corpus(
    path: str | Path, encoding: str = "utf-8", *, run_commands: bool = False, keep_markers: bool = False
) -> list[Utterance]:
    """The utterances of a folder, a list of recordings in any layout, or one audio file.

    Ids are unique, and `text` is None where there is none. With `run_commands`, a shell runs those commands
    of a Kaldi `wav.scp` that are more than a conversion. Markers such as `[NOISE]` are dropped from the
    texts unless `keep_markers` is set.
    """
    return _read(Path(path), _Options(encoding, run_commands, keep_markers=keep_markers))


def read_inputs(
    paths: Sequence[Path],
    encoding: str,
    on_error: Callable[[CtcasrError], None],
    run_commands: bool = False,
    *,
    all_channels: bool = False,
) -> list[Utterance]:
    """The utterances of several files and corpora, each once, with ids that are unique among them all.

    Set `all_channels` if the caller picks the channels itself. Kaldi's default of the first is then not used.
    """
    found: dict[tuple[object, ...], Utterance] = {}
    for path in paths:
        try:
            for part in _read(path, _Options(encoding, run_commands, all_channels)):
                found.setdefault(
                    (part.id, os.path.realpath(part.audio), part.start, part.end, part.channel), part
                )
        except CtcasrError as error:
            on_error(error)
    utterances = list(found.values())
    counts = Counter(utterance.id for utterance in utterances)
    clashing = {at: utterance for at, utterance in enumerate(utterances) if counts[utterance.id] > 1}
    # Equal ids are told apart as files of those names would be: by folder, and then by extension.
    names = [part.audio.parent / f"{Path(part.id).name}{part.audio.suffix}" for part in clashing.values()]
    for (at, utterance), name in zip(clashing.items(), file_ids(names), strict=True):
        utterances[at] = replace(utterance, id=name)
    _require_unique(utterances, "The input")
    return utterances


def is_corpus(path: Path) -> bool:
    """Whether `read_corpus` takes the path for a folder or a list, rather than for one recording."""
    return any(find(path) for find, _ in _LAYOUTS)


def read_corpus_records(folder: Path, encoding: str) -> Records | None:
    """The table of a folder whose layout has one, with all its columns."""
    if path := _find_ljspeech(folder):
        return _ljspeech_records(path, encoding)
    path = _find_table(folder)
    return _table_records(path, encoding) if path else None


def _read(path: Path, options: _Options) -> list[Utterance]:
    if not path.exists():
        raise CtcasrError(f"{path} does not exist. Check the path.")
    layouts = (read(found, options) for find, read in _LAYOUTS if (found := find(path)))
    utterances = next(layouts, [Utterance(file_id(path), path)])
    if not utterances:
        raise CtcasrError(f"{path} holds no recordings (WAV, FLAC, MP3 and the like). Check the path.")
    _require_unique(utterances, path)
    note_input(*{utterance.audio for utterance in utterances})
    if options.keep_markers:
        return utterances
    return [
        replace(part, text=text) if part.text and (text := without_markers(part.text)) != part.text else part
        for part in utterances
    ]


def _require_unique(utterances: list[Utterance], source: object) -> None:
    for name, count in Counter(utterance.id for utterance in utterances).most_common(1):
        if count > 1:
            raise CtcasrError(
                f"{source} lists the id {name!r} {count} times. Give each utterance its own id."
            )


def _warn_of_unused(ids: Collection[str], folder: Path) -> None:
    if ids:
        log.warning("%s: %d transcript(s) have no audio, such as %r.", folder, len(ids), next(iter(ids)))


def _find_folder(path: Path) -> Path | None:
    """A folder of audio, given as itself or as its list of transcripts."""
    if path.is_dir():
        return path
    return path.parent if path.name in ("text", "wav.scp") else None


def _read_folder(folder: Path, options: _Options) -> list[Utterance]:
    """Audio at any depth, with transcripts in `text` or in LibriSpeech's `*.trans.txt` files."""
    files = list(visible_files(folder))
    audio = select_audio(files)
    texts = {
        (path.parent, key): text
        for path in files
        if path.name.lower() in ("text", "text.txt") or path.name.endswith(".trans.txt")
        for key, text in read_keyed(path, options.encoding).items()
    }
    unused = dict(texts)
    utterances = []
    for name, path in zip(file_ids(audio), audio, strict=True):
        keys = (name, file_id(path), path.name, path.relative_to(folder).as_posix())
        key = next(((home, key) for home in path.parents for key in keys if (home, key) in texts), None)
        utterances.append(Utterance(name, path, None if key is None else texts[key]))
        if key is not None:
            unused.pop(key, None)
    if audio:
        _warn_of_unused([key for _, key in unused], folder)
    return utterances


def _find_kaldi(path: Path) -> Path | None:
    folder = path.parent if path.name == "segments" and not path.is_dir() else _find_folder(path)
    return folder if folder and (folder / "wav.scp").is_file() else None


def _read_kaldi(folder: Path, options: _Options) -> list[Utterance]:
    """A Kaldi data directory. As in Kaldi, an entry that neither picks nor mixes means the first channel."""

    def optional(name: str) -> dict[str, str]:
        return read_keyed(folder / name, options.encoding) if (folder / name).is_file() else {}

    recordings, unmixed = _kaldi_recordings(folder / "wav.scp", options)
    parts = list(recordings.items())
    if (folder / "segments").is_file():
        parts = [
            _kaldi_segment(key, value, recordings, folder) for key, value in optional("segments").items()
        ]
    unpicked = {part.id for key, part in parts if part.channel is None and key in unmixed}
    if unpicked:
        log.warning(
            "%s: %d utterance(s) name none of their file's channels, so the first is used, as in Kaldi.",
            *(folder, len(unpicked)),
        )
    utterances = [replace(part, channel=0) if part.id in unpicked else part for _, part in parts]
    texts, speakers = optional("text"), optional("utt2spk")
    utterances = [
        replace(part, text=texts.pop(part.id, None), speaker=speakers.get(part.id)) for part in utterances
    ]
    _warn_of_unused(texts, folder)
    return utterances


def _kaldi_recordings(scp: Path, options: _Options) -> tuple[dict[str, Utterance], set[str]]:
    """The entries of `wav.scp`, and the ids of those whose channels are neither picked nor mixed."""
    entries, recordings, unmixed = read_keyed(scp, options.encoding), {}, set()
    with progress.task("Reading wav.scp", len(entries)) as advance:
        for key, value in entries.items():
            path, channel, mixes = wav_scp.read_entry(key, value, scp, options.run_commands)
            recordings[key] = Utterance(key, path, channel=channel)
            undecided = channel is None and not mixes and not options.all_channels
            if undecided and (info := header_info(path)) and info.channels > 1:
                unmixed.add(key)
            advance(1)
    return recordings, unmixed


def _kaldi_segment(
    key: str, value: str, recordings: dict[str, Utterance], folder: Path
) -> tuple[str, Utterance]:
    """The id of a segment's recording, and the segment."""
    where = f"{folder / 'segments'}, {key!r}"
    try:
        name, first, last, *rest = value.split()
        start, end = float(first), float(last)
        channel = int(" ".join(rest)) if rest else None
    except ValueError:
        raise CtcasrError(
            f"{where}: expected 'utterance recording start end', with times like 1.5."
        ) from None
    if name not in recordings:
        raise CtcasrError(f"{where}: the recording {name!r} is not in wav.scp.")
    if not 0 <= start < math.inf or not (end == -1 or start < end < math.inf):
        raise CtcasrError(f"{where}: {first} to {last} is not a span of time. The end may be -1.")
    recording = recordings[name]
    channel = channel if recording.channel is None else recording.channel
    return name, Utterance(key, recording.audio, start=start, end=None if end == -1 else end, channel=channel)


def _find_manifest(path: Path) -> Path | None:
    is_manifest = path.suffix.lower() in (".json", ".jsonl", ".ndjson", ".manifest")
    return path if is_manifest and not path.is_dir() else None


def _read_manifest(path: Path, options: _Options) -> list[Utterance]:
    """JSON records, as NeMo's manifests hold them."""
    records = parse_json(read_lines(path, options.encoding), path)
    return _from_records(records, [path.parent, Path()], options)


def _find_table(path: Path) -> Path | None:
    """A CSV or TSV file, or the main list of a Common Voice folder."""
    if (path / "clips").is_dir():
        return next(filter(Path.is_file, (path / name for name in _COMMON_VOICE_LISTS)), None)
    return path if path.suffix.lower() in (".csv", ".tsv") and not path.is_dir() else None


def _read_table(path: Path, options: _Options) -> list[Utterance]:
    clips = [path.parent / "clips"] if (path.parent / "clips").is_dir() else []
    return _from_records(_table_records(path, options.encoding), [*clips, path.parent, Path()], options)


def _table_records(path: Path, encoding: str) -> Records:
    """A header with texts is looked for first, because a title above it may be a word such as `Audio`."""
    lines = read_lines(path, encoding)
    files, texts = set(FILE_FIELDS), set(_TEXT_FIELDS)
    layout = (
        find_header(lines, lambda row: files.intersection(row.names) and texts.intersection(row.names))
        or find_header(lines, lambda row: files.intersection(row.names) and len(set(row.names) - {""}) > 1)
        or find_header(lines, lambda row: files.intersection(row.names), ",")
    )
    if not layout:
        raise CtcasrError(f"{path} has no header with a column of audio files. Add one, such as 'path,text'.")
    return parse_table(lines, layout, path)


def _find_ljspeech(path: Path) -> Path | None:
    table = path / "metadata.csv" if path.is_dir() else path
    return (
        table
        if table.name == "metadata.csv" and table.is_file() and (table.parent / "wavs").is_dir()
        else None
    )


def _read_ljspeech(path: Path, options: _Options) -> list[Utterance]:
    folders = [path.parent / "wavs", path.parent]
    return _from_records(_ljspeech_records(path, options.encoding), folders, options)


def _ljspeech_records(path: Path, encoding: str) -> Records:
    """Lines of `id|text|text with numbers spelled out`. Lines above the first recording are titles."""
    lines = read_lines(path, encoding)

    def file_name(key: str) -> str:
        return key.strip(' "').removesuffix(".wav") + ".wav"

    def names_recording(row: TableLayout) -> bool:
        key = lines[row.first_row - 1].partition(row.separator)[0]
        return os.path.isfile(listed_path(file_name(key), path.parent / "wavs"))  # noqa: PTH113

    if not (first := find_header(lines, names_recording)):
        return _table_records(path, encoding)
    if titles := sum(bool(line.strip(' \t,;|"')) for line in lines[: first.first_row - 1]):
        log.warning("%s: the first %d line(s) name no file in wavs/, and are skipped.", path, titles)
    body = [""] * (first.first_row - 1) + lines[first.first_row - 1 :]
    names = ["id", "text", "spelled", *[""] * 10]
    records = parse_table(body, TableLayout(first.separator, names), path)
    rows = []
    for row in records.rows:
        file = file_name(row["id"] or "")
        rows.append(
            {"id": as_id(file.removesuffix(".wav")), "file": file, "text": row["spelled"] or row["text"]}
        )
    return Records(path, rows, records.line_numbers)


def _from_records(records: Records, folders: Sequence[Path], options: _Options) -> list[Utterance]:
    """Relative paths start at the first of `folders` that has them."""
    paths = utterance_fields.audio_paths(records, folders)
    if options.finds_label_times and (rows := utterance_fields.labels_without_times(records, paths)):
        _add_label_times(records, {row: paths[row] for row in rows}, options)
    columns = (
        record_ids(records) or [],
        paths,
        utterance_fields.record_texts(records, _TEXT_FIELDS, options.encoding),
        utterance_fields.time_spans(records, paths),
        utterance_fields.channels(records),
        records.column(SPEAKER_FIELDS),
    )
    return [
        Utterance(key, path, text, start, end, channel, speaker)
        for key, path, text, (start, end), channel, speaker in zip(*columns, strict=True)
    ]


def _add_label_times(records: Records, paths: dict[int, Path], options: _Options) -> None:
    """Give a teacher's labels the times of the segments that they were made from.

    A label's stamp is a hash of its file and times, so a segment with the same stamp is certainly the one.
    The manifests and Kaldi folders near the recordings and the labels are searched.
    """
    files = {Path(str(records.source)).absolute(), *paths.values()}
    folders = {folder for file in files for folder in file.parents[:2]}
    patterns = ("*.json", "*.jsonl", "segments", "*/*.jsonl", "*/segments", "*/*/segments")
    lists = {path for folder in folders for pattern in patterns for path in folder.glob(pattern)}
    wanted = set(paths.values())
    parts: dict[str | None, Utterance] = {}
    for path in sorted(lists)[:_MOST_LISTS_SEARCHED]:
        with suppress(CtcasrError, OSError):
            if not path.samefile(str(records.source)):
                found = _read(path, _Options(options.encoding, all_channels=True, finds_label_times=False))
                parts |= {utterance_fields.label_stamp(x): x for x in found if x.audio.resolve() in wanted}
    for fields in (records.rows[row] for row in paths):
        if part := parts.get(fields["stamp"]):
            times = {"offset": part.start, "end": part.end, "audiochannel": part.channel}
            fields |= {name: str(value) for name, value in times.items() if value is not None}
    vars(records).pop("names", None)  # This cached list of the fields is now out of date.


_LAYOUTS: list[tuple[Callable[[Path], Path | None], Callable[[Path, _Options], list[Utterance]]]] = [
    (_find_kaldi, _read_kaldi),
    (_find_ljspeech, _read_ljspeech),
    (_find_table, _read_table),
    (_find_manifest, _read_manifest),
    (_find_folder, _read_folder),
]
"""Each layout has a function that finds its list or folder from the path given, and one that reads that."""
