"""Time the CTC scoring of N-best lists against one batched `ctc_loss` call for each list, on one thread.

python benchmarks/rescoring.py LISTS CORPUS [--model blstm-fast] [--every 3]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch

from ctcasr import Recognizer
from ctcasr.formats.corpus import read_corpus
from ctcasr.formats.nbest_reader import read_nbest
from ctcasr.rescoring.spelling import Speller


def torch_scores(log_probs: np.ndarray, sequences: list[list[int]], blank: int) -> tuple[np.ndarray, float]:
    """The scores, and the seconds that the call alone took."""
    frames = torch.from_numpy(log_probs)[:, None].expand(-1, len(sequences), -1)
    targets = torch.tensor([label for sequence in sequences for label in sequence])
    lengths = torch.full([len(sequences)], len(log_probs)), torch.tensor(list(map(len, sequences)))
    start = time.process_time()
    losses = torch.nn.functional.ctc_loss(frames, targets, *lengths, blank, reduction="none")
    return -losses.numpy(), time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lists", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="blstm-fast", help="one that writes plain text")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth list")
    options = parser.parse_args()
    torch.set_num_threads(1)
    lists = read_nbest(options.lists).lists[:: options.every]
    audio = {part.id: part for part in read_corpus(options.corpus)}
    recognizer = Recognizer(options.model, greedy=True)
    frames = list(recognizer.map_log_probs(lambda part, found: found, [audio[nbest.id] for nbest in lists]))
    alphabet = recognizer.model.alphabet
    Speller(alphabet).scorer(frames[0])(["warm up"])

    speller, ours, theirs, gap = Speller(alphabet), 0.0, 0.0, 0.0
    for nbest, log_probs in zip(lists, frames, strict=True):
        texts = [entry.text for entry in nbest.entries]
        start = time.process_time()
        scores = speller.scorer(log_probs)(texts)
        ours += time.process_time() - start
        sequences = speller.spell(texts, log_probs)
        theirs += torch_scores(log_probs, sequences, alphabet.blank)[1]
        exact = torch_scores(log_probs.astype(np.float64), sequences[::10], alphabet.blank)[0]
        gap = max(gap, np.abs(np.nan_to_num(scores[::10]) - np.nan_to_num(exact)).max())
    print(f"{len(lists)} lists, {sum(len(nbest.entries) for nbest in lists)} entries")
    print(f"ctcasr, from text: {1000 * ours / len(lists):.1f} ms a list")
    print(f"ctc_loss, from labels: {1000 * theirs / len(lists):.1f} ms a list, {theirs / ours:.0f}x as long")
    print(f"largest difference from ctc_loss in float64, on every tenth entry: {gap:.1e}")


if __name__ == "__main__":
    main()
