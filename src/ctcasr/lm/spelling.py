"""From whitespace-separated tokens to words. Each distinct token is normalised only once."""

import re
import unicodedata
from collections.abc import Callable, Iterator

import numpy as np

from ctcasr.core.errors import log
from ctcasr.lm import build_kernels
from ctcasr.lm.build_kernels import BOS, EOS, MAY_END, MAY_START, UNK
from ctcasr.lm.build_options import Normalization
from ctcasr.text.normalize import normalize_basic_batch
from ctcasr.text.spoken_english import spoken_words
from ctcasr.text.writing_systems import IDEOGRAPH

MARKS = ["<unk>", "<s>", "</s>"]
_MARK_IDS = {"<unk>": UNK, "<UNK>": UNK, "<s>": EOS, "<S>": EOS, "</s>": EOS, "</S>": EOS}
_TAG = re.compile(r"<\w+>|</[sS]>|\[[^\W\d]+\]")
_PUNCTUATION = re.compile(r'[.,;:](?!\w)|[!?*"“”„«»’…—–¿¡。、，！？؟،।\u00a0\u00ad\u200b]')
_FINAL = re.compile(r"[.!?…。！？؟।][\"'”’»)\]_*]*$")
_ABBREVIATION = re.compile(
    r"\W*((\w\.)*[^\W\d]|mrs?|ms|dr|st|mt|jr|sr|vs|prof|rev|gen|col|capt|lt|sgt|messrs|mme|fig|vol)\.", re.I
)
_LAYOUT = "#|=>~^ "  # headings, tables and quotations in Markdown and the like
_BATCH = 50_000

Splitter = Callable[[list[str]], Iterator[list[str]]]
"""Yields the words of each token."""


class Spelling:
    """The words of each token, as ids into `words`: the three marks, then all others in sorted order."""

    def __init__(self, tokens: list[str], normalize: Normalization) -> None:
        """`tokens[0]` stands for the line break."""
        split = _choose_splitter(tokens) if normalize == "auto" else _SPLITTERS[normalize]
        numbers = dict(_MARK_IDS)
        found, lengths = [EOS], [0, 1]
        for start in range(1, len(tokens), _BATCH):
            batch = tokens[start : start + _BATCH]
            for token, words in zip(batch, split(batch), strict=True):
                words = [token] if token in _MARK_IDS else words
                found += [numbers.setdefault(word, len(numbers)) for word in words]
                lengths.append(len(words))
        self.words = MARKS + sorted(numbers.keys() - _MARK_IDS.keys())
        ranks = np.arange(len(numbers), dtype=np.int32)
        ranks[[numbers[word] for word in self.words[len(MARKS) :]]] = np.arange(len(MARKS), len(self.words))
        self._words = ranks[found]
        self._lengths = np.array(lengths[1:], np.int32)
        self._starts = np.cumsum(lengths)
        self._flags = np.zeros(len(tokens), np.uint8)
        if split not in (_as_written, _composed):
            self._flags[1:] = [_flags(token) for token in tokens[1:]]

    def sentences(self, tokens: np.ndarray) -> np.ndarray:
        """Word ids with `<s>` and `</s>` around each sentence. Sentences without a word are left out."""
        out = np.empty(int(self._lengths.take(tokens).sum()) * 3, np.int32)
        return out[: build_kernels.spell(tokens, self._starts, self._words, self._flags, out)]


def sentence_lists(ids: np.ndarray, words: list[str]) -> list[list[str]]:
    """The sentences of `Spelling.sentences` as lists of words, without the marks around them."""
    flat = [words[word] for word in ids.tolist()]
    starts, ends = np.flatnonzero(ids == BOS).tolist(), np.flatnonzero(ids == EOS).tolist()
    return [flat[start + 1 : end] for start, end in zip(starts, ends, strict=True)]


def _choose_splitter(tokens: list[str]) -> Splitter:
    text = _TAG.sub("", " ".join(tokens))
    if not text.isascii() and 2 * sum(map(len, re.findall(f"{IDEOGRAPH}{{5,}}", text))) > len(text):
        log.info("The text has no spaces between words, so each character counts as a word.")
        return _characters
    upper = text.isupper()
    if (upper or text == text.lower()) and not _PUNCTUATION.search(text):
        return _composed
    return _upper_case if upper else _basic


def _as_written(tokens: list[str]) -> Iterator[list[str]]:
    return map(str.split, tokens)


def _composed(tokens: list[str]) -> Iterator[list[str]]:
    return (unicodedata.normalize("NFC", token).split() for token in tokens)


def _basic(tokens: list[str]) -> Iterator[list[str]]:
    return (text.split() if text.strip(_LAYOUT) else [] for text in normalize_basic_batch(tokens))


def _upper_case(tokens: list[str]) -> Iterator[list[str]]:
    return ([word.upper() for word in words] for words in _basic(tokens))


def _characters(tokens: list[str]) -> Iterator[list[str]]:
    return (list("".join(words)) for words in _basic(tokens))


_SPLITTERS: dict[str, Splitter] = {
    "none": _as_written,
    "basic": _basic,
    "english": spoken_words,
    "characters": _characters,
}


def _flags(token: str) -> int:
    may_start = not token.lstrip("\"'“‘«(_*")[:1].islower()
    may_end = not token[-1].isalnum() and _FINAL.search(token[-8:]) and not _ABBREVIATION.fullmatch(token)
    return MAY_START * may_start + MAY_END * bool(may_end)
