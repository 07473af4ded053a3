"""Gives each distinct word an id, so that texts can be handled as arrays of numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise, repeat

import numpy as np

BATCH_WORDS = 50_000
"""The arrays for this many words fit in the processor's cache."""
SHORT_TEXT = 4000
"""Below this many characters, looking up every word is quicker than finding the repeats first."""
_HASH_BITS = 16
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_PADDING = np.array([-1 << 8 * size & (1 << 64) - 1 for size in range(9)], np.uint64)
"""For each word length, the bytes after the word set to 0xFF, which UTF-8 never uses."""


def split_words(text: str) -> list[str]:
    """The words of a text with single spaces. Other white space, such as a no-break space, parts nothing."""
    return text.split(" ") if text else []


def count_words(texts: Sequence[str]) -> np.ndarray:
    """The number of words in each text with single spaces."""
    spaces = np.fromiter(map(str.count, texts, repeat(" ")), int, len(texts))
    return spaces + np.fromiter(map(bool, texts), bool, len(texts))


def batches(lengths: np.ndarray) -> Iterator[slice]:
    """Slices that cut a list of texts with these word counts into batches of about `BATCH_WORDS`."""
    numbers = np.cumsum(lengths) // BATCH_WORDS
    cuts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(lengths)]))


class WordIds:
    """A word gets the next id when it is first seen. Id 0 is the empty string, which stands for a gap."""

    def __init__(self) -> None:
        self._ids = defaultdict(count(1).__next__, {"": 0})

    @property
    def words(self) -> list[str]:
        """The word of each id."""
        return list(self._ids)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """The ids of the words of all the texts, in one array. The texts must have single spaces."""
        text = " ".join(filter(None, texts))
        if len(text) < SHORT_TEXT:
            return self._look_up(split_words(text))
        words, places = _without_repeats(text)
        return self._look_up(words)[places]

    def encode_in_batches(self, texts: Sequence[str], lengths: np.ndarray) -> np.ndarray:
        """`encode` for any amount of text. `lengths` are the texts' word counts."""
        return np.concatenate([self.encode(texts[batch]) for batch in batches(lengths)])

    def _look_up(self, words: list[str]) -> np.ndarray:
        return np.fromiter(map(self._ids.__getitem__, words), np.int32, len(words))


def _without_repeats(text: str) -> tuple[list[str], np.ndarray]:
    """The text's words with most repeats left out, and for each word of the text its place in that list.

    Making a Python string of every word would take longer than aligning them. A word of up to eight bytes
    is instead read as one integer, and a hash table finds another word with the same integer.
    """
    data = (text + " " * 8).encode("utf-8", "surrogatepass")
    codes = np.frombuffer(data, np.uint8)[:-7]
    ends = np.flatnonzero(codes == ord(" "))
    starts = np.append(0, ends[:-1] + 1)
    sizes = ends - starts
    eight_bytes = np.ndarray(len(codes), "<u8", data, strides=1)
    keys = eight_bytes[starts] | _PADDING.take(sizes, mode="clip")
    keys[sizes > 8] = _PADDING[0]  # No short word has this key.

    positions = np.arange(len(keys))
    slots = (keys * _HASH_FACTOR >> np.uint64(64 - _HASH_BITS)).view(np.int64)
    table = np.empty(1 << _HASH_BITS, np.int64)
    table[slots] = positions
    originals = table[slots]
    # A long word stands for itself, and so does one whose slot was taken by a different word.
    np.copyto(originals, positions, where=(sizes > 8) | (keys[originals] != keys))

    kept = np.flatnonzero(originals == positions)
    spans = sizes[kept] + 1
    offsets = np.repeat(ends[kept] + 1 - np.cumsum(spans), spans)
    words = codes[offsets + np.arange(len(offsets))].tobytes().decode("utf-8", "surrogatepass").split(" ")
    positions[kept] = np.arange(len(kept))
    return words[:-1], positions[originals]
