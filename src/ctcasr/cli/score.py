"""`ctcasr score`."""

import gc
import math
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ctcasr.core.errors import CtcasrError, log


def score(
    reference: Annotated[Path, Argument(metavar="REF", help="What was said: a file or a corpus.")],
    hypotheses: Annotated[list[Path], Argument(metavar="HYP...", help="What each system wrote.")],
    normalize: Annotated[
        str | None,
        Option(
            help="none, basic (case, Unicode form, punctuation; the default), english (adds numbers, "
            "abbreviations, spellings) or whisper."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page with charts and alignments.")
    ] = None,
    alignments: Annotated[
        bool, Option("--alignments", "-a", help="Show each utterance with errors.")
    ] = False,
    utterances: Annotated[bool, Option("--utterances", "-u", help="List each utterance's rates.")] = False,
    top: Annotated[int, Option(min=0, help="Rows of speakers, confusions and worst utterances.")] = 5,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Rates for each value of this column of the reference. Repeatable."),
    ] = None,
    keywords: Annotated[
        Path | None, Option(metavar="FILE", help="Words or phrases, one a line, for a WER of their own.")
    ] = None,
    lexicon: Annotated[
        Path | None, Option(metavar="FILE", help="The recogniser's vocabulary, as a word list.")
    ] = None,
    lm: Annotated[Path | None, Option(metavar="FILE", help="The same, from its language model.")] = None,
    fail_above: Annotated[
        str | None, Option(metavar="WER", help="Exit with 1 above this WER: 0.12 or 12%.")
    ] = None,
    join: Annotated[bool, Option("--join", help="Score each file as one text.")] = False,
    format: Annotated[
        str | None,
        Option(help="kaldi, plain, trn, stm, ctm, json, csv, srt, vtt or textgrid; or two, as REF,HYP."),
    ] = None,
    encoding: Annotated[str, Option(help="The encoding of every text file.")] = "utf-8",
    sclite: Annotated[
        bool, Option("--sclite", help="Count as NIST's sclite does. Its flags follow.")
    ] = False,
    optional_words: Annotated[
        bool, Option("--optional-words", "-D", help="A (word) may be left out.")
    ] = False,
    fragments: Annotated[bool, Option("--fragments", "-F", help="th- matches the, and -ing sing.")] = False,
    case_sensitive: Annotated[bool, Option("--case-sensitive", "-s", help="Keep letter case.")] = False,
    characters: Annotated[
        bool, Option("--characters", "-c", help="Align characters, without spaces.")
    ] = False,
    keep_ascii_words: Annotated[bool, Option("--keep-ascii-words", help="With -c: NOASCII.")] = False,
    drop_hyphens: Annotated[bool, Option("--drop-hyphens", help="With -c: DH.")] = False,
    overlap_only: Annotated[
        bool, Option("--overlap-only", help="Only where stm and ctm overlap: -m ref hyp.")
    ] = False,
) -> None:
    """Word and character error rates, kinds of error, and whether one system beats another.

    Formats are recognised by content: `id text` lines, plain lines, trn, stm with ctm, JSON Lines, CSV, TSV,
    SRT, VTT, TextGrid or a corpus folder.

    \b
    Examples:
      ctcasr score ref.txt hyp.txt
      ctcasr score corpus/ old.txt new.txt --html report.html
      ctcasr score clips.csv hyp.txt --by accent --normalize english
      ctcasr score ref.stm hyp.ctm --sclite -D --fail-above 15%
    """
    # Scoring makes no reference cycles, and searching for them would take a tenth of its time.
    gc.disable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Idle BLAS threads would spin while NumPy loads.
    from ctcasr.api.score import score_report

    limit = None if fail_above is None else _rate(fail_above)
    summary = score_report(
        reference,
        *hypotheses,
        html=html,
        top=top,
        utterances=utterances,
        alignments=alignments,
        normalize=normalize,
        by=by or (),
        keywords=keywords,
        lexicon=lexicon,
        lm=lm,
        join=join,
        format=format,
        encoding=encoding,
        sclite=sclite,
        optional_words=optional_words,
        fragments=fragments,
        case_sensitive=case_sensitive,
        characters=characters,
        keep_ascii_words=keep_ascii_words,
        drop_hyphens=drop_hyphens,
        overlap_only=overlap_only,
    )
    if as_json:
        import json

        print(json.dumps(summary, ensure_ascii=False))
    else:
        from ctcasr.cli.score_tables import show

        show(summary, top)
    gc.freeze()  # Otherwise the interpreter searches for cycles as it exits.
    if limit is not None:
        name, wer = max(
            ((each["hypothesis"], each["wer"]) for each in summary.get("systems", [summary])),
            key=lambda system: system[1],
        )
        if wer > limit:
            raise CtcasrError(f"{name} has a WER of {wer:.2%}, above the limit of {limit:.2%}.")
        log.info("The WER is within the limit of %.2f%%.", 100 * limit)


def _rate(text: str) -> float:
    """`0.12`, `12%` and `12` all give the same limit, since nobody means a WER of 1200 %."""
    try:
        number = float(text.replace(",", ".").strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise CtcasrError(f"--fail-above {text!r} is not a rate. Write it as 0.12 or 12%.")
    if number == 1 and "%" not in text:
        raise CtcasrError(f"--fail-above {text} could mean two things. Write 1% or 100%.")
    return round(number / 100, 12) if "%" in text or number > 1 else number
