"""Times for the words of a known transcript, as it writes them, and the stretches where it is wrong."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate, pairwise
from tempfile import TemporaryFile

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import AcousticModel, Alignment, Mismatch, Word
from ctcasr.pipeline.emissions import PieceFrames, piece_frames, space_label, with_word_breaks, word_break
from ctcasr.pipeline.frame_file import FrameFile
from ctcasr.pipeline.sources import Source
from ctcasr.pipeline.timing import middle, widened
from ctcasr.pipeline.workers import Job, Parts
from ctcasr.search.align import align_words, frames_needed
from ctcasr.search.greedy import GreedyStream
from ctcasr.search.results import Span

_DOUBTFUL = 0.3
_FEWEST_WRONG_WORDS = 2
_SPOKEN_SYMBOLS = re.compile(r"[\d$£€¥%&@+=°#§]")


def written_words(text: str) -> list[str]:
    """Split at white space. Punctuation that stands alone is not spoken, and joins a neighbour."""
    words: list[str] = []
    opening = ""
    for token in text.split():
        if any(c.isalnum() for c in token) or _SPOKEN_SYMBOLS.search(token):
            words.append(opening + token)
            opening = ""
        elif words and not opening and unicodedata.category(token[0]) not in ("Ps", "Pi"):
            words[-1] += f" {token}"
        else:
            opening += f"{token} "
    if words and opening:
        words[-1] += f" {opening.rstrip()}"
    return words


def alignment_job(model: AcousticModel, text: str) -> Job[PieceFrames, Alignment]:
    alphabet, words = model.alphabet, written_words(text)
    spell = cache(lambda word: _spelling(word, alphabet))
    parts = [part for word in words for part in spell(word)]
    if not parts:
        raise CtcasrError("The text has no word that the model can spell. Check the text and the model.")

    def join(source: Source, pieces: Parts[PieceFrames]) -> Alignment:
        with TemporaryFile() as file:
            frames = FrameFile(file, len(alphabet))
            greedy, times = _listen(pieces, alphabet, frames)
            _require_fit(model, source.utterance.id, pieces.seconds, parts, len(times))
            found = align_words(frames, alphabet, parts, greedy, space_label(alphabet) is not None)
            placed = [_placed(word, [next(found) for _ in spell(word)], times, model) for word in words]
        heard = [_placed(span.word, [span], times, model) for span in greedy]
        del greedy
        placed = list(_with_estimates(placed, heard))
        mismatches = tuple(_mismatches(placed, heard))
        del heard
        final = widened(placed, pieces.loudness, 0.0, pieces.seconds)
        return Alignment(
            source.utterance.id, final, pieces.seconds, source.utterance.channel, mismatches=mismatches
        )

    return Job(model.sample_rate, partial(piece_frames, model), join)


def _listen(
    pieces: Parts[PieceFrames], alphabet: Alphabet, frames: FrameFile
) -> tuple[list[Span], np.ndarray]:
    """Fill `frames`, and return the greedy transcript and each frame's start."""
    search, spans, times = GreedyStream(alphabet), [], [np.zeros(0)]
    for piece in with_word_breaks(pieces, alphabet):
        frames.append(piece.log_probs)
        times.append(piece.times)
        search.feed(piece.log_probs)
        spans += search.take()
    frames.append(word_break(alphabet))  # the last word gets its space, like every other
    return spans + list(search.finish().words), np.concatenate([*times, times[-1][-1:]])


def _placed(word: str, parts: list[Span | None], times: np.ndarray, model: AcousticModel) -> Word:
    """A word that was not found has no times yet."""
    spans = [span for span in parts if span]
    if not spans:
        return Word(word, np.nan, np.nan, 0.0, "mismatch" if parts else "estimated")
    end = float(times[spans[-1].end - 1]) + model.frame_samples / model.sample_rate
    confidence = sum(span.confidence for span in spans) / len(parts)
    return Word(
        word, float(times[spans[0].start]), end, confidence, "mismatch" if confidence < _DOUBTFUL else None
    )


def _spelling(word: str, alphabet: Alphabet) -> list[str]:
    """How the model would write a word: `Well-known,` is two parts, and `$12` has no spelling."""
    letters = ""
    for character in alphabet.fold(word):
        plain = unicodedata.normalize("NFKD", character)
        if character in alphabet.characters:
            letters += character
        elif _SPOKEN_SYMBOLS.match(character) or (
            character.isalpha() and plain[0] not in alphabet.characters
        ):
            return []
        elif character.isalpha():
            letters += "".join(c for c in plain if c in alphabet.characters)
        elif not unicodedata.combining(character):
            letters += " "
    return [part.strip("'") for part in letters.split() if part.strip("'")]


def _require_fit(model: AcousticModel, name: str, seconds: float, parts: list[str], frames: int) -> None:
    needed = frames_needed(model.alphabet.encode(" ".join(parts)))
    available = round(seconds * model.sample_rate) // model.frame_samples
    if needed > available:
        raise CtcasrError(
            f"The text cannot fit the audio: it needs {needed} frames, and {name} has {available}. "
            "Check that the two belong together."
        )
    if not frames:
        raise CtcasrError(f"{name} holds no speech to align the text with. Check the file and channel.")


def _between(heard: list[Word], start: float, end: float) -> list[Word]:
    return heard[bisect_left(heard, start, key=middle) : bisect_left(heard, end, key=middle)]


def _runs(words: list[Word], good: list[bool]) -> Iterator[tuple[list[Word], float, float, Word | None]]:
    """Before each good word, and at the end: the other words, the time left for them, and that good word."""
    indices = [index for index, is_good in enumerate(good) if is_good]
    for before, after in pairwise([-1, *indices, len(words)]):
        following = words[after] if after < len(words) else None
        start = words[before].end if before >= 0 else 0.0
        yield words[before + 1 : after], start, following.start if following else np.inf, following


def _with_estimates(words: list[Word], heard: list[Word]) -> Iterator[Word]:
    """Words without times share the speech between their neighbours by length. If there is none, they take
    no time.
    """
    for run, start, end, following in _runs(words, [not np.isnan(word.start) for word in words]):
        if run and (speech := _between(heard, start, end)):
            start, end = max(start, speech[0].start), min(end, speech[-1].end)
        elif run:
            start = end = end if following and not start else start
        marks = [0, *accumulate(map(_spoken_length, run))]
        for word, (first, last) in zip(run, pairwise(marks), strict=True):
            pace = (end - start) / marks[-1]
            yield replace(word, start=start + first * pace, end=start + last * pace)
        if following:
            yield following


def _spoken_length(word: Word) -> int:
    """A digit or a symbol takes about as long to say as five letters."""
    return len(word.word) + 4 * len(_SPOKEN_SYMBOLS.findall(word.word))


def _mismatches(words: list[Word], heard: list[Word]) -> Iterator[Mismatch]:
    for run, start, end, _ in _runs(words, [word.flag is None for word in words]):
        speech = _between(heard, start, end)
        wrong = sum(word.flag == "mismatch" for word in run)
        explained = sum(_spoken_length(word) // 2 for word in run if word.flag == "estimated")
        if max(wrong, len(speech) - explained) >= _FEWEST_WRONG_WORDS:
            first, last = min(word.start for word in run + speech), max(word.end for word in run + speech)
            texts = (" ".join(word.word for word in side) for side in (run, speech))
            yield Mismatch(round(first, 3), round(last, 3), *texts)
