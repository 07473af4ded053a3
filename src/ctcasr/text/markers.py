"""The markers that toolkits and corpora write among the words, such as `<sos/eos>` and `[NOISE]`."""

import re
from collections.abc import Sequence

_PUNCTUATION = {"comma": ",", "period": ".", "questionmark": "?", "exclamationpoint": "!"}
_DECODER_SYMBOLS = r"/?s|sos/eos|[sbe]os|eou|eob|blank|blk|pad|eps|epsilon|space|cls|sep|sc|na"
_SOUNDS = (
    r"sil|silence|pause|(?:(?:spoken|vocali[sz]ed|background)[-_ ]?)?noise|laugh(?:ter|s|ing)?|music|applause"
    r"|cough(?:s|ing)?|breath|sigh|sneeze|smack|lipsmack|blank_audio|no[-_ ]?speech|non[-_ ]?speech|other"
)
_MARKER = re.compile(
    rf" ?<({'|'.join(_PUNCTUATION)})>"
    rf"|\s?(?:<(?:{_DECODER_SYMBOLS}|{_SOUNDS})>|\[(?:pad|cls|sep|blank|{_SOUNDS})\]"
    r"|<\|[\w.]{1,30}\|>|<(?:end_?of_?(?:text|turn)|(?:no)?timestamps|asr|\d+\.\d\d)>|<[a-z]{3}>(?=<asr>)"
    r"|(?-i:<[a-z]{2}-[A-Z]{2}>)|\[(?:speaker_turn|_(?:beg|eot|sot|tt_\d+)_?)\]"
    r"|\+\+[a-z]{2,20}\+\+|(?<!\S)!sil\b)\s?",
    re.IGNORECASE,
)
_TAG = re.compile(r"<[^\s<>][^<>\n]{0,40}>|\[[^\[\]\n]{1,40}\]")


def without_markers(text: str) -> str:
    """Drop decoder symbols and the tags of known sounds, and turn `<COMMA>` and the like into punctuation.

    `<unk>` stays, because it stands for a word that was spoken.
    """
    if not _may_hold_markers(text):
        return text
    cleaned, count = _MARKER.subn(lambda match: _PUNCTUATION[match[1].lower()] if match[1] else " ", text)
    return " ".join(cleaned.split()) if count else text


def without_markers_batch(texts: Sequence[str]) -> list[str]:
    """`without_markers` for each text. It takes almost no time if no text has a marker."""
    return list(map(without_markers, texts) if _may_hold_markers("".join(texts)) else texts)


def without_tags(text: str) -> str:
    """`without_markers`, and also drop whatever else stands in angle or square brackets, such as `<unk>`."""
    text, count = _TAG.subn(" ", without_markers(text))
    return " ".join(text.split()) if count else text


def _may_hold_markers(text: str) -> bool:
    """Looking for one character is many times quicker than looking for a pattern."""
    rare = ("+" in text and "++" in text) or ("!" in text and ("!SIL" in text or "!sil" in text))
    return "<" in text or "[" in text or rare
