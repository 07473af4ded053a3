"""Time `ctcasr score` against the jiwer command and sclite, side by side on the same words.

    python benchmarks/scorers.py nbest dev_other/ --ranks 1      # real errors: ESPnet N-best folders
    python benchmarks/scorers.py text books.txt --words 1000000  # any text, with seeded errors

Each command runs in a new process, in turn, and the best of --runs is shown. Our commands compute the
whole report, kinds of error included; jiwer prints the WER alone, and sclite its summary.
"""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import accumulate, cycle, takewhile
from pathlib import Path

from ctcasr.formats.records import parse_keyed

Pair = tuple[str, str]
LONG_WORDS = 100_000
SCLITE = ["sctk", "sclite"] if shutil.which("sctk") else ["sclite"]


def nbest_pairs(folders: list[Path], ranks: int) -> Iterator[Pair]:
    """The first `ranks` entries of every list, each against its reference."""
    for folder in folders:
        references = parse_keyed((folder / "ref.text").read_text().splitlines(), folder)
        for path in (folder / f"{rank}best_recog/text" for rank in range(1, ranks + 1)):
            for key, text in parse_keyed(path.read_text().splitlines(), path).items():
                yield references[key], text


def text_pairs(paths: list[Path], words: int) -> Iterator[Pair]:
    """Sentences against copies with 15 % of words misspelled, replaced, split, dropped or added to."""
    rng = random.Random(0)
    seen = ["the"]

    def garble(word: str) -> str:
        cut, other = rng.randrange(len(word)), rng.choice(seen)
        misspelled = word[:cut] + rng.choice(other) + word[cut + 1 :]
        return rng.choice([misspelled, other, other, f"{word[:cut]} {word[cut:]}", "", f"{word} {other}"])

    for path in paths:
        with path.open(encoding="utf-8") as lines:
            for said in map(str.split, lines):
                seen += said
                heard = " ".join(garble(word) if rng.random() < 0.15 else word for word in said)
                yield " ".join(said), " ".join(heard.split())
                if len(seen) > words:
                    return


def repeated(pairs: list[Pair], words: int) -> Iterator[Pair]:
    """The pairs, again and again until their references have this many words."""
    for pair in cycle(pairs):
        yield pair
        if (words := words - len(pair[0].split())) <= 0:
            return


def write_inputs(pairs: list[Pair], folder: Path) -> None:
    totals = accumulate(len(said.split()) for said, _ in pairs)
    enough = 1 + sum(1 for _ in takewhile(LONG_WORDS.__gt__, totals))
    for side, texts in zip(("ref", "hyp"), zip(*pairs, strict=True), strict=True):
        ids = [f"s{number // 100}_{number}" for number in range(len(texts))]
        layouts = {
            "txt": texts,
            "ids": map("{} {}".format, ids, texts, strict=False),
            "trn": map("{} ({})".format, texts, ids, strict=False),
            "long": [" ".join(texts[:enough])],
        }
        for suffix, lines in layouts.items():
            (folder / f"{side}.{suffix}").write_text("\n".join(lines) + "\n", encoding="utf-8")


def measure(command: list[str], folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time and peak megabytes, from GNU time."""
    timed = ["time", "-f", "%e %U %S %M", "-o", "usage", *command]
    subprocess.run(timed, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    seconds, user, system, kilobytes = map(float, (folder / "usage").read_text().split())
    return seconds, user + system, kilobytes / 1024


GROUPS = {
    "jiwer": [
        "jiwer -r ref.txt -h hyp.txt",
        "ctcasr score ref.txt hyp.txt --json",
        "ctcasr score ref.txt hyp.txt",
        "ctcasr score ref.ids hyp.ids --json",
    ],
    "sclite": [
        f"{' '.join(SCLITE)} -r ref.trn trn -h hyp.trn trn -i spu_id -f 0 -o rsum stdout",
        "ctcasr score ref.trn hyp.trn --sclite",
    ],
    "long": [
        "jiwer -r ref.long -h hyp.long",
        "ctcasr score ref.long hyp.long",
        "ctcasr score ref.long hyp.long --sclite",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", choices=["nbest", "text"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--words", type=int, default=1_000_000, help="the size of the reference")
    parser.add_argument("--ranks", type=int, default=10, help="how many entries of each N-best list to use")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--groups", nargs="*", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--keep", type=Path, help="write the inputs to this folder")
    arguments = parser.parse_args()
    paths = arguments.paths
    pairs = (
        nbest_pairs(paths, arguments.ranks)
        if arguments.source == "nbest"
        else text_pairs(paths, arguments.words)
    )
    usable = [pair for pair in pairs if min(map(len, pair)) > 1]  # The jiwer command drops shorter lines.
    usable = list(repeated(usable, arguments.words))
    words = sum(len(said.split()) for said, _ in usable)
    print(f"{words:,} words in {len(usable):,} utterances, {os.cpu_count()} cores\n")
    print("| Command | Seconds | Against the peer | CPU seconds | Peak MB |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        write_inputs(usable, folder)
        for commands in map(GROUPS.__getitem__, arguments.groups):
            runs = [[measure(command.split(), folder) for command in commands] for _ in range(arguments.runs)]
            best = list(map(min, zip(*runs, strict=True)))
            for command, (seconds, cpu, megabytes) in zip(commands, best, strict=True):
                ratio = best[0][0] / seconds
                print(f"| `{command}` | {seconds:.2f} | {ratio:.1f}x | {cpu:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
