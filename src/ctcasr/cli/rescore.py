"""`ctcasr rescore`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ctcasr.cli import recognition as shared
from ctcasr.core.errors import log

if TYPE_CHECKING:
    from ctcasr.rescoring.result import Rescored


def rescore(
    nbest: Annotated[Path, Argument(metavar="NBEST", help="A file or folder of N-best lists.")],
    audio: Annotated[
        str,
        Option(
            metavar="CORPUS",
            show_default=False,
            help="The recordings, or 'none'. Default: those that the lists name.",
        ),
    ] = "auto",
    model: shared.Model = "blstm",
    lm: shared.Lm = None,
    neural_lm: Annotated[
        str | None, Option(metavar="NAME", help="Also score with a causal LM: a hub id or a folder.")
    ] = None,
    add_own: Annotated[
        bool, Option("--add-own", help="Add the model's own hypotheses, whole and spliced into the list's.")
    ] = False,
    weights: Annotated[
        str | None,
        Option(
            metavar="NAME=W,...", help="Of external, external_lm, ctc, lm, letters, neural, words, edits."
        ),
    ] = None,
    ref: Annotated[
        Path | None,
        Option("--ref", metavar="REF", help="References: tune the weights, save them, and report WER."),
    ] = None,
    no_tune: Annotated[bool, Option("--no-tune", help="With --ref: only report.")] = False,
    normalize: Annotated[str, Option(metavar="NAME", help="With --ref: as for `ctcasr score`.")] = "basic",
    subset: Annotated[
        bool, Option("--subset", help="Leave out lists that have no audio or reference.")
    ] = False,
    format: Annotated[
        str | None,
        Option(metavar="F", help="ctcasr, espnet, kaldi, nemo, pocketsphinx or table. Default: by content."),
    ] = None,
    list_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Lines in each list of a NeMo file.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print each list with all its scores, one a line.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the result here.")
    ] = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = "utf-8",
    run_commands: shared.RunCommands = False,
) -> None:
    """Re-rank N-best lists from ctcasr, ESPnet, Kaldi, NeMo or PocketSphinx, and print `id text` lines.

    Each entry's total is a weighted sum of its external score, its CTC probability under the model, its
    language-model scores and its number of words.

    \b
    Examples:
      ctcasr rescore nbest.txt
      ctcasr rescore exp/decode_dev --audio data/dev --ref data/dev/text
      ctcasr rescore exp/decode_test --audio data/test --add-own -o test.txt
    """
    from ctcasr.api.rescore import rescore

    result = rescore(
        nbest,
        None if audio.lower() == "none" else audio,
        model=model,
        lm=None if (lm or "").lower() == "none" else lm or "auto",
        neural_lm=neural_lm,
        add_own=add_own,
        weights=weights,
        ref=ref,
        tune=not no_tune,
        save=True,
        normalize=normalize,
        subset=subset,
        format=format,
        list_size=list_size,
        output=output,
        as_json=as_json,
        device=device,
        threads=threads,
        encoding=encoding,
        run_commands=run_commands,
    )
    if not output:
        sys.stdout.write(result.format(as_json))
        sys.stdout.flush()
    _report(result)


def _report(result: Rescored) -> None:
    if not (report := result.report):
        return
    rows = {"first-best": report.first_best, "rescored": report.rescored, "oracle": report.oracle}
    log.info("WER on %d utterances, %d words:", report.utterances, report.words)
    for name, rate in rows.items():
        log.info("  %-10s %6.2f%%", name, 100 * rate)
    if report.folds:
        log.info(
            "Each of %d parts was rescored with weights tuned on the others. Default weights: %.2f%%.",
            *(report.folds, 100 * report.untuned),
        )
    log.info("Weights: %s", ",".join(f"{name}={weight:g}" for name, weight in result.weights.items()))
