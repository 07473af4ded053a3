"""Recognising the lines of a pronunciation dictionary, as CMU, Kaldi and flashlight write them."""

import re

_NO_WORD = re.compile(r"<.*>|\[.*\]|!SIL")
_VARIANT = re.compile(r"\(\d+\)$")
_PHONE = re.compile(r"[^\d_]{1,4}\d?(_[BIES])?")
_SURE_PHONE = re.compile(r"[^\W\d]{2,}[0-5]|.*_[BIES]|.*[æðθŋ\u0250-\u02ff].*|\|")


def headword(entry: str) -> str:
    """A dictionary's word without the `(2)` of a second pronunciation, or nothing for one like `<unk>`."""
    return "" if _NO_WORD.fullmatch(entry) else _VARIANT.sub("", entry)


def are_pronounced(rows: list[list[str]]) -> bool:
    """Whether most rows are a word followed by its phones or pieces."""

    def is_pronounced(word: str, *rest: str) -> bool:
        if len(rest) > 1 and re.sub("[▁|_]", "", "".join(rest)).lower() == word.lower():
            return True
        if not rest or not all(map(_PHONE.fullmatch, rest)):
            return False
        # Short words, as in `go to it`, look like phones. But few of them are a single consonant.
        consonants = sum(len(phone) == 1 and phone.lower() not in "aeiouy" for phone in rest)
        likely = 1 < len(rest) <= len(word) + (len(word) > 2) and 4 * consonants >= len(rest)
        return (likely and max(map(len, rest)) <= 3) or any(map(_SURE_PHONE.fullmatch, rest))

    sample = [row for row in rows[:: 1 + len(rows) // 1000] if row]
    return 2 * sum(is_pronounced(*row) for row in sample) > len(sample)
