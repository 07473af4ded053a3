"""The interface of a language model, and the back-off n-gram model that the search reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ctcasr.core.errors import CtcasrError
from ctcasr.lm.cache import CacheKey

type Sentence = Sequence[str] | str

NO_CONTEXT = -1
"""The state with an empty history. Every other state is the node of the longest history that matters."""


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
        return self.spelling(word) is not None

    @property
    @abstractmethod
    def _numbers(self) -> Mapping[str, int]: ...

    def fold(self, text: str) -> str:
        """The text in the letter case of the model's words, if they all have the same."""
        return self._change_case(text)

    @cached_property
    def _change_case(self) -> Callable[[str], str]:
        written = "".join(word for word in self.vocabulary if word[0] not in "<[")
        return str.lower if written.islower() else str.upper if written.isupper() else str

    def spelling(self, word: str) -> str | None:
        """The word in the letter case in which the model has it, or None."""
        known = self._numbers
        for form in (word, word.lower(), word.upper(), word.capitalize()):
            if form in known:
                return form
        return None


class NgramTrie(NamedTuple):
    """A trie with one node for each n-gram, numbered by order, then by context, then by last word.

    A unigram's node is its word number. The last three arrays stop before the top order, whose n-grams are
    never a history.
    """

    word: np.ndarray
    """int32: the n-gram's last word."""
    log_prob: np.ndarray
    """float32, log10."""
    backoff: np.ndarray
    """float32, log10."""
    children: np.ndarray
    """int32: the n-grams that continue `node` are `children[node]:children[node + 1]`."""
    shorter: np.ndarray
    """int32: the state to back off to."""

    def truncated(self, starts: Sequence[int]) -> NgramTrie:
        """The trie of only those orders whose nodes begin at `starts[:-1]`."""
        contexts, nodes = starts[-2:]
        word, log_prob, backoff, children, shorter = self
        return NgramTrie(
            word[:nodes], log_prob[:nodes], backoff[:contexts], children[: contexts + 1], shorter[:contexts]
        )


@dataclass(eq=False, repr=False)
class NgramModel(LanguageModel):
    """A back-off model in arrays that the compiled search can read."""

    trie: NgramTrie
    spellings: np.ndarray
    """The UTF-8 bytes of the words, one a line, by word number."""
    starts: list[int]
    """The first node of each order, then the number of nodes."""
    bos: int
    """The word number of `<s>`. The next two are those of `</s>` and `<unk>`."""
    eos: int
    unknown: int
    cache_key: CacheKey | None = None
    """The key under which arrays that are derived from this model may be cached."""

    def __post_init__(self) -> None:
        self.order = len(self.starts) - 1

    @classmethod
    def empty(cls) -> Self:
        """A model with no words, to which everything has the probability 1."""
        none = np.zeros(0, np.int32)
        trie = NgramTrie(
            np.arange(3, dtype="i4"), np.zeros(3, "f4"), none.view("f4"), np.full(1, 3, "i4"), none
        )
        return cls(trie, np.frombuffer(b"<s>\n</s>\n<unk>\n", np.uint8), [0, 3], bos=0, eos=1, unknown=2)

    @property
    def start(self) -> int:
        """The state at the start of a sentence."""
        return self.bos if self.order > 1 else NO_CONTEXT

    @cached_property
    def words(self) -> list[str]:
        """Every word and symbol, by word number."""
        return self.spellings.tobytes().decode().split("\n")[:-1]

    @cached_property
    def vocabulary(self) -> list[str]:
        symbols = (self.bos, self.eos, self.unknown)
        return [word for number, word in enumerate(self.words) if number not in symbols]

    def word_scores(self, words: Sentence, bos: bool = True, eos: bool = True) -> np.ndarray:
        return self._scores([words], bos, eos)[0]

    def score_batch(self, sentences: Iterable[Sentence]) -> np.ndarray:
        scores, ends = self._scores(sentences, True, True)
        return np.add.reduceat(scores, np.append(0, ends[:-1])) if len(ends) else scores

    def numbers(self, words: Iterable[str]) -> np.ndarray:
        """Each word's number, or that of `<unk>`."""
        known, unknown = self._numbers, self.unknown
        numbers = [known[w] if w in known else known.get(self.spelling(w) or "", unknown) for w in words]
        return np.array(numbers, np.int32)

    def score_numbers(self, numbers: np.ndarray, ends: np.ndarray, bos: bool = True) -> np.ndarray:
        """The score of each word, given by number, in sentences that end at the indexes `ends`."""
        from ctcasr.lm.query import score_text

        return score_text(self.trie, self.order, numbers, ends, self.start if bos else NO_CONTEXT)

    def truncated(self, order: int) -> NgramModel:
        """The model without its n-grams of more than `order` words."""
        if order < 1:
            raise CtcasrError(f"A language model's order is at least 1, not {order}.")
        starts = self.starts[: order + 1]
        return replace(self, trie=self.trie.truncated(starts), starts=starts)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        numbers = dict(zip(self.words, range(len(self.words)), strict=True))
        del numbers[self.words[self.unknown]]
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
