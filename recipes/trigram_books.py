"""Project Gutenberg's books for the bundled trigram, without any that a LibriSpeech test could quote."""

import re
from collections.abc import Iterator
from pathlib import Path

from rapidfuzz.fuzz import partial_ratio

from ctcasr.text.normalize import normalize_basic

SHELF = "FewShotAuthorClassificationMetaLearning/Gutenberg/txt"
CHAPTERS = "Voice-Age/LibriSpeech/CHAPTERS.TXT"
_COLLECTION = re.compile(r"(?i)\b(?:poe[mt]|verse|ballad|sonnet|fairy|tales|stories|works|quot|select)")
"""LibriSpeech reads from anthologies, whose pieces may stand in any collection."""


def _core(title: str) -> str:
    """A title without its article, subtitle, volume and version."""
    title = re.split(r"(?i)[(:_,;]| - |\b(?:vol|volume|book|part)\b\.? [\dIV]", title)[0]
    return re.sub(r"^(?:the|an?) ", "", normalize_basic(title))


def chosen(sources: Path) -> list[Path]:
    """The books of the authors who wrote none that LibriSpeech's dev and test sets were read from."""
    rows = [line.split("|") for line in (sources / CHAPTERS).read_text(encoding="utf-8").splitlines()]
    read = {_core(row[-1]) for row in rows if len(row) > 7 and re.match(" (dev|test)-", row[3])}
    books = {path: path.stem.split("___") for path in sorted((sources / SHELF).glob("*___*.txt"))}

    def is_read(title: str) -> bool:
        return any(
            title == each or min(len(title), len(each)) > 11 and partial_ratio(title, each) > 90
            for each in read
        )

    authors = {author for author, title in books.values() if is_read(_core(title))}
    return [
        path
        for path, (author, title) in books.items()
        if author not in authors and not _COLLECTION.search(title)
    ]


def paragraphs(sources: Path) -> Iterator[str]:
    """Those of prose: headings, indented verse, tables and notes are left out."""
    for path in chosen(sources):
        for block in re.split(r"\n\s*\n", path.read_text(encoding="latin-1")):
            if block.isascii() and not block.isupper() and not re.search(r"\n  |[\d\[|*=]", block):
                yield block.replace("\n", " ").replace("--", " ").replace("_", "")
