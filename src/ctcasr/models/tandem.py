"""The first half of Granite as a front end, in the manner of a tandem system (Hermansky et al. 2000).

Each frame holds the states of Granite's eighth layer, and then the letters of the pieces that Granite finds
likely at that layer. This module needs no torch.
"""

from functools import cache

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.models import granite
from ctcasr.models.checkpoint import Checkpoint
from ctcasr.models.config import GRANITE_STATES, FrontEnd
from ctcasr.models.letter_layout import SLOTS_PER_FRAME, SYMBOLS, LetterLayout, find_spikes, letter_features

FRONT_END = FrontEnd(
    kind="granite",
    width=GRANITE_STATES + SLOTS_PER_FRAME * len(SYMBOLS),
    hop=granite.FRAME_SAMPLES,
    repository=str(granite.GRANITE.source),
    revision=granite.GRANITE.revision,
    sha256=granite.GRANITE.sha256,
    layers=(8,),
)
RIVALS = 8
"""How many of each frame's likeliest pieces are laid out."""
_LETTER_GAIN, _STATE_GAIN = 8, 0.25


@cache
def piece_alphabet() -> Alphabet:
    """What each of Granite's pieces spells. This downloads Granite if it is not there yet."""
    vocabulary = Checkpoint(granite.GRANITE, {}).vocabulary()
    return Alphabet.from_tokens(vocabulary["tokens"], vocabulary["blank"])


def standardisation(mean: np.ndarray, deviation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a new BLSTM should standardise its frames with, given the mean and deviation of their states.

    Measured values would magnify the rare letters. Instead a blank slot becomes all zeros, and the few
    letters of a frame weigh about as much as all its states.
    """
    blank = np.tile(np.arange(len(SYMBOLS)) == 0, SLOTS_PER_FRAME)
    scales = deviation[:GRANITE_STATES] / _STATE_GAIN, np.full(len(blank), 1 / _LETTER_GAIN)
    return np.hstack([mean[:GRANITE_STATES], blank], dtype="f4"), np.hstack(scales, dtype="f4")


def tandem_frames(middle: granite.Middle, layout: LetterLayout) -> np.ndarray:
    """The frames that the BLSTM reads."""
    spikes = find_spikes(middle.pieces[:, :RIVALS], middle.probabilities[:, :RIVALS])
    letters = letter_features(layout.lay_out(spikes, len(middle.states)))
    return np.hstack([middle.states, letters], dtype=np.float32)
