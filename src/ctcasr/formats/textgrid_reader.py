"""Reads Praat TextGrids, in the long and the short text form, as the turns of their speakers."""

import re
from collections.abc import Iterator, Sequence

from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats.turns import Turn

TEXTGRID_START = re.compile(r'\s*(File type\s*=\s*)?"ooTextFile', re.IGNORECASE)
# Only quoted strings and free-standing numbers are data. The long form adds labels, and `!` starts a comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|!.*|(?<![^\s=])([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)(?!\S)')
_UTTERANCES = (
    r"utterances?|utts?|sentences?|phrases?|transcripts?|transcriptions?|text|speech|ipus?|turns?|trn"
)
_WORDS = r"words?|tokens?|ort(?:ho(?:graphy|graphic)?)?(?:-mau)?"
_ANNOTATIONS = (
    r"phon(?:e|eme|etic)?s?|syll(?:able)?s?|tones?|breaks?|notes?|comments?|noises?|events?|translations?"
    r"|gloss(?:es)?|pos|ipa|misc|speakers?|silences?|kan(?:-mau)?|mau|mas"
)
_TIER_NAME = re.compile(
    rf"(?:(.*?)[\s_.:/-]+)?(?:({_UTTERANCES})|({_WORDS})|({_ANNOTATIONS}))(?:(?:@|\s*[-_:]\s*)(.+))?",
    re.IGNORECASE,
)
_PAUSES = ("", "sil", "sp", "<p:>", "<sil>", "#", "_")


def parse_textgrid(lines: Sequence[str], source: object) -> list[Turn]:
    """The speech in time order. A tier is a speaker's if it is not named after a kind of annotation.

    `Ann - words` is Ann's too. Of a speaker's tiers, that of utterances is preferred to that of words.
    """
    chosen: dict[str, tuple[bool, str, list[Turn]]] = {}
    tiers = list(_interval_tiers("\n".join(lines), source))
    for number, (name, intervals) in enumerate(tiers, 1):
        match = _TIER_NAME.fullmatch(name.strip())
        if match and match[4]:
            continue
        speaker = (match[1] or match[5] or "") if match else name.strip()
        is_words = bool(match and match[3])
        speech = [turn._replace(speaker=speaker) for turn in intervals if turn.text not in _PAUSES]
        if speaker in chosen and chosen[speaker][1] == name:  # Two speakers' tiers have one name.
            speaker = f"{speaker} {number}"
        if (
            speaker not in chosen
            or not chosen[speaker][2]
            or (speech and chosen[speaker][0] and not is_words)
        ):
            chosen[speaker] = is_words, name, speech
    if not chosen:
        raise CtcasrError(
            f"{source} has no tier of words or utterances. Name one 'words', or after its speaker."
        )
    if len(chosen) < len(tiers):
        log.info(
            "%s: the text is read from the tier(s) %s.",
            source,
            ", ".join(repr(x[1]) for x in chosen.values()),
        )
    return sorted((turn for *_, speech in chosen.values() for turn in speech), key=lambda turn: turn.start)


def _interval_tiers(text: str, source: object) -> Iterator[tuple[str, list[Turn]]]:
    tokens = (token for token in _TOKEN.finditer(text) if token.lastindex)

    def take(group: int) -> str:
        token = next(tokens, None)
        if token is None or token.lastindex != group:
            number = text.count("\n", 0, token.start() if token else len(text)) + 1
            wanted = "a text in quotes" if group == 1 else "a number"
            raise CtcasrError(
                f"{source}, line {number}: expected {wanted}. Save the TextGrid again from Praat."
            )
        return token[group].replace('""', '"')

    def count() -> range:
        return range(int(min(max(float(take(2)), 0), len(text))))

    take(1)
    if take(1) != "TextGrid":
        raise CtcasrError(f"{source} is a Praat file, but not a TextGrid. Give the TextGrid.")
    take(2), take(2)
    for _ in count() if "<absent>" not in text[:300] else ():
        has_intervals, name, _, _ = take(1) == "IntervalTier", take(1), take(2), take(2)
        if has_intervals:
            yield name, [Turn(float(take(2)), float(take(2)), " ".join(take(1).split())) for _ in count()]
        else:
            for _ in count():
                take(2), take(1)
    if next(tokens, None):
        raise CtcasrError(f"{source} holds more than its sizes say. Save the TextGrid again from Praat.")
