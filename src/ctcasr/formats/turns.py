"""Who said what: stretches of speech with their speakers, and the `Agent: text` labels that name them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

_LABEL = re.compile(r"\s*(?:>>+\s*|- )?([^\s:,!?\"]{1,40}(?: [^\s:,!?\"]{1,20}){0,3}):(?:\s+|$)")


class Turn(NamedTuple):
    """A stretch of one speaker's words: a segment, a cue, an interval, a paragraph or a single word."""

    start: float
    end: float
    text: str
    speaker: str = ""
    labels: str = ""
    """The subsets that an stm file puts a segment in, such as `O,F`."""


def speaker_key(name: str) -> str:
    """Names match whatever their case. NIST's files write a space as an underscore."""
    return "_".join(name.strip("[]").casefold().split())


def speaker_keys(turns: Iterable[Turn]) -> set[str]:
    return set(map(speaker_key, {turn.speaker for turn in turns} - {""}))


def join_turns(turns: Iterable[Turn]) -> str:
    return " ".join([turn.text for turn in turns if turn.text])


def texts_by_speaker(turns: Iterable[Turn]) -> dict[str, str]:
    """All that each speaker says, by the speaker's key."""
    groups: dict[str, list[Turn]] = {}
    for turn in turns:
        if turn.text.strip():
            groups.setdefault(speaker_key(turn.speaker), []).append(turn)
    return {key: join_turns(group) for key, group in groups.items()}


def label_of(text: str) -> str:
    """The name before a colon at the start of a text, or nothing."""
    match = _LABEL.match(text)
    return match[1] if match and any(map(str.isalnum, match[1])) else ""


def find_labels(
    texts: Sequence[str], known: Collection[str], other_texts: Sequence[str], *, are_subtitles: bool
) -> set[str]:
    """The labels at the starts of these texts that name speakers and were not spoken.

    `known` are the keys of speakers that another transcript of the same speech names, and `other_texts` are
    its texts.
    """
    counts = Counter(map(label_of, filter(str.strip, texts)))
    unlabelled = counts.pop("", 0)
    other_labels = set(map(speaker_key, map(label_of, other_texts)))
    other_starts = Counter(
        text.split(None, 1)[0].strip(",.").casefold() for text in other_texts if text.strip()
    )
    spoken = 2 * sum(other_starts[label.split()[0].casefold()] for label in counts) >= counts.total()
    labelled_throughout = counts.total() > max(unlabelled, 1)
    repeated = {label for label, count in counts.items() if count > 1}
    dialogue = len(repeated) > 1 and bool(label_of(next(filter(str.strip, texts), "")))
    if (labelled_throughout or dialogue) and (not spoken or other_labels & set(map(speaker_key, counts))):
        return (
            set(counts) if labelled_throughout else repeated | {x for x in counts if speaker_key(x) in known}
        )
    # Subtitles for the deaf name a speaker now and then, in capitals.
    capitals_are_names = are_subtitles and not spoken and not "".join(texts[:200]).isupper()
    return {x for x in counts if speaker_key(x) in known or (capitals_are_names and x.isupper())}


def with_speakers(turns: Iterable[Turn], labels: Collection[str]) -> list[Turn]:
    """Move labels from the texts to `speaker`. A text without one carries on the turn before it."""
    result, speaker = [], ""
    for turn in turns:
        text = turn.text
        if (match := _LABEL.match(text)) and match[1] in labels:
            speaker, text = match[1], text[match.end() :]
        speaker = turn.speaker or speaker
        result.append(Turn(turn.start, turn.end, text, speaker))
    return result
