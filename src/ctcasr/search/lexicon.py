"""Spelling the entries of a word list in a model's labels."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import log
from ctcasr.text.normalize import normalize_basic
from ctcasr.text.spoken_english import spoken_words


def spellable(entries: Iterable[str], alphabet: Alphabet) -> list[str]:
    """A lexicon's entries as the labels would write them, with numbers also in words."""
    result, lost = [], []
    for entry in filter(str.strip, entries):
        forms = [form for text in (entry, *readings(entry)) if (form := spell(text, alphabet))]
        result += forms
        if not forms:
            lost.append(entry)
    report_unspellable("lexicon entry", lost)
    return result


def spell(text: str, alphabet: Alphabet) -> str | None:
    """The text in the alphabet's characters, or None if some sound in it has no label."""
    text = alphabet.fold(text)
    if not alphabet.characters.issuperset(text) and (missing := alphabet.missing(text)):
        text = alphabet.fold("".join(_stand_in(c) if c in missing else c for c in text))
        if alphabet.missing(text):
            return None
    return " ".join(text.split()) or None


def readings(text: str) -> list[str]:
    """How a text with digits or signs is read aloud in English: `911` as one number, and digit by digit."""
    if text.isalpha() or not re.search(r"[\d&%+@°]", text):
        return []
    if any(character.isalpha() and not character.isascii() for character in without_accents(text)):
        return []
    by_digit = re.sub(r"(?<![\d.,:$£€])\d{3,}(?![\d.,:])", lambda number: " ".join(number[0]), text)
    return [" ".join(words) for words in spoken_words(list(dict.fromkeys([text, by_digit])))]


def without_accents(text: str) -> str:
    """The text without the accents of Latin, Greek and Cyrillic letters."""
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))


def _stand_in(character: str) -> str:
    """A letter loses its accents, a dash becomes a space, and other silent punctuation goes."""
    kind = unicodedata.category(character)
    if kind == "Pd" or character in "/_":
        return " "
    plain = "".join(c for c in unicodedata.normalize("NFKD", character) if not unicodedata.combining(c))
    return "" if kind[0] == "P" and normalize_basic(character) == "" else plain


def report_unspellable(kind: str, entries: list[str]) -> None:
    if entries:
        more = f" and {len(entries) - 5:,} more" if entries[5:] else ""
        _warn_once(f"The model has no labels for the {kind} {', '.join(map(repr, entries[:5]))}{more}")


@lru_cache(16)
def _warn_once(message: str) -> None:
    log.warning("%s, which will not be used. Spell it as it is spoken.", message)
