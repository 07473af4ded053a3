import itertools
import math
from collections import defaultdict

import numpy as np
import pytest


class Toy:
    """A random back-off model, with a plain reading of the ARPA formula as its oracle."""

    def __init__(self, path, words, order, seed, suffixes):
        random = np.random.default_rng(seed)
        self.path, self.words, self.order = path, words, order
        levels = [[(word,) for word in random.permutation([*words, "<s>", "</s>", "<unk>"]).tolist()]]
        for _ in range(order - 1):
            longer = [(*gram, word) for gram in levels[-1] if gram[-1] != "</s>" for word in [*words, "</s>"]]
            longer = [gram for gram in longer if not suffixes or gram[1:] in levels[-1]]
            levels.append(
                [longer[at] for at in random.permutation(len(longer))[: min(60, len(longer) * 2 // 3)]]
            )
        self.grams = {
            gram: (
                round(random.uniform(-3, -0.3), 4),
                round(random.uniform(-1, 0.2), 4) * (len(gram) < order),
            )
            for gram in itertools.chain(*levels)
        }
        lines = ["\\data\\", *(f"ngram {n}={len(level)}" for n, level in enumerate(levels, 1))]
        for n, level in enumerate(levels, 1):
            lines += ["", f"\\{n}-grams:"]
            for gram in level:
                probability, backoff = self.grams[gram]
                lines.append(f"{probability}\t{' '.join(gram)}" + f"\t{backoff}" * (n < order))
        path.write_text("\n".join([*lines, "", "\\end\\", ""]), encoding="utf-8")

    def log10(self, history, word):
        history = tuple(history)[max(0, len(history) - self.order + 1) :]
        if (*history, word) in self.grams:
            return self.grams[*history, word][0]
        return self.grams.get(history, (0, 0))[1] + self.log10(history[1:], word)

    def sentence(self, words):
        words = ["<s>", *words, "</s>"]
        return math.log(10) * sum(self.log10(words[:at], words[at]) for at in range(1, len(words)))


@pytest.fixture
def toy_lm(tmp_path):
    return lambda words, order=3, seed=0, suffixes=False: Toy(
        tmp_path / "toy.arpa", words, order, seed, suffixes
    )


@pytest.fixture
def brute_force():
    """The log probability of every text, from every path."""

    def texts(labels, probabilities):
        totals = defaultdict(float)
        for path in itertools.product(range(len(labels)), repeat=len(probabilities)):
            spelled = "".join(labels[label] for label, _ in itertools.groupby(path))
            totals[" ".join(spelled.split())] += math.prod(
                map(list.__getitem__, probabilities.tolist(), path, strict=False)
            )
        return {text: math.log(total) for text, total in totals.items()}

    return texts


@pytest.fixture
def frames():
    """Probabilities that spell out labels, each followed by a blank. A dict shares a frame among labels."""

    def build(labels, spelled, noise=1e-6):
        rows = []
        for item in spelled:
            for shares in (item if isinstance(item, dict) else {item: 1.0}, {labels[0]: 1.0}):
                rows.append([shares.get(label, noise) for label in labels])
        rows = np.array(rows).reshape(-1, len(labels))
        return rows / rows.sum(axis=1, keepdims=True)

    return build


@pytest.fixture
def unigram_lm(tmp_path):
    def write(log10s, bigrams=()):
        entries = {"<s>": -99, "</s>": -1, "<unk>": -6} | log10s
        lines = ["\\data\\", f"ngram 1={len(entries)}", f"ngram 2={len(bigrams) + 1}", "", "\\1-grams:"]
        lines += [f"{value}\t{word}\t0" for word, value in entries.items()]
        lines += ["", "\\2-grams:", "-1\t<s> </s>", *bigrams, "", "\\end\\", ""]
        path = tmp_path / "words.arpa"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write
