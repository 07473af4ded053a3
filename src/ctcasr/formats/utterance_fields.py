"""What the records of a manifest or table say about an utterance: its file, times, channel and text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctcasr.core.errors import log
from ctcasr.core.types import Utterance
from ctcasr.formats.audio_files import header_info, listed_path
from ctcasr.formats.records import (
    CHANNEL_FIELDS,
    DURATION_FIELDS,
    END_FIELDS,
    FILE_FIELDS,
    START_FIELDS,
    Records,
    read_lines,
)

_MILLISECONDS = re.compile(r"(?:ms|(?<!ss)msec|milliseconds)$")
_TIME = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,6}):)?(\d{1,15}(?:[.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)?")
_LIKE_A_TIME = re.compile(r"start|begin|^end|^(?:from|to|in|out|length)(?:s|ms|time)?$")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_SAME_LENGTH = 0.05
"""Two lengths that differ by less than this many seconds are one length, rounded twice."""
_SAMPLE_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 96000)
_SIDES = {"a": 0, "b": 1, "left": 0, "right": 1}


def audio_paths(records: Records, folders: Sequence[Path]) -> list[Path]:
    names = records.column(FILE_FIELDS)
    for row, name in enumerate(names):
        if not name or "\0" in name:
            raise records.error(row, "no audio file. Name it in the field audio_filepath or path.")
    found = {name: listed_path(name or "", *folders) for name in set(names)}
    return [found[name] for name in names]


def record_texts(records: Records, names: Sequence[str], encoding: str) -> list[str | None]:
    """Each record's text, from the first of these fields or from the file that its `text_filepath` names."""
    texts = records.column(name for name in names if name != "textfilepath")
    for row, file in enumerate(records.column(["textfilepath"]) if "textfilepath" in records.names else ()):
        if file and texts[row] is None:
            path = listed_path(file, Path(str(records.source)).parent, Path())
            texts[row] = " ".join(" ".join(read_lines(path, encoding)).split())
    return texts


def time_spans(records: Records, paths: list[Path]) -> Iterator[tuple[float, float | None]]:
    """Each record's start and end in seconds. None is the end of the file."""
    _require_label_times(records, paths)
    uses = Counter(paths)
    start_name, duration_name = records.find(START_FIELDS) or "", records.find(DURATION_FIELDS) or ""
    # After an onset, the offset is where the sound ends.
    end_name = (
        records.find([*END_FIELDS, start_name.replace("onset", "offset") if "onset" in start_name else ""])
        or ""
    )
    starts, ends = _times(records, start_name, is_end=False), _times(records, end_name, is_end=True)
    durations = _times(records, duration_name, is_end=False)
    if not (any(ends) or any(durations)):
        _refuse_unknown_times(records, paths)
    elif not any(durations):
        _require_seconds(records, paths, ends, end_name)
    in_seconds = "" if _MILLISECONDS.search(duration_name) else duration_name
    for row, (path, start, end, duration) in enumerate(zip(paths, starts, ends, durations, strict=True)):
        left_empty = start is None and start_name in records.rows[row]
        if left_empty and (end or duration) and uses[path] > 1:
            raise records.error(row, "the start of this part of the file is empty. Fill it in.")
        if end and duration and (end - (start or 0)) / duration > 1000:
            start, end = _from_samples(start or 0, end, duration)
        if end is not None and end <= (start or 0):
            raise records.error(row, "the end is not after the start. Correct the times.")
        if end is None and duration:
            end = (start or 0) + duration
            if start is None and _is_rounded_length(records.rows[row].get(in_seconds), duration, path):
                end = None
        if start and end and uses[path] == 1 and "offset" not in records.names and _lasts(path, end - start):
            start, end = 0.0, None  # The clip is already cut, and the times are those of its source.
        yield start or 0.0, end


def _refuse_unknown_times(records: Records, paths: list[Path]) -> None:
    """A file that is listed several times may have its parts' times in fields with unknown names."""
    if len(set(paths)) == len(paths) or not (unknown := list(filter(_LIKE_A_TIME.search, records.names))):
        return
    known = {*START_FIELDS, *END_FIELDS, *DURATION_FIELDS}
    first_rows: dict[Path, int] = {}
    for row, path in enumerate(paths):
        first, fields = records.rows[first_rows.setdefault(path, row)], records.rows[row]
        for name in unknown:
            if (
                name not in known
                and fields.get(name) != first.get(name)
                and _TIME.fullmatch(fields.get(name) or "")
            ):
                raise records.error(
                    row,
                    f"{path.name} is listed again with another {name!r}. If these are parts of the file, "
                    "name their times start and end, in seconds. Otherwise rename that field.",
                )


def _require_seconds(records: Records, paths: list[Path], ends: list[float | None], name: str) -> None:
    """Milliseconds or samples that are taken for seconds lie far past the end of the file."""
    last, row = max((end or 0, row) for row, end in enumerate(ends))
    if (info := header_info(paths[row])) and 0 < 20 * info.seconds < last - 60:
        raise records.error(
            row,
            f"the {name} is {last:g} s, but {paths[row].name} lasts {info.seconds:.1f} s. "
            "Give seconds, or name the fields start_ms and end_ms.",
        )


def _times(records: Records, name: str, *, is_end: bool) -> list[float | None]:
    """Times such as `2.5`, `2,5` or `00:01:02.5`, in seconds. An end of -1 is none, as in Kaldi."""
    unit = 1000 if _MILLISECONDS.search(name) else 1
    texts = records.column([name])
    comma_may_group = unit > 1 or any("." in text for text in texts if text)
    times: list[float | None] = [None] * len(texts)
    for row, text in enumerate(texts):
        if not text or (is_end and text in ("-1", "-1.0")):
            continue
        if not (time := _TIME.fullmatch(text)):
            raise records.error(
                row, f"the {name} {text[:40]!r} is not a time like 2.5. Correct it, or rename the field."
            )
        if comma_may_group and _THOUSANDS.fullmatch(text):
            raise records.error(
                row, f"the comma in {text} is ambiguous. Write a decimal point, or no separator."
            )
        seconds = float(time[3].replace(",", ".") + (time[4] or ""))
        times[row] = (3600 * int(time[1] or 0) + 60 * int(time[2] or 0) + seconds) / unit
    return times


def _from_samples(start: float, end: float, duration: float) -> tuple[float, float]:
    """SpeechBrain counts `start` and `stop` in samples, beside a duration in seconds."""
    rate = min(_SAMPLE_RATES, key=lambda rate: abs((end - start) / rate - duration))
    return start / rate, end / rate


def _lasts(path: Path, seconds: float) -> bool:
    return bool((info := header_info(path)) and abs(info.seconds - seconds) < _SAME_LENGTH)


def _is_rounded_length(text: str | None, duration: float, path: Path) -> bool:
    """Whether a duration such as `3` is the file's length, rounded so coarsely that it could cut a word."""
    decimals = len((text or "").replace(",", ".").partition(".")[2])
    return (
        bool(text)
        and decimals < 2
        and bool((info := header_info(path)) and info.seconds - duration < 10**-decimals)
    )


def channels(records: Records) -> list[int | None]:
    """Each record's channel, from 0. A field that is only called `channel` may count from 1, or mean more."""
    name = records.find(CHANNEL_FIELDS) or ""
    # pandas writes the whole numbers of a column with gaps as 1.0.
    values = [(value or "").lower().removesuffix(".0") for value in records.column([name])]
    wrong = [
        row
        for row, value in enumerate(values)
        if value and value not in _SIDES and not re.fullmatch("[0-9]{1,4}", value)
    ]
    if wrong and name == "audiochannel":
        raise records.error(wrong[0], "audio_channel must be a whole number from 0 up, A or B.")
    numbers = {int(value) for value in values if value.isdecimal() and not wrong}
    first = 1 if name == "channel" and numbers == {1, 2} else 0
    if name == "channel" and numbers and not first and 0 not in numbers:
        log.warning(
            "%s: the field 'channel' could count from 0 or 1, so the channels are mixed. To pick one, "
            "name the field audio_channel and count from 0.",
            records.source,
        )
    elif not wrong:
        return [int(value) - first if value.isdecimal() else _SIDES.get(value) for value in values]
    return [None] * len(values)


def labels_without_times(records: Records, paths: list[Path]) -> list[int]:
    """The rows that are a teacher's labels without an `offset`, and not shown to be of a whole file."""
    return [
        row
        for row, fields in enumerate(records.rows)
        if "labelledby" in fields and "stamp" in fields and "offset" not in fields
        if fields["stamp"] != label_stamp(Utterance("", paths[row]))
    ]


def _require_label_times(records: Records, paths: list[Path]) -> None:
    """Such labels may be those of segments, which only their stamps stand for."""
    if not (unproven := labels_without_times(records, paths)):
        return
    uses = Counter((path, fields.get("labelledby")) for path, fields in zip(paths, records.rows, strict=True))
    remedy = "Run the same 'ctcasr train' command again, which adds the times."
    for row in unproven:
        if uses[paths[row], records.rows[row]["labelledby"]] > 1:
            raise records.error(
                row, f"this labels a part of {paths[row].name}, but does not say which. {remedy}"
            )
    if unproven:
        log.warning(
            "%s: %d label(s) are for parts of their recordings, or the recordings were changed or copied. %s",
            *(records.source, len(unproven), remedy),
        )


def label_stamp(part: Utterance) -> str | None:
    """The stamp that a label without times has if it is for this part of a file."""
    try:
        status = part.audio.stat()
    except OSError:
        return None
    from ctcasr.core.hashing import digest  # Most runs need no hash, and start sooner without it.

    place = str(part.audio.resolve()), part.start, part.end, part.channel
    return digest(place, status.st_size, status.st_mtime_ns)
