"""Scripts that put no spaces between words, as character classes for regular expressions."""

_IDEOGRAPHS = "\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af"
IDEOGRAPH = f"[{_IDEOGRAPHS}]"
"""Chinese characters and kana, each of which can stand for a word."""
UNSPACED = f"[\u0e00-\u109f\u1780-\u17ff{_IDEOGRAPHS}]"
"""Those, and the letters of Thai, Lao, Tibetan, Burmese and Khmer."""
