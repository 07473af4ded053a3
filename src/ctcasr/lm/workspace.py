"""The memory, threads and temporary storage of one build."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Self

import numpy as np

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError
from ctcasr.core.threads import thread_count

MEGABYTE = 1 << 20
_INTERPRETER = 220 * MEGABYTE
"""The memory of Python, NumPy and numba, with room to compile."""
_STORE_BUDGET = 400 * MEGABYTE
_MAX_THREADS = 8


class Workspace:
    """A context manager. `memory` is the most bytes that the whole process may use."""

    def __init__(self, memory: int | None = None, threads: int | None = None) -> None:
        self._memory = memory
        self._threads = self._most_threads = threads or min(thread_count(), _MAX_THREADS)
        self._store = _ArrayStore(_STORE_BUDGET if memory is None else memory // 8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()

    def keep(self, array: np.ndarray) -> StoredArray:
        """Store an array until a later stage needs it."""
        return StoredArray(self._store, array)

    def reserve(self, shared: int, each_thread: int) -> None:
        """Run as many threads as fit in the memory cap, given what the next stage needs in bytes."""
        if self._memory is None:
            return
        fitting = (self._memory * 7 // 8 - _INTERPRETER - shared) // each_thread
        if fitting < 1:
            needed = (_INTERPRETER + shared + each_thread) * 8 // 7 // MEGABYTE + 1
            raise CtcasrError(f"`memory` is too small for this text, which needs at least {needed}M.")
        self._threads = min(fitting, self._most_threads)

    def map[T, R](self, description: str, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """Yield the results in order. No thread runs far ahead, so few results wait in memory."""
        with progress.task(description, len(items)) as advance, ThreadPoolExecutor(self._threads) as pool:
            for result in pool.map(function, items, buffersize=self._threads):
                yield result
                advance(1)


class _ArrayStore:
    """Holds arrays in memory up to a budget, and beyond that in a temporary file. It is thread-safe.

    The file has no name, so even a killed run leaves nothing behind.
    """

    def __init__(self, budget: int) -> None:
        self.room = budget
        self.lock = threading.RLock()
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def write(self, array: np.ndarray) -> int:
        """Append to the file, and return the offset."""
        try:
            with self.lock:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                offset = self._file.seek(0, 2)
                self._file.write(np.ascontiguousarray(array).data)
                self._file.flush()
                return offset
        except OSError as error:
            raise CtcasrError(
                f"Cannot write counts to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def read(self, offset: int, array: np.ndarray) -> None:
        assert self._file is not None
        with self.lock:
            self._file.seek(offset)
            self._file.readinto(array.data)  # type: ignore[attr-defined]


class StoredArray:
    """One array in the store. Its memory returns to the budget once nothing refers to it."""

    def __init__(self, store: _ArrayStore, array: np.ndarray) -> None:
        self._store, self._shape, self._dtype = store, array.shape, array.dtype
        self._array: np.ndarray | None = None
        with store.lock:
            if array.nbytes <= store.room:
                store.room -= array.nbytes
                self._array = array if array.base is None else array.copy()  # A view keeps its base alive.
            else:
                self._offset = store.write(array)

    def __del__(self) -> None:
        if self._array is not None:
            with self._store.lock:
                self._store.room += self._array.nbytes

    def get(self) -> np.ndarray:
        """The array, which the caller must not change."""
        if self._array is not None:
            return self._array
        array = np.empty(self._shape, self._dtype)
        self._store.read(self._offset, array)
        return array
