"""What the label-by-label searches do for each hypothesis at each frame or label."""

import numpy as np

from ctcasr.core.jit import kernel
from ctcasr.search.layout import Graph
from ctcasr.search.word_kernels import add_label, end_sentence, look_ahead, start_word

_LEAST = 1e-250
"""Smaller probabilities become zero, as processors are slow on subnormal numbers."""


@kernel
def extend_prefixes(
    columns: np.ndarray, labels: np.ndarray, starts: np.ndarray, blank: np.ndarray, label: np.ndarray
) -> None:
    """CTC's forward recursion for prefixes with one more label, given when that label may start.

    `columns` is labels by frames. `blank` and `label` get the probability of each prefix after each number
    of frames, by the paths that end in a blank and in its last label.
    """
    for row in range(len(labels)):
        blanks, own = columns[0], columns[labels[row]]
        in_blank = in_label = blank[row, 0] = label[row, 0] = 0.0
        for frame in range(len(own)):
            in_blank = (in_blank + in_label) * blanks[frame]
            in_label = (in_label + starts[row, frame]) * own[frame]
            blank[row, frame + 1] = in_blank = in_blank if in_blank > _LEAST else 0.0
            label[row, frame + 1] = in_label = in_label if in_label > _LEAST else 0.0


@kernel
def start_words(graph: Graph, memo: np.ndarray, prefixes: np.ndarray) -> None:
    start_word(graph, memo, prefixes[0], prefixes[0].state)


@kernel
def extend_words(graph: Graph, memo: np.ndarray, prefixes: np.ndarray, labels: np.ndarray) -> None:
    """Add a label to each prefix, or its end for a blank. Its `factor` becomes its weighted log score."""
    for at in range(len(prefixes)):
        prefix, label = prefixes[at], labels[at]
        if label == graph.blanks[0]:
            end_sentence(graph, memo, prefix)
            prefix.factor = prefix.past
        else:
            add_label(graph, memo, prefix, label)
            prefix.factor = prefix.past + look_ahead(graph, memo, prefix)
