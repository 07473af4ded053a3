"""Turn the public repositories of models/README.md into manifests, and set aside a Common Voice tuning set.

    python prepare.py REPOSITORIES VOICES WORK

VOICES is the Common Voice test set, whose clips are left out. WORK receives `common-voice.jsonl`,
`other.jsonl`, `untranscribed.jsonl` and the corpus `cv-dev`.
"""

import argparse
import csv
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ctcasr.core.files import write_text

Clip = tuple[Path, str | None]

# Repository, table, folder of clips. The first one shares its speakers with the test set.
COMMON_VOICE = [
    ("whisper", "dataset/validated.tsv", "dataset/clips"),
    (
        "18",
        "cv-corpus-18.0-delta-2024-06-14/en/validated.tsv",
        "cv-corpus-18.0-delta-2024-06-14/en/validated_clips",
    ),
    ("datasets", "validated.tsv", "."),
    ("rit-engl-682-spring-2021-project", "validated.csv", "data"),
    ("rsample-100-cv-corpus-6.1-2020-12-11", "en/validated.tsv", "en/clips"),
]


def one_in(count: int, name: str) -> bool:
    return zlib.crc32(name.encode()) % count == 0


def validated(table: Path, clips: Path) -> Iterator[tuple[Clip, str]]:
    """The clips of a Common Voice table that are present, each with its speaker."""
    dialect = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if table.suffix == ".tsv" else {}
    with table.open(encoding="utf-8") as lines:
        for row in csv.DictReader(lines, **dialect):
            if (clips / row["path"]).exists():
                yield (clips / row["path"], row["sentence"]), row["client_id"]


def arctic(root: Path) -> Iterator[Clip]:
    """Three speakers read the same prompts; each prompt is taken from one of them."""
    kathleen, cmu = root / "dataset-voice-kathleen", root / "deep-voice-conversion/datasets/arctic"
    prompts = re.findall(r'\( (\w+) "(.*)" \)', (kathleen / "cmuarctic.data").read_text())
    for number, (name, text) in enumerate(prompts):
        folder = (kathleen / "data", cmu / "bdl", cmu / "slt")[number % 3]
        for path in sorted(folder.glob(f"{name}*.wav"))[:1]:
            yield path, text


def speechocean(root: Path) -> Iterator[Clip]:
    texts = dict(line.split("\t") for line in (root / "train/text").read_text().splitlines())
    for line in (root / "train/wav.scp").read_text().splitlines():
        name, path = line.split()
        yield root / path, texts[name]


def an4(root: Path) -> Iterator[Clip]:
    paths = {path.stem: path for path in root.glob("wav/*/*/*.wav")}
    for table in sorted(root.glob("etc/an4_*.transcription")):
        for text, name in re.findall(r"(.*) \((\S+)\)", re.sub("</?s>", "", table.read_text())):
            yield paths[name], text.strip()


def write_manifest(path: Path, clips: Iterable[Clip]) -> None:
    rows = ({"audio_filepath": str(audio)} | ({"text": text} if text else {}) for audio, text in clips)
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def write_corpus(folder: Path, clips: list[Clip]) -> None:
    write_text(folder / "text", "".join(f"{audio.stem} {text}\n" for audio, text in clips))
    for audio, _ in clips:
        shutil.copy(audio, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("repositories", "voices", "work"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    root, work = arguments.repositories, arguments.work
    used = {path.stem for path in arguments.voices.iterdir()}

    train, dev = [], []
    for number, (repository, table, clips) in enumerate(COMMON_VOICE):
        for clip, speaker in validated(root / repository / table, root / repository / clips):
            if clip[0].stem not in used:
                used.add(clip[0].stem)
                (dev if number in (1, 2) and one_in(2, speaker) else train).append(clip)
    write_manifest(work / "common-voice.jsonl", train)
    write_corpus(work / "cv-dev", dev)
    write_manifest(
        work / "other.jsonl", [*arctic(root), *speechocean(root / "speechocean762"), *an4(root / "an4")]
    )

    untranscribed = [
        *root.glob("whisper/dataset/clips/*.mp3"),
        *root.glob("voice-age-prediction/mp3_files/*.mp3"),
    ]
    write_manifest(
        work / "untranscribed.jsonl", ((p, None) for p in sorted(untranscribed) if p.stem not in used)
    )


if __name__ == "__main__":
    main()
