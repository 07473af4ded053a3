"""Written English as it is read aloud: numbers and titles in words, and letters without accents."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from ctcasr.text.normalize import normalize_basic_batch

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SHORT_FORMS = {
    "mr": "mister",
    "mrs": "missus",
    "dr": "doctor",
    "jr": "junior",
    "sr": "senior",
    "vs": "versus",
    "km": "kilometres",
    "kg": "kilograms",
    "ok": "okay",
}
_SIGNS = {"&": " and ", "%": " percent ", "°": " degrees ", "@": " at ", "+": " plus "}
LETTER_SPELLINGS = {"æ": "ae", "œ": "oe", "ø": "o", "ß": "ss", "ł": "l", "đ": "d", "ı": "i"}
_FOREIGN = re.compile(r"[^a-z' ]")
_TIME = re.compile(r"(?<![\d:])([012]?\d):([0-5]\d)(?![\d:])")
_NUMBER = re.compile(
    r"(?P<currency>[$£€])?(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.(?P<fraction>\d+))?"
    r"(?P<ending>(?:st|nd|rd|th|['’]?s)\b)?"
)
_OTHER_SHORT_FORMS = {
    "st": ["saint", "street"],
    "dr": ["drive"],
    "mt": ["mount"],
    "ms": ["miss"],
    "prof": ["professor"],
    "rev": ["reverend"],
    "capt": ["captain"],
    "etc": ["et cetera"],
    "vol": ["volume"],
    "ch": ["chapter"],
}
_ROMAN = re.compile(r"(?=.)M{0,3}(CM|CD|D?C{0,3})(XC|XL|L?X{0,3})(IX|IV|V?I{0,3})")
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_OUTER_SIGNS = re.compile(r"^[\W_]+|[\W_]+$")
_HAS_A_SIGN = re.compile(r"[\d&%°@+]")


def readings(token: str) -> list[str]:
    """The ways in which a number, a Roman numeral or a short form may be read, with the likeliest first.

    Where a recogniser might write digits, these are given too. An ordinary word has no readings.
    """
    bare = token if token.isalpha() else _OUTER_SIGNS.sub("", token)
    if _ROMAN.fullmatch(bare):
        values = [_ROMAN_DIGITS[letter] for letter in bare]
        number = sum(-value if value < after else value for value, after in pairwise([*values, 0]))
        return [_cardinal(number), f"the {_ordinal(number)}", str(number)]
    if not _HAS_A_SIGN.search(token):
        usual = [_SHORT_FORMS[bare.lower()]] if bare.lower() in _SHORT_FORMS else []
        return usual + _OTHER_SHORT_FORMS.get(bare.lower(), [])
    found = [" ".join(next(spoken_words([" ".join(token.split())])))]
    if (match := _NUMBER.fullmatch(bare)) and not match["ending"] and len(match["whole"]) <= 15:
        digits = match["whole"].replace(",", "")
        units = [f"{unit}s" for sign, unit in _CURRENCIES.items() if sign in token] + ["percent"] * (
            "%" in token
        )
        forms = [bare, *([] if match["fraction"] else _number_readings(digits))]
        found += [f"{form} {unit}" for form in forms for unit in [*units, ""]]
    return found


def _number_readings(digits: str) -> Iterator[str]:
    number = int(digits)
    yield _cardinal(number)
    yield re.sub(r"(hundred|thousand) (?!.*(hundred|thousand))", r"\1 and ", _cardinal(number))
    yield _ordinal(number)
    yield _one_by_one(digits)
    yield _one_by_one(digits).replace("zero", "oh")
    if 100 <= number < 10_000:
        yield _in_pairs(*divmod(number, 100), "hundred")


def spoken_words(tokens: list[str]) -> Iterator[list[str]]:
    """The words of each whitespace-free token. Words in other scripts are left out."""
    text = unicodedata.normalize("NFD", "\n".join(tokens).lower())
    for accent in filter(unicodedata.combining, set(text)):
        text = text.replace(accent, "")
    text = _NUMBER.sub(_say_number, _TIME.sub(_say_time, text))
    for sign, spelling in (_SIGNS | LETTER_SPELLINGS).items():
        text = text.replace(sign, spelling)
    for line in normalize_basic_batch(text.split("\n")):
        yield [_SHORT_FORMS.get(word, word) for word in line.split() if not _FOREIGN.search(word)]


def _cardinal(number: int) -> str:
    if number < 20:
        return _SMALL[number]
    scale = next((scale for scale in _SCALES if number >= scale), 10)
    count, rest = divmod(number, scale)
    head = _TENS[count - 2] if scale == 10 else f"{_cardinal(count)} {_SCALES[scale]}"
    return f"{head} {_cardinal(rest)}" if rest else head


def _ordinal(number: int) -> str:
    *head, last = _cardinal(number).split()
    return " ".join([*head, _ORDINALS.get(last) or re.sub("y$", "ie", last) + "th"])


def _one_by_one(digits: str) -> str:
    return " ".join(_SMALL[int(digit)] for digit in digits)


def _in_pairs(first: int, second: int, round_word: str) -> str:
    """As years and times are read: nineteen oh five, ten thirty."""
    tail = round_word if second == 0 else f"oh {_SMALL[second]}" if second < 10 else _cardinal(second)
    return f"{_cardinal(first)} {tail}"


def _say_time(match: re.Match[str]) -> str:
    return " " + _in_pairs(int(match[1]), int(match[2]), "o'clock") + " "


def _say_number(match: re.Match[str]) -> str:
    whole, fraction, ending = match["whole"], match["fraction"], match["ending"]
    digits = whole.replace(",", "")
    is_code = whole == digits and (len(digits) > 6 or digits.startswith("0") and len(digits) > 1)
    if is_code or len(digits) > 15:
        return f" {_one_by_one(digits + (fraction or ''))} "
    number = int(digits)
    words = _cardinal(number)
    if match["currency"]:
        return f" {_money(number, fraction, _CURRENCIES[match['currency']])} "
    if fraction:
        return f" {words} point {_one_by_one(fraction)} "
    if ending in ("st", "nd", "rd", "th"):
        return f" {_ordinal(number)} "
    if whole == digits and (1010 <= number < 2000 or 2010 <= number < 2100):
        words = _in_pairs(*divmod(number, 100), "hundred")
    if ending:
        words = re.sub("x$", "xe", re.sub("y$", "ie", words)) + "s"
    return f" {words} "


def _money(number: int, fraction: str | None, unit: str) -> str:
    if fraction and len(fraction) != 2:
        return f"{_cardinal(number)} point {_one_by_one(fraction)} {unit}s"
    cents = _cardinal(int(fraction)) if fraction and int(fraction) else ""
    return f"{_cardinal(number)} {unit}{'s' * (number != 1)} {cents}"
