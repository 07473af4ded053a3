"""Gives each reference its hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, pairwise
from pathlib import Path

from ctcasr.core.errors import CtcasrError, log
from ctcasr.formats import nist
from ctcasr.formats.ids import as_id, loose_id
from ctcasr.formats.records import SPEAKER_FIELDS, Fields, field_name
from ctcasr.formats.transcript_records import EITHER_SIDE, comparable_words, failed_field, rival_field
from ctcasr.formats.transcripts import Transcripts, from_channels, interpret
from ctcasr.formats.turns import Turn, join_turns, speaker_key, speaker_keys, texts_by_speaker
from ctcasr.text.line_ids import SAMPLE_LINES
from ctcasr.text.markers import without_markers_batch

_PARAGRAPH_WORDS = 30
"""Texts between blank lines that average this many words are paragraphs, not utterances."""


@dataclass
class Pairs:
    ids: list[str]
    references: list[str]
    hypotheses: list[str]
    speakers: list[str] | None = None
    missing: list[str] = field(default_factory=list)
    """The ids that had no hypothesis, and were given an empty one."""
    markup: bool = False
    """Whether braces in the texts are NIST's alternations."""
    fields: list[Fields] | None = None
    """What else the reference says about each pair."""

    def column(self, name: str) -> list[str]:
        """Each pair's value in a column of the reference, which is "" where the cell is empty."""
        wanted, rows = field_name(name), self.fields or []
        if any(wanted in row for row in rows):
            return [row.get(wanted) or "" for row in rows]
        if wanted in SPEAKER_FIELDS and self.speakers:
            return self.speakers
        names = dict.fromkeys(chain(["speaker"] if self.speakers else [], *rows))
        remedy = f"It has {', '.join(names)[:300]}." if names else "Give a table or manifest that has one."
        raise CtcasrError(f"The reference has no column {name!r}. {remedy}")


def pair(
    reference: Transcripts,
    hypothesis: Transcripts,
    join: bool = False,
    overlap_only: bool = False,
    keep_markers: bool = False,
) -> Pairs:
    """Pair stm with ctm by time, turns by speaker, texts with ids by id, and other texts in order.

    With `join`, or if either side is one whole recording, each side is one text. Markers such as `<sos/eos>`
    are dropped unless `keep_markers` is set.
    """
    reference, hypothesis = _interpret_both(reference, hypothesis)
    if not reference.texts:
        raise CtcasrError(f"{reference.source} holds no transcripts. Check the path.")
    formats = {reference.format, hypothesis.format}
    if reference.format == "stm" and not join and (hypothesis.format == "ctm" or not hypothesis.texts):
        pairs = _by_time(reference, hypothesis, overlap_only)
    elif not join and (by_speaker := _by_speaker(reference, hypothesis)):
        pairs = by_speaker
    else:
        pairs = _by_text(_mixed_down(reference, hypothesis), _mixed_down(hypothesis, reference), join)
    _refuse_reference_as_hypothesis(reference, hypothesis, pairs)
    if pairs.missing:
        log.warning(
            "%s has no hypothesis for %d of %d utterances (%s). Their words count as deletions.",
            *(hypothesis.source, len(pairs.missing), len(pairs.ids), _examples(pairs.missing)),
        )
    if not keep_markers:
        pairs.references = without_markers_batch(pairs.references)
        pairs.hypotheses = without_markers_batch(pairs.hypotheses)
    pairs.markup = bool(formats & {"trn", "stm", "ctm"})
    return pairs


def texts_by_id(references: Transcripts, ids: Sequence[str] = ()) -> dict[str, str]:
    """The references under these ids, where they match. Lines without ids take them in order."""
    references = interpret(references, Transcripts("", "json", [""] * len(ids), list(ids)))
    names = references.names()
    if references.ids is None and len(names) == len(ids):
        names = list(ids)
    elif not set(ids) <= set(names) and len(loose := {loose_id(key): key for key in ids}) == len(ids):
        matched = [loose.get(loose_id(name), name) for name in names]
        names = matched if len(set(matched)) == len(names) else names
    return dict(zip(names, without_markers_batch(references.texts), strict=True))


def _interpret_both(reference: Transcripts, hypothesis: Transcripts) -> tuple[Transcripts, Transcripts]:
    """What is found out about either side helps with the other. Channels get the reference's names."""
    if not any(side.format == "lines" or side.turns or side.channels for side in (reference, hypothesis)):
        return reference, hypothesis
    starts = [" ".join(side.texts[:1]).split(None, 1)[:1] for side in (reference, hypothesis)]
    # If both files start alike, one note about an ambiguous first word is enough.
    first = interpret(reference, hypothesis, quiet=hypothesis.format == "lines" and starts[0] == starts[1])
    second = interpret(hypothesis, first if first.ids or first.turns else reference)
    if first.ids is None and (second.ids or second.turns):
        first = interpret(reference, second, quiet=True)
    if first.channels and second.channels:
        second = from_channels(
            second.source, second.format, nist.with_channel_names(second.channels, first.channels)
        )
    return first, second


def _examples(ids: Sequence[str]) -> str:
    return ", ".join(repr(key[:80]) for key in ids[:5]) + (", ..." if len(ids) > 5 else "")


def _refuse_reference_as_hypothesis(reference: Transcripts, hypothesis: Transcripts, pairs: Pairs) -> None:
    """A file that holds both sides, one of them under an unknown name, would otherwise score no errors."""
    if not hypothesis.text_fields or hypothesis.text_fields[0] not in EITHER_SIDE:
        return
    name, missing = hypothesis.text_fields[0], set(pairs.missing)
    rival = rival_field(
        hypothesis.fields or [], [name, *reference.text_fields[:1], "normalizedtext"], hypothesis.texts
    )
    same_file = Path(reference.source).resolve() == Path(hypothesis.source).resolve()
    sample = zip(pairs.ids[:SAMPLE_LINES], pairs.references, pairs.hypotheses, strict=False)
    equal = all(
        comparable_words(said) == comparable_words(heard) for key, said, heard in sample if key not in missing
    )
    if equal and not rival and reference.fields:
        rival = failed_field(hypothesis.fields or [], {name, "normalizedtext", *reference.fields[0]})
    if (same_file and name in reference.text_fields) or (rival and equal):
        advice = f"If {rival!r} holds the other side, name" if rival else "Name"
        raise CtcasrError(
            f"{hypothesis.source}: the field {name!r} would be scored against the same text. "
            f"{advice} the two fields 'reference' and 'hypothesis'."
        )
    if rival:
        log.info("%s: the hypothesis is read from %r, not from %r.", hypothesis.source, name, rival)


def _mixed_down(side: Transcripts, other: Transcripts) -> Transcripts:
    """Merge each recording's channels in time order, unless the other side also keeps them apart."""
    if not side.channels or other.channels:
        return side
    wanted = set(map(str.casefold, other.ids or ()))
    lettered = [(key[:-2], key[-1]) for key in wanted if key[-2:] in ("-a", "-b")]
    channels = nist.with_channel_names(side.channels, lettered)
    if wanted.intersection(ids := ["-".join(channel) for channel in channels]):
        return replace(
            side, ids=[x if x in wanted else y for x, y in zip(ids, nist.channel_ids(channels), strict=True)]
        )
    recordings = nist.by_recording(side.channels)
    if other.ids is None and len(other.texts) == len(side.texts):
        return side
    return replace(side, texts=list(map(join_turns, recordings.values())), ids=list(recordings))


def _by_text(reference: Transcripts, hypothesis: Transcripts, join: bool) -> Pairs:
    sides = reference, hypothesis
    if reference.ids is not None and hypothesis.ids is not None and not join:
        return _by_id(reference, hypothesis)
    whole = any(x.format in ("srt", "vtt", "textgrid") or (x.channels and len(x.texts) == 1) for x in sides)
    if join or whole:
        return Pairs(["all"], [" ".join(reference.texts)], [" ".join(hypothesis.texts)])
    if max(len(reference.texts), len(hypothesis.texts)) > 1 and _are_one_recording(reference, hypothesis):
        reference, hypothesis = (
            side
            if len(side.texts) == 1
            else Transcripts(side.source, "plain", [" ".join(filter(str.strip, side.texts))])
            for side in sides
        )
    return _in_order(reference, hypothesis)


def _are_one_recording(reference: Transcripts, hypothesis: Transcripts) -> bool:
    """Whether one side is a recording's paragraphs or turns, and the other is not cut in the same places."""
    sides = reference, hypothesis
    counts = [
        sum(map(bool, map(str.strip, side.texts))) if side.ids is None else len(side.texts) for side in sides
    ]
    parted = [bool(side.turns) or _is_timed_table(side) or _is_paragraphs(side) for side in sides]
    if not any(parted) or any(side.ids and len(side.ids) > 1 for side in sides):
        return False
    if all(parted) and counts[0] == counts[1]:
        return len(" ".join(reference.texts).split()) >= _PARAGRAPH_WORDS * counts[0]
    if len(reference.texts) == len(hypothesis.texts) and not any(side.turns for side in sides):
        return False  # The blank lines are empty texts.
    return counts[0] != counts[1] and (all(parted) or min(counts) <= 1 or any(side.turns for side in sides))


def _is_timed_table(side: Transcripts) -> bool:
    """Whether the rows have times but name no recording, as in Whisper's TSV."""
    return side.ids is None and any("start" in row for row in (side.fields or [])[:1])


def _is_paragraphs(side: Transcripts) -> bool:
    """Whether there are several texts, with a blank line after each."""
    if side.format != "plain" or side.ids or any(a.strip() and b.strip() for a, b in pairwise(side.texts)):
        return False
    return sum(map(bool, map(str.strip, side.texts))) > 1


def _by_id(reference: Transcripts, hypothesis: Transcripts) -> Pairs:
    ids, texts = reference.ids or [], hypothesis.texts
    speakers = reference.speakers or _speakers_from_ids(ids)
    hypothesis = _named_by_place(hypothesis, reference)
    missing = []
    if hypothesis.ids != ids:
        rows = _matching_rows(ids, hypothesis.names(), reference, hypothesis)
        texts = ["" if row is None else texts[row] for row in rows]
        missing = [key for key, row in zip(ids, rows, strict=True) if row is None]
    return Pairs(ids, reference.texts, texts, speakers, missing, fields=reference.fields)


def _named_by_place(hypothesis: Transcripts, reference: Transcripts) -> Transcripts:
    """Two manifests may list the parts of a file in different orders, so their times decide."""
    names = dict(zip(reference.places or (), reference.names(), strict=False))
    places = hypothesis.places
    if places and len(names) == len(reference.texts) and len(names.keys() & places) == len(places):
        return replace(hypothesis, ids=[names[place] for place in places])
    return hypothesis


def _matching_rows(
    ids: list[str], others: list[str], reference: Transcripts, hypothesis: Transcripts
) -> list[int | None]:
    """Where each of the reference's ids is among the hypothesis's. An id that is left over is an error."""
    rows = {key: row for row, key in enumerate(others)}
    if not rows.keys() - ids:
        return list(map(rows.get, ids))
    keys = list(map(loose_id, ids))
    loose = {loose_id(key): row for key, row in rows.items()}
    known, ambiguous = set(ids), len(set(keys)) < len(ids) or len(loose) < len(rows)
    known_loosely = set() if ambiguous else set(keys)
    if extra := [key for key in rows if key not in known and loose_id(key) not in known_loosely]:
        raise CtcasrError(
            f"{hypothesis.source} has {len(extra)} id(s) that {reference.source} lacks: {_examples(extra)}. "
            f"Remove them, or name them as the reference does ({ids[0][:80]!r}). "
            'For lines with no ids, use `format="plain"`.'
        )
    return list(map(loose.get, keys))


def _speakers_from_ids(ids: list[str]) -> list[str] | None:
    """As in sclite, the part before the first `-` or `_`, if that makes groups."""
    speakers = [key.partition("-")[0].partition("_")[0] for key in ids]
    return speakers if len(set(speakers)) > 1 and speakers != ids else None


def _by_speaker(reference: Transcripts, hypothesis: Transcripts) -> Pairs | None:
    """A pair for each speaker of each recording, if both sides name the speakers."""
    if not (reference.turns or hypothesis.turns):
        return None
    said, heard = _turns_by_recording(reference), _turns_by_recording(hypothesis)
    if not _speakers_match(reference, hypothesis, list(chain(*said.values())), list(chain(*heard.values()))):
        return None
    rows: list[int | None] = [0]
    if "" not in said and "" not in heard:
        rows = _matching_rows(list(said), list(heard), reference, hypothesis)
    elif len(said) > 1 or len(heard) > 1:
        raise CtcasrError(
            f"One of {reference.source} and {hypothesis.source} holds several recordings, and the other "
            "names none. Give a folder with a file for each recording."
        )
    pairs = Pairs([], [], [], speakers := [], fields=(fields := []))
    recordings = list(heard.values())
    recording_fields = dict(zip(reference.ids or (), reference.fields or (), strict=False))
    # A speaker is reported under the reference's first spelling of the name.
    names = {speaker_key(x.speaker): x.speaker for x in reversed([*chain(*said.values(), *recordings)])}
    for (recording, turns), row in zip(said.items(), rows, strict=True):
        ours, theirs = texts_by_speaker(turns), texts_by_speaker([] if row is None else recordings[row])
        for key in ours | theirs:
            pairs.ids.append(as_id(f"{recording}-{names[key]}" if recording else names[key]))
            pairs.references.append(ours.get(key, ""))
            pairs.hypotheses.append(theirs.get(key, ""))
            speakers.append(names[key])
            fields.append(
                recording_fields.get(recording, {}) | {"recording": recording, "speaker": names[key]}
            )
            if row is None:
                pairs.missing.append(pairs.ids[-1])
    return pairs if pairs.ids else None


def _speakers_match(
    reference: Transcripts, hypothesis: Transcripts, said: list[Turn], heard: list[Turn]
) -> bool:
    """Whether every word has a speaker, and the two sides have a speaker in common."""
    ours, theirs = speaker_keys(said), speaker_keys(heard)
    if bool(ours) != bool(theirs) and (named := reference if ours else hypothesis).format in ("plain", "srt"):
        log.info(
            "%s: the speakers' names (%s) are not scored.", named.source, _examples(sorted(ours | theirs))
        )
    if ours & theirs and any(turn.text.strip() and not turn.speaker for turn in chain(said, heard)):
        log.warning("Some words have no speaker, so all the speakers are scored together.")
        return False
    # Without a name in common, two stm files still pair by channel, and one speaker needs no name.
    unimportant = min(len(ours), len(theirs)) < 2 or (reference.channels and hypothesis.channels)
    if ours - theirs and theirs - ours and (ours & theirs or not unimportant):
        log.warning(
            "Only %s has the speaker(s) %s, and only %s has %s, so %s. Give each person one name.",
            *(reference.source, _examples(sorted(ours - theirs)), hypothesis.source),
            _examples(sorted(theirs - ours)),
            "their words count as errors" if ours & theirs else "they are scored together",
        )
    return bool(ours & theirs)


def _turns_by_recording(side: Transcripts) -> dict[str, list[Turn]]:
    """The rows of a table with speakers but no ids are the turns of one recording."""
    if side.turns and side.format == "json" and side.ids:
        return {key: side.turns.get(key) or [Turn(0, 0, text)] for key, text in side.by_id().items()}
    if side.turns or side.ids or not side.speakers:
        return side.turns
    return {"": [Turn(0, 0, text, speaker) for text, speaker in zip(side.texts, side.speakers, strict=True)]}


def _by_time(reference: Transcripts, hypothesis: Transcripts, overlap_only: bool) -> Pairs:
    if extra := [" ".join(channel) for channel in hypothesis.channels if channel not in reference.channels]:
        raise CtcasrError(
            f"{hypothesis.source} has a file and channel that {reference.source} lacks: {_examples(extra)}. "
            f"Name them as the reference does ({' '.join(next(iter(reference.channels)))!r})."
        )
    pairs = Pairs([], [], [], speakers := [], fields=(fields := []))
    for channel, segments in reference.channels.items():
        words = hypothesis.channels.get(channel, [])
        for segment, text in nist.words_by_segment(segments, words, overlap_only):
            pairs.ids.append(f"{'-'.join(channel)}-{segment.start:.2f}-{segment.end:.2f}")
            pairs.references.append(segment.text)
            pairs.hypotheses.append(text)
            speakers.append(segment.speaker)
            fields.append({"recording": channel[0], "channel": channel[1].upper(), "labels": segment.labels})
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
    if reference.format == hypothesis.format == "plain" and not all(map(str.strip, reference.texts)):
        # A line that is blank in both is no utterance.
        used = [
            bool((said + heard).strip())
            for said, heard in zip(reference.texts, hypothesis.texts, strict=True)
        ]
        if any(used):
            ids, reference, hypothesis = (
                list(compress(ids, used)),
                reference.select(used),
                hypothesis.select(used),
            )
    return Pairs(ids, reference.texts, hypothesis.texts, reference.speakers, fields=reference.fields)


def _without_spacing(reference: Transcripts, hypothesis: Transcripts) -> tuple[Transcripts, Transcripts]:
    """A blank line is an empty text. Only where the lengths then differ is it taken for spacing."""
    sides = reference, hypothesis
    size = min(len(side.texts) for side in sides)
    filled = [[bool(text.strip()) or side.format != "plain" for text in side.texts] for side in sides]
    if sum(filled[0]) == sum(filled[1]) > 0 and filled[0][:size] != filled[1][:size]:
        if not (reference.turns or hypothesis.turns):
            log.warning(
                "%s and %s differ in length, so blank lines are skipped.", reference.source, hypothesis.source
            )
    elif size and not any(filled[0][size:] + filled[1][size:]):
        filled = [[True] * size] * 2
    else:
        raise CtcasrError(
            f"{reference.source} has {len(reference.texts)} lines and {hypothesis.source} has "
            f"{len(hypothesis.texts)}, so line {size + 1} has no partner. Write an empty line for an empty "
            'text, start each line with an id (`format="kaldi"`), or score each file as one text '
            "(`join=True`)."
        )
    return reference.select(filled[0]), hypothesis.select(filled[1])
