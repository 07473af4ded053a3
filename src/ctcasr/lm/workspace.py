"""The memory, threads and temporary storage of one build."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError
from ctcasr.core.threads import thread_count
from ctcasr.lm.shelf import Shelf, Shelved

MEGABYTE = 1 << 20
_INTERPRETER = 220 * MEGABYTE
"""Python, NumPy and numba, with room to compile."""
_SHELF = 400 * MEGABYTE
_MAX_THREADS = 8
T = TypeVar("T")
R = TypeVar("R")


class Workspace:
    def __init__(self, memory: int | None = None, threads: int | None = None) -> None:
        self._memory = memory
        self._threads = self._most_threads = threads or min(thread_count(), _MAX_THREADS)
        self._shelf = Shelf(_SHELF if memory is None else memory // 8)

    def close(self) -> None:
        self._shelf.close()

    def keep(self, array: np.ndarray) -> Shelved:
        return Shelved(self._shelf, array)

    def reserve(self, shared: int, each_thread: int) -> None:
        """Run as many threads as fit in the memory cap, given what the next stage needs in bytes."""
        if self._memory is None:
            return
        fitting = (self._memory * 7 // 8 - _INTERPRETER - shared) // each_thread
        if fitting < 1:
            needed = (_INTERPRETER + shared + each_thread) * 8 // 7 // MEGABYTE + 1
            raise CtcasrError(f"--memory is too small for this text, which needs at least {needed}M.")
        self._threads = min(fitting, self._most_threads)

    def map(self, description: str, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """Results in order. No thread runs far ahead, so few results wait in memory."""
        with progress.task(description, len(items)) as advance:
            for result in run_ahead(function, items, self._threads):
                yield result
                advance(1)


def run_ahead[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
