"""Reading ARPA files in any toolkit's dialect, and writing them in that of KenLM's lmplz."""

import io
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np

from ctcasr.core.compressed import decompressing
from ctcasr.core.errors import CtcasrError
from ctcasr.core.threads import thread_count
from ctcasr.lm import arpa_kernels as kernels
from ctcasr.lm.model import NO_CONTEXT, NgramModel, NgramTrie
from ctcasr.lm.query import descend

BLOCK = 1 << 20
"""How many bytes are read at a time. No line, and no text before the first section, may be longer."""
MAX_NGRAMS = 1_000_000_000
MAX_ORDER = 16

_OTHER_FORMATS = {
    rb"mmap lm http": "a compressed or piped KenLM binary. Give the plain file",
    rb"\s*[iq]ARPA|Q?blmt": "an IRSTLM model. Convert it with compile-lm --text yes",
    rb"Trie Language Model|.{4}Darpa Trigram LM": "a Sphinx binary. Convert it with sphinx_lm_convert",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text. Save it as UTF-8, or name its encoding with `encoding`",
}
_DATA = re.compile(rb"(?:\A|(?<=[\r\n]))(?:\xef\xbb\xbf)?[ \t]*\\data\\[ \t]*[\r\n]", re.IGNORECASE)
_COUNT = re.compile(rb"\s*ngram\s+(\d{1,9})\s*=\s*(\d{1,99})", re.IGNORECASE)
_HEADING = re.compile(rb"\\(?:(\d{1,9})-grams:|end\\)", re.IGNORECASE)
_DEFAULTS = {"<s>": -99, "</s>": -1, "<unk>": -100}
"""The log10 probability of a symbol that the file lacks. That of `<unk>` is KenLM's."""
_MAX_BYTES_AN_ENTRY = 1000
_MAX_THREADS = 4
_NUMBER_BYTES = 15


def read_arpa(path: Path, encoding: str = "utf-8") -> tuple[NgramModel, list[str]]:
    """The model, and the faults of the file that were worked around."""
    with ThreadPoolExecutor(min(thread_count(), _MAX_THREADS)) as pool:
        reader = _Reader(_Sections(path, encoding), pool)
        return reader.read(), reader.warnings


class _Sections:
    """The text of an ARPA file: the `counts` that it declares, and its entries in blocks of whole lines."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path = path
        self.complete = False
        """Whether `\\end\\` has been read."""
        self._blocks = _blocks(path, encoding)
        self.counts, self._first = self._header(next(self._blocks, b""))

    def entries(self) -> Iterator[tuple[int, bytes]]:
        """Pairs of an order and some lines of its section. Every heading yields at least one."""
        order = 0
        block: bytes | None = self._first
        while block is not None:
            start = 0
            for heading in _headings(block):
                yield from self._lines(order, block[start : heading.start()])
                if heading[1] is None:
                    self.complete = True
                    return
                if not order < int(heading[1]) <= len(self.counts):
                    raise self.broken(f"its section of {int(heading[1])}-grams is out of place")
                order, start = int(heading[1]), heading.end()
            yield from self._lines(order, block[start:])
            block = next(self._blocks, None)

    def broken(self, reason: str) -> CtcasrError:
        return CtcasrError(
            f"{self.path} is not a usable ARPA language model: {reason}. "
            "Get a fresh copy, or make one with `ctcasr lm build`."
        )

    def _lines(self, order: int, text: bytes) -> Iterator[tuple[int, bytes]]:
        if order:
            yield order, text
        elif text.strip() or len(text) > BLOCK // 2:
            raise self.broken("`\\1-grams:` does not follow the counts")

    def _header(self, block: bytes) -> tuple[list[int], bytes]:
        for signature, advice in _OTHER_FORMATS.items():
            if re.match(signature, block, re.DOTALL):
                raise CtcasrError(f"{self.path} is not an ARPA file but {advice}.")
        for data in _DATA.finditer(block):  # A preamble may have a `\data\` line of its own.
            counts: dict[int, int] = {}
            at = data.end()
            while count := _COUNT.match(block, at):
                counts[int(count[1])], at = int(count[2]), count.end()
            if not counts:
                continue
            if max(counts) > MAX_ORDER or sum(counts.values()) > MAX_NGRAMS:
                raise self.broken(f"it claims more than {MAX_NGRAMS:,} n-grams or {MAX_ORDER} orders")
            return [counts.get(order, 0) for order in range(1, max(counts) + 1)], block[at:]
        raise self.broken("it has no `\\data\\` line with counts below it")


def _headings(block: bytes) -> Iterator[re.Match[bytes]]:
    at = block.find(b"\\")
    while at >= 0:
        if heading := _HEADING.match(block, at):
            before = block[max(0, at - 80) : at].rstrip(b" \t")
            if before[-1:] in (b"", b"\n", b"\r"):
                yield heading
        at = block.find(b"\\", at + 1)


def _blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """The file as UTF-8, in blocks that end with a line."""
    with decompressing(path, encoding) as raw:
        file: IO[Any] = (
            raw if encoding.lower().replace("-", "") == "utf8" else io.TextIOWrapper(raw, encoding)
        )
        rest = b""
        while data := file.read(BLOCK):
            block = rest + (data.encode() if isinstance(data, str) else data)
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
            if len(block) - end >= BLOCK:
                raise CtcasrError(f"{path} is not an ARPA language model: a line is longer than 1 MB.")
            if end:
                yield block[:end]
            rest = block[end:]
        yield rest


class _Reader:
    """Adds one order at a time to the trie, because an entry is placed under its context's node."""

    def __init__(self, text: _Sections, pool: Executor) -> None:
        self.text, self.pool = text, pool
        self.trie = NgramTrie(*(np.zeros(0, kind) for kind in ("i4", "f4", "f4", "i4", "i4")))
        self.starts = [0]
        self.seen = [0] * len(text.counts)
        self.bytes_seen = 0
        self.warnings: list[str] = []

    def read(self) -> NgramModel:
        for order, pairs in groupby(self.text.entries(), key=lambda pair: pair[0]):
            blocks = (block for _, block in pairs)
            if order == 1:
                self._add_unigrams(blocks)
            elif order == len(self.starts):
                self._add_order(order, blocks)
            else:
                raise self.text.broken(f"it has no section of {len(self.starts)}-grams")
        self._check_counts()
        bos, eos, unknown = self.symbols
        spellings = np.frombuffer(self.spellings, np.uint8)
        return NgramModel(self.trie.truncated(self.starts), spellings, self.starts, bos, eos, unknown)

    def _check_counts(self) -> None:
        seen, declared = sum(self.seen), sum(self.text.counts)
        if seen < declared and not self.text.complete:
            raise self.text.broken(f"it is cut short after {seen:,} of {declared:,} n-grams")
        if not self.seen[0]:
            raise self.text.broken("it has no words")
        if self.seen != self.text.counts:
            self.warnings.append(f"declares {self.text.counts} n-grams but holds {self.seen}; using those")

    def _parse(self, order: int, block: bytes) -> tuple[np.ndarray, np.ndarray, bytes]:
        """The word hashes and entries of some lines, and the words if they are unigrams."""
        most = len(block) // (2 * order + 2) + 2
        keys, entries = np.empty((most, order), np.uint64), np.empty(most, kernels.ENTRY)
        words = np.empty(len(block) if order == 1 else 0, np.uint8)
        text = np.frombuffer(block + kernels.PADDING, np.uint8)
        count, copied, bad = kernels.parse_lines(text, keys, entries, words)
        if bad >= 0:
            line = block[bad : bad + 80].splitlines()[0].decode(errors="replace")
            raise self.text.broken(f"the line {line!r} is not a probability, {order} word(s) and a back-off")
        return keys[:count], entries[:count], words[:copied].tobytes()

    def _count(self, order: int, entries: int, size: int) -> None:
        """Count what has been read, and refuse a file that expands without end."""
        self.seen[order - 1] += entries
        self.bytes_seen += size
        if self.seen[order - 1] > 2 * self.text.counts[order - 1] + 100_000:
            raise self.text.broken(f"it has far more {order}-grams than it declares")
        if self.bytes_seen > 4 * BLOCK + _MAX_BYTES_AN_ENTRY * sum(self.seen):
            raise self.text.broken("it has megabytes of text with hardly any n-grams")

    def _add_unigrams(self, blocks: Iterable[bytes]) -> None:
        parts = []
        for block in blocks:
            parts.append(self._parse(1, block))
            self._count(1, len(parts[-1][0]), len(block))
        spellings = b"".join(part[2] for part in parts)
        for symbol, log_prob in _DEFAULTS.items():
            if _line_number(spellings, symbol) < 0:
                self.warnings.append(f"has no {symbol}; using a log10 probability of {log_prob} for it")
                parts.append(self._parse(1, f"{log_prob} {symbol}".encode()))
                spellings += parts[-1][2]
        try:
            spellings.decode()
        except UnicodeError:
            raise CtcasrError(
                f"{self.text.path} is not UTF-8 text. Convert it, or name its encoding with `encoding`."
            ) from None

        keys, entries = (np.concatenate([part[i] for part in parts]) for i in range(2))
        self.slots = np.full(4 << len(keys).bit_length(), -1, np.int32)
        self.known = np.empty(len(keys), np.uint64)
        words = np.empty(len(keys), np.int32)
        kernels.number_words(keys.ravel(), self.slots, self.known, words)
        if words[-1] != len(words) - 1:
            spellings = self._without_repeats(spellings, entries["log_prob"])
        self.spellings = spellings
        self.symbols = [_line_number(spellings, symbol) for symbol in _DEFAULTS]
        entries["context"], entries["word"] = 0, words
        self._append(1, *self._sorted(1, entries))

    def _without_repeats(self, spellings: bytes, log_probs: np.ndarray) -> bytes:
        best: dict[bytes, float] = {}
        repeated = b""
        for word, log_prob in zip(spellings.split(), log_probs.tolist(), strict=True):
            repeated = repeated or (word if word in best else b"")
            best[word] = max(log_prob, best.get(word, log_prob))
        self.warnings.append(
            f"repeats {repeated.decode()}; using its highest log10 probability, {best[repeated]:g}"
        )
        return b"\n".join(best) + b"\n"

    def _add_order(self, order: int, blocks: Iterable[bytes]) -> None:
        def locate(block: bytes) -> tuple[np.ndarray, int]:
            keys, entries, _ = self._parse(order, block)
            words = np.empty(keys.shape, np.int32)
            kernels.look_up_words(keys.ravel(), self.slots, self.known, words.ravel())
            context, *middle, last = words.T
            for word in middle:
                context = descend(self.trie, context, word)
            entries["context"], entries["word"] = np.where(last < 0, -1, context), last
            return entries, len(block)

        found = np.empty(min(self.text.counts[order - 1], 1 << 25), kernels.ENTRY)
        for entries, size in self.pool.map(locate, blocks, buffersize=2 * _MAX_THREADS):
            self._count(order, len(entries), size)
            end = self.seen[order - 1]
            if end > len(found):
                found = np.concatenate([found, np.empty(end, kernels.ENTRY)])
            found[end - len(entries) : end].view(np.uint8)[:] = entries.view(np.uint8)
        entries = found[: self.seen[order - 1]]
        if orphans := np.count_nonzero(entries["context"] < 0):
            self.warnings.append(
                f"has {orphans:,} {order}-gram(s) whose context or word it lacks; skipping them"
            )
            entries = entries[entries["context"] >= 0]
        self._append(order, *self._sorted(order, entries))

    def _sorted(self, order: int, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The entries by context and word, keeping the likeliest of repeats, and each context's start."""
        spare = np.empty_like(entries)
        if (entries["word"][1:] < entries["word"][:-1]).any():
            kernels.counting_sort(entries, True, np.zeros(len(self.known) + 2, np.int32), spare)
            entries, spare = spare, entries
        starts = np.zeros(self.starts[-1] + 3, np.int32)
        kernels.counting_sort(entries, False, starts, spare)
        pairs = spare.view(np.int64)[::2]
        repeats = pairs[1:] == pairs[:-1]
        if not repeats.any():
            return spare, starts
        if order > 1:
            self.warnings.append(f"repeats {repeats.sum():,} {order}-gram(s); using the highest probability")
        best_first = np.lexsort((-spare["log_prob"], spare["word"], spare["context"]))
        return self._sorted(order, spare[best_first[np.append(True, ~repeats)]])

    def _append(self, order: int, entries: np.ndarray, starts: np.ndarray) -> None:
        old, first = self.trie, self.starts[-1]
        end = first + len(entries)
        if order > 1:
            old.children[self.starts[-2] :] = first + starts[self.starts[-2] : first + 1]
        added = len(entries) if order < len(self.text.counts) else 0
        self.trie = NgramTrie(
            np.concatenate([old.word, entries["word"]]),
            np.concatenate([old.log_prob, entries["log_prob"]]),
            np.concatenate([old.backoff, entries["backoff"][:added]]),
            np.concatenate([old.children, np.full(added + (order == 1), end, np.int32)]),
            np.concatenate([old.shorter, np.full(added, NO_CONTEXT, np.int32)]),
        )
        if self.trie.log_prob[first:].max(initial=0) > 0:
            self.warnings.append(f"has {order}-grams with a log10 probability above 0; using 0")
            self.trie.log_prob.clip(max=0, out=self.trie.log_prob)
        if order > 2 and added:
            kernels.link_shorter(self.trie, self.starts[-2], first)
        elif added and order == 2:
            self.trie.shorter[first:] = entries["word"]
        self.starts.append(end)


def _line_number(lines: bytes, symbol: str) -> int:
    """Which line holds the symbol, in lower case or else in upper case; or -1."""
    lines = b"\n" + lines
    for spelling in (symbol, symbol.upper()):
        if (at := lines.find(f"\n{spelling}\n".encode())) >= 0:
            return lines.count(b"\n", 0, at)
    return -1


class EntryFormatter:
    """Turns n-grams into lines, with `digits` decimals in each number."""

    def __init__(self, words: list[str], digits: int) -> None:
        self._letters = np.frombuffer(" ".join([*words, ""]).encode(), np.uint8)
        self._starts = np.insert(np.flatnonzero(self._letters == ord(" ")) + 1, 0, 0)
        self._lengths = np.diff(self._starts).astype(np.int32)
        self._digits = digits

    def lines(self, ngrams: np.ndarray, values: np.ndarray) -> np.ndarray:
        """An n-gram is a column of word ids. `values` has a row of log10 probabilities, then back-offs."""
        scaled = np.rint(np.multiply(values, 10**self._digits, dtype=np.float64)).astype(np.int64)
        out = np.empty(int(self._lengths.take(ngrams).sum()) + values.size * _NUMBER_BYTES, np.uint8)
        return out[: kernels.format_entries(ngrams, scaled, self._digits, self._letters, self._starts, out)]


def write_arpa(file: IO[bytes], sizes: list[int], sections: Iterable[Iterable[np.ndarray]]) -> None:
    """`sections` yields, for each order, blocks of formatted lines."""
    counts = "".join(f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
    file.write(f"\\data\\\n{counts}".encode())
    for order, blocks in enumerate(sections, 1):
        file.write(f"\n\\{order}-grams:\n".encode())
        for block in blocks:
            file.write(block.data)
    file.write(b"\n\\end\\\n")
