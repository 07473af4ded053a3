"""The one guard for outputs: a run never replaces a file that it reads, nor a user's file unasked.

A function that writes files runs under `guarding_inputs`. Every reader reports its file with `note_input`,
so no command keeps a list of its inputs. `files.replacing` checks each file that is written, and a function
calls `check_output` itself to refuse before any long work.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from ctcasr.core.errors import CtcasrError


class _Inputs:
    """The files of one run. They are compared by device and inode, so links and other spellings count."""

    def __init__(self) -> None:
        self.unexamined: list[Path] = []
        self._identities: set[tuple[int, int] | None] = set()

    def __contains__(self, path: Path) -> bool:
        while self.unexamined:
            self._identities.add(_identity(self.unexamined.pop()))
        return _identity(path) in self._identities


_inputs: ContextVar[_Inputs | None] = ContextVar("inputs", default=None)


@contextmanager
def guarding_inputs() -> Iterator[None]:
    """Protect the files that are read within this block or decorated function. An outer guard is shared."""
    token = _inputs.set(_inputs.get() or _Inputs())
    try:
        yield
    finally:
        _inputs.reset(token)


def note_input(*paths: Path) -> None:
    """Report files that this run reads or will read. Call it on the thread that started the run."""
    if inputs := _inputs.get():
        inputs.unexamined += paths


def check_output(path: Path, *, overwrite: bool) -> None:
    """Refuse a file that was reported as an input and, unless `overwrite` is set, any existing file."""
    if not path.is_file():
        return
    if (inputs := _inputs.get()) and path in inputs:
        raise CtcasrError(f"{path} is one of the inputs. Give the output another name.")
    if not overwrite:
        raise CtcasrError(f"{path} already exists. Add `overwrite=True`, or write somewhere else.")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
