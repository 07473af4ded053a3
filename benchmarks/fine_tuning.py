"""What fine-tuning on a few minutes of spoken digits gains, and what it costs on general speech.

    python benchmarks/fine_tuning.py RECORDINGS GENERAL [--model blstm-fast] [--takes 5] [--every 1]

RECORDINGS is the folder of that name in the Free Spoken Digit Dataset. Four of its speakers train, and the
other two test. GENERAL is a corpus of ordinary speech, which is scored as it is and over a telephone line.
Each model is decoded with its default search, and scored with Whisper's normaliser.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import ctcasr
from ctcasr.audio.augment import telephone
from ctcasr.audio.read import read_audio

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TRAINING_SPEAKERS, TEST_SPEAKERS = ("jackson", "nicolas", "theo", "yweweler"), ("george", "lucas")
RATE = 16000

type Clips = list[tuple[np.ndarray, str]]


def digits(folder: Path, speakers: tuple[str, ...], takes: int) -> list[tuple[Path, str]]:
    return [
        (folder.resolve() / f"{digit}_{speaker}_{take}.wav", word)
        for digit, word in enumerate(DIGITS)
        for speaker in speakers
        for take in range(takes)
    ]


def test_sets(arguments: argparse.Namespace) -> dict[str, Clips]:
    unseen = digits(arguments.recordings, TEST_SPEAKERS, arguments.takes)
    general = [
        (read_audio(clip.audio, RATE, start=clip.start, end=clip.end, channel=clip.channel), clip.text)
        for clip in ctcasr.read_corpus(arguments.general)[:: arguments.every]
    ]
    rng = np.random.default_rng(0)
    return {
        "Digits": [(read_audio(path, RATE), word) for path, word in unseen],
        "General": general,
        "Telephone": [(telephone(samples, RATE, rng), text) for samples, text in general],
    }


def print_row(name: str, model: str | Path, sets: dict[str, Clips], seconds: float) -> None:
    recognizer, cells = ctcasr.Recognizer(model), []
    for clips in sets.values():
        heard = [each.text for each in recognizer.transcribe_all([samples for samples, _ in clips])]
        cells.append(f"{100 * ctcasr.score([text for _, text in clips], heard, normalize='whisper').wer:.1f}")
    print(f"| {name} | {' | '.join(cells)} | {seconds:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("general", type=Path)
    parser.add_argument("--model", default="blstm-fast")
    parser.add_argument("--takes", type=int, default=5, choices=range(1, 8), help="of each digit and speaker")
    parser.add_argument("--every", type=int, default=1, help="use every Nth clip of GENERAL")
    parser.add_argument("--no-keep", action="store_true", help="add a row for a run with that option")
    arguments = parser.parse_args()
    sets = test_sets(arguments)
    print(f"| Model | {' | '.join(sets)} | CPU seconds of training |")
    print_row(arguments.model, arguments.model, sets, 0)
    with tempfile.TemporaryDirectory() as folder:
        clips = digits(arguments.recordings, TRAINING_SPEAKERS, arguments.takes)
        lines = [json.dumps({"audio_filepath": str(path), "text": word}) + "\n" for path, word in clips]
        (corpus := Path(folder, "digits.jsonl")).write_text("".join(lines))
        for name, keep in [("fine-tuned", None), ("no-keep", False)][: 1 + arguments.no_keep]:
            began = time.process_time()
            trained = ctcasr.train(corpus, init=arguments.model, keep=keep, output=Path(folder, name))
            print_row(name, trained.folder, sets, time.process_time() - began)


if __name__ == "__main__":
    main()
