"""sclite's alternations: `{ a / b c / @ }`."""

import re
from collections.abc import Callable
from itertools import groupby

from ctcasr.scoring.normalize import Normalize

EMPTY_WORD = "@"
DEEPEST = 50
_WORD = re.compile(r"\S+", re.ASCII)
_OUTSIDE_BRACES = re.compile(r"\{|\S+", re.ASCII)
_INSIDE_BRACES = re.compile(r"[{}/]|[^{}/\s]+", re.ASCII)

type Branch = "list[str | list[Branch]]"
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
            if branches := list(filter(None, unclosed.pop())):  # a branch with nothing in it is no branch
                unclosed[-1][-1].append(branches)
        else:
            unclosed[-1][-1].append(word)
    return unclosed[0][0] if len(unclosed) == 1 else list(_WORD.findall(text))


def normalize_branch(branch: Branch, normalize: Normalize, is_special: Callable[[str], bool]) -> Branch:
    """Normalise each run of ordinary words. A branch that loses all its words becomes the empty word."""
    result: Branch = []
    for ordinary, run in groupby(branch, lambda item: isinstance(item, str) and not is_special(item)):
        if ordinary:
            result += normalize([" ".join(map(str, run))])[0].split()
            continue
        for item in run:
            if isinstance(item, str):
                result.append(item.casefold())
            else:
                result.append([normalize_branch(each, normalize, is_special) for each in item])
    return result or [EMPTY_WORD]
