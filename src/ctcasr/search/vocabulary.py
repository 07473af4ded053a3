"""The words that a search knows, in spelling order, with the sums that score an unfinished word."""

import hashlib
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.jit import inner, kernel
from ctcasr.lm.cache import Contents, cached
from ctcasr.lm.model import NgramModel, NgramTrie
from ctcasr.lm.query import query
from ctcasr.search.spelling import (
    BREAK,
    DECIMAL_MARK,
    FIGURE,
    JOINERS,
    LETTER,
    code_points,
    find_words,
    fold,
    kind_of,
    letter_model,
)

LN10 = math.log(10)
ROOT, OUTSIDE = 0, -1
SPACE = ord(" ")

NODE = np.dtype(
    [("code", "i4"), ("children", "i4"), ("first", "i4"), ("end", "i4"), ("word", "i4"), ("mass", "f4")]
)
"""A node of a trie: a prefix of the sorted strings `first:end`.

Its children run from `children` to the next node's `children`. `code` is its last character, and `word` is
the number of the string that ends here, or -1.
"""
SYMBOL = np.dtype([("code", "i4"), ("folded", "i4"), ("letter", "i4"), ("kind", "i4")])
"""A character of a label. `code` tells hypotheses apart, `folded` is its spelling in the tries, `letter` is
its column in the letter models, and `kind` is one of the kinds in `spelling`."""

_LONGEST_WORD = 200
_LEAST_PRIOR = -7.0
_ANY_FIGURE, _RARE_LETTER = "0", "\ufffd"
"""For written text, the letter models have one column for all figures and one for all rare letters."""
_OTHER_LETTER = "ʬ"
"""Stands for a character that bytes spell but that no word or hotword holds."""
_PUNCTUATION = [*range(0xA0, 0xC0), *range(0x2000, 0x2070), *range(0x3000, 0x3020), *range(0xFF01, 0xFF21)]


class WordTables(NamedTuple):
    """A word's rank is its place in spelling order, so the words with one prefix are a range of ranks."""

    trie: np.ndarray
    """A node's `word` is the LM's number for it, and its `mass` is the unigram sum of its range."""
    variants: np.ndarray
    """For each of the LM's words, the next that differs from it only in case or punctuation, or -1."""
    ranks: np.ndarray
    """The last word of each n-gram, sorted within each context. It is indexed as the LM's nodes are."""
    sums: np.ndarray
    """In the same order, each context's running sum of what its n-grams add to backing off."""
    spelling: np.ndarray
    """The letter model of unknown words."""
    prior: np.ndarray
    """The letter bigram of running text."""


class LabelTables(NamedTuple):
    """Label `k` spells `symbols[starts[k]:starts[k + 1]]`."""

    symbols: np.ndarray
    starts: np.ndarray
    blanks: np.ndarray
    """The labels that spell nothing."""
    utf8: np.ndarray
    """The sorted UTF-8 of the characters that bytes may spell, each as one number.

    Their symbols follow those of the labels. The last symbol is for any other character.
    """


class Vocabulary:
    """The words of a lexicon, or else of the LM, that an alphabet can spell.

    Every probability is raised to `exponent` before it is summed.
    """

    def __init__(
        self, alphabet: Alphabet, lm: NgramModel, lexicon: Sequence[str] | None, exponent: float
    ) -> None:
        self.alphabet, self.exponent = alphabet, exponent
        listed = None if lexicon is None else hashlib.sha256("\n".join(lexicon).encode()).hexdigest()
        kind = f"words {lm.order} {exponent!r} {alphabet.labels} {listed}"
        arrays, metadata = cached(lm.cache_key, kind, lambda: self._build(lm, lexicon))
        self._labels_are_words, self._joiners, self.letters, self._characters, self.rarest = metadata
        self.tables = WordTables(**arrays)

    def words(self, text: str) -> list[str]:
        """The words that the LM, the lexicon and the hotwords see in a text."""
        if self._labels_are_words:
            text = " ".join(self.alphabet.labels[label] for label in self.alphabet.encode(text))
        return self._split(self._fold(text))

    def letter_prior(self, word: str) -> float:
        """The log-probability of a word under the letter bigram."""
        total, prior = 0.0, self.tables.prior
        for part in self.words(word):
            columns = np.array(
                [0, *(self._columns[c] for c in map(self._letter, part) if c in self._columns), 0]
            )
            total += float(prior[columns[:-1] % len(prior), columns[1:]].sum())
        return total

    def label_tables(self, more_characters: str) -> LabelTables:
        """`more_characters` are those of the hotwords, which a model with byte labels may have to spell."""
        spelled = set(self._characters + more_characters) if self.alphabet.has_bytes else set()
        spelled |= {*"".join(spelled).upper(), *map(chr, _PUNCTUATION if self.alphabet.has_bytes else ())}
        multibyte = sorted(character for character in spelled if not character.isascii())
        labels = [
            label + "\0" if label.strip() and self._labels_are_words else label
            for label in self.alphabet.labels
        ]
        codes, places = np.unique(
            code_points("".join([*labels, *multibyte, _OTHER_LETTER])), return_inverse=True
        )
        return LabelTables(
            np.array([self._symbol(chr(code)) for code in codes.tolist()], SYMBOL)[places],
            np.cumsum([0, *map(len, labels)], dtype=np.int32),
            np.array([number for number, label in enumerate(labels) if not label], np.int32),
            np.array([int.from_bytes(character.encode()) for character in multibyte], np.int64),
        )

    def _symbol(self, character: str) -> tuple[int, int, int, int]:
        if character in " \0":  # The second follows each label that is a word in itself.
            return ord(character), SPACE, 0, BREAK
        folded = fold(character)
        column = self._columns.get(self._letter(folded), 0)
        if not self.alphabet.is_written:
            return ord(character), ord(folded), column, LETTER
        kind = kind_of(folded, self._joiners, not self._labels_are_words)
        return SPACE if kind == BREAK else ord(folded), ord(folded), column, kind

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {letter: column for column, letter in enumerate(self.letters)}

    def _letter(self, character: str) -> str:
        """The letter that stands for a folded character in the letter models."""
        if not self.alphabet.is_written:
            return character
        if kind_of(character) in (FIGURE, DECIMAL_MARK):
            return _ANY_FIGURE
        return character if character in self._columns else _RARE_LETTER

    def _fold(self, text: str) -> str:
        return fold(self.alphabet.fold(text))

    def _split(self, folded: str) -> list[str]:
        if not self.alphabet.is_written or (folded.isascii() and folded.isalpha()):
            return folded.split()
        return [word for word, _, _ in find_words(folded, self._joiners, not self._labels_are_words)]

    def _build(self, lm: NgramModel, lexicon: Sequence[str] | None) -> Contents:
        unigrams = lm.trie.log_prob[: lm.starts[1]].astype(float)
        spellings = self._fold("\n".join(lm.words)).split("\n")
        hyphenated = sum("-" in word[1:-1] for word in spellings)
        self._joiners = JOINERS + "-" * (1000 * hyphenated > len(spellings))
        self._labels_are_words = lexicon is None and self._has_a_word_for_each_label(lm)
        numbers, variants = self._word_numbers(lm, spellings, unigrams)
        wanted = numbers if lexicon is None else {word for entry in lexicon for word in self.words(entry)}
        words = sorted(filter(self._can_spell, wanted))
        if not words and (lm.vocabulary or lexicon):
            source = "The lexicon" if lexicon else f"The language model {lm.path or ''}".strip()
            raise CtcasrError(
                f"{source} has no word that the model's labels can spell. Is its language right?"
            )

        lm_words = np.array([numbers.get(word, lm.unknown) for word in words], np.int32)
        known = lm_words != lm.unknown
        rarest = float(np.quantile(unigrams[list(numbers.values())], 0.1)) if numbers else 0.0
        frequencies = 10 ** np.where(known, unigrams[lm_words], rarest).clip(-30)
        trie = build_trie(words)
        edges = np.column_stack([trie["first"], trie["end"]]).ravel()
        trie["mass"][:-1] = np.add.reduceat(np.append(frequencies**self.exponent, 0), edges)[:-2:2]
        trie["word"] = np.append(lm_words, -1)[trie["word"]]
        ranks = np.full(len(unigrams), len(words), np.int32)
        ranks[lm_words[known]] = np.flatnonzero(known)
        ranks, sums = _running_sums(lm, ranks, self.exponent)
        tables = WordTables(trie, variants, ranks, sums, *self._letter_models(words, frequencies))
        characters = "".join(sorted(set("".join(words))))
        return tables._asdict(), (self._labels_are_words, self._joiners, self.letters, characters, rarest)

    def _word_numbers(
        self, lm: NgramModel, spellings: list[str], unigrams: np.ndarray
    ) -> tuple[dict[str, int], np.ndarray]:
        """The LM's likeliest word for each folded word, and `WordTables.variants`."""
        numbers: dict[str, int] = {}
        variants = np.full(len(spellings), -1, np.int32)
        for number in np.argsort(unigrams, kind="stable").tolist():
            word = spellings[number]
            if number in (lm.bos, lm.eos, lm.unknown):
                continue
            if self.alphabet.is_written:
                if len(parts := self._split(word)) != 1 or word.startswith("["):  # Such as [noise].
                    continue
                [word] = parts
                variants[number] = numbers.get(word, -1)
            numbers[word] = number
        return numbers, variants

    def _letter_models(self, words: list[str], frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`WordTables.spelling` and `WordTables.prior`. This also chooses their columns, `letters`."""
        letters = self._folded_characters
        if self.alphabet.is_written:
            counts = Counter(text := "".join(words))
            common = {c for c, count in counts.items() if count > 2e-5 * len(text)}
            letters = {c for c in common if kind_of(c) not in (FIGURE, DECIMAL_MARK)} | {
                _ANY_FIGURE,
                _RARE_LETTER,
            }
        self.letters = " " + "".join(sorted(letters))
        if self.alphabet.is_written:
            stand_ins = {ord(character): self._letter(character) for character in counts}
            words = [word.translate(stand_ins) for word in words]
        spelling = letter_model(words, self.letters)
        prior = letter_model(words, self.letters, frequencies, context=1).clip(_LEAST_PRIOR)
        if self.alphabet.is_written:
            _price_numbers(spelling, prior, self._columns[_ANY_FIGURE])
        return spelling, prior

    @cached_property
    def _folded_characters(self) -> set[str]:
        return set(fold("".join(self.alphabet.characters)))

    def _can_spell(self, word: str) -> bool:
        has_labels = self.alphabet.has_bytes or self._folded_characters.issuperset(word)
        return has_labels and 0 < len(word) <= _LONGEST_WORD

    def _has_a_word_for_each_label(self, lm: NgramModel) -> bool:
        """Whether the labels are written without spaces, as in Chinese, and the LM takes each as a word."""
        wide = sum(unicodedata.east_asian_width(c) == "W" for c in self.alphabet.characters)
        if " " in "".join(self.alphabet.labels) and 2 * wide <= len(self.alphabet.characters):
            return False
        words = set(filter(self._can_spell, self._fold("\n".join(lm.vocabulary)).split("\n")))
        if not words and self.alphabet.is_written:
            return False
        return 2 * len(words.intersection(fold(label).strip() for label in self.alphabet.labels)) >= len(
            words
        )


def build_trie(strings: Sequence[str]) -> np.ndarray:
    """The nodes of distinct, sorted strings, level by level, and one more to end the last one's children."""
    text = code_points("".join(strings))
    lengths = np.array([len(string) for string in strings], np.int64)
    starts = lengths.cumsum() - lengths
    levels = [np.array([(SPACE, 0, 0, len(strings), -1, 0)], NODE)]
    parents = [np.array([-1])]
    active, nodes = np.arange(len(strings)), np.zeros(len(strings), np.int64)
    count = 1
    for depth in range(lengths.max(initial=0)):
        longer = lengths[active] > depth
        active, nodes = active[longer], nodes[longer]
        letter = text[starts[active] + depth]
        is_new = np.diff((nodes << 32) + letter, prepend=-1) != 0
        new = np.flatnonzero(is_new)
        level = np.zeros(len(new), NODE)
        level["code"], level["first"] = letter[new], active[new]
        level["end"] = active[np.append(new[1:], len(active)) - 1] + 1
        level["word"] = np.where(lengths[active[new]] == depth + 1, active[new], -1)
        levels.append(level)
        parents.append(nodes[new])
        nodes = count + is_new.cumsum() - 1
        count += len(new)
    trie = np.concatenate([*levels, np.zeros(1, NODE)])
    trie["children"] = np.searchsorted(np.concatenate(parents), np.arange(count + 1))
    return trie


@inner
def trie_child(trie: np.ndarray, node: int, code: int) -> Any:
    """The node that continues `node` with a character, or `OUTSIDE`."""
    at, size = np.int64(trie[node].children), np.int64(trie[node + 1].children - trie[node].children)
    while size > 1:
        half = size >> 1
        at += half * (trie[np.uint64(at + half)].code <= code)
        size -= half
    return at if size and trie[np.uint64(at)].code == code else OUTSIDE


def _price_numbers(spelling: np.ndarray, prior: np.ndarray, figure: int) -> None:
    """Make every number cost as much as a fairly common word, since no LM knows which number was said."""
    size = spelling.shape[1]
    spelling[:, figure] = -7.0  # After a letter, as in mp3.
    spelling[0, figure] = -5.0  # With the default `unknown_cost`, a number has a probability of about 1e-4.
    spelling[figure::size] = -3.5  # Before a letter, as in 12th.
    spelling[figure::size, [0, figure]] = 0.0
    prior[:, figure] = prior[figure::size] = 0.0
    if len(prior) > 1:
        prior[0, figure] = -13.0  # A number gets the refund of a short word, whatever its length.


def _running_sums(lm: NgramModel, word_ranks: np.ndarray, exponent: float) -> tuple[np.ndarray, np.ndarray]:
    ranks = word_ranks[lm.trie.word]
    sums = np.zeros(len(ranks))
    if lm.order > 1:
        sizes = np.diff(lm.trie.children, prepend=0)
        order = np.argsort(np.repeat(np.arange(len(sizes)) << 32, sizes) + ranks, kind="stable")
        ranks = ranks[order]
        _fill_sums(lm.trie, order, exponent, sums)
    return ranks, sums


@kernel
def _fill_sums(lm: NgramTrie, order: np.ndarray, exponent: float, sums: np.ndarray) -> None:
    """Compute `WordTables.sums`, where `order` sorts each context's n-grams by rank."""
    for context in range(len(lm.backoff)):
        total = 0.0
        for at in range(lm.children[context], lm.children[context + 1]):
            node = order[at]
            backed_off = (
                lm.backoff[context] + query(lm, np.int64(lm.shorter[context]), np.int64(lm.word[node]))[0]
            )
            total += math.exp(exponent * LN10 * lm.log_prob[node]) - math.exp(exponent * LN10 * backed_off)
            sums[at] = total
