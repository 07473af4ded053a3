"""`ctcasr transcribe`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctcasr.cli import console
from ctcasr.cli import recognition as shared
from ctcasr.core.errors import CtcasrError, log

if TYPE_CHECKING:
    from ctcasr.core.types import Utterance


class _Failures:
    """Names each bad input as it is met, so that the good ones can still be finished."""

    count = 0

    def __call__(self, error: CtcasrError) -> None:
        console.error(str(error))
        self.count += 1


def transcribe(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT", help="Audio or video files, folders or corpora.")
    ],
    model: shared.Model = "blstm",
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
    hotword_weight: shared.HotwordWeight = None,
    decoder: Annotated[str, typer.Option(metavar="builtin|pyctcdecode", help="The beam search.")] = "builtin",
    nbest: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=10_000, help="Write the N best texts, for rescore.")
    ] = None,
    format_name: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="F", help="txt, kaldi, trn, ctm, srt, vtt, textgrid, json or nbest."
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
      ctcasr transcribe calls/ --channel each --format json -o results/ --resume
    """
    from ctcasr.core.outputs import refuse_to_overwrite
    from ctcasr.formats import destination
    from ctcasr.formats.corpus import corpus_files, is_corpus, read_inputs

    failures = _Failures()
    each = channel is not None and channel.lower() == "each"
    inputs = [Path("/dev/stdin") if str(path) == "-" else path for path in inputs]
    utterances = read_inputs(inputs, encoding, failures, run_commands)
    utterances = _each_channel(utterances, failures) if each else _one_channel(utterances, channel)
    several = each or len(inputs) > 1 or is_corpus(inputs[0])
    plan = destination.plan(utterances, format_name or ("nbest" if nbest else None), output, several)
    if nbest and plan.format != "nbest":
        raise CtcasrError(f"A {plan.format} file holds one text a recording. Leave out --nbest or --format.")
    if any(path.exists() for path in plan.paths):
        lists = [
            file for path in [*inputs, Path(lm or "none"), lexicon] if path for file in corpus_files(path)
        ]
        refuse_to_overwrite(plan.paths, [*lists, *(part.audio for part in utterances)])
    if resume:
        waiting = plan.unfinished(utterances)
        log.info("%d of %d recordings are already done.", len(utterances) - len(waiting), len(utterances))
        utterances = waiting
    if utterances:
        recognizer = shared.load_recognizer(context.params)
        if plan.format == "nbest":
            plan.write(recognizer.nbest_all(utterances, nbest or 10, failures), overwrite, failures)
        else:
            plan.write(recognizer.transcribe_all(utterances, failures), overwrite, failures)
    if failures.count:
        raise typer.Exit(1)


def _one_channel(utterances: list[Utterance], channel: str | None) -> list[Utterance]:
    from dataclasses import replace

    number = shared.channel_number(channel)
    return utterances if number is None else [replace(part, channel=number) for part in utterances]


def _each_channel(utterances: list[Utterance], on_error: Callable[[CtcasrError], None]) -> list[Utterance]:
    """`call` becomes `call-A` and `call-B`, unless its corpus has already chosen a channel."""
    from dataclasses import replace

    from ctcasr.audio.read import probe
    from ctcasr.formats.writers import channel_name

    result = []
    for part in utterances:
        try:
            if part.audio.is_fifo():
                raise CtcasrError(f"{part.audio} is a pipe. Save it to a file to use --channel each.")
            numbers = range(probe(part.audio)[0] if part.channel is None else 0)
            result += [replace(part, id=f"{part.id}-{channel_name(n)}", channel=n) for n in numbers] or [part]
        except CtcasrError as error:
            on_error(error)
    return result
