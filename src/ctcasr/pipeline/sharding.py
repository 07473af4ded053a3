"""Sharing recordings among the processes that torchrun or Slurm starts for one job."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ctcasr.core.errors import CtcasrError


class Shard(NamedTuple):
    """This process takes every `total`th recording, starting with number `first`."""

    first: int = 0
    total: int = 1

    def within(self, outer: Shard) -> Shard:
        """This share of the recordings that `outer` takes."""
        return Shard(outer.first + outer.total * self.first, outer.total * self.total)


def current_shard(inputs: Sequence[Path]) -> Shard:
    """This process's share, from its launcher's variables. An array task may itself run torchrun."""
    # A batch script has SLURM_PROCID too, but only srun sets the number of a step's tasks.
    process = _shard("RANK", "WORLD_SIZE") or _shard("SLURM_PROCID", "SLURM_STEP_NUM_TASKS") or Shard()
    return process.within(_array_task(inputs))


def processes_on_this_machine() -> int:
    """How many processes torchrun has started on the same cores."""
    return max(_number("LOCAL_WORLD_SIZE") or 1, 1)


def _shard(rank_name: str, size_name: str) -> Shard | None:
    rank, size = _number(rank_name), _number(size_name)
    if rank is None or size is None:
        return None
    if rank >= size:
        raise CtcasrError(f"{rank_name} is {rank}, but it must be below {size_name}, which is {size}.")
    return Shard(rank, size)


def _array_task(inputs: Sequence[Path]) -> Shard:
    task, count = _number("SLURM_ARRAY_TASK_ID"), _number("SLURM_ARRAY_TASK_COUNT")
    if task is None or not count or count == 1:
        return Shard()
    # A task whose one input bears its number, such as part-3/, already has recordings of its own.
    if len(inputs) == 1 and task in map(int, re.findall(r"\d+", inputs[0].stem)):
        return Shard()
    first, step = _number("SLURM_ARRAY_TASK_MIN") or 0, _number("SLURM_ARRAY_TASK_STEP") or 1
    tasks = range(first, first + count * step, step)
    if task not in tasks or _number("SLURM_ARRAY_TASK_MAX") not in (None, tasks[-1]):
        raise CtcasrError(
            "The tasks of this Slurm array are not evenly numbered, so they cannot share the recordings. "
            "Use a range such as --array=0-7, or add `share=False`."
        )
    return Shard(tasks.index(task), count)


def _number(name: str) -> int | None:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else None
