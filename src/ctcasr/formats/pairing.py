"""Gives each reference its hypothesis."""

from collections.abc import Sequence

from ctcasr.formats.transcripts import pairing
from ctcasr.formats.transcripts.lines import settle, settle_pair
from ctcasr.formats.transcripts.model import Transcripts
from ctcasr.formats.transcripts.pairing import Pairs


def pair(
    reference: Transcripts,
    hypothesis: Transcripts,
    join: bool = False,
    overlap_only: bool = False,
    keep_markers: bool = False,
) -> Pairs:
    return pairing.pair(reference, hypothesis, join, overlap_only)


def texts_by_id(references: Transcripts, ids: Sequence[str] = ()) -> dict[str, str]:
    if not ids:
        return settle(references).by_id()
    references, _ = settle_pair(references, Transcripts("", "json", [""] * len(ids), list(ids)))
    if references.ids is None and len(references.texts) == len(ids):
        return dict(zip(ids, references.texts, strict=True))
    return references.by_id()
