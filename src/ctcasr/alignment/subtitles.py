"""Subtitles as the text to align: the same cues, with new times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise

from ctcasr.alignment.text import line_words
from ctcasr.core.types import Alignment, Word
from ctcasr.formats.subtitle_reader import Cue
from ctcasr.formats.subtitles import SHORTEST_CUE


def cue_words(cue: Cue) -> list[Word]:
    """A cue's words, without times. The last one ends a line."""
    words = [word for line in cue.lines for word in line_words(line)]
    return [*words[:-1], *(replace(last, break_after="line") for last in words[-1:])]


def retime(cues: Sequence[Cue], alignment: Alignment) -> tuple[Cue, ...]:
    """Move each cue to its words in the alignment of all `cue_words`.

    Cues that are not heard, such as `[door slams]` or a song, move with their neighbours. They are left out
    only where the recording has no room for them.
    """
    bounds = pairwise(accumulate((len(cue_words(cue)) for cue in cues), initial=0))
    moved: list[Cue | None] = []
    for cue, (first, last) in zip(cues, bounds, strict=True):
        spoken = [word for word in alignment.words[first:last] if word.end > word.start]
        moved.append(replace(cue, start=spoken[0].start, end=spoken[-1].end) if spoken else None)
    result: list[Cue] = []
    for heard, group in groupby(range(len(cues)), lambda index: moved[index] is not None):
        run = list(group)
        if heard:
            result += filter(None, moved[run[0] : run[-1] + 1])
        else:
            result += _between_neighbours(cues, moved, run[0], run[-1] + 1, alignment.duration)
    limits = [cue.start for cue in result[1:]] + [alignment.duration]
    return tuple(
        replace(cue, end=max(cue.end, min(cue.start + SHORTEST_CUE, limit)))
        for cue, limit in zip(result, limits, strict=False)
    )


def _between_neighbours(
    cues: Sequence[Cue], moved: Sequence[Cue | None], first: int, last: int, duration: float
) -> Iterator[Cue]:
    """Shift `cues[first:last]` as far as the cue before them, or else after them, has moved."""
    before, after = moved[first - 1] if first else None, moved[last] if last < len(cues) else None
    if before:
        shift = before.start - cues[first - 1].start
    elif after:
        shift = after.start - cues[last].start
    else:
        return
    earliest, latest = before.end if before else 0.0, after.start if after else duration
    for cue in cues[first:last]:
        start, end = max(cue.start + shift, earliest), min(cue.end + shift, latest)
        if end - start > max(cue.end - cue.start, 0) / 2:
            yield replace(cue, start=round(start, 3), end=round(end, 3))
            earliest = end
