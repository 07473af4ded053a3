"""The `ctcasr` command. Command modules import the library inside their bodies, so `--help` stays fast."""

import sys
from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ctcasr.cli import align, console, download, evaluate, lm, rescore, score, serve, stream, train, transcribe
from ctcasr.core.errors import CtcasrError

_NAMES_A_FILE = {"FILE", "CORPUS", "LISTS", "MODEL", "PATH", "REF", "TEXT"}


class _Command(TyperCommand):
    """Refuses a second file for an option that takes one, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            is_file = option.metavar in _NAMES_A_FILE or option.type.name == "path"
            if times > 1 and is_file and not option.multiple:
                ctx.fail(f"{option.opts[0]} is given {times} times, but it takes one file.")
        return super().parse_args(ctx, args)


app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command()(transcribe.transcribe)
app.command()(align.align)
app.command()(stream.stream)
app.command()(serve.serve)
app.command()(score.score)
app.command()(rescore.rescore)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.command()(download.download)
for _command in (*app.registered_commands, *lm.app.registered_commands):
    _command.cls = _Command
app.add_typer(lm.app, name="lm")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ctcasr {version('ctcasr')}")
        raise typer.Exit


@app.callback()
def _start(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Transcribe speech, and train, decode, rescore and score CTC recognisers."""
    console.install()


def main() -> None:
    try:
        app(prog_name="ctcasr")
    except (CtcasrError, OSError) as error:
        console.error(str(error))
        sys.exit(1)
