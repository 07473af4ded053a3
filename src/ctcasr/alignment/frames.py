"""A recording's frames in a scratch file. Each keeps only its likeliest labels, in their plain spelling."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import numpy as np

from ctcasr.alignment.plain_spelling import OTHER_LABEL, PlainSpelling
from ctcasr.core.alphabet import Alphabet
from ctcasr.pipeline.emissions import ChunkFrames

_LABELS_KEPT = 32
"""The search treats all unlikely labels alike, so an hour of a large vocabulary needs 6 MB and not 1.5 GB."""
_LOWEST = -60.0


class FrameFile:
    def __init__(self, file: BinaryIO, spelling: PlainSpelling, chunks: Iterable[ChunkFrames]) -> None:
        """Write all of the chunks to `file`, which must stay open. There must be at least one frame."""
        self._spelling = spelling
        kept = min(_LABELS_KEPT, len(spelling.label_numbers))
        label_type = np.min_scalar_type(len(spelling.labels))
        row = np.dtype([("time", "f8"), ("labels", label_type, (kept,)), ("log_probs", "f2", (kept,))])
        for log_probs, times, _ in chunks:
            best = np.argpartition(log_probs, -kept, axis=1)[:, -kept:]
            rows = np.empty(len(log_probs), row)
            rows["time"], rows["labels"] = times, spelling.label_numbers[best]
            rows["log_probs"] = np.maximum(np.take_along_axis(log_probs, best, axis=1), _LOWEST)
            file.write(rows.tobytes())
        file.flush()
        self._rows = np.asarray(np.memmap(file, row, mode="r"))
        self.times = self._rows["time"]
        """Each frame's start in seconds. Long silences have no frames."""

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, first: int, last: int, words: Sequence[str]) -> tuple[np.ndarray, Alphabet]:
        """Log-probabilities of the plain labels that `words` need, with one last column for all others."""
        rows, needed = self._rows[first:last], self._spelling.labels_for(words)
        width = len(needed) + 1
        columns = np.full(len(self._spelling.labels), width - 1)
        columns[needed] = np.arange(len(needed))
        cells = columns[rows["labels"]] + width * np.arange(len(rows))[:, None]
        weights = np.exp(rows["log_probs"], dtype=np.float32)
        sums = np.bincount(cells.ravel(), weights.ravel(), len(rows) * width).reshape(-1, width)
        labels = (*(self._spelling.labels[number] for number in needed), OTHER_LABEL)
        return np.log(sums.clip(np.exp(_LOWEST), 1), dtype=np.float32), Alphabet(labels, 0)
