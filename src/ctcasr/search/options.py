"""The settings of a search."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Self, TypedDict, Unpack

from ctcasr.core.errors import CtcasrError

LOOK_AHEADS = ("context", "exact", "unigram")
MAX_BEAM = 20_000
_RANGES = {
    "beam": (1, MAX_BEAM),
    "margin": (0, math.inf),
    "lm_weight": (0, 10),
    "word_bonus": (-50, 50),
    "unknown_cost": (-50, 1000),
    "letter_prior": (0, 1),
    "hotword_weight": (0, 100),
}


type Hotwords = str | Iterable[str] | Mapping[str, str | Iterable[str]]
"""Words and phrases to favour. `"Siobhan = shiv awn"` or `{"Siobhan": "shiv awn"}` adds a spoken form."""


class DecodeOverrides(TypedDict, total=False):
    """The fields of `DecodeOptions` as keywords. Those that are left out keep their values."""

    greedy: bool
    beam: int
    margin: float | None
    lm_weight: float
    word_bonus: float
    unknown_cost: float
    letter_prior: float
    length_norm: bool
    look_ahead: str
    hotwords: Hotwords
    hotword_weight: float


@dataclass(frozen=True)
class DecodeOptions:
    """The weights and limits of a search. Scores and costs are natural logs."""

    greedy: bool = False
    beam: int = 128
    """The most prefixes kept at a frame."""
    margin: float | None = None
    """Prefixes and labels that fall this far behind the best are dropped. By default it grows with `beam`."""
    lm_weight: float = 0.6
    word_bonus: float = 0.0
    unknown_cost: float = 4.0
    """What a word outside the LM costs besides its spelling, before `lm_weight` is applied."""
    letter_prior: float = 0.0
    """The share of `lm_weight` with which the letters' own probability is taken out of the score.

    The acoustic model has learnt which letters are common, and the LM would count that a second time.
    """
    length_norm: bool = False
    look_ahead: str = "context"
    hotwords: tuple[str, ...] = ()
    hotword_weight: float = 4.0
    """Added for each word of a hotword that is matched in full."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            fits = isinstance(value, Integral if name == "beam" else Real) and low <= float(value) <= high
            if (name, value) != ("margin", None) and not fits:
                number = "a whole number" if name == "beam" else "a number"
                raise CtcasrError(f"`{name}` is {number} from {low} to {high}, not {value!r}.")
        if self.look_ahead not in LOOK_AHEADS:
            raise CtcasrError(f"Unknown `look_ahead` {self.look_ahead!r}. Use {', '.join(LOOK_AHEADS)}.")
        object.__setattr__(self, "hotwords", hotword_entries(self.hotwords))

    def changed(self, **changes: Unpack[DecodeOverrides]) -> Self:
        """These options with some values replaced."""
        return replace(self, **changes)  # type: ignore[arg-type]  # __post_init__ converts the hotwords

    @property
    def beam_margin(self) -> float:
        return 5 + 0.7 * math.log2(self.beam) if self.margin is None else self.margin


def hotword_entries(hotwords: Hotwords | None) -> tuple[str, ...]:
    """Hotwords in any of their forms as strings, each `written` or `written = spoken | spoken`."""
    if isinstance(hotwords, Mapping):
        return tuple(
            f"{written} = {' | '.join(hotword_entries(spoken))}" for written, spoken in hotwords.items()
        )
    entries = (hotwords,) if isinstance(hotwords, str) else tuple(hotwords or ())
    for entry in entries:
        if not isinstance(entry, str):
            raise CtcasrError(f"Each of `hotwords` is a string, not {entry!r}.")
    return entries
