"""The WER objective: the expected number of word errors of a sampled path (Graves and Jaitly 2014).

Its gradient needs the change in a path's errors when one frame takes another label. A frame affects only the
words between the spaces around it, so the edit distance is rebuilt from a forward row of the table before
those words and a backward row after them. The blank is label 0.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.jit import inner, kernel

PATHS = 5
"""How many paths are sampled for each clip."""
NEGLIGIBLE = 1e-3
"""Labels less likely than this are not tried in a frame."""
_HASH_FACTOR = np.int64(1_000_003)


class ExpectedErrors:
    """An `Objective` that counts words, or characters for a script without spaces."""

    def __init__(self, alphabet: Alphabet, paths: int = PATHS, negligible: float = NEGLIGIBLE) -> None:
        self.alphabet, self.paths, self.negligible = alphabet, paths, negligible
        self.by_character = alphabet.is_unspaced

    def size(self, text: str) -> int:
        return len(text.replace(" ", "")) if self.by_character else len(text.split())

    def __call__(
        self, logits: torch.Tensor, lengths: list[int], texts: list[str], rngs: Sequence[Generator]
    ) -> torch.Tensor:
        probabilities = logits.softmax(2)
        chances = probabilities.detach().cpu().numpy()
        changes, errors = np.zeros_like(chances), 0.0
        space = self.alphabet.labels.index(" ")
        for clip, (length, text, rng) in enumerate(zip(lengths, texts, rngs, strict=True)):
            frames, reference = chances[:length, clip], np.array(self.alphabet.encode(text), np.int64)
            bounds, tried = frames.cumsum(1)[:, :-1], frames >= self.negligible
            for _ in range(self.paths):
                path = (bounds < rng.random((length, 1))).sum(1)
                errors += error_changes(
                    path, tried, reference, space, self.by_character, changes[:length, clip]
                )
        # The softmax's frames gradient turns this sum into the paper's p(k,t) * (L(t,k) - Z(t)).
        surrogate = (probabilities * torch.from_numpy(changes).to(logits.device)).sum()
        return (surrogate - surrogate.detach() + errors) / self.paths


def error_changes(
    path: np.ndarray, tried: np.ndarray, spelled: np.ndarray, space: int, by_character: bool, out: np.ndarray
) -> int:
    """Add to `out[t, k]` the change in errors if frame `t` were `k`, where `tried`. Return the errors."""

    def tokens(frames: np.ndarray) -> np.ndarray:
        hashes = np.empty_like(frames)
        return hashes[: _tokens(frames, space, by_character, hashes)]

    heard, reference = tokens(path), tokens(np.column_stack([spelled, 0 * spelled]).ravel())
    onward, backward = np.tile(np.arange(len(reference) + 1), (2, len(heard) + 1, 1))
    _fill(onward, heard, reference)
    _fill(backward, heard[::-1].copy(), reference[::-1].copy())
    scratch = np.empty_like(path), onward[0].copy()
    _add_changes(path, tried, reference, onward, backward, space, by_character, *scratch, out)
    return int(onward[-1, -1])


@kernel
def _tokens(labels: np.ndarray, space: int, by_character: bool, out: np.ndarray) -> int:
    """Write a hash of each word, or each character, that a path spells, and return their number."""
    count, inside, last = 0, False, 0
    for label in labels:
        if label == space:
            inside = False
        elif label != 0 and label != last:
            if by_character or not inside:
                out[count] = 0
                count += 1
            out[count - 1] = out[count - 1] * _HASH_FACTOR + label
            inside = True
        last = label
    return count


@inner
def _advance(row: np.ndarray, token: int, reference: np.ndarray, out: np.ndarray) -> None:
    """The next row of an edit-distance table. `out` may be `row`."""
    diagonal = row[0]
    out[0] = diagonal + 1
    for j in range(len(reference)):
        best = min(diagonal + (token != reference[j]), out[j] + 1, row[j + 1] + 1)
        diagonal, out[j + 1] = row[j + 1], best


@kernel
def _fill(table: np.ndarray, heard: np.ndarray, reference: np.ndarray) -> None:
    for i in range(len(heard)):
        _advance(table[i], heard[i], reference, table[i + 1])


@kernel
def _add_changes(
    path: np.ndarray,
    tried: np.ndarray,
    reference: np.ndarray,
    onward: np.ndarray,
    backward: np.ndarray,
    space: int,
    by_character: bool,
    near: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    separator = 0 if by_character else space
    start, before = 0, 0
    for t in range(len(path)):
        if t and path[t - 1] == separator:
            before += _tokens(path[start:t], space, by_character, near)
            start = t
        end = t + 1
        while end < len(path) and path[end] != separator:
            end += 1
        window, sampled = path[start:end], path[t]
        after = len(onward) - 1 - before - _tokens(window, space, by_character, near)
        for label in range(tried.shape[1]):
            if label != sampled and tried[t, label]:
                path[t], row = label, onward[before]
                for i in range(_tokens(window, space, by_character, near)):
                    _advance(row, near[i], reference, scratch)
                    row = scratch
                errors = row[0] + backward[after, -1]
                for j in range(len(row)):
                    errors = min(errors, row[j] + backward[after, -1 - j])
                out[t, label] += errors - onward[-1, -1]
        path[t] = sampled
