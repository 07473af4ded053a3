"""`ctcasr evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ctcasr.cli import recognition as shared
from ctcasr.core.errors import CtcasrError

if TYPE_CHECKING:
    from ctcasr.api.evaluate import Evaluation, Row

_KINDS = {
    "phonetic_misspelling": "Misspelt",
    "out_of_vocabulary": "Unknown",
    "homophone": "Homoph.",
    "insertion": "Ins",
    "deletion": "Del",
}


def evaluate(
    corpus: Annotated[Path, Argument(metavar="CORPUS", help="Recordings with transcripts.")],
    model: shared.Model = "blstm",
    lm: Annotated[
        str | None, Option(metavar="FILE", help="An ARPA model. Default: the bundled trigram.")
    ] = None,
    tune: Annotated[
        Path | None, Option(metavar="CORPUS", help="Choose the weights here, and save them for transcribe.")
    ] = None,
    nbest: Annotated[
        Path | None, Option(metavar="LISTS", help="Another system's N-best lists, to combine with.")
    ] = None,
    beam: shared.Beam = None,
    lm_weight: shared.LmWeight = None,
    word_bonus: shared.WordBonus = None,
    normalize: Annotated[str, Option(metavar="NAME", help="As for `ctcasr score`.")] = "basic",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead of the table.")] = False,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw the first recording's label probabilities: PNG, SVG or PDF."),
    ] = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = "utf-8",
    run_commands: shared.RunCommands = False,
) -> None:
    """Measure a model with no LM, a lexicon, and each order of an LM: the table of Graves and Jaitly.

    The network runs once. A recording without a transcript can still be drawn with --plot.

    \b
    Examples:
      ctcasr evaluate test/ --tune dev/
      ctcasr evaluate test/ --model wav2vec2 --nbest exp/decode_test
      ctcasr evaluate clip.wav --plot labels.png
    """
    from ctcasr.api.evaluate import evaluate

    if lm and lm.lower() == "none":
        raise CtcasrError("The table compares searches with and without an LM. Name one, or leave out --lm.")
    options: dict[str, Any] = {"beam": beam, "lm_weight": lm_weight, "word_bonus": word_bonus}
    result = evaluate(
        corpus,
        model=model,
        lm=lm,
        tune=tune,
        save=True,
        nbest=nbest,
        normalize=normalize,
        plot=plot,
        device=device,
        threads=threads,
        encoding=encoding,
        run_commands=run_commands,
        **{name: value for name, value in options.items() if value is not None},
    )
    if not result.rows:
        return
    if as_json:
        rows = {name: _fields(row) for name, row in result.rows.items()}
        about = {"model": model, "normalize": normalize, "utterances": result.utterances}
        print(json.dumps(about | {"seconds": result.seconds, "rows": rows}), flush=True)
    else:
        _show(result, model, normalize)


def _fields(row: Row) -> dict[str, Any]:
    score = row.score
    rates = {"wer": score.wer, "cer": score.cer, "speed": row.speed, "words": score.counts.length}
    return rates | vars(score.counts) | {"error_types": score.error_types, "weights": row.weights}


def _show(result: Evaluation, model: str, normalize: str) -> None:
    lines = [["Decoding", "WER %", "CER %", "Speed", *_KINDS.values(), "Other"]]
    for name, row in result.rows.items():
        kinds = [row.score.error_types[kind] for kind in _KINDS]
        rates = [f"{100 * rate:.2f}" for rate in (row.score.wer, row.score.cer)]
        speed = "-" if row.speed is None else f"{row.speed:.{row.speed < 10:d}f}x"
        lines.append([name, *rates, speed, *map(str, [*kinds, row.score.counts.errors - sum(kinds)])])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        print(name.ljust(first), *(cell.rjust(width + 1) for cell, width in zip(cells, widths, strict=True)))
    words = result.rows["no LM"].score.counts.length
    size = f"{result.utterances} utterances, {words} words, {result.seconds / 60:.1f} min"
    print(f"\n{model}: {size}; --normalize {normalize}")
    for name, row in result.rows.items():
        if row.weights:
            print(f"{name}:", ", ".join(f"{key}={value:g}" for key, value in row.weights.items()), flush=True)
