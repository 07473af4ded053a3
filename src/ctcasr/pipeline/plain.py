"""Turning recognised words into lower-case words without punctuation."""

from collections.abc import Sequence
from dataclasses import replace

from ctcasr.core.types import Word
from ctcasr.text.normalize import plain_texts


def as_plain(words: Sequence[Word]) -> tuple[Word, ...]:
    """The plain words. The parts of a word such as `X-ray` share its time by their lengths."""
    result = []
    for word, text in zip(words, plain_texts([word.word for word in words]), strict=True):
        parts, start, attached = text.split(), word.start, word.attached
        pace = (word.end - word.start) / max(sum(map(len, parts)), 1)
        for number, part in enumerate(parts, 1):
            end = word.end if number == len(parts) else round(start + pace * len(part), 3)
            result.append(replace(word, word=part, start=start, end=end, attached=attached))
            start, attached = end, False
    return tuple(result)
