"""How many threads a job uses."""

import math
import os
from contextlib import suppress
from pathlib import Path

from ctcasr.core.errors import CtcasrError


def thread_count(threads: int | None = None) -> int:
    """The number asked for, or else the cores that this process may use."""
    if threads is None:
        return min([os.process_cpu_count() or 1, *cgroup_quotas()])
    if not isinstance(threads, int) or threads < 1:
        raise CtcasrError(f"`threads` must be a whole number of at least 1, not {threads!r}.")
    return threads


def cgroup_quotas(root: Path = Path("/")) -> list[int]:
    """The CPU limits, in cores, of this process's Linux control group and its parents.

    A container sees all of its host's cores, but is paused whenever it uses more than its quota.
    """
    mount, quotas = root / "sys/fs/cgroup", []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                # A group without a limit lacks the files, or gives its quota as "max" or -1.
                with suppress(OSError, ValueError):
                    text = " ".join((mount / controllers / folder / file).read_text() for file in files)
                    quota, period = map(int, text.split())
                    if quota > 0:
                        quotas.append(math.ceil(quota / period))
    return quotas
