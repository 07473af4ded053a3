"""Reading text, writing files whole or not at all, and the places where the package keeps things."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ctcasr.core.errors import CtcasrError
from ctcasr.core.outputs import check_output, note_input

_SCRATCH_PREFIX = ".ctcasr-partial-"
_ABANDONED_AFTER = 24 * 3600
"""A scratch file that has not changed for this many seconds belongs to no living run."""


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """The text of a file, with every kind of line end as `\\n` and no byte-order mark."""
    note_input(path)
    with naming_faults(path, encoding):
        return path.read_text(encoding=encoding).removeprefix("\ufeff")


@contextmanager
def naming_faults(path: Path, encoding: str) -> Iterator[None]:
    """Turn a failure to read or decode `path` into an error that names it."""
    try:
        yield
    except UnicodeError:
        raise CtcasrError(
            f"{path} is not {encoding} text. Save it as UTF-8, or name its encoding with `encoding`."
        ) from None
    except LookupError:
        raise CtcasrError(f"Unknown `encoding` {encoding!r}. Use a name such as cp1252 or utf-16.") from None
    except OSError as error:
        raise CtcasrError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None


@contextmanager
def replacing(path: Path, *, update: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place and the permissions of `path` only if the block succeeds.

    A file that this run has read is refused. Set `update` for a file of our own that is meant to be read
    and written again, such as a checkpoint.
    """
    if not update:
        check_output(path, overwrite=True)
    try:
        if _is_stream(path):
            with TemporaryDirectory() as folder:
                yield (scratch := Path(folder, path.name))
                with scratch.open("rb") as written, path.open("ab") as stream:
                    shutil.copyfileobj(written, stream)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_scratch(target.parent)
        scratch = target.with_name(f"{_SCRATCH_PREFIX}{uuid.uuid4().hex[:8]}{target.suffix[:16]}")
        try:
            if target.is_file():  # A private file must stay private while its new text is written.
                scratch.touch(0o600)
            yield scratch
            if target.is_file():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise CtcasrError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from None


def _is_stream(path: Path) -> bool:
    """Whether the path is a device, a pipe or an open descriptor, which must be appended to."""
    is_descriptor = re.fullmatch(r"/dev/(std(out|err)|fd/\d+)|/proc/\w+/fd/\d+", path.absolute().as_posix())
    return bool(is_descriptor) or (path.exists() and not path.is_file() and not path.is_dir())


@cache
def _remove_abandoned_scratch(folder: Path) -> None:
    """Delete the scratch files that killed runs left in a folder. A process looks at each folder once."""
    for scratch in folder.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > _ABANDONED_AFTER:
                scratch.unlink()


def write_text(path: Path, text: str, *, update: bool = False) -> None:
    """Write UTF-8 text through `replacing`."""
    with replacing(path, update=update) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def cache_dir() -> Path:
    """Where converted models and parsed LMs are kept. Everything in it can be made again."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CTCASR_CACHE") or user_cache_path("ctcasr"))


def bundled(relative: str) -> Path:
    """A path below `models/` or `lm/`: inside an installed package, or at the top of a checkout."""
    package = Path(__file__).parents[1]
    root = package / "bundled"
    return (root if root.is_dir() else package.parents[1]) / relative
