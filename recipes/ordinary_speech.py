"""Synthesise the ordinary speech that fine-tuning replays and measures forgetting on.

    python recipes/ordinary_speech.py src/ctcasr/training/ordinary_speech/speech.jsonl

Flite reads the manifest's texts, which a language model wrote, in four voices at several pitches and speeds.
The script writes `speech.opus` beside the manifest, and the new times into the manifest.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

RATE = 16000
VOICES = {"slt": 175, "rms": 105, "awb": 125, "kal16": 105}
"""Flite's voices, with the usual pitch of each in hertz."""


def synthesise(text: str, voice: str, rng: np.random.Generator) -> np.ndarray:
    speed = f"duration_stretch={rng.uniform(0.8, 1.05):.2f}"
    pitch = f"int_f0_target_mean={VOICES[voice] * rng.uniform(0.85, 1.3):.0f}"
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        command = ["flite", "-voice", voice, "--setf", speed, "--setf", pitch, "-t", text, "-o", wav.name]
        subprocess.run(command, check=True)
        samples = soundfile.read(wav.name)[0]
    return np.pad(samples, (0, -len(samples) % (RATE // 10)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    manifest = parser.parse_args().manifest
    rng, clips, lines, start = np.random.default_rng(0), [], [], 0
    for number, line in enumerate(manifest.read_text().splitlines()):
        text = json.loads(line)["text"]
        clips.append(samples := synthesise(text, list(VOICES)[number % len(VOICES)], rng))
        times = {"offset": start / RATE, "duration": len(samples) / RATE}
        lines.append(json.dumps({"audio_filepath": "speech.opus", **times, "text": text}) + "\n")
        start += len(samples)
    audio = manifest.with_name("speech.opus")
    soundfile.write(audio, np.concatenate(clips), RATE, "OPUS", format="OGG", compression_level=0.97)
    manifest.write_text("".join(lines))


if __name__ == "__main__":
    main()
