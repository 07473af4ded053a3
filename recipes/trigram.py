"""From corpora to the trigram of read text, which `trigram_mix.py` turns into the bundled one."""

import argparse
import random
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import trigram_books
import trigram_texts as texts

from ctcasr.api.lm import build_lm, read_sentences
from ctcasr.core.files import replacing, write_text

WEIGHTS = {"books": 44, "articles": 38, "everyday": 7, "meetings": 4, "requests": 5, "menus": 2}
SAMPLE = {"articles": 44_000, "everyday": 5000, "meetings": 2500, "requests": 5000, "menus": 3500}
"""How many sentences of each text `--sentences` writes."""
LONGEST_ARTICLE_SENTENCE = 26
"""Longer ones are least like speech, and would double the work."""
WORDS, NGRAMS = 250_000, 5_900_000


def spoken(lines: Iterable[str], exclude: list[Path], longest: int = 1000) -> Iterator[str]:
    """Distinct sentences, as they are read aloud."""
    sentences = read_sentences([lines], normalize="english", exclude=exclude)
    yield from dict.fromkeys(" ".join(words) for words in sentences if len(words) <= longest)


def book_sentences(sources: Path, books: Path, exclude: list[Path]) -> Iterator[str]:
    """Some books are in both collections, so a long sentence counts once."""
    seen: set[int] = set()
    for text in (books, trigram_books.paragraphs(sources)):
        for words in read_sentences([text], normalize="english", exclude=exclude):
            sentence = " ".join(words)
            if len(words) < 6 or hash(sentence) not in seen:
                seen.add(hash(sentence))
                yield sentence


def prepare(sources: Path, books: Path, exclude: list[Path], folder: Path) -> dict[str, Path]:
    """Write each kind of text to a file, one sentence a line. Files of an earlier run are kept."""
    seen: set[str] = set()
    dumps = (
        texts.articles(dump, seen) for dump in sorted(sources.iterdir()) if any(dump.rglob("wiki_[0-9]*"))
    )
    kinds = {
        "books": book_sentences(sources, books, exclude),
        "articles": chain.from_iterable(spoken(dump, exclude, LONGEST_ARTICLE_SENTENCE) for dump in dumps),
        "everyday": spoken(texts.everyday(sources), exclude),
        "meetings": spoken(texts.meetings(sources), exclude),
        "requests": spoken(texts.requests(sources), exclude),
        "menus": spoken(texts.numbers_and_menus(), exclude),
    }
    files = {kind: folder / f"{kind}.txt" for kind in kinds}
    for kind, sentences in kinds.items():
        if not files[kind].exists():
            with replacing(files[kind]) as scratch, scratch.open("w", encoding="utf-8") as file:
                file.writelines(f"{sentence}\n" for sentence in sentences)
    return files


def write_sample(files: dict[str, Path], output: Path) -> None:
    """Modern sentences that are short enough to say in one breath, for a speech synthesiser to read."""
    generator = random.Random(0)
    sentences = []
    for kind, count in SAMPLE.items():
        with files[kind].open(encoding="utf-8") as file:
            sentences += generator.sample([line for line in file if 2 <= line.count(" ") < 20], count)
    generator.shuffle(sentences)
    write_text(output, "".join(sentences))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, help="the folder that holds the corpora's repositories")
    parser.add_argument("--books", type=Path, required=True, help="novels, one sentence a line")
    parser.add_argument("--exclude", type=Path, nargs="+", required=True, help="test and tuning transcripts")
    parser.add_argument(
        "--work", type=Path, default=Path("trigram-texts"), help="where the prepared texts go"
    )
    parser.add_argument("--sentences", type=Path, help="write 60,000 modern sentences to this file")
    parser.add_argument("-o", "--output", type=Path, help="write the trigram to this file")
    arguments = parser.parse_args()

    files = prepare(arguments.sources, arguments.books, arguments.exclude, arguments.work)
    if arguments.sentences:
        write_sample(files, arguments.sentences)
    if arguments.output:
        report = build_lm(
            [files[kind] for kind in WEIGHTS],
            arguments.output,
            weights=list(WEIGHTS.values()),
            exclude=arguments.exclude,
            max_words=WORDS,
            max_ngrams=NGRAMS,
            digits=2,
        )
        print(report)


if __name__ == "__main__":
    main()
