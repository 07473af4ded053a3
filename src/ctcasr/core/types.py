"""The values that pass between layers. Times are in seconds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from ctcasr.text.sentences import ends_sentence

if TYPE_CHECKING:
    import numpy as np

    from ctcasr.core.alphabet import Alphabet

SENTENCE_PAUSE = 0.6
"""In text without punctuation, a pause of this length ends a sentence."""
_LONG_PAUSE = 2.0
"""A pause of this length ends a segment whatever the punctuation."""


class AcousticModel(Protocol):
    """Turns samples into label probabilities. Several threads may call one model at once."""

    @property
    def alphabet(self) -> Alphabet: ...

    @property
    def sample_rate(self) -> int: ...

    @property
    def frame_samples(self) -> int:
        """Frame `t` starts at sample `t * frame_samples`."""

    def log_probs(self, samples: np.ndarray) -> np.ndarray:
        """Float32 natural-log probabilities, frames by labels, for up to about 30 s of mono samples."""


@dataclass(frozen=True)
class Frames:
    """A network's output for some audio, with a row for each frame."""

    log_probs: np.ndarray
    """The CTC log-probabilities, frames by labels."""
    encoded: np.ndarray | None = None
    """The encoder's states, for a model with an attention or transducer head that reads them."""
    language: str | None = field(default=None, kw_only=True)
    """Set if the model finds that the speech is not in its own language: a code, or `und` if it has none."""

    def __len__(self) -> int:
        return len(self.log_probs)

    def __getitem__(self, rows: slice) -> Frames:
        encoded = None if self.encoded is None else self.encoded[rows]
        return Frames(self.log_probs[rows], encoded, language=self.language)


@dataclass(frozen=True)
class Utterance:
    """One entry of a corpus: a recording, or the part of one between `start` and `end`."""

    id: str
    audio: Path
    text: str | None = None
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    speaker: str | None = None

    def place(self) -> tuple[Path, float, int | None]:
        """A key that is equal for entries of two corpora that start at the same sound."""
        return self.audio.resolve(), self.start, self.channel


@dataclass(frozen=True, slots=True)
class Word:
    """A word as it is written, with its punctuation."""

    word: str
    start: float
    end: float
    confidence: float
    flag: Literal["estimated", "mismatch"] | None = None
    """Alignment sets this if the model cannot spell the word, or did not hear it."""
    speaker: str | None = None
    attached: bool = False
    """Whether it follows the word before without a space, as in Japanese."""
    break_after: Literal["line", "paragraph"] | None = None
    """Alignment sets this where the given text has such a break."""


def join_words(words: Iterable[Word]) -> str:
    """The words as one line of text."""
    return "".join([word.word if word.attached else f" {word.word}" for word in words]).lstrip(" ")


@dataclass(frozen=True)
class Segment:
    """One sentence of one speaker."""

    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return join_words(self.words)

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def speaker(self) -> str | None:
        return self.words[0].speaker


def split_segments(words: Sequence[Word]) -> Iterator[Segment]:
    """Split words into sentences by their punctuation or, if they have none, at pauses."""
    text = join_words(words)
    cased = not (text.islower() or text.isupper())
    punctuated = any(ends_sentence(word.word) for word in words)
    pause = _LONG_PAUSE if punctuated else SENTENCE_PAUSE
    first = 0
    for index, word in enumerate(words, 1):
        following = words[index] if index < len(words) else None
        if (
            following is None
            or following.speaker != word.speaker
            or word.break_after
            or following.start - word.end >= pause
            or ends_sentence(word.word, following.word if cased else None)
        ):
            yield Segment(tuple(words[first:index]))
            first = index


@dataclass(frozen=True)
class Transcript:
    """The words of a recording, in time order.

    With `speakers`, the words come a sentence at a time, in the order in which the sentences start. The
    times of two speakers' words may then overlap.
    """

    id: str
    words: tuple[Word, ...]
    duration: float
    channel: int | None = None
    speakers: tuple[str, ...] = ()
    """The name of each channel's speaker, if the channels were transcribed apart and merged."""
    language: str | None = None
    """The ISO 639-1 code of the language, if it was given or the model knows only one."""

    @property
    def text(self) -> str:
        return join_words(self.words)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        """The sentences, with their times."""
        return tuple(split_segments(self.words))


@dataclass(frozen=True)
class Mismatch:
    """Where the transcript has `text`, but the model `heard` something else. Either may be empty."""

    start: float
    end: float
    text: str
    heard: str


@dataclass(frozen=True)
class Alignment(Transcript):
    """A known text with times, and the stretches where the audio differs from it."""

    mismatches: tuple[Mismatch, ...] = ()
