"""What every transcript format is read into, and what bare lines are taken to start with."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress, islice
from pathlib import Path

from ctcasr.core.errors import log
from ctcasr.formats import nist
from ctcasr.formats.audio_files import has_audio_suffix
from ctcasr.formats.ids import file_id
from ctcasr.formats.records import (
    Fields,
    parse_keyed,
)
from ctcasr.formats.turns import (
    Turn,
    find_labels,
    join_turns,
    label_of,
    speaker_key,
    speaker_keys,
    with_speakers,
)
from ctcasr.text.line_ids import (
    SAMPLE_LINES,
    first_words_are_ids,
    looks_like_id,
    most,
    often_starts_sentences,
)

_MOST_FILES_BELOW = 2000
"""How many files in the folders beside a transcript are looked at to find its recording."""


@dataclass(frozen=True)
class Transcripts:
    source: str
    format: str
    """The name of a format, or `lines` until `interpret` has decided whether each line starts with an id."""
    texts: list[str]
    ids: list[str] | None = None
    speakers: list[str] | None = None
    channels: nist.Channels = field(default_factory=dict)
    """The timed content of stm and ctm files. Their `texts` are whole channels."""
    turns: dict[str, list[Turn]] = field(default_factory=dict)
    """The cues, intervals or paragraphs of each recording, by its id. That is empty if the file has none."""
    fields: list[Fields] | None = None
    """Everything that a table or the like says about each text."""
    text_fields: Sequence[str] = ()
    """Those of the fields that the texts were read from."""
    places: list[tuple[object, ...]] | None = None
    """Each text's file, start and channel, if its id only counts the parts of that file."""

    def names(self) -> list[str]:
        """The ids, or line numbers where there are none."""
        return self.ids or list(map(str, range(1, len(self.texts) + 1)))

    def by_id(self) -> dict[str, str]:
        return dict(zip(self.names(), self.texts, strict=True))

    def select(self, kept: Sequence[bool]) -> Transcripts:
        """Only the texts for which `kept` is true."""

        def selected[T](values: list[T] | None) -> list[T] | None:
            return values and list(compress(values, kept))

        return replace(
            self,
            texts=list(compress(self.texts, kept)),
            ids=selected(self.ids),
            speakers=selected(self.speakers),
            fields=selected(self.fields),
            places=selected(self.places),
        )


def interpret(
    transcripts: Transcripts, other: Transcripts | None = None, *, quiet: bool = False
) -> Transcripts:
    """Take ids and speakers' labels out of the texts. Another transcript of the same speech helps to tell."""
    other = other or Transcripts("", "plain", [])
    if transcripts.format != "lines":
        return _with_speakers(transcripts, other) if transcripts.turns else transcripts
    lines = transcripts.texts
    if _are_labelled(lines, other):
        turns = [Turn(0, 0, line) for line in lines]
        labelled = _with_speakers(replace(transcripts, format="plain", turns={"": turns}), other)
        if speaker_keys(turns := labelled.turns[""]):
            texts, speakers = [turn.text for turn in turns], [turn.speaker for turn in turns]
            return replace(labelled, texts=texts, speakers=speakers)
    partner = other.texts if other.format == "lines" else ()
    keyed = first_words_are_ids(lines, known_ids=_possible_ids(other), partner=partner)
    is_kaldi_name = Path(transcripts.source).name == "text"
    if not keyed and ((keyed is None and is_kaldi_name) or _names_its_recording(transcripts)):
        keyed = True
    elif keyed is None and not quiet:
        first = next(filter(str.strip, lines)).split()[0]
        log.info(
            '%s is read as plain lines. If %r is an id, add `format="kaldi"`.', transcripts.source, first[:80]
        )
    return with_ids(transcripts) if keyed else replace(transcripts, format="plain")


def from_channels(source: str, format: str, channels: nist.Channels) -> Transcripts:
    texts = [join_turns(nist.scored_turns(turns)) for turns in channels.values()]
    turns = nist.by_recording(channels) if format == "stm" else {}
    return Transcripts(source, format, texts, nist.channel_ids(channels), channels=channels, turns=turns)


def with_ids(lines: Transcripts) -> Transcripts:
    """Take the first word of each line as its id."""
    texts = parse_keyed(lines.texts, lines.source)
    return replace(lines, format="kaldi", texts=list(texts.values()), ids=list(texts))


def _possible_ids(transcripts: Transcripts) -> list[str]:
    """Another file may name the channels of a recording together, or by letter."""
    recordings = {recording for recording, _ in transcripts.channels}
    return [*(transcripts.ids or ()), *(name + side for name in recordings for side in ("", "-a", "-b"))]


def _names_its_recording(lines: Transcripts) -> bool:
    """Whether a file's only line starts with the name of a recording near it, and then has a sentence."""
    filled = list(islice(filter(str.strip, lines.texts), 2))
    words = filled[0].split(None, 3) if len(filled) == 1 else []
    path = Path(lines.source)
    if len(words) < (2 if path.name == "text" else 3) or often_starts_sentences(words[0]):
        return False
    nearby = chain(path.parent.glob("*"), islice(path.parent.glob("*/*"), _MOST_FILES_BELOW))
    if not any(has_audio_suffix(file) and file_id(file) == words[0] for file in nearby):
        return False
    log.info(
        '%s: %r is read as an id, since a recording has that name. `format="plain"` keeps it.', path, words[0]
    )
    return True


def _are_labelled(lines: Sequence[str], other: Transcripts) -> bool:
    """Whether the lines start as `Agent: text` does. Labels such as `utt1:` that never repeat are ids."""
    labels = [label_of(line) for line in islice(filter(str.strip, lines), SAMPLE_LINES)]
    firsts = [label.split()[0] for label in labels if label]
    known = speaker_keys(chain.from_iterable(other.turns.values())) if firsts else set()
    are_ids = most(map(looks_like_id, firsts)) and len(set(firsts)) == len(firsts)
    return bool(labels and labels[0]) and (not are_ids or speaker_key(labels[0]) in known)


def _with_speakers(transcripts: Transcripts, other: Transcripts) -> Transcripts:
    if transcripts.format not in ("plain", "srt", "vtt"):
        return transcripts
    other_turns = list(chain.from_iterable(other.turns.values()))
    labels = find_labels(
        [turn.text for turn in chain.from_iterable(transcripts.turns.values())],
        speaker_keys(other_turns),
        [turn.text for turn in other_turns] or other.texts,
        are_subtitles=transcripts.format != "plain",
    )
    if not labels:
        return transcripts
    turns = {name: with_speakers(parts, labels) for name, parts in transcripts.turns.items()}
    return replace(transcripts, texts=list(map(join_turns, turns.values())), turns=turns)
