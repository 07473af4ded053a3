"""Mixes conversation, digits and abbreviations into the trigram of read text that `trigram.py` builds.

    python recipes/trigram_mix.py BASE TEXTS --books BOOKS --exclude HELD_OUT -o lm/trigram.arpa.xz

TEXTS is the folder that `written_texts.py` fills. lm/README.md lists the corpora.
"""

import argparse
import lzma
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from trigram_texts import numbers_and_menus

from ctcasr.api.lm import build_lm

WEIGHTS = {"meetings": 35, "consultations": 20, "orders": 5, "articles": 28}
TITLES_WEIGHT, MENUS_WEIGHT = 8, 4
SHARE = 0.3
"""The weight of these texts beside the base model."""
WORDS, NGRAMS = 40_000, 550_000
TITLES = {"MISTER": "MR", "MISSUS": "MRS", "DOCTOR": "DR", "SAINT": "ST"}


def abbreviated_titles(books: Path) -> Iterator[str]:
    """The books' sentences that have a title before a name, with the title abbreviated."""
    title = re.compile(rf"(?<!THE )(?<!\bA )\b({'|'.join(TITLES)})(?= )")
    with lzma.open(books, "rt", encoding="utf-8") as lines:
        for line in lines:
            if line.count(" ") < 20 and title.search(line):
                yield title.sub(lambda match: TITLES[match[0]], line.strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--books", type=Path, required=True, help="novels in capitals, compressed with xz")
    parser.add_argument("--exclude", type=Path, required=True, help="a folder of test and tuning transcripts")
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    files = [arguments.texts / f"{kind}.txt" for kind in WEIGHTS]
    report = build_lm(
        [*files, islice(abbreviated_titles(arguments.books), 40_000), numbers_and_menus()],
        arguments.output,
        weights=[*WEIGHTS.values(), TITLES_WEIGHT, MENUS_WEIGHT],
        mix=arguments.base,
        mix_weight=SHARE,
        exclude=[arguments.exclude],
        normalize="basic",
        max_words=WORDS,
        max_ngrams=NGRAMS,
        digits=2,
    )
    print(report)


if __name__ == "__main__":
    main()
