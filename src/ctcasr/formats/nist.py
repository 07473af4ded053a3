"""NIST's formats: trn (`words (id)`), stm (timed segments) and ctm (timed words)."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ctcasr.core.errors import CtcasrError
from ctcasr.formats.records import line_error, require_unique
from ctcasr.formats.turns import Turn
from ctcasr.text.line_ids import looks_like_id, most

type Channel = tuple[str, str]
"""A recording's name and its channel, in lower case."""
type Channels = dict[Channel, list[Turn]]
"""The segments of an stm file, or the words of a ctm file, in time order."""

_TIME = r"-?(?:\d{1,12}(?:[.,]\d*+)?|[.,]\d++)(?:[eE][-+]?\d{1,2})?"
# PocketSphinx puts a score after the id.
_TRN_ID = re.compile(r"\s*+(\S+)(?:\s++-?\d++)?\s*+\)\s*+$")
_STM_LINE = re.compile(rf"\s*(\S+)\s+(\S+)\s+(\S+)\s+({_TIME})\s+({_TIME})(?:\s+<(\S*)>(?!\S))?(\s.*|)$")
_CTM_LINE = re.compile(
    rf"\s*(\S+)\s+(\S+)\s+({_TIME}|\*)\s+({_TIME}|\*)\s+(\S+)(?:\s+\S+){{0,3}}\s*$", re.ASCII
)
_IGNORED = re.compile("IGNORE_?TIME_?SEGMENT_?IN_?SCORING", re.IGNORECASE)
_ALTERNATION = {"<alt_begin>": "{", "<alt>": "/", "<alt_end>": "}"}


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(";;")


def is_ignored(segment: Turn) -> bool:
    return bool(_IGNORED.search(segment.text))


def _content(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip() and not is_comment(line))


def _malformed(source: str, number: int, layout: str) -> CtcasrError:
    return line_error(source, number, f"expected {layout}. Correct the line, or name the file's `format`.")


def _seconds(text: str) -> float:
    return float(text.replace(",", "."))


def timed_format(sample: Sequence[str], suffix: str) -> str | None:
    """`stm` or `ctm`, if most of these lines are in that format."""
    segments = [match.group(1, 2, 4, 5, 3) for match in map(_STM_LINE.match, sample) if match]
    words = [match.group(1, 2, 3, 4, 5) for match in map(_CTM_LINE.match, sample) if match]
    # Both fit an stm whose speakers are numbers, and a ctm whose words are. Only times have fractions.
    is_stm = (len(segments), not all(row[3].isdigit() for row in segments)) > (len(words), False)
    if suffix in (".stm", ".ctm") and len(segments) == len(words):
        is_stm = suffix == ".stm"
    name, rows = ("stm", segments) if is_stm else ("ctm", words)
    if 2 * len(rows) <= len(sample):
        return None
    fractions = most(not (row[2] + row[3]).isdigit() for row in rows)
    # With times in whole seconds, the lines must differ from transcripts such as `u1 dial 5 5 5`.
    lettered = all(row[1] in ("A", "B") for row in rows)
    numbered = all(row[1] in ("0", "1", "2", "a", "b") and not row[4].isdigit() for row in rows)
    numbered &= most(len(line.split()) > 5 for line in sample) if is_stm else len(rows) > 1
    one_recording = len({row[:2] for row in rows}) < len(rows) and most(looks_like_id(row[0]) for row in rows)
    return name if fractions or lettered or numbered or one_recording or suffix == f".{name}" else None


def is_trn(sample: Sequence[str]) -> bool:
    """Lines can also end in a remark such as `(laughs)`, but then they have their ids at the front."""
    ids = list(filter(None, map(_trn_id, sample)))
    if most(map(looks_like_id, ids)):
        return 2 * len(ids) > len(sample)
    keyed = most(looks_like_id(line.split()[0]) for line in sample if line.split())
    return len(set(ids)) == len(sample) > 0 and not keyed


def parse_trn(lines: Sequence[str], source: str) -> tuple[list[str], list[str]]:
    """The ids and the texts."""
    ids, texts = [], []
    for line in lines:
        text, bracket, end = line.rpartition("(")
        if (bracket or line.strip()) and not (";" in line and is_comment(line)):
            is_bare_id = bracket and end[-1:] == ")" and " " not in end
            ids.append(end[:-1] if is_bare_id else _trn_id(line))
            texts.append(text.removesuffix(" "))
    if not all(ids) or len(set(ids)) < len(ids):
        numbers = [number for number, _ in _content(lines)]
        if not all(ids):
            raise _malformed(source, numbers[ids.index("")], "trn, 'words (id)'")
        require_unique(ids, numbers, source)
    return ids, texts


def _trn_id(line: str) -> str:
    """The id at the end of a line, or nothing."""
    _, bracket, end = line.rpartition("(")
    return match[1] if bracket and (match := _TRN_ID.match(end)) else ""


def parse_stm(lines: Sequence[str], source: str) -> Channels:
    channels = defaultdict(list)
    for number, line in _content(lines):
        match = _STM_LINE.match(line)
        if not match or (start := _seconds(match[4])) > (end := _seconds(match[5])):
            raise _malformed(source, number, "stm, 'file channel speaker begin end words'")
        # sclite holds these times as 32-bit floats, which decides the words that lie on a boundary.
        start, end = array("f", [start, end])
        turn = Turn(start, end, match[7].strip(), match[3], match[6] or "")
        channels[match[1].lower(), match[2].lower()].append(turn)
    return _in_time_order(channels)


def parse_ctm(lines: Sequence[str], source: str) -> Channels:
    layout = "ctm, 'file channel begin duration word', with each <ALT_BEGIN> closed by <ALT_END>"
    channels = defaultdict(list)
    marks: list[str] = []  # The marks and words of the alternation that is being read.
    words: list[Turn] = []
    number = 0
    for number, line in _content(lines):
        if not (match := _CTM_LINE.match(line)):
            raise _malformed(source, number, layout)
        recording, channel, begin, duration, word = match.groups()
        mark = _ALTERNATION.get(word.lower())
        if (mark and (mark == "{") == bool(marks)) or (not mark and not marks and "*" in (begin, duration)):
            raise _malformed(source, number, layout)
        if not mark and "*" not in (begin, duration):
            start = _seconds(begin)
            words.append(Turn(start, start + _seconds(duration), word))
        if mark or marks:
            marks.append(mark or word)
        if words and (mark == "}" or not marks):
            span = _alternation(words, marks) if marks else words[0]
            channels[recording.lower(), channel.lower()].append(span)
            words = []
        if mark == "}":
            marks = []
    if marks:
        raise _malformed(source, number, layout)
    return _in_time_order(channels)


def _alternation(words: list[Turn], marks: list[str]) -> Turn:
    """An alternation takes its place in time from its latest word."""
    return max(words, key=lambda word: word.start + word.end)._replace(text=" ".join(marks))


def _in_time_order(channels: Channels) -> Channels:
    return {key: sorted(turns, key=lambda turn: turn.start) for key, turns in channels.items()}


def channel_ids(channels: Collection[Channel]) -> list[str]:
    """The recording's name, with the channel's where a recording has several."""
    uses = Counter(recording for recording, _ in channels)
    return [
        recording if uses[recording] == 1 else f"{recording}-{channel}" for recording, channel in channels
    ]


def scored_turns(turns: Sequence[Turn]) -> list[Turn]:
    return [turn for turn in turns if not is_ignored(turn)]


def by_recording(channels: Channels) -> dict[str, list[Turn]]:
    """The scored speech of all of each recording's channels, in time order."""
    recordings: dict[str, list[Turn]] = defaultdict(list)
    for (recording, _), turns in channels.items():
        recordings[recording] += scored_turns(turns)
    return {name: sorted(turns, key=lambda turn: turn.start) for name, turns in recordings.items()}


def with_channel_names(channels: Channels, model: Collection[Channel]) -> Channels:
    """Name the channels as `model` does: A and B are 1 and 2, or 0 and 1 in a file that counts from 0."""
    ours, theirs = _channel_numbers(channels), _channel_numbers(model)
    names = {(channel[0], number): channel for channel, number in theirs.items()}
    renamed = {channel: names.get((channel[0], number), channel) for channel, number in ours.items()}
    if len(set(renamed.values())) < len(renamed) or all(channel in model for channel in channels):
        return channels
    return {renamed[channel]: turns for channel, turns in channels.items()}


def _channel_numbers(channels: Collection[Channel]) -> dict[Channel, int | str]:
    """Each channel's number from 0. A lone channel with a name such as `mono` is the first."""
    first = 0 if any(name == "0" for _, name in channels) else 1
    uses = Counter(recording for recording, _ in channels)
    numbers: dict[Channel, int | str] = {}
    for recording, name in channels:
        if re.fullmatch("[0-9]{1,4}", name):
            numbers[recording, name] = int(name) - first
        elif re.fullmatch("[a-z]", name):
            numbers[recording, name] = ord(name) - ord("a")
        else:
            numbers[recording, name] = 0 if uses[recording] == 1 else name
    return numbers


def words_by_segment(
    segments: list[Turn], words: list[Turn], overlap_only: bool
) -> Iterator[tuple[Turn, str]]:
    """Each scored segment of a channel with its hypothesis.

    A word goes to the first remaining segment that ends after its midpoint; the last segment takes the rest.
    """
    last = segments[-1]
    if overlap_only and words:
        segments = [each for each in segments if words[0].start < each.end and each.start < words[-1].end]
        first, final = (
            min((each.start for each in segments), default=0),
            max((each.end for each in segments), default=0),
        )
        words = [word for word in words if word.start <= final and first <= word.end]
    at = 0
    for segment in segments:
        begin = at
        while at < len(words) and (segment is last or (words[at].start + words[at].end) / 2 < segment.end):
            at += 1
        if not is_ignored(segment):
            yield segment, " ".join(word.text for word in words[begin:at])
