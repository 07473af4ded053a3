"""English numbers, abbreviations and spellings, each brought to one form."""

import re
from functools import cache, lru_cache

from whisper_normalizer.english import EnglishNumberNormalizer, EnglishSpellingNormalizer

_ABBREVIATIONS = {
    "&": "and",
    "alright": "all right",
    "approx": "approximately",
    "ave": "avenue",
    "blvd": "boulevard",
    "cannot": "can not",
    "can't": "can not",
    "capt": "captain",
    "dept": "department",
    "dr": "doctor",
    "esq": "esquire",
    "etc": "et cetera",
    "etcetera": "et cetera",
    "gov": "governor",
    "inc": "incorporated",
    "jr": "junior",
    "let's": "let us",
    "lt": "lieutenant",
    "ltd": "limited",
    "mr": "mister",
    "mrs": "missus",
    "mt": "mount",
    "ok": "okay",
    "prof": "professor",
    "sgt": "sergeant",
    "shan't": "shall not",
    "sr": "senior",
    "st": "saint",
    "vs": "versus",
    "won't": "will not",
}
# `'s` and `'d` each have several meanings, so they stay.
_CONTRACTIONS = {"n't": " not", "'re": " are", "'ve": " have", "'ll": " will", "'m": " am"}
_CONTRACTION = re.compile(rf"(?<=\w)(?<!\bai)({'|'.join(_CONTRACTIONS)})\b")
_DIGIT = re.compile(r"\d")
_NUMBER_SPELLINGS = [
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),  # 1,000
    (re.compile(r"(?<=\d):00\b"), ""),  # 10:00 is said "ten"
    (re.compile(r"(?<=\d):(?=\d\d\b)"), ""),  # and "ten thirty" becomes 1030
    (re.compile(r"(?<=\d) %"), "%"),
]
_ONE_IN_A_NUMBER = re.compile(r"\bone(?=[.,:/%])|(?<=[-.,:/$£€¢])one\b")
_A_FOR_ONE = re.compile(r"\ba(?= +(hundred|thousand|million|billion|dollar|pound))")
_UNITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT_OF = {word: str(digit) for digit, word in enumerate(_UNITS)}
_numbers = EnglishNumberNormalizer()

NUMBER_WORDS = frozenset(_numbers.words)
"""Every word that can be part of a spoken number, such as `two`, `hundredth`, `and` or `dollars`."""
_NUMERALS = NUMBER_WORDS - {"and", "point", "per", "double", "triple"}


@cache
def american_spellings() -> dict[str, str]:
    """British spellings and their American forms."""
    # One entry of the library's table ends in a stray HTML tag.
    return {british: ours.partition("<")[0] for british, ours in EnglishSpellingNormalizer().mapping.items()}


@cache
def _respellings() -> dict[str, str]:
    return american_spellings() | _ABBREVIATIONS


def normalize_english(text: str) -> str:
    """The English rules, for text that has been through `normalize_basic`."""
    words = text.split()
    text = " ".join(map(_respellings().get, words, words, strict=False))
    if "'" in text:
        text = _CONTRACTION.sub(lambda match: _CONTRACTIONS[match[1]], text)
    return text if _NUMERALS.isdisjoint(words) and not _DIGIT.search(text) else write_digits(text)


def write_digits(text: str) -> str:
    """`twenty first` as `21st`, `five dollars` as `$5`, and `1,000` as `1000`."""
    for pattern, replacement in _NUMBER_SPELLINGS:
        text = pattern.sub(replacement, text)
    try:
        return _ONE_IN_A_NUMBER.sub("1", _numbers(text))
    except ValueError, AssertionError:  # thousands of digits, or a sequence that the library cannot read
        return text


@lru_cache(maxsize=1 << 16)
def number_key(text: str) -> str:
    """The same for each way of writing a number, or a row of digits."""
    words = text.split()
    if (digits := "".join(map(_DIGIT_OF.get, words, words, strict=False))).isdigit():
        return digits
    return write_digits(_A_FOR_ONE.sub("one", text)).replace("one", "1").replace(" ", "")
