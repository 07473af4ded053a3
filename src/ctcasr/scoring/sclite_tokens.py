"""How sclite reads a text: alternations such as `{ a / b c / @ }`, optional words, fragments and tags."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from ctcasr.scoring.options import ScoreOptions
from ctcasr.text.normalize import Normalize

EMPTY_WORD = "@"
DEEPEST = 50
"""In a text whose alternations nest deeper than this, braces are plain text."""
_TAGS = re.compile(r"(?<!\\);.*")
_ASCII_RUN_OR_CHARACTER = re.compile(r"[\0-\x7f]+|.")
_WORD = re.compile(r"\S+", re.ASCII)
_OUTSIDE_BRACES = re.compile(r"\{|\S+", re.ASCII)
_INSIDE_BRACES = re.compile(r"[{}/]|[^{}/\s]+", re.ASCII)

type Branch = list[str | list[Branch]]
"""A sequence of words and alternations. An alternation is a list of branches."""


def has_markup(text: str) -> bool:
    return "{" in text or (EMPTY_WORD in text and EMPTY_WORD in _WORD.findall(text))


def parse_markup(text: str) -> Branch:
    """A brace inside a word is plain text, and so is every brace of a text in which one is left open."""
    unclosed: list[list[Branch]] = [[[]]]
    at = 0
    while match := (_INSIDE_BRACES if len(unclosed) > 1 else _OUTSIDE_BRACES).search(text, at):
        word, at, inside = match[0], match.end(), len(unclosed) > 1
        if len(unclosed) > DEEPEST:
            break
        if word == "{":
            unclosed.append([[]])
        elif word == "/" and inside:
            unclosed[-1].append([])
        elif word == "}" and inside:
            if branches := list(filter(None, unclosed.pop())):  # sclite drops empty branches.
                unclosed[-1][-1].append(branches)
        else:
            unclosed[-1][-1].append(word)
    return unclosed[0][0] if len(unclosed) == 1 else list(_WORD.findall(text))


def normalize_branch(branch: Branch, normalize: Normalize, is_marked: Callable[[str], bool]) -> Branch:
    """Normalise each run of ordinary words. A branch that loses all its words becomes the empty word."""
    result: Branch = []
    for ordinary, run in groupby(branch, lambda item: isinstance(item, str) and not is_marked(item)):
        if ordinary:
            result += normalize([" ".join(map(str, run))])[0].split()
            continue
        for item in run:
            if isinstance(item, str):
                result.append(item.casefold())
            else:
                result.append([normalize_branch(each, normalize, is_marked) for each in item])
    return result or [EMPTY_WORD]


class Token(NamedTuple):
    """What sclite aligns: a word or, with `characters`, one character."""

    text: str
    optional: bool = False

    @property
    def gap_cost(self) -> float:
        return 0.001 if self == EMPTY else 2 if self.optional else 3

    @property
    def is_fragment(self) -> bool:
        return self.text.endswith("-") or (self.text.startswith("-") and not self.optional)


GAP, EMPTY = Token(""), Token(EMPTY_WORD)


class TokenIds(dict[str, list[int]]):
    """Maps a word to the ids of its tokens, which are worked out when the word is first looked up."""

    def __init__(self, options: ScoreOptions) -> None:
        self.options = options
        self.tokens = {GAP: 0, EMPTY: 1}
        """The id of each token."""
        self[""] = []

    def __missing__(self, word: str) -> list[int]:
        ids = self[word] = [self.tokens.setdefault(token, len(self.tokens)) for token in self._read(word)]
        return ids

    def is_marked(self, word: str) -> bool:
        """Whether the word's punctuation has a meaning, which a normaliser would destroy."""
        fragment = self.options.fragments and len(word) > 1 and Token(word).is_fragment
        return word == EMPTY_WORD or fragment or self._is_optional(word)

    def _is_optional(self, word: str) -> bool:
        return self.options.optional_words and len(word) > 2 and word[0] == "(" and word[-1] == ")"

    def _read(self, word: str) -> list[Token]:
        if not self.options.case_sensitive:
            word = _fold_ascii(word)
        if not word.isalpha():
            word = _TAGS.sub("", word).replace("\\", "") or ";"
            word = word.removesuffix("*") or word
        optional = self._is_optional(word)
        text = word[1:-1] if optional else word
        if not self.options.characters:
            return [Token(text, optional)]
        if self.options.drop_hyphens:
            text = text.replace("-", "") or text
        pieces = _ASCII_RUN_OR_CHARACTER.findall(text) if self.options.keep_ascii_words else text
        return [Token(piece, optional) for piece in pieces]


def _fold_ascii(text: str) -> str:
    """To sclite, only ASCII letters have case."""
    if text.isascii():
        return text.lower()
    return text.encode("utf-8", "surrogatepass").lower().decode("utf-8", "surrogatepass")


def is_fragment_match(said: str, heard: str) -> bool:
    """Whether one word is a fragment of the other: `th-` of `the`, or `-ing` of `sing`."""
    for fragment, whole in ((said, heard), (heard, said)):
        if len(fragment) > 1 and fragment.startswith("-"):
            return whole.endswith(fragment[1:])
        if len(fragment) > 1 and fragment.endswith("-"):
            return whole.startswith(fragment[:-1])
    return False
