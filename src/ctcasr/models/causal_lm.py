"""A Hugging Face causal language model, as a scorer of whole texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError
from ctcasr.models import hub
from ctcasr.models.checkpoint import load_network, load_part

_TOKENS_AT_ONCE = 512
_FILES = ["*.json", "*.model", "vocab.txt", "merges.txt", "model*.safetensors"]


class CausalLm:
    def __init__(self, name: str | Path) -> None:
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = hub.download(str(name), _FILES, None)
        self._model = load_network(name, folder, "AutoModelForCausalLM")
        self._tokenizer = load_part(name, folder, "AutoTokenizer")
        start = self._tokenizer.bos_token_id
        self._start = self._tokenizer.eos_token_id if start is None else start
        if self._start is None:
            raise CtcasrError(f"{name} has no token that starts a text. Give a causal LM such as gpt2.")
        self._context = getattr(self._model.config, "max_position_embeddings", None) or 1024

    def log_probs(self, texts: Sequence[str]) -> np.ndarray:
        """The natural-log probability of each text. One that outgrows the context is scored in parts."""
        tokens = self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True).input_ids
        size = min(self._context, _TOKENS_AT_ONCE)
        parts = [
            (owner, [self._start, *each][at : at + size + 1])
            for owner, each in enumerate(tokens)
            for at in range(0, len(each), size)
        ]
        parts.sort(key=lambda part: len(part[1]))
        scores = np.zeros(len(texts))
        with progress.task("Scoring with the neural LM", sum(map(len, tokens))) as advance:
            while parts:
                count = max(1, _TOKENS_AT_ONCE // len(parts[-1][1]))
                owners, batch = zip(*parts[-count:], strict=True)
                del parts[-count:]
                np.add.at(scores, list(owners), self._score(batch))
                advance(sum(map(len, batch)) - len(batch))
        return scores

    @torch.inference_mode()
    def _score(self, batch: Sequence[list[int]]) -> np.ndarray:
        """Padding goes at the end, where a causal model cannot see it."""
        padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), True, -1)
        logits = self._model(padded[:, :-1].clamp(min=0), use_cache=False).logits
        targets = padded[:, 1:]
        losses = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), targets.flatten(), ignore_index=-1, reduction="none"
        )
        return -losses.view_as(targets).sum(dim=1).numpy()
