"""The `ctcasr` command. Command modules import the library inside their bodies, so `--help` stays fast."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ctcasr.cli import console
from ctcasr.core.errors import CtcasrError

COMMANDS = (
    "transcribe",
    "align",
    "stream",
    "serve",
    "score",
    "rescore",
    "evaluate",
    "train",
    "download",
    "lm",
)
"""Each is a module of this package, with a function of the same name or else a group of commands, `app`."""
_NAMES_AN_INPUT = {"C", "CORPUS", "DIR", "FILE", "FOLDER", "LISTS", "MODEL", "PATH", "REF"}
"""The placeholders of options that name a file or a channel."""


class _Command(TyperCommand):
    """Refuses a second file or channel for an option that takes one. The parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and option.metavar in _NAMES_AN_INPUT and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {times} times, but it takes one value.")
        return super().parse_args(ctx, args)


def make_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_start)
    for name in commands:
        module = import_module(f"ctcasr.cli.{name}")
        if group := getattr(module, "app", None):
            for command in group.registered_commands:
                command.cls = _Command
            app.add_typer(group, name=name)
        else:
            app.command(cls=_Command)(getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ctcasr {version('ctcasr')}")
        raise typer.Exit


def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Transcribe speech, and train, decode, rescore and score CTC recognisers."""
    console.install()


def main() -> None:
    # Building every command's options takes some tens of milliseconds, so only the named one is built.
    named = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        make_app(named or COMMANDS)(prog_name="ctcasr")
    except (CtcasrError, OSError) as error:
        console.error(str(error))
        _drop_unwritable_output()
        sys.exit(1)


def _drop_unwritable_output() -> None:
    """After a full disk, Python would try the buffered text again as it exits, and report a second error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
