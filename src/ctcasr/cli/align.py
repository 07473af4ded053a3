"""`ctcasr align`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctcasr.cli import recognition as shared
from ctcasr.core.errors import CtcasrError, log

if TYPE_CHECKING:
    from ctcasr.core.types import Alignment

_MISMATCHES_SHOWN = 20


def align(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", help="An audio or video file of any length.")],
    text: Annotated[Path, typer.Argument(metavar="TEXT", help="A plain text file of what is said.")],
    model: shared.Model = "blstm",
    format_name: Annotated[
        str | None,
        typer.Option("--format", metavar="F", help="json (the default), ctm, srt, vtt or textgrid."),
    ] = None,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="PATH", help="Write here.")] = None,
    corpus: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also cut the recording into clips to train on.")
    ] = None,
    channel: shared.Channel = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = "utf-8",
) -> None:
    """Find when each word of a known transcript is spoken.

    Words keep their spelling and punctuation. Stretches where the text and the audio differ are reported.

    \b
    Examples:
      ctcasr align talk.mp3 talk.txt -o talk.srt
      ctcasr align chapter.mp3 chapter.txt --corpus data/ -o chapter.json
    """
    from ctcasr.api.align import align, write_clips
    from ctcasr.core.files import read_text
    from ctcasr.core.outputs import refuse_to_overwrite
    from ctcasr.core.types import Utterance
    from ctcasr.formats import destination
    from ctcasr.formats.corpus_folder import file_id

    utterance = Utterance(file_id(audio), audio, channel=shared.channel_number(channel))
    plan = destination.plan([utterance], format_name, output, several=False, default="json")
    if plan.format == "nbest":
        raise CtcasrError("An alignment is not an N-best list. Use json, ctm, srt, vtt or textgrid.")
    refuse_to_overwrite([*plan.paths, *([corpus / "text"] if corpus else [])], [audio, text])
    alignment = align(utterance, read_text(text, encoding), model, threads=threads)
    plan.write([alignment])
    _report(alignment)
    if corpus:
        clips = write_clips(audio, alignment, corpus)
        seconds = sum(clip.end - clip.start for clip in clips)
        log.info("Added %d clips to %s: %.0f s of %.0f s.", len(clips), corpus, seconds, alignment.duration)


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
        log.warning("%d stretches do not match in all; --format json lists them.", len(alignment.mismatches))
