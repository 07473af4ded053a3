"""The layout of subtitles: words grouped into cues and lines that can be read while they are spoken."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise
from operator import add

import numpy as np

from ctcasr.core.types import Alignment, Transcript, Word, join_words, split_segments
from ctcasr.formats.subtitle_reader import Cue
from ctcasr.text.sentences import ends_clause, ends_sentence

LINE_LENGTH = 42
"""In columns, of which a Chinese or Japanese character takes two."""
LONGEST_CUE = 7.0
SHORTEST_CUE = 1.0
_LONGEST_PAUSE = 1.0
_CLEAR_PAUSE = 0.3
_MOST_UNHEARD_WORDS = 3
"""A sentence keeps this many words in a row that alignment did not hear. A longer run was not spoken."""

# The cost of a break after a word, by the kind of place.
_AT_A_SENTENCE_END = -1.7
_IN_A_CLAUSE = 2.0
_AFTER_A_LEADING_WORD = 3.0
_AFTER_A_TITLE = 100.0
# The costs of a cue, apart from its unused room.
_ANY_CUE = 0.5
_TOO_BRIEF = 2.0
_PART_OF_A_SECOND_SENTENCE = 2.5

_LEADING_WORDS = frozenset(
    "a an the my your our their of to in at for with from by and or but if i mister missus".split()  # noqa: SIM905
)
"""English words that belong with the next one."""
_CONJUNCTIONS = frozenset("and or but because which who when where while if that".split())  # noqa: SIM905
_PRONOUN_I = re.compile(r"i(['’](m|d|ll|ve))?\W*")


@dataclass(frozen=True)
class AlignedSubtitles(Alignment):
    """The alignment of a text that came as subtitles, whose cues are written again with their new times."""

    cues: tuple[Cue, ...] = ()
    markup_format: str | None = None
    """The format, `srt` or `vtt`, that each cue's `markup` is written in."""


def make_cues(transcript: Transcript, *, names_in_text: bool = False) -> Sequence[Cue]:
    """Cues of one speaker and at most two lines, by start. They overlap only where two speakers do.

    With `names_in_text`, a cue's first line leaves room for `Name: `.
    """
    if isinstance(transcript, AlignedSubtitles):
        return transcript.cues
    words = _in_sentence_case(_spoken(transcript), transcript.language)
    cues: list[Cue] = []
    for speaker, turn in groupby(words, lambda word: word.speaker):
        indent = min(_width(f"{speaker}: "), LINE_LENGTH // 2) if speaker and names_in_text else 0
        cues += _CueBreaker(list(turn), indent).cues()
    cues.sort(key=lambda cue: cue.start)
    limits = [cue.start for cue in cues[1:]] + [transcript.duration]
    lingering = [
        replace(cue, end=max(cue.end, min(cue.start + SHORTEST_CUE, limit)))
        for cue, limit in zip(cues, limits, strict=False)
    ]
    return [cue for cue in lingering if cue.end > cue.start]


def _spoken(transcript: Transcript) -> list[Word]:
    """Leave out the sentences and the long runs of words that alignment found no sound for."""
    if not any(word.flag for word in transcript.words):
        return list(transcript.words)
    words: list[Word] = []
    for segment in transcript.segments:
        for unheard, group in groupby(segment.words, lambda word: bool(word.flag) and word.end <= word.start):
            run = list(group)
            if not unheard or (len(run) <= _MOST_UNHEARD_WORDS and len(run) < len(segment.words)):
                words += run
            elif words:
                words[-1] = replace(words[-1], break_after="line")
    return words


def _in_sentence_case(words: list[Word], language: str | None) -> list[Word]:
    """Give capitals to text that is all in one case. Mixed case, or capitals with punctuation, are meant."""
    text = join_words(words)
    plain = text.islower() or (text.isupper() and not any(ends_sentence(word.word) for word in words))
    if not plain or 2 * sum(map(str.islower, text.lower())) <= sum(map(str.isalpha, text)):
        return words
    result = []
    for segment in split_segments(words):
        for index, word in enumerate(segment.words):
            written = word.word.lower()
            if not index or (language in (None, "en") and _PRONOUN_I.fullmatch(written)):
                written = re.sub(r"\w", lambda letter: letter[0].title(), written, count=1)
            result.append(word if written == word.word else replace(word, word=written))
    return result


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(sign) else 2 if unicodedata.east_asian_width(sign) in "WF" else 1
        for sign in text
    )


class _CueBreaker:
    """The cheapest division of one speaker's words into cues, found by dynamic programming.

    Places lie between words: place `n` is before word `n`, and a cue runs from one place to a later one.
    """

    def __init__(self, words: list[Word], indent: int) -> None:
        self._words, self._indent = words, indent
        self._columns = [0, *accumulate(_width(word.word) + (not word.attached) for word in words)]
        self._sentence_ends = {0, *accumulate(len(segment.words) for segment in split_segments(words))}
        self._break_costs = [0.0, *map(self._break_cost, range(1, len(words))), 0.0]

    def cues(self) -> Iterator[Cue]:
        earliest = list(self._earliest_starts())
        best, starts = [0.0], [0]  # For each place: the least cost up to it, and where its last cue starts.
        for end, (low, costs) in enumerate(zip(earliest, self._cue_costs(earliest), strict=True), 1):
            totals = list(map(add, best[low:], costs[end - low - 1 :: -1].tolist(), strict=True))
            best.append((least := min(totals)) + self._break_costs[end])
            starts.append(low + totals.index(least))
        places = [len(self._words)]
        while places[-1]:
            places.append(starts[places[-1]])
        for start, end in pairwise(reversed(places)):
            first, last = self._words[start], self._words[end - 1]
            lines = self._lines(start, end)
            yield Cue(first.start, min(last.end, first.start + LONGEST_CUE), lines, first.speaker)

    def _break_cost(self, place: int) -> float:
        before, after = self._words[place - 1], self._words[place]
        if _is_title(before.word, after.word):
            return _AFTER_A_TITLE
        if place in self._sentence_ends:
            return _AT_A_SENTENCE_END
        if ends_clause(before.word):
            return 0.0
        cost = _AFTER_A_LEADING_WORD if before.word.lower() in _LEADING_WORDS else _IN_A_CLAUSE
        pause = math.sqrt(min(max(after.start - before.end, 0) / _CLEAR_PAUSE, 1))
        return cost - _IN_A_CLAUSE * max(0.7 * pause, 0.4 * (after.word.lower() in _CONJUNCTIONS))

    def _must_break(self, place: int) -> bool:
        before, after = self._words[place - 1], self._words[place]
        long_pause = after.start - before.end >= _LONGEST_PAUSE
        return bool(before.break_after) or (long_pause and self._break_costs[place] < _AFTER_A_TITLE)

    def _length(self, start: int, end: int) -> int:
        return self._columns[end] - self._columns[start] - (not self._words[start].attached)

    def _earliest_starts(self) -> Iterator[int]:
        """For each place after the first, the start of the longest cue that ends there."""
        words, start, second_line = self._words, 0, 0
        for end in range(1, len(words) + 1):
            if end > 1 and self._must_break(end - 1):
                start = second_line = end - 1
            while second_line < end and (
                self._length(second_line, end) > LINE_LENGTH
                or self._break_costs[second_line] >= _AFTER_A_TITLE
            ):
                second_line += 1
            while start < end - 1 and (
                self._indent + self._length(start, second_line) > LINE_LENGTH
                or words[end - 1].end - words[start].start > LONGEST_CUE
            ):
                start += 1
            yield start

    def _cue_costs(self, earliest: list[int]) -> np.ndarray:
        """A row for each place after the first: the costs of the cues of 1, 2, ... words that end there."""
        ends = np.arange(1, len(self._words) + 1)[:, None]
        starts = np.maximum(ends - 1 - np.arange(np.max(ends[:, 0] - earliest)), 0)
        columns = np.array(self._columns)
        spaced = np.array([not word.attached for word in self._words])
        times = np.array([*(word.start for word in self._words), math.inf])
        at_a_sentence_end = np.isin(np.arange(len(columns)), list(self._sentence_ends))
        sentences = np.cumsum(at_a_sentence_end)
        lengths = columns[ends] - columns[starts] - spaced[starts]
        costs = _ANY_CUE + (1 - np.minimum(lengths / (2 * LINE_LENGTH), 1)) ** 2
        costs += _TOO_BRIEF * np.maximum(1 - (times[ends] - times[starts]) / SHORTEST_CUE, 0)
        is_whole = at_a_sentence_end[starts] & at_a_sentence_end[ends]
        return costs + _PART_OF_A_SECOND_SENTENCE * ((sentences[ends - 1] > sentences[starts]) & ~is_whole)

    def _lines(self, start: int, end: int) -> tuple[str, ...]:
        """One line if the words fit, else two that are of like length and part at a good place."""

        def cost(place: int) -> tuple[bool, float]:
            first, second = self._indent + self._length(start, place), self._length(place, end)
            unevenness = 4 * ((first - second) / LINE_LENGTH) ** 2
            return max(first, second) > LINE_LENGTH, unevenness + self._break_costs[place]

        places = [start, end]
        if end - start > 1 and self._indent + self._length(start, end) > LINE_LENGTH:
            places.insert(1, min(range(start + 1, end), key=cost))
        return tuple(" ".join(join_words(self._words[a:b]).splitlines()) for a, b in pairwise(places))


def _is_title(word: str, following: str) -> bool:
    """Whether a word is a title or an initial that belongs with the next, as in `Mr. J. Lee` or `Dr Lee`."""
    if word.lower() in ("mr", "mrs", "ms", "dr"):
        return True
    # The next word is given a capital, since lower case after a full stop says nothing in uncased text.
    return word.endswith(".") and not word.endswith("..") and not ends_sentence(word, following.title())
