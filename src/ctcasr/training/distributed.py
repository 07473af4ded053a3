"""The processes of a run, which are one, or several under `torchrun`, and the devices that they use."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta

import torch
from torch import distributed

from ctcasr.core.errors import CtcasrError
from ctcasr.models.device import choose_device


@dataclass(frozen=True)
class ProcessGroup:
    rank: int
    size: int
    device: torch.device
    """This process's device, for the network, its front end and the teacher."""
    dtype: torch.dtype
    """The number type of matrix products. It is bfloat16 only if the hardware of every process has it."""

    @property
    def is_main(self) -> bool:
        """Only the main process writes results."""
        return self.rank == 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def total(self, value: float) -> float:
        """The sum of every process's value. Each waits here until all have arrived."""
        if self.size == 1:
            return value
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(tensor)
        return float(tensor)

    def map(
        self, function: Callable[[torch.Tensor], torch.Tensor], tensors: dict[str, torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        """Apply a function that keeps shape and type to tensors that every process has, sharing the work."""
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
    def main_first(self) -> Iterator[None]:
        """The other processes run the block after the main one, and find what it has cached."""
        if not self.is_main:
            self.total(0)
        yield
        if self.is_main:
            self.total(0)


@contextmanager
def process_group(device: str | None) -> Iterator[ProcessGroup]:
    """Join the processes of `torchrun`, if any. With no `device`, a GPU is used if there is one."""
    # oneDNN would keep buffers for 1,024 shapes of batch, which come to several GB and seldom come again.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "32")
    # Each process of a machine takes the GPU with its own number.
    own_gpu = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    uses_gpu = device == "cuda" or (device is None and torch.cuda.is_available())
    place = torch.device(choose_device(own_gpu if uses_gpu else device or "cpu"))
    cuda = place.type == "cuda"
    if cuda:
        torch.cuda.set_device(place)
    dtype = torch.bfloat16 if has_bfloat16(place) else torch.float32
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(0, 1, place, dtype)
        return
    if uses_gpu and not cuda:
        raise CtcasrError("One of the GPUs cannot be used. Hide it with CUDA_VISIBLE_DEVICES.")
    # The timeout is long because the others wait while the main process computes features.
    distributed.init_process_group("nccl" if uses_gpu else "gloo", timeout=timedelta(days=7))
    try:
        group = ProcessGroup(distributed.get_rank(), distributed.get_world_size(), place, dtype)
        yield replace(group, dtype=torch.float32) if group.total(float(dtype == torch.float32)) else group
        # A process that exits straight after an exchange can abort, and torchrun then kills the main one.
        distributed.barrier()
    finally:
        distributed.destroy_process_group()


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself multiplies in bfloat16."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
