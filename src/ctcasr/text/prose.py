"""From the whitespace-separated tokens of prose to the words and sentences that a language model counts."""

import re
import unicodedata
from collections.abc import Iterator

from ctcasr.text.normalize import normalize_basic_batch
from ctcasr.text.spoken_english import spoken_words
from ctcasr.text.writing_systems import IDEOGRAPH

_TAG = re.compile(r"<\w+>|</[sS]>|\[[^\W\d]+\]")
_PUNCTUATION = re.compile(r'[.,;:](?!\w)|[!?*"“”„«»’…—–¿¡。、，！？؟،।\u00a0\u00ad\u200b]')
_FINAL = re.compile(r"[.!?…。！？؟।][\"'”’»)\]_*]*$")
_ABBREVIATION = re.compile(
    r"\W*((\w\.)*[^\W\d]|mrs?|ms|dr|st|mt|jr|sr|vs|prof|rev|gen|col|capt|lt|sgt|messrs|mme|fig|vol)\.", re.I
)
_LAYOUT = "#|=>~^ "
"""The signs that mark headings, tables and quotations in Markdown and the like."""
VERBATIM = ("none", "composed")
"""The methods that keep punctuation, and under which only a line break ends a sentence."""


def choose_method(tokens: list[str]) -> str:
    """The method of `split_tokens` that suits a text. Clean transcripts are left as they are."""
    text = _TAG.sub("", " ".join(tokens))
    if not text.isascii() and 2 * sum(map(len, re.findall(f"{IDEOGRAPH}{{5,}}", text))) > len(text):
        return "characters"
    upper = text.isupper()
    if (upper or text == text.lower()) and not _PUNCTUATION.search(text):
        return "composed"
    return "upper" if upper else "basic"


def split_tokens(tokens: list[str], method: str) -> Iterator[list[str]]:
    """The words of each token. A token may have none, or several."""
    match method:
        case "none":
            return map(str.split, tokens)
        case "composed":
            return (unicodedata.normalize("NFC", token).split() for token in tokens)
        case "english":
            return spoken_words(tokens)
        case "upper":
            return ([word.upper() for word in words] for words in split_tokens(tokens, "basic"))
        case "characters":
            return (list("".join(words)) for words in split_tokens(tokens, "basic"))
    return (text.split() if text.strip(_LAYOUT) else [] for text in normalize_basic_batch(tokens))


def may_start_sentence(token: str) -> bool:
    return not token.lstrip("\"'“‘«(_*")[:1].islower()


def may_end_sentence(token: str) -> bool:
    """Judged by the token alone, so that each distinct token of a large text is looked at only once."""
    return not token[-1].isalnum() and bool(_FINAL.search(token[-8:])) and not _ABBREVIATION.fullmatch(token)
