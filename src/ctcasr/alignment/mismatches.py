"""Settling the words that the search did not clearly find, and reporting where text and audio differ.

A word without a flag is clear. A word whose times are NaN has no place yet.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import ratio

from ctcasr.alignment.plain_spelling import SPOKEN_SIGN, PlainSpelling, plain_parts
from ctcasr.alignment.text import sentence_ends
from ctcasr.core.types import Mismatch, Word, join_words
from ctcasr.pipeline.timing import middle

_FEW_WORDS = 3
"""This many sure words in a row are no chance, and this many unclear ones may be merely misheard."""
_SURE = 0.6
"""Over minutes of other speech, a word can reach a lower confidence than this by chance."""
_LEAST_LIKENESS, _CLOSE = 50, 80
"""The letters of unrelated texts agree by about 40 percent, and those of misheard speech by more."""
_LONGEST_NUMBER = 30  # words
_FEWEST_WRONG_WORDS = 2


class _Run(NamedTuple):
    """The words `first:last`, the time between their neighbours, and the words that were heard in it."""

    first: int
    last: int
    start: float
    end: float
    speech: Sequence[Word]


def settle(words: list[Word], heard: Sequence[Word], spelling: PlainSpelling) -> list[Word]:
    """Give every word times. One that was not spoken takes no time."""
    for run in _runs(words, [word.flag is None for word in words], heard):
        if 0 < run.last - run.first <= _LONGEST_NUMBER:
            words[run.first : run.last] = _matched_with_numbers(
                words[run.first : run.last], run.speech, spelling
            )
    ends = sentence_ends(words)
    for first, last in _unsupported_sentences(words, ends, heard):
        if _is_chance(words[first:last], heard):
            words[first:last] = map(_without_place, words[first:last])
    for run in _runs(words, [not math.isnan(word.start) for word in words], heard):
        if run.first < run.last:
            words[run.first : run.last] = _estimated(
                words[run.first : run.last], run, _spoken_part(run, words, ends)
            )
    return words


def _runs(words: Sequence[Word], fixed: Sequence[bool], heard: Sequence[Word]) -> Iterator[_Run]:
    """What lies before each fixed word, and after the last."""
    indices = [index for index, is_fixed in enumerate(fixed) if is_fixed]
    for before, after in pairwise([-1, *indices, len(words)]):
        start = words[before].end if before >= 0 else 0.0
        end = words[after].start if after < len(words) else math.inf
        yield _Run(before + 1, after, start, end, _between(heard, start, end))


def _between(heard: Sequence[Word], start: float, end: float) -> Sequence[Word]:
    return heard[bisect_left(heard, start, key=middle) : bisect_left(heard, end, key=middle)]


def _without_place(word: Word) -> Word:
    return replace(word, start=math.nan, end=math.nan, confidence=0.0, flag=word.flag or "mismatch")


def _shares(start: float, end: float, lengths: Sequence[int]) -> Iterator[tuple[float, float]]:
    pace = (end - start) / max(sum(lengths), 1)
    return pairwise(start + mark * pace for mark in accumulate(lengths, initial=0))


def _matched_with_numbers(words: list[Word], speech: Sequence[Word], spelling: PlainSpelling) -> list[Word]:
    """Place words such as `twelve dollars` or `mister`, for which the model wrote `$12` or `Mr.`."""
    if not any(len(spelling.readings(word.word)) > 1 for word in speech):
        return words
    written = [next(iter(spelling.readings(word.word)), (word.word,)) for word in words]
    parts = [part for reading in written for part in reading]
    said: list[Word] = []
    for word in speech:
        reading = spelling.best_reading(word.word, " ".join(parts))
        shares = _shares(word.start, word.end, [len(part) for part in reading])
        said += [Word(part, *times, word.confidence) for part, times in zip(reading, shares, strict=True)]
    blocks = Levenshtein.opcodes(parts, [word.word for word in said]).as_matching_blocks()
    matches = {block.a + step: said[block.b + step] for block in blocks for step in range(block.size)}
    if not matches:
        return words
    result = []
    for word, (first, last) in zip(words, pairwise(accumulate(map(len, written), initial=0)), strict=True):
        if all(index in matches for index in range(first, last)):
            head, tail = matches[first], matches[last - 1]
            result.append(
                replace(word, start=head.start, end=tail.end, confidence=head.confidence, flag=None)
            )
        else:
            result.append(_without_place(word))
    return result


def _unsupported_sentences(
    words: Sequence[Word], ends: Sequence[bool], heard: Sequence[Word]
) -> Iterator[tuple[int, int]]:
    """The sentences, or long parts of sentences, that are not beside a run of sure words heard in a row."""
    sentences = list(accumulate(ends[:-1], initial=0))
    supported = [False] * len(words)
    for first in range(len(words) - _FEW_WORDS + 1):
        run = words[first : (last := first + _FEW_WORDS)]
        if all(word.confidence >= _SURE for word in run) and _likeness(run, _speech_of(run, heard)) >= _CLOSE:
            for index in range(max(first - _FEW_WORDS, 0), min(last + _FEW_WORDS, len(words))):
                supported[index] |= sentences[first] <= sentences[index] <= sentences[last - 1]
    for (is_supported, _), group in groupby(range(len(words)), lambda at: (supported[at], sentences[at])):
        indices = list(group)
        first, last = indices[0], indices[-1] + 1
        is_whole = ends[last - 1] and (first == 0 or ends[first - 1])
        if not is_supported and (is_whole or last - first > _FEW_WORDS):
            yield first, last


def _is_chance(words: Sequence[Word], heard: Sequence[Word]) -> bool:
    """Whether the search only picked sounds from other speech. A long sentence may be spoken in part."""
    placed = [index for index, word in enumerate(words) if not math.isnan(word.start)]
    if not placed:
        return False
    inner = words[placed[0] : placed[-1] + 1]
    return not _are_alike(inner if len(placed) > _FEW_WORDS else words, _speech_of(inner, heard))


def _speech_of(words: Sequence[Word], heard: Sequence[Word]) -> Sequence[Word]:
    return _between(heard, words[0].start, words[-1].end)


def _fits(words: Sequence[Word], speech: Sequence[Word]) -> bool:
    """Whether the words and the speech are of roughly the same length."""
    shorter, longer = sorted(sum(map(_spoken_length, side)) for side in (words, speech))
    return shorter > 0 and longer <= 3 * shorter + 10


def _are_alike(words: Sequence[Word], speech: Sequence[Word]) -> bool:
    """Whether the speech can be these words: most are sure or cannot be judged, or the letters agree."""
    if not _fits(words, speech):
        return False
    unsure = [word for word in words if word.flag != "estimated" and word.confidence < _SURE]
    if 2 * sum(map(_spoken_length, unsure)) < sum(map(_spoken_length, words)):
        return True
    return _likeness(words, speech) >= _LEAST_LIKENESS


def _likeness(words: Sequence[Word], speech: Sequence[Word]) -> float:
    return ratio(
        *("".join([part for word in side for part in plain_parts(word.word)]) for side in (words, speech))
    )


def _spoken_part(run: _Run, words: Sequence[Word], ends: Sequence[bool]) -> range:
    """Which words of a run without a place can be the speech that was heard there.

    They are all of them, or only the first or last sentence if that is more like the speech. Of a run that is
    too long for the speech, only the rest of a neighbour's sentence can be meant.
    """

    def can_be_spoken(choice: range) -> bool:
        part = words[choice.start : choice.stop]
        return (_fits if len(part) <= _FEW_WORDS else _are_alike)(part, run.speech)

    whole = range(run.first, run.last)
    choices = [whole] if can_be_spoken(whole) else []
    if breaks := [place for place in whole[1:] if ends[place - 1]]:
        is_short = bool(choices)
        if is_short or (run.first > 0 and not ends[run.first - 1]):
            choices += filter(can_be_spoken, [range(run.first, breaks[0])])
        if is_short or not ends[run.last - 1]:
            choices += filter(can_be_spoken, [range(breaks[-1], run.last)])
    return max(
        choices, key=lambda part: _likeness(words[part.start : part.stop], run.speech), default=range(0)
    )


def _estimated(words: list[Word], run: _Run, spoken: range) -> Iterator[Word]:
    """The `spoken` words of a run share its speech by their length, and the others take no time."""
    if spoken:
        start, end = max(run.start, run.speech[0].start), min(run.end, run.speech[-1].end)
    else:
        start = end = run.end if run.first == 0 and run.end < math.inf else run.start
    lengths = [_spoken_length(word) * (index in spoken) for index, word in enumerate(words, run.first)]
    for word, (first, last) in zip(words, _shares(start, end, lengths), strict=True):
        yield replace(word, start=first, end=last)


def _spoken_length(word: Word) -> int:
    """A digit or a sign takes about as long to say as five letters."""
    return len(word.word) + 4 * len(SPOKEN_SIGN.findall(word.word))


def near_their_sentences(words: Sequence[Word]) -> tuple[Word, ...]:
    """Move each word that takes no time up to the next word of its sentence, across any pause."""
    result = list(words)
    for index, ends in reversed(list(enumerate(sentence_ends(words)))):
        if not ends and words[index].end <= words[index].start:
            result[index] = replace(words[index], start=result[index + 1].start, end=result[index + 1].start)
    return tuple(result)


def find_mismatches(words: Sequence[Word], heard: Sequence[Word]) -> Iterator[Mismatch]:
    """The stretches with two or more words that are written but not heard, or heard but not written."""
    for run in _runs(words, [word.flag is None for word in words], heard):
        text = words[run.first : run.last]
        wrong = sum(word.flag == "mismatch" for word in text)
        explained = sum(_spoken_length(word) // 2 for word in text if word.flag == "estimated")
        if max(wrong, len(run.speech) - explained) >= _FEWEST_WRONG_WORDS:
            both = [*text, *run.speech]
            start, end = min(word.start for word in both), max(word.end for word in both)
            yield Mismatch(round(start, 3), round(end, 3), join_words(text), join_words(run.speech))
