"""Alignment as NIST's sclite does it. Plain utterances take a short way, which gives the same result."""

import operator
from collections.abc import Sequence

import numpy as np

from ctcasr.scoring.alignment import Alignment
from ctcasr.scoring.edits import Edits, word_numbers
from ctcasr.scoring.normalize import NORMALIZERS
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.sclite_plain import plain_errors
from ctcasr.scoring.sclite_tokens import fold_ascii
from ctcasr.text.normalize import tidy_spaces

LONGEST_PLAIN = 2000
"""In characters. The short way fills whole tables."""
_MARKS = "{@;\\*\x1c\x1d\x1e\x1f"
_OTHER_SPACES = "".join(filter(str.isspace, map(chr, range(128, 0x3001))))


def align_like_sclite(
    references: Sequence[str], hypotheses: Sequence[str], options: ScoreOptions
) -> Alignment:
    said, heard = _plain_form(references, options), _plain_form(hypotheses, options)
    special = _is_special(references, options) | _is_special(hypotheses, options)
    if options.normalization != "none":
        special |= _is_special(said, options) | _is_special(heard, options)
    differ = np.fromiter(map(operator.ne, said, heard, strict=False), bool)
    numbers = word_numbers()
    parts = [np.zeros((4, 0), int), *plain_errors(said, heard, np.flatnonzero(differ & ~special), numbers)]
    if chosen := np.flatnonzero(special).tolist():
        from ctcasr.scoring.sclite_networks import align_networks

        rest = align_networks([references[at] for at in chosen], [hypotheses[at] for at in chosen], options)
        for at, reference, hypothesis in zip(chosen, rest.references, rest.hypotheses, strict=True):
            said[at], heard[at] = reference, hypothesis
        edits = rest.edits
        ours = np.array([numbers[word] for word in edits.words])
        parts.append(
            np.array(
                [np.take(chosen, edits.utterances), edits.positions, ours[edits.said], ours[edits.heard]]
            )
        )
    columns = np.concatenate(parts, axis=1)
    return Alignment(said, heard, Edits.of(numbers, columns[:, np.argsort(columns[0], kind="stable")]))


def _plain_form(texts: Sequence[str], options: ScoreOptions) -> list[str]:
    if options.normalization != "none":
        return NORMALIZERS[options.normalization].apply(texts)
    return tidy_spaces(texts, None if options.case_sensitive else fold_ascii)


def _is_special(texts: Sequence[str], options: ScoreOptions) -> np.ndarray:
    """Whether each text is long, or may hold more than words between ASCII spaces."""
    lengths = np.fromiter(map(len, texts), int, len(texts))
    special = (lengths > LONGEST_PLAIN) | options.characters
    whole = "".join(texts)
    for mark in _MARKS + _OTHER_SPACES + "(" * options.optional_words + "-" * options.fragments:
        if mark in whole:
            special |= [mark in text for text in texts]
    return special
