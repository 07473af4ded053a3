"""The text to align, from prose or subtitles, as words without times and with its line breaks."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from statistics import median

from ctcasr.alignment.plain_spelling import SPOKEN_SIGN
from ctcasr.core.types import Alignment, Word
from ctcasr.formats.subtitle_reader import Cue
from ctcasr.formats.subtitles import SHORTEST_CUE
from ctcasr.text.sentences import ends_clause, ends_sentence
from ctcasr.text.writing_systems import IDEOGRAPH

_PHRASE_BREAK = re.compile(
    rf"(?<=[、。，！？；：」』）])(?=[\w「『（])|(?<=[ぁ-ゖ])(?![ぁ-ゖー])(?={IDEOGRAPH})"
)
"""Chinese and Japanese are split after punctuation, and where a Japanese word's ending in hiragana stops."""
_LONGEST_PHRASE = re.compile(rf"{IDEOGRAPH}{{8}}(?={IDEOGRAPH}{{2}})")
_NARROW_PAGE, _WIDEST_PAGE = 48, 130


def text_words(text: str) -> list[Word]:
    """The words of a text. A line without any word, such as a row of stars, only ends a paragraph."""
    lines = [line.rstrip() if _is_spoken(line) else "" for line in text.splitlines()]
    wrapped = _wrapped_lines([unicodedata.normalize("NFC", line) for line in lines])
    words: list[Word] = []
    held: list[str] = []
    for number, (line, following) in enumerate(pairwise([*lines, ""])):
        held.append(line)
        if line and number not in wrapped:
            words += line_words(" ".join(held))
            words[-1] = replace(words[-1], break_after="line" if following else "paragraph")
            held = []
    return [*words[:-1], *(replace(last, break_after=None) for last in words[-1:])]


def line_words(line: str) -> list[Word]:
    """Split at white space. Punctuation that stands alone is not spoken, and joins a neighbour."""
    tokens: list[str] = []
    opening = ""
    for token in line.split():
        if _is_spoken(token):
            tokens.append(opening + token)
            opening = ""
        elif tokens and not opening and unicodedata.category(token[0]) not in ("Ps", "Pi"):
            tokens[-1] += f" {token}"
        else:
            opening += f"{token} "
    if tokens and opening:
        tokens[-1] += f" {opening.rstrip()}"
    return [
        Word(phrase, math.nan, math.nan, 0.0, attached=index > 0)
        for token in tokens
        for index, phrase in enumerate(_phrases(token))
    ]


def sentence_ends(words: Sequence[Word]) -> list[bool]:
    """For each word, whether a sentence or a line ends with it."""
    following = [word.word.title() for word in words[1:]]
    return [
        after is None or bool(word.break_after) or ends_sentence(word.word, after)
        for word, after in zip(words, [*following, None], strict=True)
    ]


def _is_spoken(text: str) -> bool:
    return any(map(str.isalnum, text)) or bool(SPOKEN_SIGN.search(text))


def _phrases(token: str) -> Iterator[str]:
    if token.isascii():
        yield token
        return
    for phrase in _PHRASE_BREAK.split(token):
        yield from _LONGEST_PHRASE.sub(r"\g<0>\n", phrase).split("\n")


def _wrapped_lines(lines: Sequence[str]) -> set[int]:
    """The numbers of the lines that end only because the page does.

    Hard-wrapped prose has many lines that end in mid-phrase, and on most of those the next word would not
    have fitted. Verse and subtitle scripts break at phrases, or at lengths that vary.
    """
    inner = {n: (line, after.split()[0]) for n, (line, after) in enumerate(pairwise(lines)) if line and after}
    mid_phrase = [
        number
        for number, (line, word) in inner.items()
        if not (ends_clause(line) or ends_sentence(line.split()[-1], word))
        and (not word[0].isupper() or line.isupper())
    ]
    if not mid_phrase:
        return set()
    lengths = [len(lines[number]) for number in mid_phrase]
    usual = median(lengths)
    # A narrow page is like a subtitle, so there the wrapping must be exact.
    width, longest = (
        (max(lengths), _NARROW_PAGE * 1.25) if usual < _NARROW_PAGE else (0.95 * usual, 1.25 * usual)
    )
    full = {
        number
        for number, (line, word) in inner.items()
        if len(line) + 1 + len(word) > width and len(line) <= min(longest, _WIDEST_PAGE)
    }
    evidence = len(full.intersection(mid_phrase))
    needed = max(0.9 * len(mid_phrase), 2) if usual < _NARROW_PAGE else 0.7 * len(mid_phrase)
    return full if evidence >= max(needed, len(inner) / 4) and usual >= _NARROW_PAGE / 2 else set()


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
