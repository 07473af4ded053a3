"""Messages and progress bars, all on standard error."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from ctcasr.core import progress
from ctcasr.core.errors import log

if TYPE_CHECKING:
    from rich.progress import Progress


_PARAMETER = re.compile(r"""`([a-z_]+)(?:=["']?([^`"']*)["']?)?`""")
_FLAGS = {"hotwords": "--hotword"}
"""The parameters whose option is not simply their name with hyphens."""


def with_flags(message: str) -> str:
    """Reword the Python parameters that a message names as command-line options."""

    def flag(match: re.Match[str]) -> str:
        name, value = match.groups()
        option = _FLAGS.get(name, "--" + name.replace("_", "-"))
        if value == "False":
            return f"--no-{option[2:]}"
        return option if value in (None, "True") else f"{option} {'none' if value == 'None' else value}"

    return _PARAMETER.sub(flag, message)


def error(message: str) -> None:
    print(f"error: {with_flags(message)}", file=sys.stderr)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + with_flags(record.getMessage()), file=sys.stderr, flush=True)


@cache
def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[progress.Advance]:
    bars = _bars()
    bars.start()
    task = bars.add_task(description, total=total)
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def install() -> None:
    """Show the library's messages, and its progress on a terminal. Results are UTF-8 in every locale."""
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    if sys.stderr.isatty():
        progress.set_display(_bar)
