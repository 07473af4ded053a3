"""WER on tightly cut spoken digits, against the same clips with silence around them.

python benchmarks/short_clips.py RECORDINGS [--models NAME...] [--takes 0 1] [--silence 0.3]

RECORDINGS is the folder of that name in the Free Spoken Digit Dataset.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

import ctcasr

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--models", nargs="+", default=["blstm"])
    parser.add_argument("--takes", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--silence", type=float, default=0.3)
    options = parser.parse_args()
    paths = sorted(path for take in options.takes for path in options.recordings.glob(f"*_{take}.wav"))
    said, clips = [DIGITS[int(path.name[0])] for path in paths], [soundfile.read(path) for path in paths]
    for model in options.models:
        recognizer, cells = ctcasr.Recognizer(model), []
        for name, silence in (("tight", 0), ("with silence", options.silence)):
            padded = ((np.pad(samples, round(silence * rate)), rate) for samples, rate in clips)
            texts = [recognizer.transcribe(samples, sample_rate=rate).text for samples, rate in padded]
            wer = ctcasr.score(said, texts, normalize="english").wer
            cells.append(f"{name}: WER {100 * wer:.1f}, {texts.count('')} empty")
        print(f"{model}, {len(clips)} clips; {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
