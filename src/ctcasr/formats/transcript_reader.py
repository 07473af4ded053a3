"""Reads references and hypotheses from a file or a folder, and recognises their format by content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats import nist, transcript_records
from ctcasr.formats.audio_files import has_audio_suffix, visible_files
from ctcasr.formats.ids import file_id, file_ids, loose_id, record_ids
from ctcasr.formats.records import (
    CHANNEL_FIELDS,
    FILE_FIELDS,
    ID_FIELDS,
    JSON_START,
    SPEAKER_FIELDS,
    START_FIELDS,
    Fields,
    Records,
    field_name,
    parse_json,
    parse_keyed,
    read_keyed,
    read_lines,
)
from ctcasr.formats.subtitle_reader import is_subtitles, is_webvtt, parse_cues
from ctcasr.formats.textgrid_reader import TEXTGRID_START, parse_textgrid
from ctcasr.formats.transcript_records import Role
from ctcasr.formats.turns import (
    Turn,
    find_labels,
    join_turns,
    label_of,
    speaker_key,
    speaker_keys,
    with_speakers,
)
from ctcasr.formats.utterance_fields import record_texts
from ctcasr.text.line_ids import (
    SAMPLE_LINES,
    first_words_are_ids,
    looks_like_id,
    most,
    often_starts_sentences,
)

FORMATS = ("kaldi", "plain", "trn", "stm", "ctm", "json", "csv", "srt", "vtt", "textgrid")
LARGEST_FILE = 500_000_000
_ALIASES = {"jsonl": "json", "tsv": "csv", "txt": "plain"}
_SUFFIXES = (".txt", ".lab", ".srt", ".vtt", ".json", ".trn", ".ctm", ".stm", ".textgrid")
_UNREAD_FORMAT = re.compile(
    r"\s*(<\?xml|<tt[\s>]|<!DOCTYPE|\[Script Info\]|\{\\rtf|%PDF|Scenarist_SCC"
    r"|[\d:]{7}\.\d+,[\d:]{7}\.\d+\n)",
    re.IGNORECASE,
)
"""The starts of XML, HTML, ASS, RTF, PDF, SCC and SBV files, whose markup would be counted as words."""
_UNSPOKEN = re.compile(r"\[[^\[\]]*\](?!:)|^\([^()]*\)$|>>+|[♪♫]")
"""What subtitles show but nobody says: sounds, and the marks of a new speaker and of music."""


@dataclass(frozen=True)
class Transcripts:
    source: str
    format: str
    """One of `FORMATS`, or `lines` until `interpret` has decided whether each line starts with an id."""
    texts: list[str]
    ids: list[str] | None = None
    speakers: list[str] | None = None
    channels: nist.Channels = field(default_factory=dict)
    """The timed content of stm and ctm files. Their `texts` are whole channels."""
    turns: dict[str, list[Turn]] = field(default_factory=dict)
    """The cues, intervals or paragraphs of each recording, by its id. That is empty if the file has none."""
    fields: list[Fields] | None = None
    """Everything that a table or the like says about each text."""
    text_fields: Sequence[str] = ()
    """Those of the fields that the texts were read from."""
    places: list[tuple[object, ...]] | None = None
    """Each text's file, start and channel, if its id only counts the parts of that file."""

    def names(self) -> list[str]:
        """The ids, or line numbers where there are none."""
        return self.ids or list(map(str, range(1, len(self.texts) + 1)))

    def by_id(self) -> dict[str, str]:
        return dict(zip(self.names(), self.texts, strict=True))

    def select(self, kept: Sequence[bool]) -> Transcripts:
        """Only the texts for which `kept` is true."""

        def selected[T](values: list[T] | None) -> list[T] | None:
            return values and list(compress(values, kept))

        return replace(
            self,
            texts=list(compress(self.texts, kept)),
            ids=selected(self.ids),
            speakers=selected(self.speakers),
            fields=selected(self.fields),
            places=selected(self.places),
        )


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
            return _from_records(parse_json(lines, source), "json", role, encoding)
        case "csv":
            if not (layout := transcript_records.find_table(lines, sample, forced=True)):
                raise CtcasrError(f"{path} is not a table. Start it with a header such as 'id,text'.")
            return _from_records(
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
            return _keyed(Transcripts(source, "lines", lines))
        case "plain" | "lines" as name:
            return Transcripts(source, name, lines)
    raise CtcasrError(f"Unknown `format` {format!r}. Use one of {', '.join(FORMATS)}.")


def read_sentences(path: Path, encoding: str = "utf-8") -> list[str]:
    """The texts alone of a file or a folder. Those of an stm file are its segments."""
    transcripts = interpret(read_transcripts(path, encoding))
    if transcripts.format != "stm":
        return transcripts.texts
    return [turn.text for turn in chain.from_iterable(transcripts.turns.values())]


def interpret(
    transcripts: Transcripts, other: Transcripts | None = None, *, quiet: bool = False
) -> Transcripts:
    """Take ids and speakers' labels out of the texts. Another transcript of the same speech helps to tell."""
    other = other or Transcripts("", "plain", [])
    if transcripts.format != "lines":
        return _with_speakers(transcripts, other) if transcripts.turns else transcripts
    lines = transcripts.texts
    if _are_labelled(lines, other):
        turns = [Turn(0, 0, line) for line in lines]
        labelled = _with_speakers(replace(transcripts, format="plain", turns={"": turns}), other)
        if speaker_keys(turns := labelled.turns[""]):
            texts, speakers = [turn.text for turn in turns], [turn.speaker for turn in turns]
            return replace(labelled, texts=texts, speakers=speakers)
    partner = other.texts if other.format == "lines" else ()
    keyed = first_words_are_ids(lines, known_ids=_possible_ids(other), partner=partner)
    is_kaldi_name = Path(transcripts.source).name == "text"
    if not keyed and ((keyed is None and is_kaldi_name) or _names_its_recording(transcripts)):
        keyed = True
    elif keyed is None and not quiet:
        first = next(filter(str.strip, lines)).split()[0]
        log.info(
            '%s is read as plain lines. If %r is an id, add `format="kaldi"`.', transcripts.source, first[:80]
        )
    return _keyed(transcripts) if keyed else replace(transcripts, format="plain")


def from_channels(source: str, format: str, channels: nist.Channels) -> Transcripts:
    texts = [join_turns(nist.scored_turns(turns)) for turns in channels.values()]
    turns = nist.by_recording(channels) if format == "stm" else {}
    return Transcripts(source, format, texts, nist.channel_ids(channels), channels=channels, turns=turns)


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
            f"{path} is in a format that cannot be scored. Export it as text, SRT or a TextGrid."
        )
    if timed := nist.timed_format(sample, path.suffix.lower()):
        return timed
    if transcript_records.find_table(lines, sample, forced=False):
        return "csv"
    if nist.is_trn(sample):
        return "trn"
    return "kaldi" if path.name == "text" and (path.parent / "wav.scp").is_file() else "lines"


def _keyed(lines: Transcripts) -> Transcripts:
    texts = parse_keyed(lines.texts, lines.source)
    return replace(lines, format="kaldi", texts=list(texts.values()), ids=list(texts))


def _possible_ids(transcripts: Transcripts) -> list[str]:
    """Another file may name the channels of a recording together, or by letter."""
    recordings = {recording for recording, _ in transcripts.channels}
    return [*(transcripts.ids or ()), *(name + side for name in recordings for side in ("", "-a", "-b"))]


def _names_its_recording(lines: Transcripts) -> bool:
    """Whether a file's only line starts with the name of a recording beside it, and then has a sentence."""
    filled = list(islice(filter(str.strip, lines.texts), 2))
    words = filled[0].split(None, 3) if len(filled) == 1 else []
    path = Path(lines.source)
    if len(words) < (2 if path.name == "text" else 3) or often_starts_sentences(words[0]):
        return False
    if not any(has_audio_suffix(file) and file_id(file) == words[0] for file in path.parent.glob("*")):
        return False
    log.info(
        '%s: %r is read as an id, since a recording has that name. `format="plain"` keeps it.', path, words[0]
    )
    return True


def _are_labelled(lines: Sequence[str], other: Transcripts) -> bool:
    """Whether the lines start as `Agent: text` does. Labels such as `utt1:` that never repeat are ids."""
    labels = [label_of(line) for line in islice(filter(str.strip, lines), SAMPLE_LINES)]
    firsts = [label.split()[0] for label in labels if label]
    known = speaker_keys(chain.from_iterable(other.turns.values())) if firsts else set()
    are_ids = most(map(looks_like_id, firsts)) and len(set(firsts)) == len(firsts)
    return bool(labels and labels[0]) and (not are_ids or speaker_key(labels[0]) in known)


def _with_speakers(transcripts: Transcripts, other: Transcripts) -> Transcripts:
    if transcripts.format not in ("plain", "srt", "vtt"):
        return transcripts
    other_turns = list(chain.from_iterable(other.turns.values()))
    labels = find_labels(
        [turn.text for turn in chain.from_iterable(transcripts.turns.values())],
        speaker_keys(other_turns),
        [turn.text for turn in other_turns] or other.texts,
        are_subtitles=transcripts.format != "plain",
    )
    if not labels:
        return transcripts
    turns = {name: with_speakers(parts, labels) for name, parts in transcripts.turns.items()}
    return replace(transcripts, texts=list(map(join_turns, turns.values())), turns=turns)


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


def _from_records(records: Records, format: str, role: Role, encoding: str) -> Transcripts:
    names = transcript_records.text_fields(records, role)
    ids = record_ids(records)
    turns = {
        ids[row] if ids else "": found
        for row in (range(len(records.rows)) if records.nested and (ids or len(records.rows) == 1) else ())
        if (found := transcript_records.speaker_turns(records, row))
    }
    texts = record_texts(records, names, encoding)
    absent = [
        row for row, text in enumerate(texts) if text is None and records.rows[row].keys().isdisjoint(names)
    ]
    if absent and turns:
        texts = [
            join_turns(turns.get(key, ())) if x is None else x
            for key, x in zip(ids or [""], texts, strict=True)
        ]
    elif absent and (role == "reference" or len(absent) == len(texts) or not ids):
        others = f" It has {', '.join(records.rows[absent[0]])[:200]}." if records.rows[absent[0]] else ""
        raise records.error(
            absent[0], f"no field holds the {role}.{others} Name one {(names or [role])[0]!r}."
        )
    speakers = [_printable(name or "") for name in records.column(SPEAKER_FIELDS)]
    transcripts = Transcripts(
        str(records.source),
        format,
        [_printable(text or "") for text in texts],
        ids and list(map(_printable, ids)),
        speakers if all(speakers) else None,
        turns=turns,
        fields=records.rows,
        text_fields=names,
        places=_places(records),
    )
    if absent and not turns:  # A record without its hypothesis is left out, so that it counts as missing.
        return transcripts.select([not row.keys().isdisjoint(names) for row in records.rows])
    return transcripts


def _printable(text: str) -> str:
    """JSON can spell half of a character, which could not be printed."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _places(records: Records) -> list[tuple[object, ...]] | None:
    if records.find(ID_FIELDS) or not (records.find(FILE_FIELDS) and records.find(START_FIELDS)):
        return None
    columns = (records.column(names) for names in (FILE_FIELDS, START_FIELDS, CHANNEL_FIELDS))
    try:
        return [
            (loose_id(file or ""), float(start or 0), channel or None)
            for file, start, channel in zip(*columns, strict=True)
        ]
    except ValueError:
        return None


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
        return _from_records(records, "csv", role, encoding)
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
            part = _keyed(part) if lone_id or several_ids else part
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
