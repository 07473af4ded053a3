"""Each search of a hybrid and a transducer model: its errors and speed, and its text for no speech.

python benchmarks/heads.py CORPUS HYBRID TRANSDUCER CHARACTER_LM

The network runs once for each model, and its time is added to that of each search. Speeds are for one core.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from long_audio import RATE, read_clips, remembering

import ctcasr


def searches(character_lm: Path) -> dict[str, dict[str, dict]]:
    ctc = {"CTC, greedy": {"ctc_weight": 1, "greedy": True}, "CTC, trigram": {"ctc_weight": 1}}
    return {
        "hybrid": ctc
        | {
            "CTC, LSTM LM": {"ctc_weight": 1, "lm": character_lm},
            "attention alone": {"ctc_weight": 0, "lm": None},
            "joint": {"lm": None},
            "joint, LSTM LM": {"lm": character_lm},
            "joint, trigram": {},
        },
        "transducer": ctc
        | {
            "transducer, greedy": {"greedy": True},
            "transducer": {"lm": None},
            "transducer, trigram": {},
        },
    }


def no_speech() -> list[np.ndarray]:
    """Silence, hiss, and bursts of noise, which pass for activity and so reach the network."""
    hiss = np.random.default_rng(0).normal(0, 0.05, 20 * RATE).astype(np.float32)
    return [0 * hiss, hiss, hiss * (np.arange(len(hiss)) % RATE < RATE // 4)]


def timed(recognizer: ctcasr.Recognizer, clips: list[np.ndarray]) -> tuple[list[str], float]:
    began = time.process_time()
    return [each.text for each in recognizer.transcribe_all(clips)], time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "hybrid", "transducer", "character_lm"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    clips, texts = read_clips(arguments.corpus, 1)
    seconds = np.cumsum(list(map(len, clips))) / RATE
    count = int(np.searchsorted(seconds, 600)) + 1  # of the clips in the first ten minutes
    print("| Model | Search | WER | CER | Speed | Words for no speech | 10 min apart, joined (insertions) |")
    for kind, rows in searches(arguments.character_lm).items():
        model = remembering(ctcasr.load_model(getattr(arguments, kind)))
        greedy = ctcasr.Recognizer(model, ctc_weight=1, greedy=True, threads=1)
        network = timed(greedy, clips)[1] - timed(greedy, clips)[1]
        for name, options in rows.items():
            recognizer = ctcasr.Recognizer(model, threads=1, **options)
            invented = sum(len(text.split()) for text in timed(recognizer, no_speech())[0])
            heard, search = timed(recognizer, clips)
            score, long = ctcasr.score(texts, heard), ""
            if name in ("attention alone", "joint", "transducer"):
                whole = recognizer.transcribe(np.concatenate(clips[:count])).text
                apart = ctcasr.score(texts[:count], heard[:count])
                joined = ctcasr.score(" ".join(texts[:count]), whole)
                long = ", ".join(f"{each.wer:.2%} ({each.counts.insertions})" for each in (apart, joined))
            figures = f"{score.wer:.2%} | {score.cer:.2%} | {seconds[-1] / (network + search):.0f}x"
            print(f"| {kind} | {name} | {figures} | {invented} | {long} |", flush=True)


if __name__ == "__main__":
    main()
