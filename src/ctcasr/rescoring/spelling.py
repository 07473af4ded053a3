"""Another system's text as an LM's words, or as a model's labels. The text itself never changes."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, groupby
from typing import Literal

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.rescoring.ctc import ctc_log_probs
from ctcasr.text.english import NUMBER_WORDS, write_digits
from ctcasr.text.normalize import plain_words
from ctcasr.text.spoken_english import spoken_words
from ctcasr.text.writing_systems import UNSPACED

_UNKNOWN = re.compile(r"<unk>|\[unk\]|⁇", re.IGNORECASE)
_NOISE = re.compile(r"<[^<>]+>|\[[^][]+\]|\+\+.+\+\+|!sil", re.IGNORECASE)
_PRONUNCIATION = re.compile(r"(?<=\w)\(\d\)$")
_MAY_LACK_SPACE = re.compile(rf"\d|.$|{UNSPACED}")
"""Words that can follow another with no space, as in `P3`, `U.S.` and Japanese."""
_PLAUSIBLE = 8.0
"""A spelling is not tried if its labels' best frames sum to this many nats less than another's do."""
_MOST_TRIALS = 32
"""For each text. Each trial scores the whole text again."""

type Labels = tuple[int, ...]
type CtcScorer = Callable[[list[str]], np.ndarray]
"""Gives the CTC log-probability of each text under one utterance's frames."""


def word_splitter(
    knows: Callable[[str], bool], prefer: Literal["token", "plain", "spoken"] = "token"
) -> Callable[[str], list[str]]:
    """A function from a text to words that `knows` accepts, as far as there are such.

    A token becomes its English reading (`Mr.` is `mister`, `$2` is `two dollars`), or else loses its case and
    punctuation. Unless `prefer` is "spoken", a known token stays as it is. With "plain", a token that is
    known without case and punctuation is not read out either.
    """

    @cache
    def words(token: str) -> list[str]:
        if _UNKNOWN.fullmatch(token):
            return ["<unk>"]
        if _NOISE.fullmatch(token):
            return []
        if prefer != "spoken" and knows(token):
            return [token]
        token = _PRONUNCIATION.sub("", token)
        plain, english = plain_words(token), next(spoken_words([token]))
        if all(map(knows, plain)) and (
            prefer == "plain" or not all(c.isascii() for c in token if c.isalpha())
        ):
            return plain
        return english if english and all(map(knows, english)) else plain

    return lambda text: list(chain.from_iterable(map(words, text.split())))


def make_speller(alphabet: Alphabet) -> Speller:
    return (WrittenSpeller if alphabet.is_written else Speller)(alphabet)


class Speller:
    """Spells texts with the labels of a model that writes one letter case and no punctuation."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.words = word_splitter(self._can_spell)
        has_space = " " in alphabet.labels and not alphabet.pieces_start_words
        self._space = [alphabet.labels.index(" ")] if has_space else []
        self._word_labels = cache(self._spell_word)

    def scorer(self, log_probs: np.ndarray) -> CtcScorer:
        return lambda texts: ctc_log_probs(log_probs, self.spell(texts, log_probs), self.alphabet.blank)

    def spell(self, texts: list[str], log_probs: np.ndarray) -> list[list[int]]:
        with_ends = _space_trimmer(_best_path(log_probs, self.alphabet.blank), self._space)
        return [with_ends([*chain.from_iterable(map(self._word_labels, self.words(text)))]) for text in texts]

    def unspelled_share(self, texts: list[str]) -> float:
        """The share of the words of which no letter has a label."""
        words = [word for text in texts for word in self.words(text) if word != "<unk>"]
        return sum(not self._word_labels(word) for word in words) / max(len(words), 1)

    def _can_spell(self, word: str) -> bool:
        return not self.alphabet.missing(word)

    def _spell_word(self, word: str) -> list[int]:
        labels = [] if word == "<unk>" else self.alphabet.encode(word)
        return self._space + labels if labels else []


class WrittenSpeller(Speller):
    """Scores texts by their spoken words, for a model that writes capitals, punctuation and digits.

    Labels that differ only in case and punctuation form a class, whose probability is their sum. Punctuation
    alone joins the blank. A word may still have several spellings in classes: a number has one in digits,
    and a capital changes where a word is cut into pieces. A text gets the score of its best spelling.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        super().__init__(alphabet)
        self.words = word_splitter(self._can_spell, prefer="spoken")
        numbers = {"": 0, " ": 1} if " " in map(_plain_label, alphabet.labels) else {"": 0}
        self._class_of = np.array(
            [numbers.setdefault(_plain_label(x), len(numbers)) for x in alphabet.labels]
        )
        self._by_class = np.argsort(self._class_of, stable=True)
        self._class_starts = np.searchsorted(self._class_of[self._by_class], np.arange(len(numbers)))
        self._space_class = numbers.get(" ")
        self._spellings, self._digits = cache(self._phrase_spellings), cache(write_digits)

    def scorer(self, log_probs: np.ndarray) -> CtcScorer:
        frames = np.logaddexp.reduceat(log_probs[:, self._by_class], self._class_starts, axis=1)
        tokens = self.alphabet.decode(_best_path(log_probs, self.alphabet.blank)).split()
        return partial(self._scores, frames, {" ".join(self.words(token)): token for token in tokens})

    def _scores(self, frames: np.ndarray, written: dict[str, str], texts: list[str]) -> np.ndarray:
        """`written` has the model's own way of writing each phrase that it heard."""
        path, peaks = _best_path(frames, 0), frames.max(axis=0, initial=-1e4)
        with_ends = _space_trimmer(path, self._class_of[self._space].tolist())
        heard = "".join(map(chr, path))

        @cache
        def candidates(phrase: str) -> list[Labels]:
            forms = dict.fromkeys([phrase, *self._abbreviated(phrase, written)])
            bounds = {each: peaks[list(each)].sum() for form in forms for each in self._spellings(form)}
            plausible = [each for each in bounds if bounds[each] >= max(bounds.values()) - _PLAUSIBLE]
            return sorted(plausible, key=lambda each: ("".join(map(chr, each)) not in heard, -bounds[each]))

        def score(spellings: list[list[Labels]]) -> np.ndarray:
            return ctc_log_probs(frames, [with_ends([*chain.from_iterable(each)]) for each in spellings])

        choices = [list(map(candidates, _phrases(self.words(text)))) for text in texts]
        return _best_choice_scores(choices, score)

    def _abbreviated(self, phrase: str, written: dict[str, str]) -> Iterator[str]:
        """Other ways to write a phrase: as the model did (`Mr.`, `10:30`), and with digits."""
        respelled = f" {phrase} "
        for spoken in sorted(filter(phrase.__contains__, written), key=len, reverse=True):
            if plain_words(written[spoken]) != spoken.split():
                respelled = respelled.replace(f" {spoken} ", f" {written[spoken]} ")
        yield respelled.strip()
        if phrase.split()[0] in NUMBER_WORDS and not self.alphabet.missing(digits := self._digits(phrase)):
            yield digits

    def _phrase_spellings(self, phrase: str) -> list[Labels]:
        """The sequences of classes that write a phrase. Subword labels may give several."""
        if phrase == "<unk>":
            return [()]
        if not self.alphabet.pieces_start_words:
            return [self._classes(self._spell_word(phrase))]
        spellings = []
        for form in (phrase, *filter(self._can_spell, (phrase.capitalize(), phrase.title(), phrase.upper()))):
            # After a hyphen or an opening quote, the first piece of a word has no space of its own.
            after_mark = self._classes(self.alphabet.encode(f"-{form}"))
            spellings += [self._classes(self.alphabet.encode(form)), after_mark]
            if after_mark[:1] == (self._space_class,) and _MAY_LACK_SPACE.match(phrase):
                spellings.append(after_mark[1:])
        return list(dict.fromkeys(spellings))

    def _classes(self, labels: list[int]) -> Labels:
        """The classes of some labels, without the blank and without two spaces in a row."""
        classes = [each for each in self._class_of[labels].tolist() if each]
        return tuple(
            b for a, b in zip([0, *classes], classes, strict=False) if not a == b == self._space_class
        )


def _best_choice_scores(
    choices: list[list[list[Labels]]], score: Callable[[list[list[Labels]]], np.ndarray]
) -> np.ndarray:
    """Each text has a list of spellings for each of its phrases, and gets the score of its best choice.

    Phrases take up different frames, so each spelling is tried alone, and then the helpful ones together.
    """
    best = [[spellings[0] for spellings in phrases] for phrases in choices]
    scores = score(best)
    trials = []
    for text, phrases in enumerate(choices):
        others = [(text, at, other) for at, spellings in enumerate(phrases) for other in spellings[1:]]
        trials += others[:_MOST_TRIALS]
    tried = score([[*best[text][:at], other, *best[text][at + 1 :]] for text, at, other in trials])
    helpful = [trial for trial in np.argsort(tried) if tried[trial] > scores[trials[trial][0]]]
    for trial in helpful:  # The best trial of a phrase, and of a text, comes last.
        text, at, other = trials[trial]
        best[text][at], scores[text] = other, tried[trial]
    return np.maximum(scores, score(best)) if helpful else scores


def _phrases(words: list[str]) -> Iterator[str]:
    """The words one by one, except that the words of a number stay together."""
    for is_number, run in groupby(words, NUMBER_WORDS.__contains__):
        phrases = list(run)
        yield from [" ".join(phrases)] if is_number else phrases


def _plain_label(label: str) -> str:
    """A label in lower case. A dash or a slash counts as a space, and other punctuation as nothing."""

    def plain(sign: str) -> str:
        category = unicodedata.category(sign)
        if category == "Pd" or sign == "/":
            return " "
        return "'" if sign in "'’" else sign if category[0] != "P" or sign in "%&@#" else ""

    return re.sub(" +", " ", label.lower() if label.strip().isalnum() else "".join(map(plain, label.lower())))


def _best_path(log_probs: np.ndarray, blank: int) -> list[int]:
    """The labels that greedy decoding writes."""
    return [label for label, _ in groupby(log_probs.argmax(axis=1).tolist()) if label != blank]


def _space_trimmer(path: list[int], space: list[int]) -> Callable[[list[int]], list[int]]:
    """Some models also write a space before or after a text. Their best `path` tells which.

    The function takes labels with a `space` before each word, and gives them the ends that the path has.
    """
    leading, trailing = path[:1] == space, path[-1:] == space
    return lambda labels: labels[0 if leading else len(space) :] + space * trailing
