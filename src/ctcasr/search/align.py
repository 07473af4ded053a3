"""The Viterbi search that places known words on frames. It may leave out words and pass over speech."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.jit import kernel
from ctcasr.search.results import Span

# Costs in nats, against each frame's best label.
_WORST_LABEL = 12.0
_UNWRITTEN_FRAME = 2.0
_UNSPOKEN_LETTER = 3
_UNSPOKEN_RUN = 10.0
"""Each run of words that is left out costs this too, so that a long text gives neighbouring words."""
_PAUSE_IN_A_WORD = 0.03
_PAUSE_BETWEEN_WORDS = 0.002
"""Of two equally good places for a first or last word, this picks the one nearer to the other words."""

_GAP = -1
"""The label of the state between two words, which takes silence and any speech that is not in the text."""
_LABEL, _FIRST, _LAST, _SKIP_FROM, _SKIP_COST = range(5)
"""The columns of the table of states. A state is entered from those that lie `_FIRST:_LAST` rows before it.
A gap is also entered in no time from the gap `_SKIP_FROM` rows before, which leaves out the word between."""
_STAY, _SKIP, _SKIP_GOES_ON = 0, 127, 128
"""Moves, as the search stores them. The last is a flag: the word before the skipped one is skipped too."""


def frames_needed(labels: Sequence[object]) -> int:
    """CTC needs a frame for each label, and a blank between equal neighbours."""
    return len(labels) + sum(a == b for a, b in pairwise(labels))


def align_words(
    log_probs: np.ndarray, alphabet: Alphabet, words: Sequence[str], *, spaced: bool = False
) -> Iterator[Span | None]:
    """The frames of each word, or None for one that is not spoken. Memory is frames times letters.

    Every word must be spelled in the alphabet's own characters. With `spaced`, each must be followed by a
    space, so that it cannot match the start of a longer word.
    """
    if not words:
        return
    states = _states(alphabet, words, " " if spaced else "")
    silent = np.array([not label.strip() for label in alphabet.labels])
    scores = np.maximum(log_probs - log_probs.max(axis=1, keepdims=True), -_WORST_LABEL, dtype=np.float32)
    gap_scores = np.maximum(scores[:, silent].max(axis=1), -_UNWRITTEN_FRAME)
    scores[:, alphabet.blank] -= _PAUSE_IN_A_WORD
    # An extra frame at each end, which only gaps can take, lets the first and last words be left out.
    scores, gap_scores = np.pad(scores, ((1, 1), (0, 0)), constant_values=-np.inf), np.pad(gap_scores, 1)
    moves, totals = np.empty((len(scores), len(states)), np.uint8), np.full((2, len(states)), -np.inf)
    path = np.empty(len(scores), np.int64)
    _best_path(scores, gap_scores, states, moves, totals, path)

    path, labels = path[1:-1], states[path[1:-1], _LABEL]
    spelling = np.flatnonzero((labels != _GAP) & ~silent[labels])
    probabilities = np.exp(log_probs[spelling, labels[spelling]].astype(np.float64))
    bounds = np.searchsorted(path[spelling], np.flatnonzero(states[:, _LABEL] == _GAP)).tolist()
    frames = spelling.tolist()
    for word, (a, b) in zip(words, pairwise(bounds), strict=True):
        yield Span(word, frames[a], frames[b - 1] + 1, float(probabilities[a:b].mean())) if a < b else None


def _states(alphabet: Alphabet, words: Sequence[str], ending: str) -> np.ndarray:
    """The table of states: a gap, and then the rows of each word."""
    numbers = {label: number for number, label in enumerate(alphabet.labels)}
    longest = max(map(len, alphabet.labels))
    rows = {word: _word_rows(word, ending, numbers, longest, alphabet.blank) for word in set(words)}
    states = np.concatenate([np.array([[_GAP, 0, 0, 0, 0]], np.int32), *(rows[word] for word in words)])
    # Whatever may come before a gap may also come straight before the next word.
    previous = np.arange(len(states)) - states[:, _FIRST]
    opening = np.flatnonzero((states[previous, _LABEL] == _GAP) & (states[:, _FIRST] < states[:, _LAST]))
    states[opening, _LAST] += np.maximum(states[previous[opening], _LAST] - 1, 0)
    return states


def _word_rows(word: str, ending: str, numbers: dict[str, int], longest: int, blank: int) -> np.ndarray:
    """A subword model may cut a word into pieces in any way. So each place in the word has a state for every
    label that can end there, and then a blank. The last place has a gap instead of the blank.
    """
    text = word + ending
    rows: list[list[int]] = []
    places = [(-1, -1)]  # The first and last row of each place. The word starts from the gap before it.
    for end in range(1, len(text) + 1):
        first = len(rows)
        for start in range(max(end - longest, 0), end):
            for piece in (text[start:end], *([" " + text[:end]] if start == 0 else [])):
                if piece in numbers:
                    low, high = places[start]
                    rows.append([numbers[piece], len(rows) - high, len(rows) - low + 1, 0, 0])
        places.append((first, len(rows)))
        rows.append([blank, 1, len(rows) - first + 1, 0, 0])
    rows[-1] = [_GAP, *rows[-1][1:3], len(rows), _UNSPOKEN_LETTER * (len(word) + 1)]
    return np.array(rows, np.int32)


@kernel
def _best_path(
    scores: np.ndarray,
    gap_scores: np.ndarray,
    states: np.ndarray,
    moves: np.ndarray,
    totals: np.ndarray,
    path: np.ndarray,
) -> None:
    """Fill `path` with the state at each frame, from the first state to the last.

    `moves` (frames by states) and `totals` (two rows of minus infinity) are working space.
    """
    old, new = totals[0], totals[1]
    old[0] = 0.0
    for frame in range(len(path)):
        skipping = -np.inf  # The best score that reaches the latest gap by leaving out the word before it.
        for state in range(len(states)):
            label, score, move = states[state, _LABEL], old[state], _STAY
            for back in range(states[state, _FIRST], states[state, _LAST]):
                if old[state - back] > score and states[state - back, _LABEL] != label:
                    score, move = old[state - back], back - states[state, _FIRST] + 1
            if label != _GAP:
                score += scores[frame, label]
            else:
                score += gap_scores[frame] - (_PAUSE_BETWEEN_WORDS if 0 < state < len(states) - 1 else 0.0)
                if state:
                    starting = new[state - states[state, _SKIP_FROM]] - _UNSPOKEN_RUN
                    flag = _SKIP_GOES_ON if skipping > starting else 0
                    skipping = max(skipping, starting) - states[state, _SKIP_COST]
                    if skipping > score:
                        score, move = skipping, _SKIP
                    move |= flag
            new[state] = score
            moves[frame, state] = move
        old, new = new, old
    state = len(states) - 1
    for frame in range(len(path) - 1, -1, -1):
        skips = moves[frame, state] & _SKIP == _SKIP
        while skips:
            skips = moves[frame, state] >= _SKIP_GOES_ON
            state -= states[state, _SKIP_FROM]
        path[frame] = state
        step = np.int64(moves[frame, state]) & _SKIP
        if step != _STAY:
            state -= states[state, _FIRST] + step - 1
