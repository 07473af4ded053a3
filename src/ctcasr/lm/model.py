"""A back-off n-gram model, ready for queries."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.lm.cache import Source
from ctcasr.lm.tables import NO_CONTEXT, Tables

Sentence = Sequence[str] | str


class LanguageModel(ABC):
    """Scores words in log10, as KenLM does. A word that the model lacks is tried in other letter cases."""

    order: int
    path: Path | None = None

    @property
    @abstractmethod
    def vocabulary(self) -> list[str]:
        """The words, without `<s>`, `</s>` and `<unk>`."""

    @abstractmethod
    def word_scores(self, words: Sentence, bos: bool = True, eos: bool = True) -> np.ndarray:
        """The score of each word, then that of `</s>` if `eos`. With `bos`, the history starts with `<s>`."""

    def score(self, words: Sentence, bos: bool = True, eos: bool = True) -> float:
        return float(self.word_scores(words, bos, eos).sum())

    def score_batch(self, sentences: Iterable[Sentence]) -> np.ndarray:
        """The score of each whole sentence."""
        return np.array([scores.sum() for scores in self.sentence_scores(sentences)])

    def sentence_scores(self, sentences: Iterable[Sentence]) -> list[np.ndarray]:
        """`word_scores` for each sentence."""
        return list(map(self.word_scores, sentences))

    def __contains__(self, word: str) -> bool:
        return self._spelling(word) is not None

    @property
    @abstractmethod
    def _numbers(self) -> Mapping[str, int]: ...

    def _spelling(self, word: str) -> str | None:
        """The word as the model writes it."""
        known = self._numbers
        for form in (word, word.lower(), word.upper(), word.capitalize()):
            if form in known:
                return form
        return None


class Facts(NamedTuple):
    """What a model holds besides arrays."""

    starts: list[int]
    """The first node of each order, then the number of nodes."""
    bos: int
    eos: int
    unknown: int
    warnings: list[str]


class NgramModel(LanguageModel):
    """A model in our own tables, which the compiled search can read."""

    def __init__(
        self, tables: Tables, spellings: np.ndarray, facts: Facts, source: Source | None = None
    ) -> None:
        self.tables = tables
        self.spellings = spellings
        """The UTF-8 bytes of the words, one a line, by word number."""
        self.facts = facts
        self.source = source
        """The file that tables derived from this model may be cached under."""
        self.order = len(facts.starts) - 1

    @classmethod
    def empty(cls) -> NgramModel:
        """A model with no words, to which everything has the probability 1."""
        none = np.zeros(0, np.int32)
        tables = Tables(
            np.arange(3, dtype="i4"), np.zeros(3, "f4"), none.view("f4"), np.full(1, 3, "i4"), none
        )
        return cls(tables, np.frombuffer(b"<s>\n</s>\n<unk>\n", np.uint8), Facts([0, 3], 0, 1, 2, []))

    @property
    def start(self) -> int:
        """The state at the start of a sentence."""
        return self.facts.bos if self.order > 1 else NO_CONTEXT

    @cached_property
    def words(self) -> list[str]:
        """Every word and symbol, by word number."""
        return self.spellings.tobytes().decode().split("\n")[:-1]

    @cached_property
    def vocabulary(self) -> list[str]:
        symbols = (self.facts.bos, self.facts.eos, self.facts.unknown)
        return [word for number, word in enumerate(self.words) if number not in symbols]

    def word_scores(self, words: Sentence, bos: bool = True, eos: bool = True) -> np.ndarray:
        return self._scores([words], bos, eos)[0]

    def score_batch(self, sentences: Iterable[Sentence]) -> np.ndarray:
        scores, ends = self._scores(sentences, True, True)
        return np.add.reduceat(scores, np.append(0, ends[:-1])) if len(ends) else scores

    def numbers(self, words: Iterable[str]) -> np.ndarray:
        """Each word's number, or that of `<unk>`."""
        known, unknown = self._numbers, self.facts.unknown
        numbers = [known[w] if w in known else known.get(self._spelling(w) or "", unknown) for w in words]
        return np.array(numbers, np.int32)

    def score_numbers(self, numbers: np.ndarray, ends: np.ndarray, bos: bool = True) -> np.ndarray:
        """The score of each word, by number, in sentences that end at the indices `ends`."""
        from ctcasr.lm.query_kernels import raise_order

        nodes = words = numbers.astype(np.int32)
        scores, firsts = self.tables.log_prob.take(words).astype(float), np.append(0, ends).astype(int)
        for order in range(2, self.order + 1):
            nodes = np.roll(nodes, 1)
            nodes[firsts[firsts < len(words)]] = self.start if bos and order == 2 else -1
            raise_order(self.tables, nodes, words, scores, np.empty((3, 256), np.uint32))
        return scores

    def truncated(self, order: int) -> NgramModel:
        """The model without its n-grams of more than `order` words."""
        if order < 1:
            raise CtcasrError(f"A language model's order is at least 1, not {order}.")
        starts = self.facts.starts[: order + 1]
        contexts, nodes = starts[-2:]
        word, log_prob, backoff, children, shorter = self.tables
        tables = Tables(
            word[:nodes], log_prob[:nodes], backoff[:contexts], children[: contexts + 1], shorter[:contexts]
        )
        return NgramModel(tables, self.spellings, self.facts._replace(starts=starts), self.source)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        numbers = dict(zip(self.words, range(len(self.words)), strict=True))
        del numbers[self.words[self.facts.unknown]]
        return numbers

    def _scores(self, sentences: Iterable[Sentence], bos: bool, eos: bool) -> tuple[np.ndarray, np.ndarray]:
        """The scores of all words, and where each sentence ends among them."""
        words, lengths = [], []
        for sentence in sentences:
            words += sentence.split() if isinstance(sentence, str) else list(sentence)
            words += ["</s>"] * eos
            lengths.append(len(words))
        ends = np.array(lengths, np.int64)
        return self.score_numbers(self.numbers(words), ends, bos), ends
