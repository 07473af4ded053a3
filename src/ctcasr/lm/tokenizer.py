"""From bytes of text to sentences of word ids. Each distinct token is normalised only once."""

import numpy as np

from ctcasr.core.errors import log
from ctcasr.core.jit import kernel
from ctcasr.lm.text_files import Normalization
from ctcasr.text import prose

MARKS = ["<unk>", "<s>", "</s>"]
UNK, BOS, EOS = range(3)
"""The word ids of the marks."""
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier of Fibonacci hashing."""

_MARK_IDS = {"<unk>": UNK, "<UNK>": UNK, "<s>": EOS, "<S>": EOS, "</s>": EOS, "</S>": EOS}
_LINE_END = 0
"""The token id of a line break."""
_MAY_END, _MAY_START = 1, 2
"""Flags of a token. A sentence ends between a token that may end one and a token that may start one."""
_NEWLINE, _SPACE = b"\n "
_BATCH = 50_000


class TokenTable:
    """Numbers the whitespace-separated tokens of a text in the order in which they first appear."""

    def __init__(self) -> None:
        self._allocate(tokens=1 << 16, letters=1 << 20)

    def _allocate(self, tokens: int, letters: int) -> None:
        self._slots = np.zeros(tokens * 2, np.int32)
        self._starts = np.zeros(tokens, np.int64)
        self._letters = np.empty(letters, np.uint8)
        self.known = 1

    @property
    def letters(self) -> int:
        return int(self._starts[self.known])

    def _text(self) -> bytes:
        return self._letters[: self.letters].tobytes()

    def tokens(self) -> list[str]:
        """Every token by id. The first is empty, and stands for the line break."""
        return ["", *self._text().decode().split(" ")[:-1]]

    def ids(self, block: bytes) -> np.ndarray:
        """The ids of a block that ends with a line break."""
        text, ids = np.frombuffer(block, np.uint8), np.empty(len(block), np.int32)
        while True:
            tables = self._slots, self._letters, self._starts
            written, self.known = _intern(text, *tables, self.known, ids)
            if written >= 0:
                return ids[:written]
            self._grow()

    def _grow(self) -> None:
        text, tokens = self._text(), len(self._starts)
        self._allocate(tokens * 2 if self.known + 1 == tokens else tokens, len(self._letters) * 2)
        self.ids(text + b"\n")


@kernel
def _intern(
    text: np.ndarray, slots: np.ndarray, letters: np.ndarray, starts: np.ndarray, known: int, ids: np.ndarray
) -> tuple[int, int]:
    """Write the id of each token of `text`, which ends with a line break, to `ids`.

    Token i is `letters[starts[i]:starts[i + 1]]`, with a space at its end; `slots` is a hash table of ids.
    Returns how many ids were written (-1 if a table is full) and how many tokens are now known.
    """
    mask = len(slots) - 1
    written = at = 0
    while at < len(text):
        start, code = at, np.uint64(0)
        while text[at] > _SPACE:
            code = (code ^ np.uint64(text[at])) * GOLDEN
            at += 1
        length = at - start
        if length:
            slot = np.int64(code >> np.uint64(32)) & mask
            while slots[slot]:
                stored, same = starts[slots[slot]], 0
                while same < length and letters[stored + same] == text[start + same]:
                    same += 1
                if same == length and letters[stored + same] == _SPACE:
                    break
                slot = (slot + 1) & mask
            if not slots[slot]:
                stored = starts[known]
                if known + 1 == len(starts) or stored + length >= len(letters):
                    return -1, known
                for index in range(length):
                    letters[stored + index] = text[start + index]
                letters[stored + length] = _SPACE
                slots[slot] = known
                known += 1
                starts[known] = stored + length + 1
            ids[written] = slots[slot]
            written += 1
        if text[at] == _NEWLINE:
            ids[written] = _LINE_END
            written += 1
        at += 1
    return written, known


class TokenWords:
    """The words of each token, as ids into `words`: the three marks, then all others in sorted order."""

    def __init__(self, tokens: list[str], normalize: Normalization) -> None:
        """`tokens[0]` stands for the line break."""
        method = prose.choose_method(tokens) if normalize == "auto" else normalize
        if normalize == "auto" and method == "characters":
            log.info("The text has no spaces between words, so each character counts as a word.")
        numbers = dict(_MARK_IDS)
        found, lengths = [EOS], [0, 1]
        for start in range(1, len(tokens), _BATCH):
            batch = tokens[start : start + _BATCH]
            for token, words in zip(batch, prose.split_tokens(batch, method), strict=True):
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
        if method not in prose.VERBATIM:
            self._flags[1:] = [
                _MAY_START * prose.may_start_sentence(token) + _MAY_END * prose.may_end_sentence(token)
                for token in tokens[1:]
            ]

    def sentences(self, tokens: np.ndarray) -> np.ndarray:
        """Word ids with `<s>` and `</s>` around each sentence. Sentences without a word are left out."""
        out = np.empty(int(self._lengths.take(tokens).sum()) * 3, np.int32)
        return out[: _expand(tokens, self._starts, self._words, self._flags, out)]


def sentence_lists(ids: np.ndarray, words: list[str]) -> list[list[str]]:
    """The sentences of `TokenWords.sentences` as lists of words, without the marks around them."""
    flat = [words[word] for word in ids.tolist()]
    starts, ends = np.flatnonzero(ids == BOS).tolist(), np.flatnonzero(ids == EOS).tolist()
    return [flat[start + 1 : end] for start, end in zip(starts, ends, strict=True)]


@kernel
def _expand(
    tokens: np.ndarray, starts: np.ndarray, words: np.ndarray, flags: np.ndarray, out: np.ndarray
) -> int:
    """Replace token i by `words[starts[i]:starts[i + 1]]`, and wrap each sentence in `<s>` and `</s>`."""
    written, inside, may_end = 0, False, False
    for token in tokens:
        if inside and may_end and flags[token] & _MAY_START:
            out[written], inside = EOS, False
            written += 1
        may_end = flags[token] & _MAY_END != 0
        for index in range(starts[token], starts[token + 1]):
            word = words[index]
            if not inside and word != EOS:
                out[written], inside = BOS, True
                written += 1
            if inside:
                out[written], inside = word, word != EOS
                written += 1
    return written
