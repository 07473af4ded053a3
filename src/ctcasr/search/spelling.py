"""How the search reads written text, and what a word's spelling costs if the LM lacks the word.

The LM, the lexicon and the hotwords see words in lower case and without the punctuation around them.
`find_words` applies that rule to a string, and `word_scores.add_label` applies it a character at a time.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from ctcasr.text.writing_systems import IDEOGRAPH as _IDEOGRAPH

# The kinds of character.
LETTER = 0
BREAK = 1  # A space, or punctuation that parts words.
JOINER = 2  # An apostrophe or the like, which is part of a word only between two of its characters.
FIGURE = 3  # A digit, or a sign that is read aloud, such as $ or %.
DECIMAL_MARK = 4  # Part of a word only between two figures, as in 3.5 and 10:30.
IDEOGRAPH = 5  # A Chinese character or kana, which counts as a word.
BYTE = 6  # Part of a character's UTF-8.

JOINERS = "'·׳״"
_WORD_KINDS = re.compile(
    f"{IDEOGRAPH}|[{LETTER}{FIGURE}](?:{JOINER}?[{LETTER}{FIGURE}]|(?<={FIGURE}){DECIMAL_MARK}{FIGURE})*"
)
_MAX_CELLS = 1 << 21
_DISCOUNT = 0.8


def fold(text: str) -> str:
    """The text in lower case, with one kind of sigma and of apostrophe. Its length does not change."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("’", "'")


@cache
def kind_of(character: str, joiners: str = JOINERS, ideographs: bool = True) -> int:
    """The kind of a folded character. Without `ideographs`, those are letters like any other."""
    category = unicodedata.category(character)
    if character in joiners:
        return JOINER
    if character in ".,:":
        return DECIMAL_MARK
    if category[0] in "NS" or character in "%‰&@#§":
        return FIGURE
    if category[0] == "P" or character.isspace():
        return BREAK
    if category == "Cs":
        return BYTE
    return IDEOGRAPH if ideographs and re.match(_IDEOGRAPH, character) else LETTER


def find_words(text: str, joiners: str = JOINERS, ideographs: bool = True) -> Iterator[tuple[str, int, int]]:
    """Each folded word of a written text, with its start and end in the text."""
    text = fold(text)
    kinds = "".join([str(kind_of(character, joiners, ideographs)) for character in text])
    return ((text[match.start() : match.end()], *match.span()) for match in _WORD_KINDS.finditer(kinds))


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def _letter_numbers(text: str, letters: str) -> np.ndarray:
    """Each character's place in the sorted `letters`, which start with the space."""
    return np.searchsorted(code_points(letters), code_points(text))


def letter_model(
    words: Sequence[str], letters: str, frequencies: np.ndarray | None = None, context: int = 3
) -> np.ndarray:
    """log P(letter | context) as a matrix, by absolute discounting.

    Without `frequencies` each word counts once, which suits unknown words, as they resemble the rare ones.
    A context's row is its last few letters, read as the digits of a number. Row 0 starts a word, and column
    0, the space, ends it.
    """
    size = len(letters)
    text = _letter_numbers("".join(word + " " for word in words), letters)
    cells = min(_MAX_CELLS, 100 * len(text))
    length = max(n for n in range(context + 1) if n == 0 or size ** (n + 1) <= cells)
    if frequencies is not None:
        frequencies = np.repeat(
            frequencies / frequencies.sum() * len(words), [len(word) + 1 for word in words]
        )
    table = np.full((1, size), 1 / size)
    grams, in_word = text, np.ones(len(text), bool)
    for back in range(length + 1):
        if back:
            earlier = np.roll(text, back)
            in_word &= earlier > 0
            grams = grams + earlier * in_word * size**back
            table = np.tile(table, (size, 1))
        counts = np.bincount(grams, frequencies, table.size).reshape(table.shape)
        kept = np.maximum(counts - _DISCOUNT, 0)
        totals = counts.sum(axis=1, keepdims=True) + 1
        table = (kept + (totals - kept.sum(axis=1, keepdims=True)) * table) / totals
    return np.log(table).astype(np.float32)


def spelling_scorer(words: Sequence[str], more_letters: str = "") -> Callable[[str], float]:
    """A function from a word, in any case, to the log probability of its letters and its end."""
    words = sorted({word.lower() for word in words})
    letters = " " + "".join(sorted(set("".join(words) + more_letters.lower()) - {" "}))
    table = letter_model(words, letters)

    def score(word: str) -> float:
        total, context = 0.0, 0
        for letter in map(letters.find, word.lower() + " "):
            total += float(table[context, letter] if letter >= 0 else table[context].min())
            context = (context * len(letters) + max(letter, 0)) % len(table)
        return total

    return score
