"""Tells written text, which has capitals and punctuation, from plain text."""

import re
from collections.abc import Sequence

_MARKS = ".?!,…。？！，؟،।"
_QUESTION = re.compile(r"[?？؟]\W*$")


def has_punctuation(texts: Sequence[str]) -> bool:
    """Whether any text has a full stop, a comma or the like. Those within a number, as in `3.5`, are none."""
    text = "\n".join(texts)
    return any(mark in text and re.search(rf"{re.escape(mark)}(?!\w)", text) for mark in _MARKS)


def has_capitals(texts: Sequence[str]) -> bool:
    """Whether the texts have capitals among small letters, rather than none or capitals throughout."""
    sample = "".join(text[:500] for text in texts[:: len(texts) // 100 + 1])
    if sum(map(str.isupper, sample)) > 4 * sum(map(str.islower, sample)):
        return False
    text = "".join(texts)
    return text != text.lower()


def asks_question(word: str) -> bool:
    """Whether a word ends in a question mark."""
    return bool(_QUESTION.search(word))


def capitalised_parts(word: str, parts: Sequence[str]) -> list[bool]:
    """Which plain `parts` of a written word have a capital: the first of `x` and `ray`, for `X-ray`."""
    lower = word.lower()
    if len(parts) == 1 or word == lower:
        return [word != lower] * len(parts)
    flags, end = [], 0
    for part in parts:
        start = max(lower.find(part, end), end)
        end = start + len(part)
        flags.append(word[start:end] != lower[start:end])
    return flags
