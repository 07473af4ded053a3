"""How well a language model predicts a text."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ctcasr.lm.corpus import TextCorpus
from ctcasr.lm.model import LanguageModel, NgramModel
from ctcasr.lm.tokenizer import BOS, EOS, MARKS, sentence_lists
from ctcasr.lm.workspace import StoredArray, Workspace


@dataclass(frozen=True)
class Perplexity:
    """Sums of log10 probabilities. As in KenLM and SRILM, each `</s>` is predicted and counted."""

    sentences: int
    words: int
    unknown: Counter[str]
    log_probability: float
    known_log_probability: float
    """The sum over the words that the model has, and the sentence ends."""

    @property
    def unknown_words(self) -> int:
        return self.unknown.total()

    @property
    def unknown_rate(self) -> float:
        return self.unknown_words / self.words

    @property
    def perplexity(self) -> float:
        return 10 ** (-self.log_probability / (self.words + self.sentences))

    @property
    def known_perplexity(self) -> float:
        """The perplexity without the unknown words, whose probability differs from toolkit to toolkit."""
        return 10 ** (-self.known_log_probability / (self.words + self.sentences - self.unknown_words))


def measure(model: LanguageModel, corpus: TextCorpus, workspace: Workspace) -> Perplexity:
    counts = corpus.counts.sum(axis=0)
    if isinstance(model, NgramModel):
        numbers = model.numbers(corpus.words)
        known = numbers != model.unknown
    else:
        known = np.array([word in model for word in corpus.words])
    known[: len(MARKS)] = False, True, True

    def score(chunk: StoredArray) -> tuple[float, float]:
        ids = chunk.get()
        predicted = ids[ids != BOS]
        if isinstance(model, NgramModel):
            scores = model.score_numbers(numbers.take(predicted), np.flatnonzero(predicted == EOS) + 1)
        else:
            scores = np.concatenate([[], *model.sentence_scores(sentence_lists(ids, corpus.words))])
        return scores.sum(), scores.sum(where=known.take(predicted))

    chunks = [chunk for _, chunk in corpus.chunks]
    total, known_total = np.sum(list(workspace.map("Scoring", score, chunks)), axis=0)
    unknown = Counter(
        {corpus.words[word]: int(counts[word]) for word in np.flatnonzero(~known & (counts > 0))}
    )
    sentences = int(counts[EOS])
    return Perplexity(sentences, int(counts.sum()) - 2 * sentences, unknown, float(total), float(known_total))
