"""What the BLSTM and the trigram add to the greedy text of their own front end, Granite's first half.

python benchmarks/front_end.py CORPUS... [--model blstm] [--clips N]

It prints the WER with Whisper's normaliser, and, for a corpus with punctuation, the F1 of sentence ends and
capitals. The front end runs once for all the rows, and no speech is passed on to `granite`.
"""

import argparse
import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import ctcasr
from ctcasr.core.types import Frames
from ctcasr.formats.corpus import read_corpus
from ctcasr.models import granite
from ctcasr.models.tandem import piece_alphabet


def remembering(lower: Callable[[np.ndarray], granite.Middle]) -> Callable[[np.ndarray], granite.Middle]:
    known: dict[bytes, granite.Middle] = {}

    def run(samples: np.ndarray) -> granite.Middle:
        if (key := hashlib.sha256(samples.tobytes()).digest()) not in known:
            known[key] = lower(samples)
        return known[key]

    return run


def recognizers(name: str) -> dict[str, ctcasr.Recognizer]:
    lower, pieces = remembering(granite.lower_half()), piece_alphabet()
    with patch.object(granite, "lower_half", return_value=lower):
        model = ctcasr.load_model(name, "cpu")

    def piece_frames(samples: np.ndarray) -> Frames:
        middle = lower(samples)
        log_probs = np.full((len(middle.pieces), len(pieces)), -30, np.float32)
        np.put_along_axis(log_probs, middle.pieces, np.log(middle.probabilities + 1e-13), 1)
        return Frames(log_probs)

    front_end = replace(model, alphabet=pieces, frame_samples=granite.FRAME_SAMPLES, network=piece_frames)
    return {
        "front end, greedy": ctcasr.Recognizer(front_end, greedy=True),
        "BLSTM, greedy": ctcasr.Recognizer(model, greedy=True),
        "BLSTM, default": ctcasr.Recognizer(model),
    }


def report(corpus: str, system: str, references: list[str], texts: list[str]) -> None:
    score = ctcasr.score(references, texts, normalize="whisper")
    kinds = [kind for kind in ("sentence_ends", "capitals") if kind in score.punctuation]
    rates = [f"{kind} F1 {score.punctuation[kind].f1:.3f}" for kind in kinds if corpus != "pooled"]
    print(f"{corpus:8} {system:18} WER {100 * score.wer:5.2f}", *rates, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--model", default="blstm")
    parser.add_argument("--clips", type=int, help="use only this many of each corpus")
    options = parser.parse_args()
    systems = recognizers(options.model)
    all_references: list[str] = []
    all_texts: dict[str, list[str]] = {system: [] for system in systems}
    for corpus in options.corpora:
        clips = read_corpus(corpus)[: options.clips]
        references = [clip.text or "" for clip in clips]
        all_references += references
        for system, recognizer in systems.items():
            texts = [transcript.text for transcript in recognizer.transcribe_all(clips)]
            all_texts[system] += texts
            report(corpus.name, system, references, texts)
    for system, texts in all_texts.items():
        report("pooled", system, all_references, texts)


if __name__ == "__main__":
    main()
