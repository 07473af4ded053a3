"""The transducer loss and its gradient, against the plain form that holds the whole joint tensor.

python benchmarks/transducer_loss.py

Each runs in its own process, on random values: batch 32, 250 frames, 100 labels, 1,000 tokens.
The plain form needs about 10 GB. It shares the compiled lattice sums, so only the joint differs.
"""

import resource
import subprocess
import sys
import time

import numpy as np
import torch

from ctcasr.training.losses import edge_shares, transducer_loss

CLIPS, FRAMES, LABELS, TOKENS, CELLS = 32, 250, 100, 1000, 128


def in_pieces(heard, predicted, output, labels):
    loss = sum(transducer_loss(f, g, output, y) for f, g, y in zip(heard, predicted, labels, strict=True))
    loss.backward()
    return loss.item()


def plain(heard, predicted, output, labels):
    log_probs = output((heard[:, :, None] + predicted[:, None]).tanh()).log_softmax(3)
    columns = torch.nn.functional.pad(labels[:, None, :, None], (1, 0, 0, 1))
    edges = log_probs.gather(3, columns.expand(-1, heard.shape[1], -1, -1))
    shares = edges.detach().double().numpy()
    total = sum(edge_shares(each, *np.full((2, FRAMES + 1, LABELS + 2), -np.inf)) for each in shares)
    edges.backward(-torch.from_numpy(shares).float())
    return -total


def main(name: str) -> None:
    torch.manual_seed(0)
    heard, predicted = (torch.randn(CLIPS, rows, CELLS, requires_grad=True) for rows in (FRAMES, LABELS + 1))
    output, labels = torch.nn.Linear(CELLS, TOKENS), torch.randint(1, TOKENS, (CLIPS, LABELS))
    edge_shares(np.zeros((1, 1, 2)), *np.full((2, 2, 2), -np.inf))  # loads the kernel
    began = time.perf_counter()
    loss = {"in_pieces": in_pieces, "plain": plain}[name](heard, predicted, output, labels)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {name} | {seconds:.1f} s | {peak:.0f} MB | {loss:.1f} | {output.weight.grad.norm():.3f} |")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1])
    else:
        print("| Form | Time | Peak of the process | Loss | Gradient's norm |", flush=True)
        for form in ("in_pieces", "plain"):
            subprocess.run([sys.executable, __file__, form], check=True)
