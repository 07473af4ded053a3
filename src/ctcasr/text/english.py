"""English words and numbers that can be written in several ways, each brought to one form."""

import re
from functools import cache, lru_cache
from pathlib import Path

from whisper_normalizer.english import EnglishNumberNormalizer, EnglishSpellingNormalizer

_VARIANTS = Path(__file__).with_name("english_variants.txt")

_CONTRACTIONS = {
    "n't": " not",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
    "'m": " am",
    "'s": " is",
    "'d": " would",
}
_CONTRACTION = re.compile(rf"(?<=\w)(?<!\bai)({'|'.join(_CONTRACTIONS)})\b(?= ?(\w*))")
_SUBJECTS = frozenset(
    ["i", "you", "he", "she", "it", "we", "they", "that", "there", "here", "what", "who", "where", "how"]
)
"""After any other word, `'s` may be a possessive, so `'s` and `'d` stay as they are."""
_AFTER_HAVE = ("been", "got", "had")

# `a` and `i` are words too, so they join other letters only in these abbreviations.
_WITH_A_OR_I = "am adhd aka api asap atm cia diy dna faq fbi fyi hiv id ie iq icu iv mba mri nba usa vip"
_LETTER = r"[b-hj-z](?!\S)"
_KNOWN_LETTERS = "|".join(map(" ".join, _WITH_A_OR_I.split()))
_PREFIXES = ("anti", "multi", "non", "pre", "re", "semi", "un")
_IN_PIECES = re.compile(
    rf"(?<!\S)(?:(?:{_KNOWN_LETTERS})(?!\S| {_LETTER})|{_LETTER}(?: {_LETTER})+"
    rf"|(?:{'|'.join(_PREFIXES)}|co(?= operat| ordinat| worker| author| found| exist)) (?=[a-z]))"
)
"""An abbreviation that is spelled letter by letter, or a prefix and the space that was its hyphen."""
_PIECES = frozenset([*"bcdefghjklmnopqrstuvwxyz", *_PREFIXES, "co"])
"""A text without any of these words cannot match that pattern."""
_UNIT_AFTER_DIGITS = re.compile(r"(?<=\d)(?=(?:[ap]m|[ap] m|[kcm]m|[km]g|ml|mph|lbs?|oz)\b)|(?=°)|(?<=°)")
_DIGIT = re.compile(r"\d")
_NUMBER_SPELLINGS = [
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),  # 1,000
    (re.compile(r"(?<=\d):00\b"), ""),  # 10:00 is said as "ten".
    (re.compile(r"(?<=\d):(?=\d\d\b)"), ""),  # The library turns "ten thirty" into 1030.
    (re.compile(r"(?<=\d) %"), "%"),
]
_ONE_IN_A_NUMBER = re.compile(r"\bone(?=[.,:/%])|(?<=[-.,:/$£€¢])one\b")
_A_FOR_ONE = re.compile(r"\ba(?= +(hundred|thousand|million|billion|dollar|pound)(th)?s?\b)")
_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGIT_OF = {word: str(digit) for digit, word in enumerate(_DIGIT_NAMES)}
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
    """Each variant and its standard form."""
    lines = _VARIANTS.read_text(encoding="utf-8").splitlines()
    entries = [line.split(":") for line in lines if line and not line.startswith("#")]
    return american_spellings() | {variant: form for form, rest in entries for variant in rest.split()}


@cache
def _number_hints() -> frozenset[str]:
    """The words that are numerals, or whose standard form has one."""
    return _NUMERALS | {
        word for word, form in _respellings().items() if not _NUMERALS.isdisjoint(form.split())
    }


def normalize_english(text: str) -> str:
    """The English rules, for text that has been through `normalize_basic`."""
    if has_digits := _DIGIT.search(text):
        text = _UNIT_AFTER_DIGITS.sub(" ", text)
    words = text.split()
    if not _PIECES.isdisjoint(words):
        words = _IN_PIECES.sub(lambda match: match[0].replace(" ", ""), text).split()
    text = " ".join(map(_respellings().get, words, words, strict=True))
    if "'" in text:
        text = _CONTRACTION.sub(_write_out, text)
    if not has_digits and _number_hints().isdisjoint(words):
        return text
    return write_digits(_A_FOR_ONE.sub("one", text))


def _write_out(contraction: re.Match[str]) -> str:
    ending, following = contraction.groups()
    before = contraction.string[max(contraction.start() - 6, 0) : contraction.start()].rpartition(" ")[2]
    if ending in ("'s", "'d"):
        if before not in _SUBJECTS:
            return ending
        if following in _AFTER_HAVE:
            return " has" if ending == "'s" else " had"
    return _CONTRACTIONS[ending]


def write_digits(text: str) -> str:
    """`twenty first` as `21st`, `five dollars` as `$5`, and `1,000` as `1000`."""
    for pattern, replacement in _NUMBER_SPELLINGS:
        text = pattern.sub(replacement, text)
    try:
        return _ONE_IN_A_NUMBER.sub("1", _numbers(text))
    except ValueError, AssertionError:  # The library fails on some sequences, and on thousands of digits.
        return text


@lru_cache(maxsize=1 << 16)
def number_key(text: str) -> str:
    """A string that is the same for each way of writing one number, or one row of digits."""
    words = text.split()
    if (digits := "".join(map(_DIGIT_OF.get, words, words, strict=False))).isdigit():
        return digits
    return write_digits(_A_FOR_ONE.sub("one", text)).replace("one", "1").replace(" ", "")
