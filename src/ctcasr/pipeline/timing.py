"""From the frames on which a CTC model spells a word to the time in which the word is spoken."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ctcasr.audio.loudness import Loudness
from ctcasr.core.types import Word
from ctcasr.search.results import Span

# These constants are in seconds.
_REACH_BEFORE, _REACH_AFTER = 0.25, 0.35
"""Sound that is further than this from a word's labels is a breath or a noise."""
_SLACK = 0.06
"""A label may stray this far into a pause."""
_JOINED = 0.35
"""Two words whose labels are this close, with no pause between them, have no other sound between them."""
_LATENESS = 0.01
"""Labels come this late on average."""
_ONSET, _DECAY = 0.06, 0.08
"""Where noise hides the pause, a word's sound is taken to reach this far around its labels."""
_SHORTEST_WORD = 0.02


def timed_words(
    spans: Iterable[Span], frame_samples: int, rate: int, locate: Callable[[int, int], tuple[int, int]]
) -> list[Word]:
    """Words from spans of frames. `locate` maps a range of the model's input to samples of the recording.

    Counting in whole samples keeps the times of long recordings exact.
    """
    words: list[Word] = []
    for span in spans:
        if span.word in (",", "."):  # The search dropped a word but kept its mark, which is no word itself.
            if words and words[-1].word[-1].isalnum():
                words[-1] = replace(words[-1], word=words[-1].word + span.word)
            continue
        start, end = locate(span.start * frame_samples, span.end * frame_samples)
        words.append(Word(span.word, start / rate, end / rate, span.confidence, attached=span.attached))
    return words


def middle(word: Word) -> float:
    return (word.start + word.end) / 2


def widened(words: Sequence[Word], loudness: Loudness, earliest: float, latest: float) -> tuple[Word, ...]:
    """Give each word the sound beside its labels, up to a pause, since labels are only brief spikes.

    The result is in order, without overlaps, between `earliest` and `latest`, in whole milliseconds. A word
    that takes no time stays so.
    """
    spoken = [word for word in words if word.end > word.start]
    ends, starts = [-math.inf, *(word.end for word in spoken)], [*(word.start for word in spoken), math.inf]
    gaps = (_gap(end, start, loudness) for end, start in zip(ends, starts, strict=True))
    # A model may emit a label in the padding after a clip. Such a word must still fit inside the clip.
    latest_start = max(round(latest - _SHORTEST_WORD, 3), earliest)
    start = next(gaps)[1] if spoken else earliest
    earliest = min(max(round(start, 3), earliest), latest_start)
    result = []
    for word in words:
        first = last = earliest
        if word.end > word.start:
            end, following = next(gaps)
            first = min(max(min(round(start, 3), latest_start), earliest), latest)
            last = min(round(max(end, first + _SHORTEST_WORD), 3), latest)
            start, earliest = following, last
        result.append(replace(word, start=first, end=last))
    return tuple(result)


def _gap(end: float, start: float, loudness: Loudness) -> tuple[float, float]:
    """When one word stops and the next starts, given the `end` and the `start` of their labels."""
    if start - end <= _JOINED:
        return loudness.pause(end - _SLACK, start + _SLACK) or ((end + start) / 2 - _LATENESS,) * 2
    before = loudness.pause(end - _SLACK, end + _REACH_AFTER) if end > -math.inf else None
    after = loudness.pause(start - _REACH_BEFORE, start + _SLACK) if start < math.inf else None
    return before[0] if before else end + _DECAY, after[1] if after else start - _ONSET
