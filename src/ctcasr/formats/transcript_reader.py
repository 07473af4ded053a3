"""Reads transcripts."""

from itertools import chain
from pathlib import Path

from ctcasr.formats.transcripts import nist
from ctcasr.formats.transcripts.lines import settle
from ctcasr.formats.transcripts.model import FORMATS, Transcripts
from ctcasr.formats.transcripts.read import read_transcripts

__all__ = ["FORMATS", "Transcripts", "read_sentences", "read_transcripts"]


def read_sentences(path: Path, encoding: str = "utf-8") -> list[str]:
    transcripts = settle(read_transcripts(path, encoding))
    if transcripts.format != "stm":
        return transcripts.texts
    return [s.text for s in chain.from_iterable(transcripts.channels.values()) if not nist.is_ignored(s)]
