"""Counts how often each of Granite's pieces is used in each of its languages, from wordfreq's word lists.

python languages.py lm/pieces.safetensors
"""

import sys
from pathlib import Path

import numpy as np
import wordfreq
from safetensors.numpy import save
from tokenizers import Tokenizer

from ctcasr.models import granite
from ctcasr.models.tandem import piece_alphabet

LANGUAGES = ("en", "de", "es", "fr", "it", "ja", "pt")
WORDS = 50_000
LEAST_PROBABILITY = 1e-7


def log_probabilities(language: str, tokenizer: Tokenizer) -> np.ndarray:
    """The word lists are in lower case, so each word also counts with a capital, a tenth as often."""
    frequencies = dict(list(wordfreq.get_frequency_dict(language).items())[:WORDS])
    counts = np.zeros(tokenizer.get_vocab_size())
    for spell, weight in ((str.lower, 1.0), (str.capitalize, 0.1)):
        encodings = tokenizer.encode_batch_fast([spell(word) for word in frequencies])
        for encoding, frequency in zip(encodings, frequencies.values(), strict=True):
            np.add.at(counts, encoding.ids, weight * frequency)
    return np.log(counts / counts.sum() + LEAST_PROBABILITY)


def main() -> None:
    tokenizer = Tokenizer.from_file(str(granite.download() / "tokenizer.json"))
    has_letters = np.array([any(map(str.isalpha, label)) for label in piece_alphabet().labels])
    # Blanks, marks and digits tell nothing about the language.
    tables = {code: (log_probabilities(code, tokenizer) * has_letters).astype("f2") for code in LANGUAGES}
    Path(sys.argv[1]).write_bytes(save(tables))


if __name__ == "__main__":
    main()
