"""Gives each error exactly one kind."""

import re
from collections.abc import Collection, Sequence
from compression import zstd
from enum import IntEnum
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcasr.scoring.alignment import Edits, similarity
from ctcasr.text.normalize import normalize_basic_batch

LETTER_SIMILARITY = 0.5
SOUND_SIMILARITY = 0.8
LONGEST_NUMBER = 24
"""The most words in one spoken number."""
_SPELLINGS = {"gh": "", "ph": "f", "ce": "se", "ci": "si", "tio": "so", "ould": "oud", "x": "ks"}
_SOUND_CLASSES = str.maketrans("eiouywcqgzjdbvm", "aaaaaakkksstpfn", "h")
_SILENT_E = re.compile(r"e(?<=[aeiouy][^aeiouy\n]e)$", re.MULTILINE)
_NUMERIC = re.compile(r"[\d%$£€]")


class Kind(IntEnum):
    PHONETIC_MISSPELLING = 0
    OUT_OF_VOCABULARY = 1
    HOMOPHONE = 2
    SPLIT_OR_MERGED = 3
    INFLECTION = 4
    NUMBER_FORMAT = 5
    OTHER_SUBSTITUTION = 6
    INSERTION = 7
    DELETION = 8


KINDS = [kind.name.lower() for kind in Kind]


class _Words:
    """Arrays with an item for each distinct word in the errors.

    A word is `listed` if it is in the vocabulary, and `real` if it is listed or is a name or a rare word.
    `sounds` and `stems` have a row of hashes for each word.
    """

    def __init__(self, words: Sequence[str], vocabulary: Collection[str] | None, english: bool) -> None:
        plain = normalize_basic_batch(words)
        entries = look_up(plain if english else [""] * len(plain))
        statuses = np.array(entries.statuses)
        self.plain = np.array(plain, object)
        letters = "\n".join(plain).replace("'", "").replace(" ", "")
        self.letters = np.array(letters.split("\n"), object)
        self.sound_keys = np.array(_sound_keys(letters).split("\n"), object)
        self.sounds = _hashes(entries.sounds)
        self.stems = _hashes(entries.stems)
        self.stems[:, -1] = list(map(hash, plain))
        self.numeric = np.array([not word.isalpha() and bool(_NUMERIC.search(word)) for word in plain])
        spelled = ~self.numeric & (self.letters != "")
        if vocabulary is None:
            self.listed = (statuses == WordStatus.ORDINARY) | (not english) | ~spelled
        else:
            self.listed = np.array([word in vocabulary for word in plain]) | ~spelled
        self.sizes = np.fromiter(map(len, self.letters), int)
        # Almost any string of three letters is some rare word or abbreviation, so those do not count.
        self.real = self.listed | ((statuses != WordStatus.UNKNOWN) & (self.sizes > 3))


def _sound_keys(lines: str) -> str:
    """A phonetic key for each line, in the manner of Soundex: all vowels are alike, as are t and d."""
    for spelling, sound in _SPELLINGS.items():
        lines = lines.replace(spelling, sound)
    lines = _SILENT_E.sub("", lines).translate(_SOUND_CLASSES)
    for letter in "aafklnprst":
        lines = lines.replace(letter * 2, letter)
    return lines


def classify(edits: Edits, vocabulary: Collection[str] | None, english: bool) -> np.ndarray:
    """The kind of each error: that of the first rule that fits.

    `vocabulary` holds the recogniser's words, normalised. Without it, English text has the ordinary words
    of the dictionary, and other text has no word outside its vocabulary.
    """
    words = _Words(edits.words.tolist(), vocabulary, english)
    kinds = np.where(edits.said == 0, Kind.INSERTION, Kind.DELETION)
    substituted = edits.substituted
    size = len(edits.words)
    pairs, pair_of = np.unique((edits.said * size + edits.heard)[substituted], return_inverse=True)
    kinds[substituted] = _substitutions(words, pairs // size, pairs % size, vocabulary is not None)[pair_of]
    follows = edits.follows
    for width in (2, 3):
        _mark_splits(kinds, words, edits, follows, width)
    if words.numeric.any():
        _mark_numbers(kinds, words, edits, follows)
    return kinds


def is_english(references: Sequence[str]) -> bool:
    """Whether the English dictionary applies, judged by a sample of the reference words."""
    texts = [text[:2000] for text in references[:: len(references) // 100 + 1]]
    words = [word for word in " ".join(normalize_basic_batch(texts)).split() if not _NUMERIC.search(word)]
    if len(words) < 20 and all(map(str.isascii, words)):
        return True
    statuses = look_up(words).statuses
    return sum(statuses) >= 0.6 * WordStatus.ORDINARY * len(words)


def _substitutions(words: _Words, said: np.ndarray, heard: np.ndarray, own_vocabulary: bool) -> np.ndarray:
    real = words.real[said] & words.real[heard]
    same_letters = words.letters[said] == words.letters[heard]
    sound_unknown = (words.sounds[said, 0] == 0) | (words.sounds[heard, 0] == 0)
    rules = [
        (words.plain[said] == words.plain[heard], Kind.OTHER_SUBSTITUTION),  # Only the form differs.
        (~words.listed[said] & own_vocabulary, Kind.OUT_OF_VOCABULARY),
        (real & (_share(words.sounds, said, heard) | (same_letters & sound_unknown)), Kind.HOMOPHONE),
        (real & _share(words.stems, said, heard), Kind.INFLECTION),
        (~words.listed[said], Kind.OUT_OF_VOCABULARY),
        (_misspelled(words, said, heard), Kind.PHONETIC_MISSPELLING),
    ]
    return np.select([fits for fits, _ in rules], [kind for _, kind in rules], Kind.OTHER_SUBSTITUTION)


def _misspelled(words: _Words, said: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """Whether each hypothesis is no word, but is like its reference in letters or in sound."""
    unreal = ~words.real[heard]
    unlike = unreal.copy()
    for forms, least in (words.letters, LETTER_SIMILARITY), (words.sound_keys, SOUND_SIMILARITY):
        unlike[unlike] = similarity(forms[said[unlike]], forms[heard[unlike]]) < least
    return unreal & ~unlike


def _share(items: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether each pair of words has an item in common. `items` has a row of hashes for each word."""
    ours, theirs = items[first].T, items[second].T
    return np.any([(item == other) & (item != 0) for item in ours for other in theirs], axis=0)


def _hashes(texts: list[str]) -> np.ndarray:
    """A row for each text, with the hashes of its words, then one zero or more."""
    totals = np.fromiter(map(str.count, texts, repeat(" ")), int) + np.fromiter(map(bool, texts), bool)
    table = np.zeros((len(texts), totals.max() + 1), np.int64)
    table[np.arange(table.shape[1]) < totals[:, None]] = list(map(hash, " ".join(texts).split()))
    return table


def _mark_splits(kinds: np.ndarray, words: _Words, edits: Edits, follows: np.ndarray, width: int) -> None:
    """Mark each window of `width` neighbouring errors that is a split or merged word.

    Either one word sounds like the words on the other side joined, or only a space has moved.
    """
    firsts = np.flatnonzero(follows[1:] if width == 2 else follows[1:-1] & follows[2:])
    windows = firsts + np.arange(width)[:, None]  # Each column holds the indices of one window's errors.
    said, heard = edits.said[windows], edits.heard[windows]
    said_sizes, heard_sizes = words.sizes[said], words.sizes[heard]
    same_size = said_sizes.sum(axis=0) == heard_sizes.sum(axis=0)
    moved = same_size & (said_sizes[0] != heard_sizes[0]) & (said_sizes[-1] != heard_sizes[-1])
    one_word = edits.substituted[windows].sum(axis=0) == 1
    keep = (one_word | moved) & ~(words.numeric[said] | words.numeric[heard]).any(axis=0)
    windows, said, heard = (array.compress(keep, axis=1) for array in (windows, said, heard))

    exact = same_size[keep]
    exact[exact] = words.letters[said[:, exact]].sum(axis=0) == words.letters[heard[:, exact]].sum(axis=0)
    fit, sounds_split = _joined_similarity(words.sound_keys, said, heard)
    fit[exact] = 2
    joins = exact | (one_word[keep] & sounds_split)
    # Where two windows share an error, only the one that fits better is marked.
    best = np.zeros(len(edits))
    windows, fit = windows[:, joins], fit[joins]
    for errors in windows:
        best[errors] = np.maximum(best[errors], fit)
    kinds[windows[:, fit >= best[windows].max(axis=0)]] = Kind.SPLIT_OR_MERGED


def _joined_similarity(
    forms: np.ndarray, said: np.ndarray, heard: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How alike the two sides of each window are when joined, and whether that shows a split word.

    It does if they are very alike, and would be less so without the window's first or last error.
    """

    def joined(part: slice, chosen: np.ndarray | slice) -> np.ndarray:
        return similarity(forms[said[part, chosen]].sum(axis=0), forms[heard[part, chosen]].sum(axis=0))

    whole = joined(slice(None), slice(None))
    gain = whole >= SOUND_SIMILARITY
    gain[gain] = whole[gain] > np.maximum(joined(slice(1, None), gain), joined(slice(None, -1), gain))
    return whole, gain


def _mark_numbers(kinds: np.ndarray, words: _Words, edits: Edits, follows: np.ndarray) -> None:
    """Mark the stretches of errors whose two sides write the same number."""
    from ctcasr.text.english import NUMBER_WORDS, number_key

    fillers = NUMBER_WORDS | {"", "a", "half"}
    of_number = words.numeric | np.array([fillers.issuperset(word.split()) for word in words.plain])
    inside = of_number[edits.said] & of_number[edits.heard]
    continues = inside & follows & np.roll(inside, 1)
    starts = np.flatnonzero(inside & ~continues)
    ends = np.flatnonzero(inside & ~np.roll(continues, -1)) + 1
    digits = np.cumsum(np.append(0, words.numeric[edits.said] | words.numeric[edits.heard]))
    said, heard = words.plain[edits.said].tolist(), words.plain[edits.heard].tolist()
    for start, end in np.column_stack([starts, ends])[digits[ends] > digits[starts]].tolist():
        while start < end:  # Take the longest number that starts at each place.
            for stop in range(min(end, start + LONGEST_NUMBER), start, -1):
                sides = " ".join(said[start:stop]), " ".join(heard[start:stop])
                if digits[stop] > digits[start] and number_key(sides[0]) == number_key(sides[1]):
                    kinds[start:stop] = Kind.NUMBER_FORMAT
                    break
            start = stop


DICTIONARY = Path(__file__).with_name("data") / "english.tsv.zst"
"""Sorted lines of a word, its status, its pronunciations (one letter for each phone) and its stems."""
_KEY_BYTES = 32
"""This many bytes from the start of a line are enough to tell the words apart."""


class WordStatus(IntEnum):
    UNKNOWN = 0
    NAME_OR_RARE = 1
    ORDINARY = 2


class Entries(NamedTuple):
    """One item for each word that was looked up. Several sounds or stems are parted by spaces."""

    statuses: list[int]
    sounds: list[str]
    stems: list[str]


@cache
def _load() -> tuple[bytes, np.ndarray, np.ndarray]:
    """The file's text, where each line starts, and the first bytes of each line for a binary search.

    Splitting the text into lines would take several times as long as these arrays do.
    """
    data = zstd.decompress(DICTIONARY.read_bytes()) + bytes(_KEY_BYTES)
    starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)
    windows = np.ndarray(len(data) - _KEY_BYTES, f"S{_KEY_BYTES}", data, strides=(1,))
    return data, starts, windows[starts[:-1]]


def look_up(words: Sequence[str]) -> Entries:
    """The entries of lower-case words."""
    data, starts, beginnings = _load()
    keys = [f"{word}\t".encode(errors="replace") for word in words]
    nearest = beginnings[:-1].searchsorted(np.array(keys, beginnings.dtype))
    found = [
        data[start : end - 1] if data.startswith(key, start) else b"\t0\t\t"
        for key, start, end in zip(keys, starts[nearest].tolist(), starts[nearest + 1].tolist(), strict=True)
    ]
    fields = b"\t".join(found).decode().split("\t")
    return Entries(list(map(int, fields[1::4])), fields[2::4], fields[3::4])
