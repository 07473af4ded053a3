"""How kernels are compiled with numba, and the small routines that they share.

This file holds the only two uses of numba's private parts. Both were measured on the beam search:

- `_nrt=False` turns off the reference counting of arrays. With it on, the search takes 3.7 times as long.
- `_Cache` replaces `cache=True`, which loads numba's compiler even when the code is cached. That adds a fifth
  or more to a warm start. It also runs stale code after a helper in another file changes.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache

from ctcasr.core.errors import log


class _Cache(FunctionCache):
    """Numba's disk cache, keyed also by the code that a kernel calls. A damaged entry is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _fingerprint(function.__module__)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._sources

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class would first load the compiler, which cached code does not need.
        try:
            compiled = self._load_overload(signature, context)
        except Exception:
            compiled = None
            with suppress(OSError):
                self.flush()
        if compiled is None:
            _announce()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


@cache
def _fingerprint(name: str) -> bytes:
    """A hash of a module's source, and of the constants and compiled functions that it imports."""
    module = sys.modules[name]
    values = vars(module).values()
    constants = [value for value in values if isinstance(value, int | float | np.number)]
    compiled = (value for value in values if type(value).__module__.startswith("numba."))
    homes = {home for value in compiled if not (home := value.__module__).startswith("numba")} - {name}
    parts = [
        Path(module.__file__ or "").read_bytes(),
        repr(constants).encode(),
        *map(_fingerprint, sorted(homes)),
    ]
    return hashlib.sha256(b"".join(parts)).digest()


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        log.info("Compiling for this processor. It takes some seconds, the first time only.")


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that allocates no arrays. It is cached on disk, and releases the GIL."""
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write to.
        compiled._cache = _Cache(function)
    return compiled


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper that only kernels call. It is inlined into them."""
    return numba.njit(
        error_model="numpy", _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)


@inner
def lower_bound(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first index in `low:high` whose value is at least `wanted`, or `high`."""
    size = np.int64(high - low)
    at = np.int64(low)
    while size > 1:
        half = size >> 1
        at += half * (values[np.uint64(at + half - 1)] < wanted)
        size -= half
    return at + (size == 1 and values[np.uint64(at)] < wanted)


@inner
def find(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The index of `wanted` in the sorted `values[low:high]`, or -1."""
    at = lower_bound(values, low, high, wanted)
    return at if at < high and values[np.uint64(at)] == wanted else -1
