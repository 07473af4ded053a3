"""Pinning the text to the audio where greedy decoding agrees with it, so that each search stays small."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Levenshtein

from ctcasr.alignment.plain_spelling import PlainSpelling
from ctcasr.text.writing_systems import UNSPACED

_UNIT = re.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})\S)+")
"""A word, or one character of a script that has no spaces."""
_SPACING = 20
_SHORT_RUN, _FAR = 3, 10
"""A short run of agreeing triples is chance if its offset is far from those of its neighbours."""


def anchors(words: Sequence[str], heard: Sequence[str], spelling: PlainSpelling) -> Iterator[tuple[int, int]]:
    """The indices of a word of the text and of the same word in `heard`, in order.

    Each is the middle of three words in a row that agree. They come at the ends of such runs, and at every
    twentieth word between.
    """
    numbers: dict[tuple[str, ...], int] = {}

    def triples(text: Sequence[str]) -> tuple[list[int], dict[int, int]]:
        """A number for each three units in a row, and the word that starts at each unit."""
        units: list[str] = []
        starts = {}
        for index, word in enumerate(text):
            starts[len(units)] = index
            parts = next(iter(spelling.readings(word)), (word,))
            units += parts if word.isascii() else _UNIT.findall(" ".join(parts))
        found = [numbers.setdefault(tuple(units[at : at + 3]), len(numbers)) for at in range(len(units) - 2)]
        return found, starts

    (written, word_at), (spoken, heard_at) = triples(words), triples(heard)
    runs = Levenshtein.opcodes(written, spoken, score_hint=64).as_matching_blocks()[:-1]
    for number, run in enumerate(runs):
        neighbours = runs[max(number - 1, 0) : number] + runs[number + 1 : number + 2]
        if run.size < _SHORT_RUN and all(abs(n.a - n.b - run.a + run.b) > _FAR for n in neighbours):
            continue
        pairs = [
            (word_at[run.a + step], heard_at[run.b + step])
            for step in range(1, run.size + 1)
            if run.a + step in word_at and run.b + step in heard_at
        ]
        yield from pairs[:-1:_SPACING] + pairs[-1:]
