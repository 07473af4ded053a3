"""Where a network runs: in int8 on the CPU, or in torch's float32 on a GPU or the CPU."""

import os
import re
import shutil
from functools import cache

from ctcasr.core.errors import CtcasrError, log

_BACKENDS = ("int8", "torch")


def choose_device(device: str | None = None) -> str:
    """Turn `cpu`, `cuda` or `cuda:N` into `cpu` or `cuda:N`. None and `auto` take a GPU if one works.

    The result names a GPU by its number, since bare `cuda` means the first GPU in every new thread.
    """
    asked = "auto" if device is None else str(device).lower()
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", asked):
        raise CtcasrError(f"`device` must be auto, cpu, cuda or cuda:N, not {device!r}.")
    # A machine without NVIDIA's driver is spared the import of torch.
    if asked == "cpu" or asked == "auto" and (_backend() == "int8" or not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    number = int(asked.partition(":")[2] or 0)
    if not torch.cuda.is_available() or number >= torch.cuda.device_count():
        if asked == "auto":
            return "cpu"
        raise CtcasrError(f'torch finds no GPU for {asked}. Check its driver, or use `device="cpu"`.')
    if ":" not in asked:
        number = torch.cuda.current_device()
    return f"cuda:{number}" if _is_supported(number) else "cpu"


def uses_int8(device: str) -> bool:
    """Whether networks are converted for a device that `choose_device` gave. Otherwise they run in torch."""
    return _backend() != "torch" and device == "cpu"


@cache
def _is_supported(number: int) -> bool:
    """Whether the installed torch has code for this GPU. If not, the user is told once."""
    import torch

    built_for = [
        int(found[1]) for name in torch.cuda.get_arch_list() if (found := re.match(r"sm_(\d+)", name))
    ]
    major, minor = torch.cuda.get_device_capability(number)
    if 10 * major + minor >= min(built_for, default=0):
        return True
    log.warning("This torch does not support the %s, so the CPU is used.", torch.cuda.get_device_name(number))
    return False


def _backend() -> str | None:
    chosen = os.environ.get("CTCASR_BACKEND")
    if chosen and chosen not in _BACKENDS:
        raise CtcasrError(f"CTCASR_BACKEND is {chosen!r}. Set it to {' or '.join(_BACKENDS)}, or unset it.")
    return chosen
