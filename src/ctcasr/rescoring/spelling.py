"""Another system's text as a model's labels, or as an LM's words. The text itself never changes."""

import re
from collections.abc import Callable
from functools import cache
from itertools import chain

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.rescoring.ctc import ctc_log_probs
from ctcasr.text.normalize import normalize_basic
from ctcasr.text.spoken_english import spoken_words

_UNKNOWN = re.compile(r"<unk>|\[unk\]|⁇", re.IGNORECASE)
_NOISE = re.compile(r"<[^<>]+>|\[[^][]+\]|\+\+.+\+\+|!sil", re.IGNORECASE)
_PRONUNCIATION = re.compile(r"(?<=\w)\(\d\)$")


def word_splitter(knows: Callable[[str], bool]) -> Callable[[str], list[str]]:
    """From a text to its spoken words. A token is rewritten only if `knows` refuses it as it stands."""

    @cache
    def words(token: str) -> list[str]:
        if _UNKNOWN.fullmatch(token):
            return ["<unk>"]
        if _NOISE.fullmatch(token):
            return []
        if knows(token):
            return [token]
        token = _PRONUNCIATION.sub("", token)
        plain, english = normalize_basic(token).split(), next(spoken_words([token]))
        is_latin = all(c.isascii() for c in token if c.isalpha()) or not all(map(knows, plain))
        return english if english and is_latin and all(map(knows, english)) else plain

    return lambda text: list(chain.from_iterable(map(words, text.split())))


class Speller:
    """Spells the entries of a list with a model's labels."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.words = word_splitter(lambda word: not alphabet.missing(word))
        self._numbers = {label: number for number, label in enumerate(alphabet.labels)}
        self._space = [] if alphabet.pieces_start_words or " " not in self._numbers else [self._numbers[" "]]
        self._spell = cache(self._spell_word)

    def ctc_scores(self, texts: list[str], log_probs: np.ndarray) -> np.ndarray:
        return ctc_log_probs(log_probs, self.spell(texts, log_probs), self.alphabet.blank)

    def spell(self, texts: list[str], log_probs: np.ndarray) -> list[list[int]]:
        """Some models also write a space before or after a text. The frames' likeliest path tells which."""
        path = log_probs.argmax(axis=1)
        heard = path[path != self.alphabet.blank].tolist()
        leading, trailing = (ends == self._space for ends in (heard[:1], heard[-1:]))
        sequences = []
        for text in texts:
            words = self.words(text.lower() if self.alphabet.case == "mixed" and text.isupper() else text)
            labels = list(chain.from_iterable(map(self._spell, words)))
            sequences.append(labels[0 if leading else len(self._space) :] + self._space * trailing)
        return sequences

    def unspelled_share(self, texts: list[str]) -> float:
        words = [word for text in texts for word in self.words(text) if word != "<unk>"]
        return sum(not self._spell(word) for word in words) / max(len(words), 1)

    def _spell_word(self, word: str) -> list[int]:
        labels = [] if word == "<unk>" else self.alphabet.encode(word)
        return self._space + labels if labels else []
