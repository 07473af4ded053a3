"""Transcribing whole recordings: each piece is searched on its own, and the words are joined at the seams."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ctcasr.audio.chunks import Chunk
from ctcasr.core.types import AcousticModel, Transcript, Word
from ctcasr.pipeline.sources import Source
from ctcasr.pipeline.timing import middle, timed_words, widened
from ctcasr.pipeline.workers import Job, Parts
from ctcasr.search.results import Hypothesis

_SAME_TIME = 0.15


@dataclass(frozen=True)
class Heard:
    """The words of a piece, which shares the time from `seam - reach` to `seam + reach` with the last."""

    words: list[Word]
    seam: float
    reach: float


def transcription(model: AcousticModel, decode: Callable[[np.ndarray], Hypothesis]) -> Job[Heard, Transcript]:
    rate = model.sample_rate

    def process(piece: Chunk) -> Heard:
        spans = decode(model.log_probs(piece.samples)).words
        return Heard(
            timed_words(spans, model, piece.start), (piece.start + piece.lead) / rate, piece.lead / rate
        )

    def join(source: Source, parts: Parts[Heard]) -> Transcript:
        words: list[Word] = []
        for part in parts:
            _append(words, part)
        utterance, seconds = source.utterance, parts.seconds
        return Transcript(
            utterance.id, widened(words, parts.loudness, 0.0, seconds), seconds, utterance.channel
        )

    return Job(rate, process, join)


def _append(words: list[Word], part: Heard) -> None:
    """Add a piece's words, so that those which both sides heard appear once."""
    if not part.reach:
        words += part.words
        return
    shared = bisect_left(words, part.seam - part.reach, key=middle)
    left, right = words[shared:], [word for word in part.words if middle(word) < part.seam + part.reach]
    kept, skipped = _common_word(left, right, part) or _common_gap(left, right, part)
    words[shared + kept :] = part.words[skipped:]


def _common_word(left: list[Word], right: list[Word], part: Heard) -> tuple[int, int] | None:
    """Change sides at the word nearest to the seam that both heard alike."""
    matches = [
        (abs(middle(a) - part.seam), i, j)
        for i, a in enumerate(left)
        for j, b in enumerate(right)
        if a.word == b.word and abs(middle(a) - middle(b)) < _SAME_TIME
    ]
    if not matches or min(matches)[0] > part.reach / 2:
        return None
    return min(matches)[1:]


def _common_gap(left: list[Word], right: list[Word], part: Heard) -> tuple[int, int]:
    """Change sides as far as possible from the middle of any word, so that none falls on both or neither."""
    first, last = part.seam - part.reach / 2, part.seam + part.reach / 2
    middles = sorted(time for time in map(middle, left + right) if first < time < last)
    cut = sum(max(pairwise([first, *middles, last]), key=lambda gap: gap[1] - gap[0])) / 2
    return bisect_left(left, cut, key=middle), bisect_left(right, cut, key=middle)
