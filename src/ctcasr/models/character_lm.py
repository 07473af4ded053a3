"""A character LSTM language model, and the folder that holds one. Label 0 starts and ends a sentence."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import write_text
from ctcasr.models.config import CONFIG_FILE, damaged, read_fields
from ctcasr.models.store import read_weights, write_weights

MODEL_TYPE = "ctcasr_character_lm"
FORMAT_VERSION = 1
EMBEDDING = 48

Memory = tuple[torch.Tensor, torch.Tensor]


class CharacterLstm(nn.Module):
    def __init__(self, labels: Sequence[str], layers: int, cells: int) -> None:
        super().__init__()
        self.labels = tuple(labels)
        self.embedding = nn.Embedding(len(labels), EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, cells, layers)
        self.norm, self.output = nn.LayerNorm(cells), nn.Linear(cells, len(labels))

    def forward(self, labels: torch.Tensor, memory: Memory | None = None) -> tuple[torch.Tensor, Memory]:
        """The log-probabilities of what follows each label of (places, texts)."""
        hidden, memory = self.lstm(self.embedding(labels), memory)
        assert memory
        return self.output(self.norm(hidden)).float().log_softmax(2), memory

    def step(self, labels: torch.Tensor, memory: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Like `forward`, for one label of each text, with each text's memory in one row.

        It calls the cells directly, since `nn.LSTM` would repack its weights at every call.
        """
        x, parts, new = self.embedding(labels), memory.split(self.lstm.hidden_size, 1), []
        for layer, weights in enumerate(self.lstm.all_weights):
            x, cell = torch.lstm_cell(x, parts[2 * layer : 2 * layer + 2], *weights)
            new += [x, cell]
        return self.output(self.norm(x)).log_softmax(1), torch.cat(new, 1)

    def write(self, folder: Path) -> None:
        write_weights(folder, self)
        shape = {"labels": self.labels, "layers": self.lstm.num_layers, "cells": self.lstm.hidden_size}
        fields = {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, "shape": shape}
        write_text(folder / CONFIG_FILE, json.dumps(fields, indent=2, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, folder: Path) -> CharacterLstm:
        fields = read_fields(folder) if (folder / CONFIG_FILE).exists() else {}
        if fields.get("model_type") != MODEL_TYPE:
            raise CtcasrError(
                f"The folder {folder} was not made by `ctcasr lm train`. Give one, or an ARPA file."
            )
        if fields.get("format_version") != FORMAT_VERSION:
            raise CtcasrError(f"{folder} has LM format {fields.get('format_version')}. Upgrade ctcasr.")
        try:
            network = cls(**fields["shape"])
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(folder, error) from None
        return read_weights(folder, network).requires_grad_(False)
