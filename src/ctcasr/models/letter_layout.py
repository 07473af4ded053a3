"""Lays the likely word pieces of a subword CTC model out in time, one letter to a slot.

A subword model names a whole piece in one frame, but a character model writes one letter in a frame. The
layout spreads each piece over the slots that follow its frame, so that the BLSTM reads each letter at about
the time when it has to write it. Rival pieces share their slots, each with its own probability.

Trained models depend on every constant here.
"""

import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

SYMBOLS = ("", *" '", *string.ascii_lowercase, *string.ascii_uppercase, *string.digits, *".,?!-:;$%&/+£€")
"""What a slot can hold. The first is the blank."""
SLOTS_PER_FRAME = 4
LEAST_PROBABILITY = 0.002
"""Less likely pieces are left out."""
RESERVING_PROBABILITY = 0.05
"""A piece that is at least this likely keeps later pieces out of its slots."""

_NUMBERS = {symbol: number for number, symbol in enumerate(SYMBOLS)}
_RESPELLINGS = str.maketrans({"’": "'", "–": "-", "—": "-", "−": "-", "ß": "ss", "œ": "oe", "ł": "l"})


def in_symbols(text: str) -> str:
    """The text without its accents, and without the characters that are not in `SYMBOLS`."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.translate(_RESPELLINGS)) if c in _NUMBERS)


@dataclass(frozen=True, slots=True)
class Spike:
    """One occurrence of a piece, at the frame where it is likeliest."""

    frame: int
    piece: int
    probability: float


def find_spikes(pieces: np.ndarray, probabilities: np.ndarray) -> list[Spike]:
    """The spikes, in order of time, given the likeliest pieces of each frame and their probabilities.

    CTC reads a piece in neighbouring frames as one occurrence. So each rise and fall of a piece's probability
    is one spike, whose probability is the chance that the piece starts in one of those frames.
    """
    frames, ranks = np.nonzero(probabilities >= LEAST_PROBABILITY)
    columns = pieces[frames, ranks].tolist(), frames.tolist(), probabilities[frames, ranks].tolist()
    spikes: list[Spike] = []
    last_piece, last_frame, last_probability, falling = -1, -1, 0.0, False
    for piece, frame, probability in sorted(zip(*columns, strict=True)):
        continues = piece == last_piece and frame == last_frame + 1
        starts_here = probability * (1 - last_probability) if continues else probability
        rises = not continues or probability > last_probability
        if not continues or (falling and rises):
            spikes.append(Spike(frame, piece, starts_here))
        else:
            peak = frame if rises else spikes[-1].frame
            spikes[-1] = Spike(peak, piece, min(1.0, spikes[-1].probability + starts_here))
        last_piece, last_frame, last_probability, falling = piece, frame, probability, not rises
    return sorted(spikes, key=lambda spike: spike.frame)


class LetterLayout:
    def __init__(self, labels: Sequence[str]) -> None:
        """`labels` has what each piece spells, as in `Alphabet.labels`."""
        self._labels = labels
        self._spellings: dict[int, list[int]] = {}

    def lay_out(self, spikes: Sequence[Spike], frames: int) -> np.ndarray:
        """The probability of each symbol in each slot, as (frames * SLOTS_PER_FRAME, symbols)."""
        spelled = (spike for spike in spikes if self._spelling(spike.piece))
        groups = [list(rivals) for _, rivals in groupby(spelled, lambda spike: spike.frame)]
        slots = np.zeros((frames * SLOTS_PER_FRAME, len(SYMBOLS)), np.float32)
        for start, rivals in zip(self._starts(groups, len(slots)), groups, strict=True):
            for spike in rivals:
                for slot, symbol in enumerate(self._spelling(spike.piece), start):
                    if symbol and 0 <= slot < len(slots):
                        slots[slot, symbol] += spike.probability
        total = slots.sum(1)
        slots[:, 0] = np.maximum(1 - total, 0)
        return slots / np.maximum(total, 1)[:, None]

    def _starts(self, groups: list[list[Spike]], slots: int) -> list[int]:
        """Each group starts at its frame, or after the group before it, but early enough for all to fit."""
        widths = [self._width(rivals) for rivals in groups]
        starts, free = [], 0
        for rivals, width in zip(groups, widths, strict=True):
            starts.append(max(free, rivals[0].frame * SLOTS_PER_FRAME))
            free = starts[-1] + width
        taken = slots
        for number in reversed(range(len(groups))):
            taken = starts[number] = min(starts[number], taken - widths[number])
        return starts

    def _width(self, rivals: list[Spike]) -> int:
        """The slots of the longest likely piece, and a blank one in which a missed mark can be written."""
        likely = (spike for spike in rivals if spike.probability >= RESERVING_PROBABILITY)
        return max((len(self._spelling(spike.piece)) + 1 for spike in likely), default=0)

    def _spelling(self, piece: int) -> list[int]:
        """The piece's symbols, with a blank between double letters as CTC requires."""
        if piece not in self._spellings:
            symbols: list[int] = []
            for character in in_symbols(self._labels[piece]):
                symbols += [0] * (symbols[-1:] == [_NUMBERS[character]]) + [_NUMBERS[character]]
            self._spellings[piece] = symbols
        return self._spellings[piece]


def letter_features(slots: np.ndarray) -> np.ndarray:
    """The slots of each frame in one row. The cube root lets the network see unlikely letters too."""
    return np.cbrt(slots).reshape(-1, SLOTS_PER_FRAME * len(SYMBOLS))
