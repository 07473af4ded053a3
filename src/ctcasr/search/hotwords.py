"""Words and phrases to favour: matching them in the search, and writing them as typed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.search.lexicon import readings, report_unspellable, spell, without_accents
from ctcasr.search.results import Hypothesis, Span, Stream, join_spans
from ctcasr.search.spelling import find_words
from ctcasr.search.vocabulary import OUTSIDE, ROOT, SPACE, build_trie
from ctcasr.text.sentences import ends_sentence

LINK = np.dtype([("fallback", "i4"), ("earned", "f4"), ("advance", "f4")])
"""For each node: the longest shorter match in progress, the bonus of the phrases that end here, and the part
of a bonus that an unfinished match gets for the time being, so that it stays in the beam."""


class HotwordTables(NamedTuple):
    trie: np.ndarray
    links: np.ndarray


def hotword_tables(phrases: Sequence[str], weight: float, full_length: int) -> HotwordTables:
    """An Aho-Corasick automaton whose matches are whole words. `phrases` are folded, with single spaces.

    Each word earns `weight`, but a phrase gets only its share of that if its words average fewer than
    `full_length` bytes. Short words are easily heard where they were not said. Bytes make an ideograph, which
    is a syllable or more, count as three letters.
    """
    strings = sorted({phrase + " " for phrase in phrases})
    trie = build_trie(strings)
    bonuses = [
        weight * min(string.count(" "), len(string.replace(" ", "").encode()) / full_length)
        for string in strings
    ]
    rates = [bonus / len(string) for bonus, string in zip(bonuses, strings, strict=True)]
    nodes = trie.tolist()
    links = [(OUTSIDE, 0.0, 0.0)]
    depths = [0]
    moves: dict[tuple[int, int], int] = {}
    for parent in range(len(nodes) - 1):
        for node in range(nodes[parent][1], nodes[parent + 1][1]):
            code, children, first, end, phrase, _ = nodes[node]
            moves[parent, code] = node
            depths.append(depths[parent] + 1)
            shorter = links[parent][0]
            while shorter != OUTSIDE and (shorter, code) not in moves:
                shorter = links[shorter][0]
            shorter = moves.get((shorter, code), ROOT if code == SPACE else OUTSIDE)
            _, earned, advance = links[max(shorter, ROOT)]
            if nodes[node + 1][1] > children:
                advance = max(advance, depths[node] * max(rates[first + (phrase >= 0) : end]))
            links.append((shorter, max(earned, bonuses[phrase]) if phrase >= 0 else earned, advance))
    return HotwordTables(trie, np.array(links, LINK))


class _Place(NamedTuple):
    """A folded word, and where it stands: in which span, and at which of that span's characters."""

    word: str
    span: int
    start: int
    end: int


class HotwordList:
    """The forms in which a model may write each hotword, and the way back from them to the hotword as typed.

    An entry is `written`, or `written = spoken | spoken`.
    """

    def __init__(self, entries: Sequence[str], alphabet: Alphabet) -> None:
        self._cased = alphabet.case == "mixed"
        given: dict[str, str] = {}
        derived: dict[str, str] = {}
        lost = []
        for entry in filter(str.strip, entries):
            typed, _, spoken = (" ".join(part.split()) for part in entry.partition("="))
            if not typed:
                raise CtcasrError(f"The hotword {entry!r} has nothing to write before its = sign.")
            texts = [typed, *filter(str.strip, spoken.split("|"))]
            own = [form for text in texts if (form := spell(text, alphabet))]
            others = [form for text in texts for other in _variants(text) if (form := spell(other, alphabet))]
            given |= dict.fromkeys(own, typed)
            derived |= dict.fromkeys(others, typed)
            if not own and not others:
                lost.append(typed)
        report_unspellable("hotword", lost)
        self.forms = list(given | derived)
        """Every text that counts as a hotword, spelled in the model's characters."""
        typed_as = {_key(form): typed for form, typed in (*derived.items(), *given.items()) if _key(form)}
        possessives = {(*key[:-1], key[-1] + "'s"): typed + "'s" for key, typed in typed_as.items()}
        self._typed = possessives | typed_as
        self._beginnings = {key[:length] for key in self._typed for length in range(1, len(key))}

    def respelling(self, stream: Stream) -> Stream:
        """A stream that gives the same words, with each hotword as it was typed."""
        return _RespellingStream(stream, self) if self._typed else stream

    def respell(self, words: Sequence[Span], before: str, final: bool) -> tuple[list[Span], list[Span]]:
        """The words with each hotword as typed, and then those that must wait for more words, unless `final`.

        `before` is the word that came before them, if any.
        """
        places = [
            _Place(word, at, start, end)
            for at, span in enumerate(words)
            for word, start, end in find_words(span.word)
        ]
        matches, waiting = self._matches(words, places, final)
        result = list(words[:waiting])
        for first, last, typed in reversed(matches):  # From the end, so that earlier places stay valid.
            previous = words[first.span - 1].word if first.span else before
            opening = result[first.span].word[first.start]
            if (
                self._cased
                and typed.islower()
                and opening.isupper()
                and (not previous or ends_sentence(previous))
            ):
                typed = typed[0].upper() + typed[1:]
            old = result[first.span : last.span + 1]
            text = _with_punctuation(old[0].word[: first.start], typed, old[-1].word[last.end :])
            result[first.span : last.span + 1] = _retimed(text, old)
        return result, list(words[waiting:])

    def _matches(
        self, words: Sequence[Span], places: list[_Place], final: bool
    ) -> tuple[list[tuple[_Place, _Place, str]], int]:
        """The longest matches from left to right, and the first span whose match is still open."""
        matches: list[tuple[_Place, _Place, str]] = []
        first = 0
        while first < len(places):
            key: tuple[str, ...] = ()
            end, typed = first + 1, None
            for at in range(first, len(places)):
                key += (places[at].word,)
                inside = words[places[first].span : places[at].span]
                # A phrase does not swallow the end of a sentence, unless it has such a mark itself.
                if key in self._typed and (
                    re.search("[.?!]", self._typed[key]) or not any(ends_sentence(s.word) for s in inside)
                ):
                    end, typed = at + 1, self._typed[key]
                if key not in self._beginnings:
                    break
            else:
                if not final:
                    waiting = places[first].span
                    while matches and matches[-1][1].span >= waiting:
                        waiting = matches.pop()[0].span
                    return matches, waiting
            if typed:
                matches.append((places[first], places[end - 1], typed))
            first = end
        return matches, len(words)


class _RespellingStream:
    def __init__(self, stream: Stream, hotwords: HotwordList) -> None:
        self._stream, self._hotwords = stream, hotwords
        self._waiting: list[Span] = []
        self._before = ""

    def feed(self, frames: Frames | np.ndarray) -> None:
        self._stream.feed(frames)

    def partial(self) -> Hypothesis:
        return self._respelled(self._stream.partial())

    def take(self) -> list[Span]:
        words = self._waiting + self._stream.take()
        done, self._waiting = self._hotwords.respell(words, self._before, final=False)
        self._before = done[-1].word if done else self._before
        return done

    def finish(self) -> Hypothesis:
        return self._respelled(self._stream.finish())

    def _respelled(self, hypothesis: Hypothesis) -> Hypothesis:
        words, _ = self._hotwords.respell([*self._waiting, *hypothesis.words], self._before, final=True)
        return replace(hypothesis, words=tuple(words))


def _key(text: str) -> tuple[str, ...]:
    return tuple(word for word, _, _ in find_words(text))


def _variants(text: str) -> list[str]:
    """Other ways in which a model may write a hotword, such as `wifi` for `Wi-Fi` or `Zoe` for `Zoë`."""
    variants = [
        re.sub(r"(?<=\w)-(?=\w)", " ", text),
        re.sub(r"(?<=[^\W\d])-(?=\w)|(?<=\d)-(?=[^\W\d])", "", text),
        re.sub(r"(?<=[^\W\d])(?=\d)|(?<=\d)(?=[^\W\d])", " ", text),
        without_accents(text) if text[:1].isupper() else text,
        *readings(text),
    ]
    return [variant for variant in variants if variant != text]


def _with_punctuation(opening: str, typed: str, closing: str) -> str:
    """A hotword between the marks that the model wrote around it, without doubling one of its own."""
    if not typed[0].isalnum():
        opening = opening.removesuffix(typed[0])
    if not typed[-1].isalnum():
        closing = closing.removeprefix(typed[-1])
    return opening + typed + closing


def _retimed(text: str, old: list[Span]) -> list[Span]:
    """Spans for a text that replaces the `old` ones. Another number of words shares the frames evenly."""
    words = text.split()
    if text == join_spans(old):
        return old
    if len(words) == len(old):
        return [
            span._replace(word=word, attached=span.attached and span is old[0])
            for span, word in zip(old, words, strict=True)
        ]
    edges = np.linspace(old[0].start, old[-1].end, len(words) + 1).astype(int).tolist()
    confidence = sum(span.confidence for span in old) / len(old)
    return [
        Span(word, edges[at], max(edges[at + 1], edges[at] + 1), confidence, old[0].attached and at == 0)
        for at, word in enumerate(words)
    ]
