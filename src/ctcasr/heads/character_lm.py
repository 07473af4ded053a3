"""A character LSTM as a model of words, for rescoring and perplexity."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ctcasr.core.alphabet import Alphabet
from ctcasr.lm.model import LanguageModel, Sentence
from ctcasr.models.character_lm import CharacterLstm

_UNKNOWN_WORD = -20.0
"""The natural-log probability of a word with a character that the model never saw."""
_TEXTS, _PLACES = 64, 256


class CharacterLm(LanguageModel):
    """A word's score is that of its letters and the space before it. Every word of known letters is known."""

    def __init__(self, folder: Path) -> None:
        self.path, self.network = folder, CharacterLstm.read(folder)
        self.alphabet = Alphabet(self.network.labels, 0)

    @property
    def vocabulary(self) -> list[str]:
        return sorted(self.alphabet.characters)

    def __contains__(self, word: str) -> bool:
        return not self.alphabet.missing(word)

    def word_scores(self, words: Sentence, bos: bool = True, eos: bool = True) -> np.ndarray:
        """The history always starts a sentence."""
        [scores] = self.sentence_scores([words])
        return scores if eos else scores[:-1]

    def sentence_scores(self, sentences: Iterable[Sentence]) -> list[np.ndarray]:
        split = [each.split() if isinstance(each, str) else each for each in sentences]
        known = [np.array([word in self for word in words] + [True]) for words in split]
        texts = [self.alphabet.encode(" ".join(filter(self.__contains__, words))) for words in split]
        scores = [np.full(len(mask), _UNKNOWN_WORD) for mask in known]
        for at, letters in self._letter_scores(texts):
            spaces = np.flatnonzero(np.equal(texts[at], self._numbers[" "]))
            starts = [0, *spaces, len(texts[at])] if texts[at] else [0]
            scores[at][known[at]] = np.add.reduceat(letters, starts)
        return [each / math.log(10) for each in scores]

    @cached_property
    def _numbers(self) -> Mapping[str, int]:
        return {label: number for number, label in enumerate(self.alphabet.labels)}

    def _letter_scores(self, texts: list[list[int]]) -> Iterator[tuple[int, np.ndarray]]:
        """Each text's number, with the score of each label and of its end."""
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        for first in range(0, len(order), _TEXTS):
            batch = order[first : first + _TEXTS]
            labels = pad_sequence([torch.tensor([0, *texts[at], 0]) for at in batch])
            parts, memory = [], None
            for read, wanted in zip(labels[:-1].split(_PLACES), labels[1:].split(_PLACES), strict=True):
                log_probs, memory = self.network(read, memory)
                parts.append(log_probs.gather(2, wanted[..., None])[..., 0])
            for at, scores in zip(batch, torch.cat(parts).double().T.numpy(), strict=True):
                yield at, scores[: len(texts[at]) + 1]
