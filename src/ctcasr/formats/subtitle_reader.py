"""Reads SRT and WebVTT as timed cues, in which each spoken line comes once."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from ctcasr.core.errors import CtcasrError

_CLOCK = r"(?:(\d{1,6}):)?(\d{1,6}):(\d{1,6})(?:[.,:](\d{1,9}))?"
_TIMES = re.compile(rf"\s*\[?{_CLOCK}\s*-->\s*(?:{_CLOCK})?(?:\](.*))?")
"""A cue's times. Whisper prints them in square brackets, with the text on the same line."""
_SRT_TAG = re.compile(r"</?(?:[bius]|font)(?:\s[^<>]*)?>|\{\\[^{}]*\}", re.IGNORECASE)
_VTT_TAG = re.compile(r"<rt>[^<]*|<[^<>]*>")
_VTT_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_VTT_NOTE = re.compile(r"NOTE(\s|$)")
_LONGEST_GAP = 0.25
"""A cue that starts within this many seconds of the end of the one before can carry its text on."""
_FLASH = 0.05
"""Nothing is said in a cue this short. YouTube shows one each time that its lines move up."""


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    lines: tuple[str, ...]
    """Plain text, without tags or escapes."""
    speaker: str | None = None
    markup: str = field(default="", compare=False)
    """The text as the file has it, with its tags. It is empty if this cue is only a part of that text."""


def is_subtitles(lines: Sequence[str]) -> bool:
    """Whether these first lines of a file are SRT or WebVTT."""
    return is_webvtt(lines) or any(map(_TIMES.match, lines[:60]))


def is_webvtt(lines: Sequence[str]) -> bool:
    return next(filter(None, map(str.strip, lines)), "").upper().startswith("WEBVTT")


def parse_cues(lines: Sequence[str], source: object) -> list[Cue]:
    """The cues that hold text. A WebVTT cue with several voices gives a cue for each, at the same times."""
    webvtt = is_webvtt(lines)
    cues: list[Cue] = []
    previous_markup = ""
    for start, end, markup in _blocks(lines, webvtt, source):
        voices = _voices(markup) if webvtt else [(None, _SRT_TAG.sub("", markup).replace("&nbsp;", " "))]
        for speaker, text in voices:
            text_lines = tuple(filter(None, map(str.strip, text.split("\n"))))
            cue = Cue(start, end, text_lines, speaker, markup if len(voices) == 1 else "")
            # Karaoke files show one text several times, with another word highlighted each time.
            highlighted = markup != previous_markup and "<" in markup + previous_markup
            if highlighted and cues and cues[-1].lines == cue.lines and _follows(cues[-1], cue):
                cues[-1] = replace(cues[-1], end=end, markup="")
            elif cue.lines:
                cues.append(cue)
        previous_markup = markup
    return _without_rolling(cues)


def _blocks(lines: Sequence[str], webvtt: bool, source: object) -> Iterator[tuple[float, float, str]]:
    """Each cue's start, end and text with its tags. Blank lines may be missing or doubled."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    blocks: list[tuple[float, float, list[str]]] = []
    in_cue = False
    for number, following in zip(filled, [*filled[1:], None], strict=False):
        line = lines[number].strip()
        starts_block = number == 0 or not lines[number - 1].strip()
        before_times = following is not None and _TIMES.match(lines[following])
        if times := _TIMES.match(line):
            if times[6] is None:
                raise CtcasrError(f"{source}, line {number + 1}: the cue has no end. Add one after '-->'.")
            blocks.append((_seconds(*times.groups()[:4]), _seconds(*times.groups()[4:8]), []))
            blocks[-1][2].extend(filter(None, [times[9]]))
            in_cue = True
        elif webvtt and starts_block and _VTT_NOTE.match(line):
            in_cue = False
        elif before_times and following == number + 1 and (starts_block or line.isdigit()):
            continue  # This is the next cue's number or name.
        elif before_times and starts_block and line.isdigit() and not _TIMES.match(lines[number - 2]):
            continue  # This is the same in a file with doubled line ends.
        elif in_cue:
            blocks[-1][2].append(line)
    return ((start, end, "\n".join(text)) for start, end, text in blocks)


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return float(f"{int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)}.{fraction or 0}")


def _voices(markup: str) -> list[tuple[str | None, str]]:
    """Each speaker's name and plain text."""
    unnamed, *named = _VTT_VOICE.split(markup)
    parts = [("", unnamed), *zip(named[::2], named[1::2], strict=True)]
    voices = [
        (name or None, html.unescape(_VTT_TAG.sub("", "".join(text for _, text in group))))
        for name, group in groupby(parts, lambda part: html.unescape(part[0]).strip())
    ]
    return [voice for voice in voices if voice[1].strip()]


def _follows(before: Cue, cue: Cue) -> bool:
    return cue.start - before.end <= _LONGEST_GAP and cue.speaker == before.speaker


def _without_rolling(cues: list[Cue]) -> list[Cue]:
    """In rolling captions, each cue repeats the end of the one before. Elsewhere a repeat is speech."""
    repeats = [0, *(_repeated_words(before, cue) for before, cue in pairwise(cues))]
    rolling = sum(
        count > 0 and (cue.end - cue.start <= _FLASH or count < len(" ".join(cue.lines).split()))
        for cue, count in zip(cues, repeats, strict=False)
    )
    # "No." followed by "No. I will not." proves nothing, so cues that only grow must do it more often.
    scrolls = any(len(cue.lines) > 1 and cue.lines[0] in before.lines for before, cue in pairwise(cues))
    if 3 * rolling < len(cues) - 1 or rolling < (1 if scrolls else 3):
        return cues
    fresh = (_without_first_words(cue, count) for cue, count in zip(cues, repeats, strict=True))
    return [cue for cue in fresh if cue.lines]


def _repeated_words(before: Cue, cue: Cue) -> int:
    """How many words at the start of a cue are the last lines of the cue before."""
    words = " ".join(cue.lines).split()
    endings = (" ".join(before.lines[first:]).split() for first in range(len(before.lines))[-5:])
    counts = [len(ending) for ending in endings if words[: len(ending)] == ending]
    if not counts or not _follows(before, cue):
        return 0
    # Where equal lines allow two readings, a cue that stays on the screen adds something.
    return counts[1] if len(counts) > 1 and counts[0] == len(words) else counts[0]


def _without_first_words(cue: Cue, count: int) -> Cue:
    lines = []
    for line in cue.lines:
        words = line.split()
        if len(words) > count:
            lines.append(" ".join(words[max(count, 0) :]))
        count -= len(words)
    return replace(cue, lines=tuple(lines), markup="")
