"""Running the network on the validation clips."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np
import torch

from ctcasr.core.alphabet import Alphabet
from ctcasr.heads.decoder import HeadDecoder
from ctcasr.models.blstm import Blstm
from ctcasr.scoring.counts import ErrorCounts, character_counts, word_counts
from ctcasr.search.decoder import Decoder
from ctcasr.search.options import DecodeOptions
from ctcasr.search.results import Search
from ctcasr.training.batches import collate, group
from ctcasr.training.features import Example


@torch.no_grad()
def model_frames(blstm: Blstm, examples: Sequence[Example], budget: int) -> Iterator[tuple[str, np.ndarray]]:
    """Each example's text and frames, shortest first."""
    for part in group(examples, budget):
        batch = collate(part, blstm)
        outputs, lengths = batch.own(blstm.frames(blstm(batch.frames, batch.steps)))
        frames = outputs.cpu().numpy()
        for clip, (example, length) in enumerate(zip(part, lengths, strict=True)):
            yield example.text, np.ascontiguousarray(frames[:length, clip])


def greedy_errors(
    blstm: Blstm, alphabet: Alphabet, examples: Sequence[Example], budget: int
) -> tuple[ErrorCounts, ErrorCounts]:
    """In words and in characters, as `transcribe --greedy` would make them."""
    decoder: Search = Decoder(alphabet, DecodeOptions(greedy=True))
    if blstm.head:
        decoder = HeadDecoder(
            alphabet, deepcopy(blstm.head).cpu().requires_grad_(False), blstm.shape.emit, greedy=True
        )
    words = characters = ErrorCounts()
    for text, frames in model_frames(blstm, examples, budget):
        heard = decoder.decode(frames).text
        words += word_counts(text, heard)
        characters += character_counts(text, heard)
    return words, characters
