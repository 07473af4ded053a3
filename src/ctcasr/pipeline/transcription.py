"""Transcribing whole recordings: each chunk is searched alone, and the words are joined where chunks meet."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ctcasr.audio.chunks import Chunk
from ctcasr.core.types import AcousticModel, Transcript, Word
from ctcasr.pipeline.sources import AudioSource
from ctcasr.pipeline.timing import middle, timed_words, widened
from ctcasr.pipeline.workers import ChunkResults, Job
from ctcasr.search.results import Span
from ctcasr.text.normalize import plain_texts
from ctcasr.text.writing_systems import UNSPACED

_SAME_TIME, _SAME_TIME_WRITTEN = 0.15, 0.3
"""Two chunks place the same word within this many seconds. Models of written text have coarser frames."""
_TRAILING_PUNCTUATION = re.compile(r"[^\w%']*$")
_WITHOUT_SPACE = re.compile(f"{UNSPACED}|[、。？！「」]")


@dataclass(frozen=True)
class Recognition:
    """The words that a model found in some samples. Their positions count frames of `frame_samples`."""

    spans: Sequence[Span]
    frame_samples: int
    other_language: str | None = None
    """The samples' `Frames.language`."""


@dataclass(frozen=True)
class _ChunkWords:
    words: list[Word]
    overlap: tuple[float, ...]
    """Five evenly spaced times, from the start to the end of the audio shared with the chunk before."""
    next_start: float
    """The next chunk starts at this time or later."""
    other_language: str | None
    seconds: float


@dataclass(frozen=True)
class Transcription:
    """A transcript, and what tells whether its speech was understood."""

    transcript: Transcript
    other_language: str | None
    """The first `Frames.language` among its chunks."""
    sound_seconds: float
    """How much of the recording was not skipped as silence."""


def transcription_job(
    model: AcousticModel,
    recognise: Callable[[Chunk], Recognition],
    on_words: Callable[[Sequence[Word]], None] | None = None,
) -> Job[_ChunkWords, Transcription]:
    """`on_words` gets the words as soon as no later chunk can change their text."""
    sample_rate, written = model.sample_rate, model.alphabet.case == "mixed"

    def process(chunk: Chunk) -> _ChunkWords:
        found = recognise(chunk)
        overlap = [chunk.position(chunk.lead * n // 2) / sample_rate for n in range(5) if chunk.lead]
        next_start = chunk.position(len(chunk.samples) - 2 * chunk.tail) / sample_rate
        words = timed_words(found.spans, found.frame_samples, sample_rate, chunk.positions)
        return _ChunkWords(
            words, tuple(overlap), next_start, found.other_language, len(chunk.samples) / sample_rate
        )

    def join(source: AudioSource, chunks: ChunkResults[_ChunkWords]) -> Transcription:
        words: list[Word] = []
        reported, other_language, sound_seconds = 0, None, 0.0
        for chunk in chunks:
            other_language = other_language or chunk.other_language
            sound_seconds += chunk.seconds
            _append(words, chunk, reported, written)
            settled = bisect_left(words, chunk.next_start - _SAME_TIME_WRITTEN, reported, key=middle)
            if on_words and settled > reported:
                on_words(words[reported:settled])
            reported = settled
        if on_words and words[reported:]:
            on_words(words[reported:])
        timed = widened(words, chunks.loudness, 0.0, chunks.seconds)
        transcript = Transcript(source.utterance.id, timed, chunks.seconds, source.utterance.channel)
        return Transcription(transcript, other_language, sound_seconds)

    return Job(model, process, join, packs_chunks=written)


def _append(words: list[Word], chunk: _ChunkWords, settled: int, written: bool) -> None:
    """Add a chunk's words, so that those in the overlap appear once. The first `settled` words stay."""
    added = chunk.words
    if chunk.overlap:
        shared = bisect_left(words, chunk.overlap[0], settled, key=middle)
        left, right = words[shared:], [word for word in added if middle(word) < chunk.overlap[-1]]
        common = _common_word(left, right, chunk.overlap, written)
        kept, skipped = common or _common_gap(left, right, chunk.overlap)
        del words[shared + kept :]
        added = added[skipped:]
        if common:
            words += [_reconciled(left[kept], added[0]), *added[1:]]
            return
    if words and added and _WITHOUT_SPACE.match(words[-1].word[-1]) and _WITHOUT_SPACE.match(added[0].word):
        added = [replace(added[0], attached=True), *added[1:]]
    words += added


def _common_word(
    left: list[Word], right: list[Word], overlap: tuple[float, ...], written: bool
) -> tuple[int, int] | None:
    """The indices of the word that both chunks recognised, and that is nearest to the overlap's centre."""
    earliest, latest = (overlap[0], overlap[-1]) if written else (overlap[1], overlap[-2])
    matches = [
        (abs(middle(a) - overlap[2]), i, j)
        for i, a in enumerate(left)
        if earliest <= middle(a) <= latest
        for j, b in enumerate(right)
        if abs(middle(a) - middle(b)) < (_SAME_TIME_WRITTEN if written else _SAME_TIME)
        and _letters(a) == _letters(b)
    ]
    return min(matches)[1:] if matches else None


def _letters(word: Word) -> str:
    return re.sub(r"[^\w']", "", word.word).lower()


def _reconciled(left: Word, right: Word) -> Word:
    """One word from two chunks. The first heard what came before it, and so decides its capital letter.

    The second heard what came after it, and so decides the punctuation that follows.
    """
    punctuation = right.word.removeprefix(_TRAILING_PUNCTUATION.sub("", right.word))
    return replace(right, word=_TRAILING_PUNCTUATION.sub("", left.word) + punctuation, attached=left.attached)


def _common_gap(left: list[Word], right: list[Word], overlap: tuple[float, ...]) -> tuple[int, int]:
    """Change sides as far as possible from the middle of any word, so that none falls on both or neither."""
    first, last = overlap[1], overlap[-2]
    middles = sorted(time for time in map(middle, left + right) if first < time < last)
    cut = sum(max(pairwise([first, *middles, last]), key=lambda gap: gap[1] - gap[0])) / 2
    return bisect_left(left, cut, key=middle), bisect_left(right, cut, key=middle)


def as_plain(words: Sequence[Word]) -> tuple[Word, ...]:
    """The plain words. The parts of a word such as `X-ray` share its time by their lengths."""
    result = []
    for word, text in zip(words, plain_texts([word.word for word in words]), strict=True):
        parts, start, attached = text.split(), word.start, word.attached
        pace = (word.end - word.start) / max(sum(map(len, parts)), 1)
        for number, part in enumerate(parts, 1):
            end = word.end if number == len(parts) else round(start + pace * len(part), 3)
            result.append(replace(word, word=part, start=start, end=end, attached=attached))
            start, attached = end, False
    return tuple(result)
