"""Scoring text in scripts that put no spaces between words."""

import re
from collections.abc import Sequence

from ctcasr.text.normalize import signs_in
from ctcasr.text.writing_systems import UNSPACED

# These patterns are slow to compile, so that waits for a text that is not ASCII.
_PUNCTUATION = f'(?<={UNSPACED})[,.!?;:"()，．！？；：（）“”‘’…—·・、。〈-】]+(?={UNSPACED})'
_SPACE = f" (?:(?<={UNSPACED} )|(?={UNSPACED}))"


def drop_punctuation(texts: Sequence[str]) -> list[str]:
    """Within such a script, punctuation leaves no space behind."""
    return _without(_PUNCTUATION, texts)


def close_up(texts: Sequence[str]) -> list[str]:
    """Spaces beside such a script are a transcriber's choice, and no characters to count."""
    return _without(_SPACE, texts)


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether much of the text is in such a script, and not cut into words."""
    words = " ".join(text[:200] for text in texts[:200]).split()
    runs = [word for word in words if len(word) > 3 and not word.isascii() and re.search(UNSPACED, word)]
    return sum(map(len, runs)) > sum(map(len, words)) / 3


def _without(pattern: str, texts: Sequence[str]) -> list[str]:
    if all(map(str.isascii, texts)) or not re.search(UNSPACED, "".join(signs_in("".join(texts)))):
        return list(texts)
    return [re.sub(pattern, "", text) for text in texts]
