"""Arrays that wait between the stages of a build: in memory up to a budget, then in a temporary file."""

import tempfile
import threading
from typing import IO

import numpy as np

from ctcasr.core.errors import CtcasrError


class Shelf:
    """Thread-safe. The file has no name, so even a killed run leaves nothing behind."""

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


class Shelved:
    """One array on a shelf. Its room is free again once nothing refers to it."""

    def __init__(self, shelf: Shelf, array: np.ndarray) -> None:
        self._shelf, self._shape, self._dtype = shelf, array.shape, array.dtype
        self._array: np.ndarray | None = None
        with shelf.lock:
            if array.nbytes <= shelf.room:
                shelf.room -= array.nbytes
                self._array = array if array.base is None else array.copy()  # a view would hold its base
            else:
                self._offset = shelf.write(array)

    def __del__(self) -> None:
        if self._array is not None:
            with self._shelf.lock:
                self._shelf.room += self._array.nbytes

    def get(self) -> np.ndarray:
        """The array, which the caller must not change."""
        if self._array is not None:
            return self._array
        array = np.empty(self._shape, self._dtype)
        self._shelf.read(self._offset, array)
        return array
