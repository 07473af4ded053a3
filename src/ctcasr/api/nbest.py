"""Making a recording's N-best list from its label probabilities."""

from dataclasses import replace

import numpy as np

from ctcasr.api.decoder import Decoder
from ctcasr.core.nbest import Entry, NBest
from ctcasr.core.types import AcousticModel, Utterance
from ctcasr.text.normalize import plain_texts

_LONGEST_EXACT = 120.0
"""Exact CTC scores cost the square of the length, so a list of more seconds keeps the search's scores."""


def nbest_list(
    model: AcousticModel,
    decoder: Decoder,
    count: int,
    plain: bool,
    utterance: Utterance,
    log_probs: np.ndarray,
) -> NBest:
    from ctcasr.rescoring.scores import with_exact_scores

    audio = utterance if utterance.audio.is_file() else None
    nbest = NBest(utterance.id, [], audio, decoder.options.lm_weight, decoder.options.word_bonus)
    for found in decoder.nbest(log_probs, count):
        entry = Entry(found.text, found.acoustic, found.lm)
        nbest.entries.append(entry._replace(bonus=round(found.score - nbest.total(entry), 3)))
    if len(log_probs) * model.frame_samples / model.sample_rate < _LONGEST_EXACT:
        nbest = with_exact_scores(nbest, model.alphabet, log_probs)
    return _plain_list(nbest) if plain else nbest


def _plain_list(nbest: NBest) -> NBest:
    """Entries that differ only in capitals and punctuation become one, with the best of their totals."""
    entries: dict[str, Entry] = {}
    for entry, text in zip(nbest.entries, plain_texts([each.text for each in nbest.entries]), strict=True):
        plain = entry._replace(text=text)
        entries.setdefault(text, plain._replace(bonus=entry.bonus + nbest.total(entry) - nbest.total(plain)))
    return replace(nbest, entries=list(entries.values()))
