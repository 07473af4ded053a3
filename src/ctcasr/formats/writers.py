"""The output formats. To add one, write a function from a `Transcript` to text and list it in `FORMATS`."""

import html
import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

from ctcasr.core.errors import CtcasrError
from ctcasr.core.nbest import NBest
from ctcasr.core.types import Alignment, Segment, Transcript, Word, join_words
from ctcasr.formats.subtitle_reader import Cue
from ctcasr.formats.subtitles import AlignedSubtitles, make_cues

# Plain text

_SHORTEST_PARAGRAPH, _LONGEST_PARAGRAPH = 250, 750  # characters


def _txt(transcript: Transcript) -> str:
    paragraphs = [
        (f"{_one_line(speaker)}: " if speaker else "") + join_words(words)
        for speaker, turn in groupby(transcript.segments, lambda segment: segment.speaker)
        for words in _paragraphs(list(turn))
    ]
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(segments: Sequence[Segment]) -> Iterator[Sequence[Word]]:
    """An aligned text keeps its own paragraphs. Other text is cut at the longest pauses between sentences."""
    words = [word for segment in segments for word in segment.words]
    given = [place for place, word in enumerate(words[:-1], 1) if word.break_after == "paragraph"]
    if given:
        yield from (words[start:end] for start, end in zip([0, *given], [*given, len(words)], strict=True))
        return
    sentence_ends = set(accumulate(len(segment.words) for segment in segments))
    offsets = [0, *accumulate(len(word.word) + (not word.attached) for word in words)]
    start = 0
    while offsets[-1] - offsets[start] > _LONGEST_PARAGRAPH and start < len(words) - 1:
        first = min(bisect_left(offsets, offsets[start] + _SHORTEST_PARAGRAPH), len(words) - 1)
        last = bisect_left(
            offsets, min(offsets[start] + _LONGEST_PARAGRAPH, offsets[-1] - _SHORTEST_PARAGRAPH)
        )
        end = max(
            range(first, max(last, first + 1)),
            key=lambda place: (
                place in sentence_ends,
                round(words[place].start - words[place - 1].end, 1),
                place,
            ),
        )
        yield words[start:end]
        start = end
    yield words[start:]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _kaldi(transcript: Transcript) -> str:
    return f"{transcript.id} {transcript.text}".rstrip() + "\n"


# NIST's formats

_SIGN = re.compile(r"(?P<of_a_word>(?<=\w)['-](?=\w)|(?<=\d)[.,:/](?=\d)|(?<=\d)%|-(?=\d))|[^\w\s]|_")


def _trn(transcript: Transcript) -> str:
    """The id is the last group in parentheses, so it cannot hold any itself."""
    return f"{transcript.text} ({transcript.id.translate(str.maketrans('()', '[]'))})\n".lstrip()


def _ctm(transcript: Transcript) -> str:
    lines = []
    for source, _, segments in _nist_channels(transcript):
        for word in (word for segment in segments for word in segment.words):
            tokens = _nist_tokens(word.word)
            for index, token in enumerate(tokens):
                length = (word.end - word.start) / len(tokens)
                start = word.start + index * length
                lines.append(f"{source} {start:.3f} {length:.3f} {token} {word.confidence:.3f}\n")
    return "".join(lines)


def _stm(transcript: Transcript) -> str:
    """A channel without speech gets one empty segment, so that words heard in it count as insertions."""
    lines = []
    for source, speaker, segments in _nist_channels(transcript):
        rows = [(segment.start, segment.end, _nist_tokens(segment.text)) for segment in segments]
        for start, end, tokens in [row for row in rows if row[0] < row[1]] or [(0, transcript.duration, [])]:
            lines.append(" ".join([f"{source} {speaker} {start:.3f} {end:.3f}", *tokens]) + "\n")
    return "".join(lines)


def _nist_channels(transcript: Transcript) -> Iterator[tuple[str, str, Sequence[Segment]]]:
    """For each channel: the fields that name the file and the channel, the speaker's field, and the text."""

    def field(name: str) -> str:
        return "_".join(name.split())

    def source(name: str, channel: int) -> str:
        # NIST's validator knows the letters A and B only, and otherwise numbers from 1.
        return f"{field(name)} {channel_name(channel) if channel < 2 else channel + 1}"

    for channel, speaker in enumerate(transcript.speakers):
        own = [segment for segment in transcript.segments if segment.speaker == speaker]
        yield source(transcript.id, channel), field(speaker), own
    if not transcript.speakers:
        suffix = "" if transcript.channel is None else f"-{channel_name(transcript.channel)}"
        name = transcript.id.removesuffix(suffix)
        yield source(name, transcript.channel or 0), field(transcript.id), transcript.segments


def _nist_tokens(text: str) -> list[str]:
    """The words without punctuation, which NIST's tools refuse or take for their own marks."""

    def kept(sign: re.Match[str]) -> str:
        is_accent_or_currency = unicodedata.category(sign[0]) in ("Mn", "Mc", "Sc")
        return sign[0] if sign["of_a_word"] or is_accent_or_currency else " "

    return _SIGN.sub(kept, text.replace("’", "'").replace("\u00ad", "")).split()


def channel_name(channel: int | None) -> str:
    """A, B and so on for the channels from 0."""
    return chr(ord("A") + (channel or 0)) if (channel or 0) < 26 else str(channel)


# Subtitles

_SRT_LOOK_ALIKES = str.maketrans("<>{}\\", "‹›｛｝＼")
"""SRT has no escapes, so the signs of tags, style overrides and arrows are replaced."""


def _srt(transcript: Transcript) -> str:
    blocks = []
    for number, cue in enumerate(make_cues(transcript, names_in_text=True), 1):
        name = f"{_one_line(cue.speaker)}: " if cue.speaker else ""
        text = _given_markup(transcript, cue, "srt") or (name + "\n".join(cue.lines)).translate(
            _SRT_LOOK_ALIKES
        )
        blocks.append(f"{number}\n{timestamp(cue.start, ',')} --> {timestamp(cue.end, ',')}\n{text}\n\n")
    return "".join(blocks)


def _vtt(transcript: Transcript) -> str:
    blocks = ["WEBVTT\n\n"]
    for cue in make_cues(transcript):
        voice = f"<v {html.escape(_one_line(cue.speaker), quote=False)}>" if cue.speaker else ""
        text = _given_markup(transcript, cue, "vtt") or voice + html.escape("\n".join(cue.lines), quote=False)
        blocks.append(f"{timestamp(cue.start)} --> {timestamp(cue.end)}\n{text}\n\n")
    return "".join(blocks)


def _given_markup(transcript: Transcript, cue: Cue, format: str) -> str:
    """Subtitles that are written again in their own format keep their tags, such as italics."""
    return (
        cue.markup if isinstance(transcript, AlignedSubtitles) and transcript.markup_format == format else ""
    )


def timestamp(seconds: float, point: str = ".") -> str:
    """A time such as `01:02:03.500`."""
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{point}{milliseconds:03d}"


# Praat's TextGrid, in its long text form

_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = {end}
tiers? <exists>
size = {count}
item []:
"""
_TIER = """    item [{number}]:
        class = "IntervalTier"
        name = "{name}"
        xmin = 0
        xmax = {end}
        intervals: size = {count}
"""
_INTERVAL = """        intervals [{number}]:
            xmin = {start}
            xmax = {end}
            text = "{text}"
"""


def _textgrid(transcript: Transcript) -> str:
    total = max(round(max([transcript.duration, *(word.end for word in transcript.words)]) * 1000), 1)
    tiers = {
        name: [word for word in transcript.words if word.speaker == name] for name in transcript.speakers
    }
    parts = [_TEXTGRID.format(end=total / 1000, count=len(tiers) or 1)]
    for tier, (name, words) in enumerate(tiers.items() or [("words", transcript.words)], 1):
        intervals = _intervals(words, total)
        name = _one_line(name).replace('"', '""')
        parts.append(_TIER.format(number=tier, name=name, end=total / 1000, count=len(intervals)))
        for number, (start, end, inside) in enumerate(intervals, 1):
            text = join_words(inside).replace('"', '""')
            parts.append(_INTERVAL.format(number=number, start=start / 1000, end=end / 1000, text=text))
    return "".join(parts)


def _intervals(words: Iterable[Word], total: int) -> list[tuple[int, int, list[Word]]]:
    """Intervals in milliseconds that tile a tier. A word that takes no time joins the next interval."""
    intervals: list[tuple[int, int, list[Word]]] = []
    position = 0
    waiting: list[Word] = []
    for word in words:
        start, end = max(round(word.start * 1000), position), round(word.end * 1000)
        waiting.append(word)
        if end > start:
            if start > position:
                intervals.append((position, start, []))
            intervals.append((start, end, waiting))
            position, waiting = end, []
    if total > position:
        intervals.append((position, total, []))
    intervals[-1][2].extend(waiting)
    return intervals


# JSON


def _json(transcript: Transcript) -> str:
    fields = _without_unknowns(
        id=transcript.id,
        text=transcript.text,
        duration=transcript.duration,
        language=transcript.language,
        channel=transcript.channel,
        speakers=transcript.speakers or None,
        segments=[segment_fields(segment) for segment in transcript.segments],
        words=[word_fields(word) for word in transcript.words],
    )
    if isinstance(transcript, Alignment):
        fields["mismatches"] = [asdict(mismatch) for mismatch in transcript.mismatches]
    return json.dumps(fields, ensure_ascii=False) + "\n"


def segment_fields(segment: Segment) -> dict[str, object]:
    """A sentence as a JSON object."""
    return _without_unknowns(start=segment.start, end=segment.end, text=segment.text, speaker=segment.speaker)


def word_fields(word: Word) -> dict[str, object]:
    """A word as a JSON object."""
    return _without_unknowns(
        word=word.word,
        start=word.start,
        end=word.end,
        confidence=round(word.confidence, 3),
        flag=word.flag,
        speaker=word.speaker,
    )


def _without_unknowns(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def _nbest(nbest: NBest) -> str:
    from ctcasr.formats.nbest_native import render_nbest

    return render_nbest(nbest)


# The table of formats


@dataclass(frozen=True)
class Format:
    suffix: str
    render: Callable[[Any], str]
    names_recordings: bool
    """Whether its lines carry ids, so that one file can hold many recordings."""


FORMATS = {
    "txt": Format(".txt", _txt, False),
    "kaldi": Format(".txt", _kaldi, True),
    "trn": Format(".trn", _trn, True),
    "ctm": Format(".ctm", _ctm, True),
    "stm": Format(".stm", _stm, True),
    "srt": Format(".srt", _srt, False),
    "vtt": Format(".vtt", _vtt, False),
    "textgrid": Format(".TextGrid", _textgrid, False),
    "json": Format(".json", _json, True),
    "nbest": Format(".nbest", _nbest, True),
}
TRANSCRIPT_FORMATS = [name for name in FORMATS if name != "nbest"]


def format_transcript(transcript: Transcript, format: str) -> str:
    """The text of a transcript in an output format such as `"srt"`."""
    if not isinstance(transcript, Transcript):
        raise CtcasrError(f"`transcript` is a Transcript, not {type(transcript).__name__}.")
    return FORMATS[_known(format, TRANSCRIPT_FORMATS)].render(transcript)


def choose_format(name: str | None, output: Path | None, default: str) -> str:
    """The format that is named, else the one that the output's extension implies, else `default`."""
    if name is not None:
        return _known(name, FORMATS)
    suffix = output.suffix.lower().replace(".jsonl", ".json") if output else ""
    implied = [name for name, format in FORMATS.items() if format.suffix.lower() == suffix]
    return implied[0] if len(implied) == 1 else default


def _known(name: str, formats: Collection[str]) -> str:
    if str(name).lower() not in formats:
        raise CtcasrError(f"Unknown `format` {name!r}. Choose from {', '.join(formats)}.")
    return name.lower()
