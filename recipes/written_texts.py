"""Conversations and articles as they are written, with capitals, punctuation and digits.

    python recipes/written_texts.py REPOSITORIES FOLDER --exclude HELD_OUT

FOLDER receives one file for each kind of text, with a turn or a paragraph on each line. Both the trigram and
the BLSTM learn from them, except from `validation.txt`.
"""

import argparse
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from ctcasr.core.files import write_text
from ctcasr.models.letter_layout import in_symbols
from ctcasr.text.normalize import normalize_basic

TEST_MEETINGS = ("EN", "ES2003")
"""The AMI meetings that the `meeting` test set was cut from."""
VALIDATION_CONSULTATIONS = "day5_consultation1"
TURN_GAP = 1.5
"""Seconds of one speaker's silence that end a turn."""
ARTICLE_PARAGRAPHS = 120_000
RUN = 7
"""A line is left out if it shares this many words in a row with a held-out transcript."""


def ami_turns(repositories: Path) -> Iterator[str]:
    for path in sorted(repositories.glob("ami-corpus-preprocessing/ami_public_manual_1.6.2/words/*.xml")):
        if path.name.startswith(TEST_MEETINGS):
            continue
        turn, end = "", 0.0
        for word in ElementTree.parse(path).getroot().iter("w"):
            if word.get("trunc") or not word.text:
                continue
            if float(word.get("starttime", end)) - end > TURN_GAP and turn.endswith((".", "?")):
                yield turn
                turn = ""
            turn += ("" if word.get("punc") else " ") + word.text.replace("_", "")
            end = float(word.get("endtime", end))
        yield turn


def icsi_turns(repositories: Path) -> Iterator[str]:
    """QMSum's copy has spaces before punctuation, and single letters for broken-off words."""
    for path in sorted(repositories.glob("QMSum/data/Academic/all/*.json")):
        for turn in json.loads(path.read_bytes())["meeting_transcripts"]:
            text = re.sub(r"\{\w+\}|\b[b-z](?= )(?<!'.)", "", turn["content"].replace(" '", "'"))
            yield text.replace(" - ", "-").replace("OK", "Okay")


def consultation_turns(repositories: Path, validation: bool = False) -> Iterator[str]:
    for path in sorted(repositories.glob("primock57/transcripts/*.TextGrid")):
        if path.name.startswith(VALIDATION_CONSULTATIONS) != validation:
            continue
        for text in re.findall(r'text = "(.+)"', path.read_text(encoding="utf-8")):
            yield re.sub(r"<[^>]*>", "", text).replace("OK", "Okay")


def order_turns(repositories: Path) -> Iterator[str]:
    for path in sorted(repositories.glob("Taskmaster/TM-4-2024/data/data_*.json")):
        for dialogue in json.loads(path.read_bytes()):
            yield from (turn["text"] for turn in dialogue["utterances"])


def article_paragraphs(repositories: Path) -> Iterator[str]:
    for path in sorted(repositories.glob("Automatic-Text-Selector/extracted/*/wiki_*")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.endswith(".") and line.count(" ") > 4 and not re.search("[<|]|formula_", line):
                yield re.sub(r"\([^()]*\)", "", line)


def tidied(line: str) -> str:
    """Removed words leave stray spaces, and marks in a row. The last of those marks stays."""
    line = re.sub(r"\s+(?=[,.?!;:])", "", in_symbols(line))
    return " ".join(re.sub(r"[,.?!]+(?=[,.?!])", "", line).split()).lstrip(",.?!- ")


def word_runs(line: str) -> set[tuple[str, ...]]:
    words = normalize_basic(line).split()
    return set(zip(*(words[start:] for start in range(RUN)), strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--exclude", type=Path, required=True, help="a folder of test and tuning transcripts")
    arguments = parser.parse_args()
    root = arguments.repositories
    held_out = word_runs(" ".join(path.read_text(encoding="utf-8") for path in arguments.exclude.iterdir()))
    kinds = {
        "meetings": [*ami_turns(root), *icsi_turns(root)],
        "consultations": consultation_turns(root),
        "validation": consultation_turns(root, validation=True),
        "orders": dict.fromkeys(order_turns(root)),
        "articles": islice(article_paragraphs(root), ARTICLE_PARAGRAPHS),
    }
    for kind, lines in kinds.items():
        kept = (line for line in map(tidied, lines) if line and held_out.isdisjoint(word_runs(line)))
        write_text(arguments.folder / f"{kind}.txt", "".join(f"{line}\n" for line in kept))


if __name__ == "__main__":
    main()
