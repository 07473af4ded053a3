"""The processes of a run: one, or several under `torchrun`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from ctcasr.core.errors import CtcasrError


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Only the leader writes results."""
        return self.rank == 0

    @property
    def dtype(self) -> torch.dtype:
        """Bfloat16 where the hardware multiplies it."""
        cuda = self.device.type == "cuda"
        native = torch.cuda.is_bf16_supported(False) if cuda else torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if native else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def total(self, value: float) -> float:
        if self.size == 1:
            return value
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(tensor)
        return float(tensor)

    def map(
        self, function: Callable[[torch.Tensor], torch.Tensor], tensors: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        """`function`, which keeps shape and type, of tensors that all hold. Each computes its share."""
        by_size = sorted(tensors, key=lambda name: tensors[name].numel())
        owners = {name: turn % self.size for turn, name in enumerate(by_size)}
        results = {
            name: (function(tensor) if owners[name] == self.rank else torch.empty_like(tensor)).contiguous()
            for name, tensor in tensors.items()
        }
        if self.size > 1:
            for name, result in results.items():
                distributed.broadcast(result, owners[name])
        return results

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others run the block afterwards, and find what it cached."""
        if not self.leads:
            self.total(0)
        yield
        if self.leads:
            self.total(0)


@contextmanager
def join(device: str | None) -> Iterator[Team]:
    # oneDNN would keep buffers for 1,024 shapes of batch, which come to several GB and seldom come again.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "32")
    if device == "cuda" and not torch.cuda.is_available():
        raise CtcasrError("torch finds no CUDA device. Install a CUDA build of torch, or use --device cpu.")
    cuda = device != "cpu" and torch.cuda.is_available()
    place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if cuda else torch.device("cpu")
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(0, 1, place)
        return
    if cuda:
        torch.cuda.set_device(place)
    # The others wait while the leader computes features.
    distributed.init_process_group("nccl" if cuda else "gloo", timeout=timedelta(days=7))
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), place)
        # A process that exits straight after an exchange can abort, and torchrun then kills the leader.
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
