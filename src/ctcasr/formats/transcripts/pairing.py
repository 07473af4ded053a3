"""Gives each reference its hypothesis."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats.transcripts.lines import settle_pair
from ctcasr.formats.transcripts.model import Transcripts
from ctcasr.formats.transcripts.nist import words_by_segment

_FILE_NAME = re.compile(r"(?:.*[/\\])?([^/\\]+)\.[A-Za-z]\w{2,3}")
_AFTER_SPEAKER = re.compile(r"[-_].*")


@dataclass(frozen=True)
class Pairs:
    ids: list[str]
    references: list[str]
    hypotheses: list[str]
    speakers: list[str] | None = None
    missing: list[str] = field(default_factory=list)
    """The ids that had no hypothesis, and were given an empty one."""
    markup: bool = False
    """Whether braces in the texts are NIST's alternations."""

    def column(self, name: str) -> list[str]:
        """Each pair's value in a column of the reference."""
        if name == "speaker" and self.speakers:
            return self.speakers
        raise CtcasrError(f"The reference has no column {name!r}.")


def pair(
    reference: Transcripts, hypothesis: Transcripts, join: bool = False, overlap_only: bool = False
) -> Pairs:
    """By time for stm with ctm, by id where both sides have ids, and otherwise in order.

    With `join`, or if either side is subtitles, each side is one text.
    """
    reference, hypothesis = settle_pair(reference, hypothesis)
    formats = {reference.format, hypothesis.format}
    if not reference.texts:
        raise CtcasrError(f"{reference.source} holds no transcripts. Check the path.")
    if reference.format == "stm" and not join and (hypothesis.format == "ctm" or not hypothesis.texts):
        pairs = _by_time(reference, hypothesis, overlap_only)
    elif reference.ids is not None and hypothesis.ids is not None and not join:
        pairs = _by_id(reference, hypothesis)
    elif (
        join
        or formats & {"srt", "vtt"}
        or any(side.channels and len(side.texts) == 1 for side in (reference, hypothesis))
    ):
        pairs = Pairs(["all"], [" ".join(reference.texts)], [" ".join(hypothesis.texts)])
    else:
        pairs = _in_order(reference, hypothesis)
    if pairs.missing:
        log.warning(
            "%s has no hypothesis for %d of %d utterances (%s). Their words count as deletions.",
            *(hypothesis.source, len(pairs.missing), len(pairs.ids), _some(pairs.missing)),
        )
    return replace(pairs, markup=bool(formats & {"trn", "stm", "ctm"}))


def _some(ids: Sequence[str]) -> str:
    return ", ".join(repr(key[:80]) for key in ids[:5]) + (", ..." if len(ids) > 5 else "")


def _extra(
    reference: Transcripts, hypothesis: Transcripts, extra: Sequence[str], example: str
) -> CtcasrError:
    return CtcasrError(
        f"{hypothesis.source} has {len(extra)} id(s) that {reference.source} lacks: {_some(extra)}. Remove "
        f"them, or name them as the reference does ({example[:80]!r}). "
        "For lines with no ids, use --format plain."
    )


def _by_id(reference: Transcripts, hypothesis: Transcripts) -> Pairs:
    ids = keys = reference.ids or []
    speakers = reference.speakers or _speakers_from_ids(ids)
    if hypothesis.ids == ids:
        return Pairs(ids, reference.texts, hypothesis.texts, speakers)
    texts = hypothesis.by_id()
    if texts.keys() - ids:
        keys = list(map(_loose_id, ids))
        loose = {_loose_id(key): text for key, text in texts.items()}
        known, ambiguous = set(ids), len(set(keys)) < len(ids) or len(loose) < len(texts)
        known_loosely = set() if ambiguous else set(keys)
        if extra := [key for key in texts if key not in known and _loose_id(key) not in known_loosely]:
            raise _extra(reference, hypothesis, extra, ids[0])
        texts = loose
    missing = [name for name, key in zip(ids, keys, strict=True) if key not in texts]
    return Pairs(ids, reference.texts, [texts.get(key, "") for key in keys], speakers, missing)


def _loose_id(key: str) -> str:
    """`clips/A1.wav` is `a1`."""
    match = _FILE_NAME.fullmatch(key)
    return (match[1] if match else key).casefold()


def _speakers_from_ids(ids: list[str]) -> list[str] | None:
    """As in sclite, the part before the first `-` or `_`, if that makes groups."""
    speakers = _AFTER_SPEAKER.sub("", "\n".join(ids)).split("\n")
    return speakers if len(speakers) == len(ids) and len(set(speakers)) > 1 and speakers != ids else None


def _by_time(reference: Transcripts, hypothesis: Transcripts, overlap_only: bool) -> Pairs:
    if extra := [" ".join(channel) for channel in hypothesis.channels if channel not in reference.channels]:
        raise CtcasrError(
            f"{hypothesis.source} has a file and channel that {reference.source} lacks: {_some(extra)}. "
            f"Name them as the reference does ({' '.join(next(iter(reference.channels)))!r})."
        )
    pairs = Pairs([], [], [], speakers := [])
    for channel, segments in reference.channels.items():
        for segment, text in words_by_segment(segments, hypothesis.channels.get(channel, []), overlap_only):
            pairs.ids.append(f"{'-'.join(channel)}-{segment.start:.2f}-{segment.end:.2f}")
            pairs.references.append(segment.text)
            pairs.hypotheses.append(text)
            speakers.append(segment.speaker)
            if channel not in hypothesis.channels:
                pairs.missing.append(pairs.ids[-1])
    if not pairs.ids:
        raise CtcasrError(f"{reference.source} has no segment to score: each is ignored, or has no overlap.")
    return pairs


def _in_order(reference: Transcripts, hypothesis: Transcripts) -> Pairs:
    if len(reference.texts) != len(hypothesis.texts):
        reference, hypothesis = _without_spacing(reference, hypothesis)
    if (reference.ids is None) != (hypothesis.ids is None) and len(reference.texts) > 1:
        log.warning(
            "Only one of %s and %s has ids, so they pair in order.", reference.source, hypothesis.source
        )
    ids = reference.ids or hypothesis.ids or reference.names()
    pairs = Pairs(ids, reference.texts, hypothesis.texts, reference.speakers)
    if reference.format == hypothesis.format == "plain" and not all(map(str.strip, reference.texts)):
        # A line that is blank in both is no utterance.
        used = [
            bool(said.strip() or heard.strip())
            for said, heard in zip(reference.texts, hypothesis.texts, strict=True)
        ]
        if any(used):
            ids, said, heard = (
                list(compress(column, used)) for column in (ids, reference.texts, hypothesis.texts)
            )
            return Pairs(ids, said, heard)
    return pairs


def _without_spacing(reference: Transcripts, hypothesis: Transcripts) -> tuple[Transcripts, Transcripts]:
    """A blank line is an empty text. Only where the lengths then differ is it taken for spacing."""
    sides = reference, hypothesis
    size = min(len(side.texts) for side in sides)
    filled = [
        [at for at, text in enumerate(side.texts) if text.strip() or side.format != "plain"] for side in sides
    ]
    last = max(at for places in filled for at in [-1, *places])
    if len(filled[0]) == len(filled[1]) > 0 and filled[0] != filled[1]:
        log.warning(
            "%s and %s differ in length, so blank lines are skipped.", reference.source, hypothesis.source
        )
    elif size and last < size:
        filled = [list(range(size))] * 2
    else:
        raise CtcasrError(
            f"{reference.source} has {len(reference.texts)} lines and {hypothesis.source} has "
            f"{len(hypothesis.texts)}, so line {size + 1} has no partner. Write an empty line for an empty "
            "text, start each line with an id (--format kaldi), or score each file as one text (--join)."
        )
    first, second = (
        replace(side, texts=[side.texts[at] for at in places])
        for side, places in zip(sides, filled, strict=True)
    )
    return first, second
