"""`ctcasr transcribe`."""

from pathlib import Path
from typing import Annotated

import typer

from ctcasr.cli import console, recognition as shared
from ctcasr.core.errors import CtcasrError


def transcribe(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="Audio or video files, folders or corpora.")
    ],
    model: shared.ModelByLanguage = None,
    language: shared.Language = None,
    plain: shared.Plain = False,
    lm: shared.Lm = None,
    lexicon: shared.Lexicon = None,
    greedy: shared.Greedy = False,
    beam: shared.Beam = None,
    lm_weight: shared.LmWeight = None,
    word_bonus: shared.WordBonus = None,
    ctc_weight: shared.CtcWeight = None,
    length_norm: Annotated[bool, typer.Option("--length-norm", help="Rank by score per label.")] = False,
    look_ahead: Annotated[
        str | None,
        typer.Option(metavar="HOW", help="How the LM scores unfinished words: context, exact or unigram."),
    ] = None,
    hotwords: shared.Hotwords = None,
    hotword_files: shared.HotwordFiles = None,
    hotword_weight: shared.HotwordWeight = None,
    decoder: Annotated[str, typer.Option(metavar="builtin|pyctcdecode", help="The beam search.")] = "builtin",
    nbest: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10_000, help="Write the N best texts, for rescore.")
    ] = None,
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="F", help="txt, kaldi, trn, ctm, stm, srt, vtt, textgrid, json or nbest."
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or FOLDER/ for one file a recording."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip what the output folder already has.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files in the output folder that differ.")
    ] = False,
    channel: Annotated[
        str | None, typer.Option(metavar="C", help="left, right, a number from 0, or each. Default: mixed.")
    ] = None,
    speakers: Annotated[
        str | None, typer.Option(metavar="A,B", help="Name the speaker of each channel, for one transcript.")
    ] = None,
    share: Annotated[
        bool, typer.Option(help="Under torchrun or Slurm, divide a folder's work among the processes.")
    ] = True,
    device: shared.Device = None,
    run_commands: shared.RunCommands = False,
    threads: shared.Threads = None,
    encoding: shared.Encoding = "utf-8",
) -> None:
    """Turn recordings of any length into text or subtitles.

    One file prints its text; several print `id text` lines. Search options that you leave out take the
    values that measured best for the model.

    \b
    Examples:
      ctcasr transcribe talk.mp3
      ctcasr transcribe film.mp4 -o film.srt
      ctcasr transcribe calls/ --speakers Agent,Caller --format json -o results/ --resume
    """
    from ctcasr.api.transcribe import transcribe_files
    from ctcasr.core.outputs import guarding_inputs

    failures: list[CtcasrError] = []

    def report(error: CtcasrError) -> None:
        console.error(str(error))
        failures.append(error)

    with guarding_inputs():
        transcribe_files(
            inputs,
            output,
            format=format_name,
            nbest=nbest,
            channel="each" if channel and channel.lower() == "each" else shared.channel_number(channel),
            speakers=speakers,
            resume=resume,
            overwrite=overwrite,
            share=share,
            run_commands=run_commands,
            on_error=report,
            **shared.recognizer_options(context.params),
        )
    if failures:
        raise typer.Exit(1)
