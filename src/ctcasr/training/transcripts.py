"""The form in which a model learns a transcript.

A plain text is in lower case and has no punctuation. A written text has both capitals and punctuation. Only a
model that already writes them is taught written texts; every other text is made plain.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from ctcasr.core.alphabet import Alphabet
from ctcasr.lm.load import bundled_lm, load_lm
from ctcasr.text.normalize import normalize_basic, normalize_basic_batch
from ctcasr.text.spoken_english import spoken_words

ENGLISH_SHARE = 0.8
"""Texts count as English if the bundled trigram knows this share of their words."""
_CLAUSE_END = re.compile(r"[.,?!][\"”’)]*(?:\s|$)|[。、，？！؟।]")
_APOSTROPHES = re.compile(r"(?<=\w)[’‘ʼ`´′](?=\w)")


def is_written(text: str) -> bool:
    """Whether a text has punctuation and, if its script has them, both capitals and small letters."""
    return not (text.islower() or text.isupper()) and bool(_CLAUSE_END.search(text))


@cache
def is_punctuation(character: str) -> bool:
    """Whether a plain text leaves this character out from between two letters."""
    return not character.isspace() and normalize_basic(f"a{character}a") == "a a"


def writes_style(alphabet: Alphabet) -> bool:
    """Whether a model with these labels writes capitals and punctuation."""
    return alphabet.case == "mixed" and "." in alphabet.characters


def is_english(texts: Sequence[str]) -> bool:
    words = [word for word in " ".join(normalize_basic_batch(texts)).split() if word.isalpha()]
    vocabulary = set(load_lm(bundled_lm()).vocabulary)
    return sum(word in vocabulary for word in words) >= ENGLISH_SHARE * len(words)


def training_texts(texts: Sequence[str], known: Alphabet | None) -> list[str]:
    """The texts as they are taught to a model that has the `known` labels, or to a new one."""
    if known and writes_style(known):
        pairs = zip(texts, normalize_basic_batch(texts), strict=True)
        return [_written_form(text, known) or plain if plain else "" for text, plain in pairs]
    has_digits = [is_written(text) and any(map(str.isdigit, text)) for text in texts]
    if known and any(has_digits) and known.missing("1") and is_english(texts):
        texts = [_spell_numbers(text) if has else text for text, has in zip(texts, has_digits, strict=True)]
    return normalize_basic_batch(texts)


def join_texts(texts: Sequence[str]) -> str:
    """The text of clips that are played one after another. It is written only if each of them is."""
    if any(map(is_written, texts)) and not all(map(is_written, texts)):
        texts = normalize_basic_batch(texts)
    return " ".join(texts)


def _written_form(text: str, known: Alphabet) -> str | None:
    """The text without the punctuation that the model has no label for, or None if it is then not written."""
    text = unicodedata.normalize("NFKC", _APOSTROPHES.sub("'", text))
    for character in known.missing(text):
        if is_punctuation(character) or character in "‘’":
            text = text.replace(character, " ")
        elif unicodedata.category(character) == "Cf":  # These are invisible, like the soft hyphen.
            text = text.replace(character, "")
    text = re.sub(r" (?=[,.?!:;](?: |$))", "", " ".join(text.split()))
    return text if is_written(text) else None


def _spell_numbers(text: str) -> str:
    tokens = text.split()
    pairs = zip(tokens, spoken_words(tokens), strict=True)
    return " ".join(" ".join(words) if any(map(str.isdigit, token)) else token for token, words in pairs)
