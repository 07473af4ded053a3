"""The compiled loops that parse the lines of an ARPA file, sort them into a trie, and write them."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ctcasr.core.jit import inner, kernel
from ctcasr.lm.model import NgramTrie
from ctcasr.lm.query import prefetch, query

PADDING = b"\n" * 16
"""This follows every block of text, so that no scan needs a bounds check."""
LOG_ZERO = -99.0
ENTRY = np.dtype([("context", "i4"), ("word", "i4"), ("log_prob", "f4"), ("backoff", "f4")])

_AHEAD = 16
"""How many entries ahead a loop asks for the memory that it will need."""
_TENTHS = 10.0 ** -np.arange(19)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_EACH_BYTE = 0x0101010101010101
_SPACE, _TAB, _LF, _CR, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _LOWER_E = b" \t\n\r+,-.0e"
_INF = int.from_bytes(b"inf", "little")


@intrinsic
def _load_uint64(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()), align=1)

    return types.uint64(types.uint64), generate


@intrinsic
def _trailing_zeros(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), False))

    return types.int64(types.uint64), generate


@inner
def _eight_bytes(text: np.ndarray, at: int) -> Any:
    """`text[at:at + 8]` as one little-endian integer."""
    return _load_uint64(np.uint64(text.ctypes.data) + np.uint64(at))


@inner
def _byte(text: np.ndarray, at: int) -> Any:
    return np.int64(text[np.uint64(at)])


@inner
def _ends_line(byte: int) -> bool:
    return byte == _LF or byte == _CR  # noqa: SIM109 (numba compiles `in` as a loop)


@inner
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while _byte(text, at) <= _SPACE and not _ends_line(_byte(text, at)):
        at += 1
    return at


@inner
def _digits(text: np.ndarray, at: int) -> tuple[int, int, int]:
    """The value and number of the first 18 digits, and where the digits end."""
    value = count = 0
    while np.uint64(_byte(text, at) - _ZERO) < np.uint64(10):
        if count < 18:
            value = value * 10 + _byte(text, at) - _ZERO
            count += 1
        at += 1
    return value, count, at


@inner
def _number(text: np.ndarray, at: int) -> tuple[float, int]:
    """A decimal number, or NaN, and where it ends."""
    negative = _byte(text, at) == _MINUS
    whole, before, at = _digits(text, at + (negative or _byte(text, at) == _PLUS))
    value, after = float(whole), 0
    if _byte(text, at) == _POINT or _byte(text, at) == _COMMA:
        fraction, after, at = _digits(text, at + 1)
        value += fraction * _TENTHS[after]
    if before + after == 0:
        if negative and (np.int64(_eight_bytes(text, at)) | 0x202020) & 0xFFFFFF == _INF:
            return LOG_ZERO, _word(text, at)[1]
        return np.nan, at
    if _byte(text, at) | 0x20 == _LOWER_E:
        sign = _byte(text, at + 1)
        exponent, count, at = _digits(text, at + 1 + (sign == _MINUS or sign == _PLUS))  # noqa: SIM109
        value *= 10.0 ** float(-exponent if sign == _MINUS else exponent) if count else np.nan
    if _byte(text, at) > _SPACE or (value > 1e4 and not negative):
        return np.nan, at
    if value > 1e4:
        return LOG_ZERO, at
    return -value if negative else value, at


@inner
def _word_bytes(chunk: int) -> Any:
    """How many of eight bytes come before the first blank or control character."""
    blanks = (chunk - np.uint64(0x21 * _EACH_BYTE)) & ~chunk & np.uint64(0x80 * _EACH_BYTE)
    return _trailing_zeros(blanks) >> 3


@inner
def _word(text: np.ndarray, at: int) -> tuple[int, int]:
    """A 64-bit hash of the word at `at`, and where it ends. It takes eight bytes a step."""
    key = np.uint64(0)
    chunk = _eight_bytes(text, at)
    while _word_bytes(chunk) == 8:
        mixed = (key ^ chunk) * _MIX
        key = (mixed ^ (mixed >> np.uint64(32))) * _MIX
        at += 8
        chunk = _eight_bytes(text, at)
    length = _word_bytes(chunk)
    last = chunk & ((np.uint64(1) << np.uint64(8 * length)) - np.uint64(1))
    return (key ^ last) * _MIX, at + length


@kernel
def parse_lines(
    text: np.ndarray, keys: np.ndarray, entries: np.ndarray, spellings: np.ndarray
) -> tuple[int, int, int]:
    """Read the entries of one order. `keys` gets a row of word hashes for each.

    Unigrams are also copied to `spellings`, one a line. Returns the number of entries, the bytes copied,
    and the position of the first bad line or -1.
    """
    order = keys.shape[1]
    at = count = copied = 0
    while at < len(text) - len(PADDING):
        if _byte(text, at) <= _SPACE:
            at += 1
            continue
        line = at
        log_prob, at = _number(text, at)
        for column in range(order):
            start = _skip_blanks(text, at)
            key, at = _word(text, start)
            if at == start or np.isnan(log_prob):
                return count, copied, line
            keys[count, column] = key
        if order == 1:
            for letter in range(start, at):
                spellings[copied + letter - start] = text[letter]
            copied += at - start + 1
            spellings[copied - 1] = _LF
        backoff = 0.0
        at = _skip_blanks(text, at)
        if _byte(text, at) > _SPACE:
            backoff, at = _number(text, at)
            at = _skip_blanks(text, at)
            if np.isnan(backoff) or _byte(text, at) > _SPACE:
                return count, copied, line
        entries[count].log_prob, entries[count].backoff = log_prob, backoff
        count += 1
        at += 1
    return count, copied, -1


@inner
def _first_slot(slots: np.ndarray, key: int) -> Any:
    return (key >> np.uint64(36)) & np.uint64(len(slots) - 1)


@inner
def _slot(slots: np.ndarray, known: np.ndarray, key: int) -> Any:
    mask = np.uint64(len(slots) - 1)
    slot = _first_slot(slots, key)
    while slots[slot] >= 0 and known[np.uint64(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def number_words(keys: np.ndarray, slots: np.ndarray, known: np.ndarray, words: np.ndarray) -> None:
    """Number the distinct `keys` as they appear, filling the hash table `slots` and its keys `known`."""
    count = 0
    for at in range(len(keys)):
        slot = _slot(slots, known, keys[at])
        if slots[slot] < 0:
            slots[slot], known[count] = count, keys[at]
            count += 1
        words[at] = slots[slot]


@kernel
def look_up_words(keys: np.ndarray, slots: np.ndarray, known: np.ndarray, words: np.ndarray) -> None:
    """Find the number that `number_words` gave each key, or -1."""
    for at in range(len(keys)):
        prefetch(slots, _first_slot(slots, keys[min(at + _AHEAD, len(keys) - 1)]))
        words[at] = slots[_slot(slots, known, keys[at])]


@inner
def _bucket(entries: np.ndarray, at: int, by_word: bool) -> Any:
    entry = entries[np.uint64(min(at, len(entries) - 1))]
    return np.uint64((entry.word if by_word else entry.context) + 1)


@kernel
def counting_sort(entries: np.ndarray, by_word: bool, starts: np.ndarray, result: np.ndarray) -> None:
    """Stably sort entries by word or by context. The zeroed `starts` gets where each key begins."""
    for at in range(len(entries)):
        prefetch(starts, _bucket(entries, at + _AHEAD, by_word))
        starts[_bucket(entries, at, by_word) + np.uint64(1)] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for at in range(len(entries)):
        prefetch(starts, _bucket(entries, at + 2 * _AHEAD, by_word))
        prefetch(result, starts[_bucket(entries, at + _AHEAD, by_word)])
        bucket = _bucket(entries, at, by_word)
        result[np.uint64(starts[bucket])] = entries[at]
        starts[bucket] += 1


@kernel
def link_shorter(lm: NgramTrie, first_context: int, end_context: int) -> None:
    """Set the back-off state of the n-grams that continue the given contexts."""
    for context in range(first_context, end_context):
        shorter = np.int64(lm.shorter[context])
        for node in range(lm.children[context], lm.children[context + 1]):
            word = np.int64(lm.word[node])
            lm.shorter[node] = query(lm, shorter, word)[1]


@inner
def _put_decimal(out: np.ndarray, at: int, scaled: int, digits: int) -> int:
    """Write `scaled / 10 ** digits` without trailing zeros, and return the next position."""
    if scaled < 0:
        out[at] = _MINUS
        at += 1
    rest, ten = np.uint64(abs(scaled)), np.uint64(10)
    while digits and rest % ten == 0:
        rest //= ten
        digits -= 1
    length, shorter = 1, rest // ten
    while shorter or length <= digits:
        length += 1
        shorter //= ten
    end = at = at + length + (digits > 0)
    for place in range(length):
        if place == digits and digits:
            at -= 1
            out[at] = _POINT
        at -= 1
        out[at] = _ZERO + rest % ten
        rest //= ten
    return end


@kernel
def format_entries(
    ngrams: np.ndarray,
    values: np.ndarray,
    digits: int,
    letters: np.ndarray,
    starts: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write ARPA lines. `values` has a row of scaled probabilities, and may have one of back-offs."""
    at = 0
    for index in range(ngrams.shape[1]):
        at = _put_decimal(out, at, values[0, index], digits)
        out[at] = _TAB
        at += 1
        for place in range(len(ngrams)):
            word = ngrams[place, index]
            for letter in range(starts[word], starts[word + 1]):
                out[np.uint64(at)] = letters[np.uint64(letter)]
                at += 1
        if len(values) > 1:
            out[at - 1] = _TAB
            at = _put_decimal(out, at, values[1, index], digits) + 1
        out[at - 1] = _LF
    return at
