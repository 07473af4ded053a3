"""The records that the compiled search works on."""

from typing import NamedTuple

import numpy as np

from ctcasr.lm.tables import Tables
from ctcasr.search.hotwords import HotwordTables
from ctcasr.search.results import EMITTED
from ctcasr.search.vocabulary import WordTables

PREFIX = np.dtype(
    [
        ("blank", "f8"),  # the acoustic probability of the text, by the paths that end in a blank,
        ("label", "f8"),  # and by those that end in its last label; both relative to STATUS.acoustic
        ("factor", "f8"),  # all other scores, look-ahead included, as a factor relative to STATUS.weight
        ("past", "f8"),  # the weighted log score of the finished words, and of the letter prior
        ("lm", "f8"),  # their unweighted log probability
        ("text", "u8"),  # a hash, which is odd inside a word
        ("recent", "u8"),  # a byte for each of its last characters
        ("key", "u8"),  # in the hash table
        ("spelled", "f4"),  # the letter model's log probability of the unfinished word,
        ("context", "i4"),  # and that model's context
        ("surprise", "f4"),  # log P(<unk> | state) - log P(<unk>)
        ("state", "i4"),  # of the LM
        ("node", "i4"),  # of the vocabulary's trie
        ("hot", "i4"),  # of the hotwords' trie
        ("last", "i4"),  # label
        ("trace", "i4"),
        ("fresh", "i4"),  # whether the last label starts at this frame, and is not yet in the trace
        ("slot", "i4"),  # in the hash table
    ]
)
TRACE = np.dtype([*EMITTED.descr, ("parent", "i4")])
"""A label of some prefix, with its frames and probability. A parent precedes its children, or is -1."""
SYMBOL = np.dtype([("code", "i4"), ("letter", "i4")])
"""A character of a label, and its letter in the tries, which is -1 if the LM does not see it."""
MEMO = np.dtype([("state", "i4"), ("key", "i4"), ("score", "f4"), ("next", "i4")])
"""A remembered look-up. A key is a trie node plus 1, or the complement of a word."""
STATUS = np.dtype(
    [("prefixes", "i8"), ("traces", "i8"), ("frame", "i8"), ("acoustic", "f8"), ("weight", "f8")]
)


def new_memo() -> np.ndarray:
    return np.zeros(4096, MEMO)


class Settings(NamedTuple):
    lm_weight: float
    word_bonus: float
    unknown_cost: float
    prior_weight: float
    exponent: float
    """Of the probabilities in the look-ahead's sums."""
    uses_history: bool
    closed: bool
    abandon_cost: float
    """With a closed vocabulary, of giving up a word that was begun, so that no search is ever stuck."""
    rare_word: float
    """The log probability of a word that only the lexicon has."""
    hot_word: float
    """The least log probability of a word in a hotword."""
    eos: int
    unknown: int
    beam_ratio: float
    least_label: float
    """The probability below which a label is not tried."""
    slack: float
    """The most that a label's letters are expected to multiply a prefix's score by."""


class Graph(NamedTuple):
    """Everything that a search reads but never changes."""

    settings: Settings
    lm: Tables
    words: WordTables
    hotwords: HotwordTables
    symbols: np.ndarray
    label_starts: np.ndarray
    """Label `k` spells `symbols[label_starts[k]:label_starts[k + 1]]`."""
    blanks: np.ndarray
    """The labels that spell nothing."""


class Work(NamedTuple):
    """Everything that one search changes."""

    status: np.ndarray
    beam: np.ndarray
    """The best prefix is first."""
    candidates: np.ndarray
    slots: np.ndarray
    scores: np.ndarray
    shortlist: np.ndarray
    memo: np.ndarray
