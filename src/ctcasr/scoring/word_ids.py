"""Gives each distinct word an id, so that texts can be handled as arrays of numbers."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice, pairwise

import numpy as np

BATCH_CHARACTERS = 400_000
"""The arrays for this much text fit in the processor's cache."""
SHORT_TEXT = 4000
"""Below this many characters, looking up every word is quicker than finding the repeats first."""
LAST_CHARACTER = 0x10FFFF
_HASH_BITS = 16
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_PADDING = np.array([-1 << 8 * size & (1 << 64) - 1 for size in range(9)], np.uint64)
"""For each word length, the bytes after the word set to 0xFF, which UTF-8 never uses."""


def split_words(text: str) -> list[str]:
    """The words of a text with single spaces. Other white space, such as a no-break space, parts nothing."""
    return text.split(" ") if text else []


def batches(*sides: Sequence[str]) -> list[slice]:
    """Slices that cut equally long lists of texts into batches of about `BATCH_CHARACTERS` in all."""
    if len(sides[0]) < 2:
        return [slice(0, 1)]
    lengths = sum(np.fromiter(map(len, texts), int, len(texts)) for texts in sides)
    numbers = np.cumsum(lengths) // BATCH_CHARACTERS
    cuts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(numbers)])]


def as_sequences(ids: np.ndarray) -> list[str] | list[list[int]]:
    """Cut the ids into texts at each 0. They become characters if they can, which RapidFuzz reads fastest."""
    if ids.max(initial=0) > LAST_CHARACTER:
        return [text[:-1].tolist() for text in np.split(ids, np.flatnonzero(ids == 0) + 1)[:-1]]
    return ids.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass").split("\0")[:-1]


class WordIds:
    """A word gets the next id when it is first seen. Id 0 is the empty string, which stands for a gap.

    The texts must have single spaces between their words, and no line ends.
    """

    def __init__(self) -> None:
        self._ids = defaultdict(count(1).__next__, {"": 0, "\n": 0})

    @property
    def words(self) -> list[str]:
        """The word of each id."""
        return ["", *islice(self._ids, 2, None)]

    def encode(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the words of all the texts in one array, and the number of words in each text."""
        ids = np.concatenate([self.encode_batch(texts[batch]) for batch in batches(texts)])
        return ids[ids != 0], np.diff(np.flatnonzero(ids == 0), prepend=-1) - 1

    def encode_batch(self, texts: Sequence[str]) -> np.ndarray:
        """The ids of the words of all the texts, with a 0 after each text."""
        text = " \n ".join([*texts, ""])[:-1]
        if not all(texts):
            text = text.replace("  ", " ").lstrip(" ")
        if len(text) < SHORT_TEXT:
            return self._look_up(split_words(text))
        words, places = _without_repeats(text)
        return self._look_up(words)[places]

    def _look_up(self, words: list[str]) -> np.ndarray:
        return np.fromiter(map(self._ids.__getitem__, words), np.int32, len(words))


def _without_repeats(text: str) -> tuple[list[str], np.ndarray]:
    """The text's words with most repeats left out, and for each word of the text its place in that list.

    Making a Python string of every word would take longer than aligning them. Each word gets an integer key
    instead, and a hash table finds another word with the same key. Up to eight bytes are their own key.
    Up to sixteen are hashed to 64 bits, as RapidFuzz would hash them.
    """
    data = (text + " " * 8).encode("utf-8", "surrogatepass")
    codes = np.frombuffer(data, np.uint8)[:-7]
    ends = np.flatnonzero(codes == ord(" "))
    starts = np.append(0, ends[:-1] + 1)
    sizes = ends - starts
    eight_bytes = np.ndarray(len(codes), "<u8", data, strides=(1,))
    keys = eight_bytes[starts] | _PADDING.take(sizes, mode="clip")
    long = np.flatnonzero(sizes > 8)
    rest = eight_bytes[starts[long] + 8] | _PADDING.take(sizes[long] - 8, mode="clip")
    mixed = keys[long] * _HASH_FACTOR
    keys[long] = (mixed ^ mixed >> np.uint64(32)) * _HASH_FACTOR + rest
    keys[long[sizes[long] > 16]] = _PADDING[0]  # No short word has this key.

    positions = np.arange(len(keys))
    slots = (keys * _HASH_FACTOR >> np.uint64(64 - _HASH_BITS)).view(np.int64)
    table = np.empty(1 << _HASH_BITS, np.int64)
    table[slots] = positions
    originals = table[slots]
    # A still longer word stands for itself, and so does one whose slot was taken by a different word.
    np.copyto(originals, positions, where=(sizes > 16) | (keys[originals] != keys))

    kept = np.flatnonzero(originals == positions)
    spans = sizes[kept] + 1
    offsets = np.repeat(ends[kept] + 1 - np.cumsum(spans), spans)
    words = codes[offsets + np.arange(len(offsets))].tobytes().decode("utf-8", "surrogatepass").split(" ")
    positions[kept] = np.arange(len(kept))
    return words[:-1], positions[originals]
