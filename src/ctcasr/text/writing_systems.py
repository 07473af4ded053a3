"""Scripts that put no spaces between words. The constants are character classes for regular expressions."""

import re
from collections.abc import Sequence

_IDEOGRAPHS = "\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"
IDEOGRAPH = f"[{_IDEOGRAPHS}]"
"""Chinese characters and kana, each of which can stand for a word."""
UNSPACED = f"[\u0e00-\u109f\u1780-\u17ff{_IDEOGRAPHS}]"
"""Those, and the letters of Thai, Lao, Tibetan, Burmese and Khmer."""


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether much of the text is in such a script, and has not been cut into words."""
    words = " ".join(text[:200] for text in texts[:200]).split()
    runs = [word for word in words if len(word) > 3 and not word.isascii() and re.search(UNSPACED, word)]
    return sum(map(len, runs)) > sum(map(len, words)) / 3
