"""Aligning one recording with its text, which may have words too many, too few or wrong.

1. The model's frames go to a scratch file, and are decoded greedily on the way.
2. Anchors, where that greedy text agrees with the given one, cut both into short stretches.
3. In each stretch, a Viterbi search places the reading of each word that is most like what was heard.
4. `mismatches.py` settles the words that were not clearly found.

Time grows in proportion to the recording.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
from rapidfuzz.distance import Levenshtein

from ctcasr.alignment.mismatches import find_mismatches, near_their_sentences, settle
from ctcasr.alignment.plain_spelling import OTHER_LABEL, SPOKEN_SIGN, PlainSpelling, Reading, plain_parts
from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import AcousticModel, Alignment, Word
from ctcasr.pipeline.emissions import ChunkFrames, chunk_frames, space_label, with_word_breaks, word_break
from ctcasr.pipeline.sources import AudioSource
from ctcasr.pipeline.timing import widened
from ctcasr.pipeline.workers import ChunkResults, Job
from ctcasr.search.align import align_words, frames_needed
from ctcasr.search.ctc import GreedyStream
from ctcasr.search.results import Span
from ctcasr.text.writing_systems import UNSPACED

_DOUBTFUL = 0.3
"""A word with a lower confidence was not clearly heard."""
_NO_TRACE = 0.001
"""With a lower confidence, the place that the search found means nothing."""
_LARGEST_SEARCH = 200_000_000
"""Frames times states, at a byte each. This is about six minutes without an anchor."""


def alignment_job(model: AcousticModel, words: Sequence[Word]) -> Job[ChunkFrames, Alignment]:
    """A job that gives times to `words`, which have none yet."""
    spelling = PlainSpelling(model.alphabet)
    if not any(spelling.readings(word.word) for word in words):
        raise CtcasrError("The text has no word that the model can spell. Set `language` or `model`.")

    def join(source: AudioSource, chunks: ChunkResults[ChunkFrames]) -> Alignment:
        name = source.utterance.id
        with TemporaryFile() as file:
            greedy: list[Span] = []
            frames = FrameFile(file, spelling, _decoding(chunks, model, greedy))
            aligner = _Aligner(model, spelling, frames)
            heard = [aligner.heard_word(span) for span in greedy]
            placed = settle(list(aligner.place(words, greedy)), heard, spelling)
        if all(word.flag for word in placed):
            _require_fit(model, name, chunks.seconds, words, spelling)
        if len(frames) == 1:
            raise CtcasrError(f"{name} holds no speech to align the text with. Check the file and `channel`.")
        timed = near_their_sentences(widened(placed, chunks.loudness, 0.0, chunks.seconds))
        mismatches = tuple(find_mismatches(placed, heard))
        return Alignment(name, timed, chunks.seconds, source.utterance.channel, mismatches=mismatches)

    return Job(model, partial(chunk_frames, model), join)


def _decoding(
    chunks: ChunkResults[ChunkFrames], model: AcousticModel, greedy: list[Span]
) -> Iterator[ChunkFrames]:
    """Pass the frames on, with one more that ends the last word, and add their greedy words to `greedy`."""
    search, last_time = GreedyStream(model.alphabet), np.zeros(1)
    for chunk in with_word_breaks(chunks, model.alphabet):
        search.feed(chunk.log_probs)
        greedy += search.take()
        last_time = chunk.times[-1:] if len(chunk.times) else last_time
        yield chunk
    greedy += search.finish().words
    yield ChunkFrames(word_break(model.alphabet), last_time, False)


class _Aligner:
    def __init__(self, model: AcousticModel, spelling: PlainSpelling, frames: FrameFile) -> None:
        self._spelling, self._frames = spelling, frames
        self._frame_seconds = model.frame_samples / model.sample_rate
        self._writes_spaces = space_label(model.alphabet) is not None
        self._states_a_letter = 4 if model.alphabet.pieces_start_words else 2

    def heard_word(self, span: Span) -> Word:
        return Word(span.word, *self._seconds(span.start, span.end), span.confidence)

    def place(self, words: Sequence[Word], greedy: Sequence[Span]) -> Iterator[Word]:
        """Each word with the times of its labels. A word that was not found keeps NaN, and gets a flag."""
        found = list(anchors([word.word for word in words], [span.word for span in greedy], self._spelling))
        cuts = [(0, 0, 0), *((word, heard, greedy[heard].start) for word, heard in found)]
        cuts.append((len(words), len(greedy), len(self._frames)))
        for (first_word, first_heard, first), (last_word, last_heard, last) in pairwise(cuts):
            stretch = words[first_word:last_word]
            heard = " ".join(
                part for span in greedy[first_heard:last_heard] for part in plain_parts(span.word)
            )
            # Where the text is far longer than the speech, only the words near an anchor can be spoken.
            reach = 2 * len(heard.split()) + 20 if found and heard.isascii() else len(stretch)
            readings = [
                self._spelling.best_reading(word.word, heard) if min(at, len(stretch) - at) <= reach else ()
                for at, word in enumerate(stretch)
            ]
            spaced = self._writes_spaces and not any(word.attached for word in stretch)
            spans = self._search(readings, first, last, spaced)
            for word, reading in zip(stretch, readings, strict=True):
                yield self._placed(word, [next(spans) for _ in reading], first)

    def _search(self, readings: list[Reading], first: int, last: int, spaced: bool) -> Iterator[Span | None]:
        parts = [part for reading in readings for part in reading]
        states = self._states_a_letter * sum(len(part) + 1 for part in parts)
        if not 0 < (last - first) * states <= _LARGEST_SEARCH:
            return iter([None] * len(parts))
        return align_words(*self._frames.read(first, last, parts), parts, spaced=spaced)

    def _placed(self, word: Word, parts: list[Span | None], offset: int) -> Word:
        spans = [span for span in parts if span]
        confidence = sum(span.confidence for span in spans) / max(len(parts), 1)
        # A number that was not clearly heard may have been said in a way that is not known here.
        guessed = not self._spelling.readings(word.word) or SPOKEN_SIGN.search(word.word)
        if confidence < (_DOUBTFUL if guessed else _NO_TRACE):
            return replace(word, flag="estimated" if guessed else "mismatch")
        start, end = self._seconds(offset + spans[0].start, offset + spans[-1].end)
        placed = replace(word, start=start, end=end, confidence=confidence)
        return replace(placed, flag="mismatch") if confidence < _DOUBTFUL else placed

    def _seconds(self, first: int, last: int) -> tuple[float, float]:
        return float(self._frames.times[first]), float(self._frames.times[last - 1]) + self._frame_seconds


def _require_fit(
    model: AcousticModel, name: str, seconds: float, words: Sequence[Word], spelling: PlainSpelling
) -> None:
    parts = [part for word in words for part in next(iter(spelling.readings(word.word)), ())]
    needed = frames_needed(model.alphabet.encode(" ".join(parts)))
    available = round(seconds * model.sample_rate) // model.frame_samples
    if needed > available:
        raise CtcasrError(
            f"The text cannot fit the audio: it needs {needed} frames, {name} has {available}, "
            "and no part of it is heard. Check that the two belong together."
        )


_UNIT = re.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})\S)+")
"""A word, or one character of a script that has no spaces."""
_SPACING = 20
_SHORT_RUN, _FAR = 3, 10
"""A short run of agreeing triples is chance if its offset is far from those of its neighbours."""


def anchors(words: Sequence[str], heard: Sequence[str], spelling: PlainSpelling) -> Iterator[tuple[int, int]]:
    """The indices of a word of the text and of the same word in `heard`, in order.

    Each is the middle of three words in a row that agree. They come at the ends of such runs, and at every
    twentieth word between.
    """
    numbers: dict[tuple[str, ...], int] = {}

    def triples(text: Sequence[str]) -> tuple[list[int], dict[int, int]]:
        """A number for each three units in a row, and the word that starts at each unit."""
        units: list[str] = []
        starts = {}
        for index, word in enumerate(text):
            starts[len(units)] = index
            parts = next(iter(spelling.readings(word)), (word,))
            units += parts if word.isascii() else _UNIT.findall(" ".join(parts))
        found = [numbers.setdefault(tuple(units[at : at + 3]), len(numbers)) for at in range(len(units) - 2)]
        return found, starts

    (written, word_at), (spoken, heard_at) = triples(words), triples(heard)
    runs = Levenshtein.opcodes(written, spoken, score_hint=64).as_matching_blocks()[:-1]
    for number, run in enumerate(runs):
        neighbours = runs[max(number - 1, 0) : number] + runs[number + 1 : number + 2]
        if run.size < _SHORT_RUN and all(abs(n.a - n.b - run.a + run.b) > _FAR for n in neighbours):
            continue
        pairs = [
            (word_at[run.a + step], heard_at[run.b + step])
            for step in range(1, run.size + 1)
            if run.a + step in word_at and run.b + step in heard_at
        ]
        yield from pairs[:-1:_SPACING] + pairs[-1:]


_LABELS_KEPT = 32
"""The search treats all unlikely labels alike, so an hour of a large vocabulary needs 6 MB and not 1.5 GB."""
_LOWEST = -60.0


class FrameFile:
    def __init__(self, file: BinaryIO, spelling: PlainSpelling, chunks: Iterable[ChunkFrames]) -> None:
        """Write all of the chunks to `file`, which must stay open. There must be at least one frame."""
        self._spelling = spelling
        kept = min(_LABELS_KEPT, len(spelling.label_numbers))
        label_type = np.min_scalar_type(len(spelling.labels))
        row = np.dtype([("time", "f8"), ("labels", label_type, (kept,)), ("log_probs", "f2", (kept,))])
        for log_probs, times, _ in chunks:
            best = np.argpartition(log_probs, -kept, axis=1)[:, -kept:]
            rows = np.empty(len(log_probs), row)
            rows["time"], rows["labels"] = times, spelling.label_numbers[best]
            rows["log_probs"] = np.maximum(np.take_along_axis(log_probs, best, axis=1), _LOWEST)
            file.write(rows.tobytes())
        file.flush()
        self._rows = np.asarray(np.memmap(file, row, mode="r"))
        self.times = self._rows["time"]
        """Each frame's start in seconds. Long silences have no frames."""

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, first: int, last: int, words: Sequence[str]) -> tuple[np.ndarray, Alphabet]:
        """Log-probabilities of the plain labels that `words` need, with one last column for all others."""
        rows, needed = self._rows[first:last], self._spelling.labels_for(words)
        width = len(needed) + 1
        columns = np.full(len(self._spelling.labels), width - 1)
        columns[needed] = np.arange(len(needed))
        cells = columns[rows["labels"]] + width * np.arange(len(rows))[:, None]
        weights = np.exp(rows["log_probs"], dtype=np.float32)
        sums = np.bincount(cells.ravel(), weights.ravel(), len(rows) * width).reshape(-1, width)
        labels = (*(self._spelling.labels[number] for number in needed), OTHER_LABEL)
        return np.log(sums.clip(np.exp(_LOWEST), 1), dtype=np.float32), Alphabet(labels, 0)
