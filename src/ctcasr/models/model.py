"""A loaded model, of any family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import Frames
from ctcasr.models.spec import ModelSpec

CLOSING_SILENCE = 0.3
"""A transducer tends to drop a sentence that is cut off, unless this many seconds of silence follow."""
_SHORTEST_INPUT = 0.1
"""Seconds. Shorter clips are padded, so that every convolution has a whole window."""


class Token(NamedTuple):
    """A label that a transducer wrote for the frames `start:end`."""

    label: int
    start: int
    end: int
    probability: float


@dataclass(frozen=True)
class Model:
    """An `AcousticModel`. A call takes one clip and one core, and several threads may call at once."""

    spec: ModelSpec
    alphabet: Alphabet
    sample_rate: int
    frame_samples: int
    """Frame `t` starts at sample `t * frame_samples`."""
    network: Callable[[np.ndarray], Frames] | None = None
    """From float32 samples to the CTC output, if the model has one."""
    transducer: Callable[[np.ndarray], list[Token]] | None = None
    """From float32 samples to labels, for a model that has no CTC output."""
    head: str | None = None
    """The kind of head that reads `Frames.encoded`, if there is one beside the CTC output."""
    pads_short_clips: bool = True
    """Whether a tightly cut clip is recognised better with silence around it."""

    @property
    def has_ctc(self) -> bool:
        """Whether `frames` and `log_probs` work. Otherwise `tokens` does."""
        return self.network is not None

    def frames(self, samples: np.ndarray) -> Frames:
        """The network's output for up to about 30 s of mono samples."""
        if self.network is None:
            raise CtcasrError(
                f"{self.spec.name} is a transducer, and gives no CTC probabilities to search, align or "
                'rescore with. Use a CTC model, such as `model="granite"`.'
            )
        return self.network(self._padded(samples))[: self._frame_count(samples)]

    def log_probs(self, samples: np.ndarray) -> np.ndarray:
        """Float32 natural-log probabilities, frames by labels."""
        return self.frames(samples).log_probs

    def tokens(self, samples: np.ndarray) -> list[Token]:
        """A transducer's likeliest label at each step, without those that spell nothing."""
        if self.transducer is None:
            raise CtcasrError(f"{self.spec.name} is a CTC model. Decode its log-probabilities instead.")
        count = self._frame_count(samples)
        return [
            token._replace(end=min(token.end, count))
            for token in self.transducer(self._padded(samples))
            if token.start < count and self.alphabet.labels[token.label]
        ]

    def _padded(self, samples: np.ndarray) -> np.ndarray:
        missing = max(0, int(_SHORTEST_INPUT * self.sample_rate) - len(samples))
        return np.pad(samples.astype(np.float32, copy=False), (0, missing))

    def _frame_count(self, samples: np.ndarray) -> int:
        return -(-len(samples) // self.frame_samples)
