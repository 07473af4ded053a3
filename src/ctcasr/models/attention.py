"""An LSTM decoder that spells a text while it attends to the encoder. The blank's label ends the text."""

from typing import NamedTuple

import torch
from torch import nn

EMBEDDING, KEYS, VALUES = 64, 64, 128
BACK, AHEAD = 2, 45
"""How many steps location-aware attention can move at one label."""
_ANYWHERE = 1e-6
"""The prior weight of a step beyond that reach, so that a long pause can still be crossed."""


class Memory(NamedTuple):
    """What the decoder attends to, as (clips, steps, values). One clip's memory serves many hypotheses."""

    keys: torch.Tensor
    values: torch.Tensor
    padding: torch.Tensor


class State(NamedTuple):
    hidden: torch.Tensor
    cell: torch.Tensor
    context: torch.Tensor
    weights: torch.Tensor


class Attention(nn.Module):
    """A decoder with dot-product attention, which may also be location-aware.

    Location-aware attention adds a prior: the previous weights, convolved with a filter that the decoder
    chooses. The filter starts as a small move forward, so that even a new decoder follows the audio.
    """

    unigram: torch.Tensor

    def __init__(self, width: int, labels: int, cells: int, location: bool) -> None:
        super().__init__()
        self.register_buffer("unigram", torch.full((labels,), 1 / labels))
        self.key, self.value = nn.Linear(width, KEYS, bias=False), nn.Linear(width, VALUES)
        self.embedding = nn.Embedding(labels, EMBEDDING)
        self.lstm = nn.LSTMCell(EMBEDDING + VALUES, cells)
        self.query = nn.Linear(cells, KEYS)
        self.filter = nn.Linear(cells, AHEAD + 1 + BACK) if location else None
        self.mix, self.output = nn.Linear(cells + VALUES, cells), nn.Linear(cells, labels)
        if self.filter:
            moves = torch.arange(AHEAD, -BACK - 1, -1)
            self.filter.bias.data = -2.5 * (moves - 1).abs().log1p() - 2 * (moves < 0)

    def remember(self, encoded: torch.Tensor, lengths: list[int]) -> Memory:
        """`encoded` is steps by clips by values."""
        encoded = encoded.transpose(0, 1)
        beyond = torch.arange(encoded.shape[1]) >= torch.tensor(lengths)[:, None]
        return Memory(self.key(encoded) * KEYS**-0.5, self.value(encoded), -1e4 * beyond.to(encoded))

    def start(self, memory: Memory) -> State:
        clips, steps = memory.padding.shape
        sizes = self.lstm.hidden_size, self.lstm.hidden_size, VALUES, steps
        state = State(*(memory.keys.new_zeros(clips, size) for size in sizes))
        state.weights[:, 0] = 1
        return state

    def step(self, memory: Memory, state: State, labels: torch.Tensor) -> State:
        """Read one label for each row, and attend to the next."""
        inputs = torch.cat([self.embedding(labels), state.context], 1)
        hidden, cell = self.lstm(inputs, (state.hidden, state.cell))
        clips, steps = memory.padding.shape
        energy = (self.query(hidden).view(clips, -1, KEYS) @ memory.keys.mT).view(-1, steps) + memory.padding
        if self.filter:
            windows = nn.functional.pad(state.weights, (AHEAD, BACK)).unfold(1, AHEAD + 1 + BACK, 1)
            prior = (windows @ self.filter(hidden).softmax(1)[..., None])[..., 0]
            energy = energy + (prior + _ANYWHERE).log()
        weights = energy.softmax(1)
        return State(hidden, cell, (weights.view(clips, -1, steps) @ memory.values).view(-1, VALUES), weights)

    def log_probs(self, hidden: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
        return self.output(self.mix(torch.cat([hidden, context], -1)).tanh()).log_softmax(-1)

    def forward(self, encoded: torch.Tensor, lengths: list[int], labels: torch.Tensor) -> torch.Tensor:
        """The log-probabilities before each label of (clips, labels), and after the last."""
        memory = self.remember(encoded, lengths)
        states = [self.start(memory)]
        for previous in nn.functional.pad(labels, (1, 0)).T:
            states.append(self.step(memory, states[-1], previous))
        hidden, _, context, _ = zip(*states[1:], strict=True)
        return self.log_probs(torch.stack(hidden, 1), torch.stack(context, 1))
