"""`ctcasr align`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctcasr.cli import recognition as shared
from ctcasr.core.errors import log

if TYPE_CHECKING:
    from ctcasr.core.types import Alignment

_MISMATCHES_SHOWN = 20


def align(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", help="An audio or video file of any length.")],
    text: Annotated[Path, typer.Argument(metavar="TEXT", help="What is said, as plain text, SRT or WebVTT.")],
    model: shared.ModelByLanguage = None,
    language: shared.Language = None,
    format_name: Annotated[
        str | None,
        typer.Option("--format", metavar="F", help="json (the default), ctm, stm, srt, vtt or textgrid."),
    ] = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", show_default=False, help="A file, or FOLDER/.")
    ] = "-",
    corpus: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also cut the recording into clips to train on.")
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option("--overwrite", help="Replace this recording's files in an output folder or a corpus."),
    ] = False,
    channel: shared.Channel = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = "utf-8",
) -> None:
    """Find when each word of a known transcript is spoken.

    Words keep their spelling and punctuation. Stretches where the text and the audio differ are reported.

    \b
    Examples:
      ctcasr align talk.mp3 talk.txt -o talk.srt
      ctcasr align film.mkv late.srt -o film.srt
      ctcasr align chapter.mp3 chapter.txt --corpus data/ -o chapter.json
    """
    from ctcasr.api.align import align_file

    alignment = align_file(
        audio,
        text,
        model,
        language=language,
        device=device,
        output=output,
        format=format_name,
        corpus=corpus,
        overwrite=overwrite,
        channel=shared.channel_number(channel),
        encoding=encoding,
        threads=threads,
    )
    _report(alignment)


def _report(alignment: Alignment) -> None:
    from textwrap import shorten

    from ctcasr.formats.writers import timestamp

    def quoted(text: str) -> str:
        return f'"{shorten(text, 60, placeholder=" ...")}"' if text else "nothing"

    for wrong in alignment.mismatches[:_MISMATCHES_SHOWN]:
        times = timestamp(wrong.start), timestamp(wrong.end)
        log.warning(
            "%s to %s: the text has %s, but %s is heard.", *times, quoted(wrong.text), quoted(wrong.heard)
        )
    if len(alignment.mismatches) > _MISMATCHES_SHOWN:
        log.warning("In all, %d stretches do not match; --format json lists them.", len(alignment.mismatches))
