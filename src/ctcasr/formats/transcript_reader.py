"""Reads references and hypotheses from a file or a folder, and recognises their format by content."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import read_text
from ctcasr.formats import nist, transcript_records
from ctcasr.formats.audio_files import has_audio_suffix, visible_files
from ctcasr.formats.ids import file_id, file_ids
from ctcasr.formats.records import (
    JSON_START,
    Fields,
    field_name,
    parse_json,
    read_keyed,
    read_lines,
)
from ctcasr.formats.subtitle_reader import is_subtitles, is_webvtt, parse_cues
from ctcasr.formats.textgrid_reader import TEXTGRID_START, parse_textgrid
from ctcasr.formats.transcript_records import Role
from ctcasr.formats.transcripts import Transcripts, from_channels, interpret, with_ids
from ctcasr.formats.turns import (
    Turn,
    join_turns,
    label_of,
)
from ctcasr.text.line_ids import (
    SAMPLE_LINES,
    first_words_are_ids,
    looks_like_id,
    most,
)

FORMATS = ("kaldi", "plain", "trn", "stm", "ctm", "json", "csv", "srt", "vtt", "textgrid")
LARGEST_FILE = 500_000_000
_ALIASES = {"jsonl": "json", "tsv": "csv", "txt": "plain"}
_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".json", ".trn", ".ctm", ".stm", ".textgrid")
_UNREAD_FORMAT = re.compile(
    r"\s*(<\?xml|<tt[\s>]|<!DOCTYPE|\[Script Info\]|\{\\rtf|%PDF|Scenarist_SCC"
    r"|\[\d\d:\d\d\.\d\d\]\S|\[(?:ar|ti|al):[^\n]*\]\n|\d+\.\d{6}\t\d+\.\d{6}\t"
    r"|[\d:]{7}\.\d+,[\d:]{7}\.\d+\n)",
    re.IGNORECASE,
)
"""The starts of XML, HTML, ASS, RTF, PDF, SCC, LRC, Audacity and SBV files, whose markup is no speech."""
_UNSPOKEN = re.compile(r"\[[^\[\]]*\](?!:)|^\([^()]*\)$|>>+|[♪♫]")
"""What subtitles show but nobody says: sounds, and the marks of a new speaker and of music."""


def read_transcripts(
    path: Path, encoding: str = "utf-8", role: Role = "reference", format: str | None = None
) -> Transcripts:
    """A file or a folder. What bare lines start with, ids or speakers or speech, is left to `interpret`."""
    if path.is_dir():
        return _read_folder(path, encoding, role)
    if path.is_file() and path.stat().st_size > LARGEST_FILE:
        raise CtcasrError(
            f"{path} is over {LARGEST_FILE // 10**6} MB. Score it in parts, and add the counts."
        )
    if path.suffix.lower() == ".textgrid" and _starts_as_utf16(path):
        encoding = "utf-16"
    lines, source = read_lines(path, encoding), str(path)
    sample = list(islice((x for x in lines if x.strip(" \t,;|") and not nist.is_comment(x)), SAMPLE_LINES))
    match _ALIASES.get(format or "", format) or _recognise(path, lines, sample):
        case "json":
            return transcript_records.from_records(parse_json(lines, source), "json", role, encoding)
        case "csv":
            if not (layout := transcript_records.find_table(lines, sample, forced=True)):
                raise CtcasrError(f"{path} is not a table. Start it with a header such as 'id,text'.")
            return transcript_records.from_records(
                transcript_records.table_records(lines, layout, source), "csv", role, encoding
            )
        case "srt" | "vtt":
            turns = _subtitle_turns(lines, source)
            return Transcripts(
                source, "vtt" if is_webvtt(lines) else "srt", [join_turns(turns)], turns={"": turns}
            )
        case "textgrid":
            turns = parse_textgrid(lines, source)
            return Transcripts(source, "textgrid", [join_turns(turns)], turns={"": turns})
        case "trn":
            ids, texts = nist.parse_trn(lines, source)
            return Transcripts(source, "trn", texts, ids)
        case "stm":
            return from_channels(source, "stm", nist.parse_stm(lines, source))
        case "ctm":
            return from_channels(source, "ctm", nist.parse_ctm(lines, source))
        case "kaldi":
            return with_ids(Transcripts(source, "lines", lines))
        case "plain" | "lines" as name:
            return Transcripts(source, name, lines)
    raise CtcasrError(f"Unknown `format` {format!r}. Use one of {', '.join(FORMATS)}.")


def read_sentences(path: Path, encoding: str = "utf-8") -> list[str]:
    """The texts alone of a file or a folder. Those of an stm file are its segments."""
    transcripts = interpret(read_transcripts(path, encoding))
    if transcripts.format != "stm":
        return transcripts.texts
    return [turn.text for turn in chain.from_iterable(transcripts.turns.values())]


def read_text_to_align(path: Path, encoding: str = "utf-8") -> str:
    """Prose or subtitles as they are, or else the words of a TextGrid, JSON, stm or ctm file."""
    if not (path.suffix.lower() == ".textgrid" and _starts_as_utf16(path)):
        text = read_text(path, encoding)
        sample = [line for line in text.splitlines() if line.strip() and not nist.is_comment(line)]
        if not sample or _recognise(path, sample, sample[:SAMPLE_LINES]) not in (
            "json",
            "textgrid",
            "stm",
            "ctm",
        ):
            return text
    return "\n\n".join(read_sentences(path, encoding))


def _starts_as_utf16(path: Path) -> bool:
    """Praat saves a TextGrid that is not ASCII as UTF-16, and its format marks that with the first bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) in (b"\xff\xfe", b"\xfe\xff")


def _recognise(path: Path, lines: Sequence[str], sample: Sequence[str]) -> str:
    start = "\n".join(sample[:3])
    if JSON_START.match(start) or most(map(JSON_START.match, sample)):
        return "json"
    if is_subtitles(sample):
        return "srt"
    if TEXTGRID_START.match(start):
        return "textgrid"
    if _UNREAD_FORMAT.match(start):
        raise CtcasrError(
            f"{path} is in a format that cannot be scored or aligned. Export it as text, SRT or a TextGrid."
        )
    if timed := nist.timed_format(sample, path.suffix.lower()):
        return timed
    if transcript_records.find_table(lines, sample, forced=False):
        return "csv"
    if nist.is_trn(sample):
        return "trn"
    return "kaldi" if path.name == "text" and (path.parent / "wav.scp").is_file() else "lines"


def _subtitle_turns(lines: Sequence[str], source: str) -> list[Turn]:
    """A turn for each cue, and another for each further line of a cue that starts with a label."""
    turns = []
    for cue in parse_cues(lines, source):
        texts: list[str] = []
        for line in cue.lines:
            if not texts or (label_of(line).isupper() or (label_of(line) and line.startswith(("-", ">>")))):
                texts.append("")
            texts[-1] += " " + _UNSPOKEN.sub("", line)
        turns += [Turn(cue.start, cue.end, " ".join(text.split()), cue.speaker or "") for text in texts]
    return turns


def _read_folder(folder: Path, encoding: str, role: Role) -> Transcripts:
    """A corpus, or a transcript file for each recording.

    Where a corpus also has such a file beside its recordings, those files are the hypotheses.
    """
    from ctcasr.formats.corpus import read_corpus, read_corpus_records  # Only folders need its imports.

    if role == "hypothesis" and (files := _transcript_files(folder)):
        recordings = {path.with_suffix("") for path in visible_files(folder) if has_audio_suffix(path)}
        if beside := [path for path in files if path.with_suffix("") in recordings]:
            log.info(
                "%s: the hypotheses are the files beside the recordings, such as %s.", folder, beside[0].name
            )
            return _read_files(folder, beside, encoding, role)
    if (folder / "text").is_file():
        return _read_kaldi_text(folder, encoding)
    if records := read_corpus_records(folder, encoding):
        return transcript_records.from_records(records, "csv", role, encoding)
    try:
        utterances = [part for part in read_corpus(folder, encoding) if part.text is not None]
        if not utterances:
            raise CtcasrError(f"{folder} holds no transcripts. Add a file named 'text' of 'id words' lines.")
    except CtcasrError:
        if not (files := _transcript_files(folder)):
            raise
        return _read_files(folder, files, encoding, role)
    texts, ids = [part.text or "" for part in utterances], [part.id for part in utterances]
    speakers = [part.speaker or "" for part in utterances]
    return Transcripts(str(folder), "kaldi", texts, ids, speakers if all(speakers) else None)


def _transcript_files(folder: Path) -> list[Path]:
    """A file in a subfolder is left out if one of the same name lies at the top, as an older copy may."""
    files = [path for path in visible_files(folder) if path.suffix.lower() in _SUFFIXES]
    at_top = {path.stem for path in files if path.parent == folder}
    return [path for path in files if path.parent == folder or path.stem not in at_top]


def _read_files(folder: Path, files: list[Path], encoding: str, role: Role) -> Transcripts:
    turns = {}
    for name, path in zip(file_ids(files), files, strict=True):
        part = read_transcripts(path, encoding, role)
        if part.format == "lines":
            filled = list(filter(str.strip, part.texts))
            # The file's name is its id, so a lone line starts with an id only if it repeats that name.
            lone_id = (
                len(filled) == 1 and looks_like_id(first := filled[0].split()[0]) and first == file_id(path)
            )
            several_ids = len(filled) > 1 and not label_of(filled[0]) and first_words_are_ids(filled)
            part = with_ids(part) if lone_id or several_ids else part
        recordings = nist.by_recording(part.channels) or part.turns
        turns[name] = list(chain.from_iterable(recordings.values())) or [Turn(0, 0, x) for x in part.texts]
    return Transcripts(str(folder), "plain", list(map(join_turns, turns.values())), list(turns), turns=turns)


def _read_kaldi_text(folder: Path, encoding: str) -> Transcripts:
    """Files such as `utt2lang` and `spk2gender` give the fields `lang` and `gender`."""
    transcripts = read_transcripts(folder / "text", encoding, format="kaldi")
    ids = transcripts.ids or []
    by_utterance, by_speaker = (
        {
            field_name(path.name[4:]): read_keyed(path, encoding)
            for path in sorted(folder.glob(f"{prefix}2*"))
            if path.is_file()
            and not path.suffix
            and path.name not in ("spk2utt", "utt2num_frames", "utt2dur")
        }
        for prefix in ("utt", "spk")
    )
    if not by_utterance:
        return transcripts
    speakers = [by_utterance["spk"].get(key, key) for key in ids] if "spk" in by_utterance else None
    fields: list[Fields] = [
        {name: values.get(key) for name, values in by_utterance.items()}
        | {name: values.get(speaker) for name, values in by_speaker.items()}
        for key, speaker in zip(ids, speakers or ids, strict=True)
    ]
    return replace(transcripts, speakers=speakers, fields=fields)
