"""Makes examples from text alone: the spikes that Granite might give if someone spoke it.

Such examples cost almost nothing, and bring the conversation, rare words, digits and symbols that the speech
lacks. Where a spike has rivals, each is the right one as often as its probability says, so the BLSTM learns
to pass the front end's doubts on to the search.
"""

import random
import string
from pathlib import Path

from tokenizers import Tokenizer

from ctcasr.models import granite
from ctcasr.models.letter_layout import SYMBOLS, Spike, in_symbols
from ctcasr.models.tandem import piece_alphabet

SHARES = {"meetings": 28, "consultations": 22, "orders": 8, "articles": 42}
ENDS = (".", "?", "!")


class TextExamples:
    def __init__(self, folder: Path) -> None:
        self.texts = [(folder / f"{kind}.txt").read_text(encoding="utf-8").split() for kind in SHARES]
        self.tokenizer = Tokenizer.from_file(str(granite.download() / "tokenizer.json"))
        self.labels = piece_alphabet().labels
        self.numbers = {label: number for number, label in enumerate(self.labels) if label}
        usable = [label for label in self.numbers if in_symbols(label) == label]
        self.orders = [sorted(usable), sorted(usable, key=lambda label: label[::-1])]
        self.places = [{label: place for place, label in enumerate(order)} for order in self.orders]

    def example(self, frames: int, rng: random.Random) -> tuple[list[Spike], str]:
        """The spikes of as many words as fit into `frames`, and those words."""
        words = self._words(frames // 2, rng)
        pace, doubt = rng.uniform(0.65, 1.4), rng.uniform(0, 0.5) ** 2
        misses_marks = rng.random() < 0.15
        spikes: list[Spike] = []
        spoken: list[str] = []
        time, after_missed_end = rng.uniform(0, min(7, frames / 3)), False
        for word, encoding in zip(words, self.tokenizer.encode_batch_fast(words), strict=True):
            own: list[Spike] = []
            for piece in encoding.ids:
                label = self.labels[piece]
                if label in (",", *ENDS):
                    pause = rng.uniform(0, 4 if label == "," else 12) * (rng.random() < 0.75)
                    after_missed_end = misses_marks and rng.random() < 0.4
                    if not after_missed_end:
                        rivals = rng.sample([mark for mark in ("", ",", ".", "?") if mark != label], 2)
                        at = int(time + pause * rng.uniform(0.4, 1))
                        own += self._contest(at, label, rivals if rng.random() < 0.5 else [], rng)
                    time += 1 + pause
                    continue
                rivals = self._rivals(label, rng) if rng.random() < doubt else []
                if after_missed_end and label != " I" and label.lower() in self.numbers:
                    label, rivals = label.lower(), []
                after_missed_end = False
                own += self._contest(int(time), label, rivals, rng)
                time += max(1.0, pace * (0.7 + 0.42 * len(label)) * rng.uniform(0.7, 1.3))
                if rng.random() < doubt / 3:
                    own += self._contest(int(time), "", [rng.choice(self.orders[0])], rng)
                    time += 1
            if word[-1].isalnum() and rng.random() < 0.12:
                time += rng.uniform(0, 5) * (rng.random() < 0.4)
                own += self._contest(int(time), "", [rng.choice(",,.")], rng)
                time += 1
            if own and own[-1].frame >= frames:
                break
            spikes += own
            spoken.append(word)
        return spikes, " ".join(spoken)

    def _words(self, count: int, rng: random.Random) -> list[str]:
        (text,) = rng.choices(self.texts, list(SHARES.values()))
        start = rng.randrange(1, len(text) - 1000)
        if rng.random() < 0.85:
            while not text[start - 1].endswith(ENDS):
                start += 1
        odd = rng.choice([0, 0, 0, 0.02, 0.15])
        return [_odd_word(rng) if rng.random() < odd else word for word in text[start : start + count]]

    def _rivals(self, label: str, rng: random.Random) -> list[str]:
        """Pieces that start or end alike, the other letter case, or nothing at all."""
        found = {"", label.lower(), label.title()}
        for order, places in zip(self.orders, self.places, strict=True):
            found |= {order[(places.get(label, 0) + rng.randint(-12, 12)) % len(order)] for _ in range(2)}
        rivals = sorted(rival for rival in found if rival != label and (not rival or rival in self.numbers))
        return rng.sample(rivals, min(len(rivals), rng.randint(1, 3)))

    def _contest(self, frame: int, right: str, rivals: list[str], rng: random.Random) -> list[Spike]:
        weights = [1.0, *(10 ** rng.uniform(-2.6, 0) for _ in rivals)]
        weights.insert(0, weights.pop(rng.choices(range(len(weights)), weights)[0]))
        return [
            Spike(frame, self.numbers[label], weight / sum(weights))
            for label, weight in zip([right, *rivals], weights, strict=True)
            if label
        ]


def _odd_word(rng: random.Random) -> str:
    """An amount, a time, an acronym or any string, so that every symbol is met in many places."""

    def some(characters: str | tuple[str, ...], most: int) -> str:
        return "".join(rng.choices(characters, k=rng.randint(1, most)))

    number = some(string.digits, 4)
    return rng.choice(
        [
            number,
            rng.choice("$£€+-") + number,
            number + rng.choice("%%!;:"),
            number + rng.choice(":./,-") + some(string.digits, 3),
            some(string.ascii_uppercase, 4),
            some(string.ascii_lowercase, 8).capitalize() + rng.choice(["", "", "!", ";", ":"]),
            some(SYMBOLS[2:], 5),
            "&",
        ]
    )
