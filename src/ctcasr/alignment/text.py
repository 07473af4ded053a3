"""The text to align as words without times, with the line and paragraph breaks that its author meant."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from ctcasr.alignment.plain_spelling import SPOKEN_SIGN
from ctcasr.core.types import Word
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
