"""`ctcasr score`."""

import gc
import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ctcasr.core.errors import CtcasrError, log


def score(
    context: Context,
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
        Option(
            help="kaldi, plain, trn, stm, ctm, json, csv, srt or vtt, for every file; or REF,HYP formats."
        ),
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
    SRT, VTT or a corpus folder.

    \b
    Examples:
      ctcasr score ref.txt hyp.txt
      ctcasr score corpus/ old.txt new.txt --html report.html
      ctcasr score ref.stm hyp.ctm --sclite -D --fail-above 15%
    """
    gc.disable()  # nothing here makes cycles, and looking for them takes a tenth of the time
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin as it starts
    from ctcasr.api.score import score_each
    from ctcasr.core.outputs import refuse_to_overwrite
    from ctcasr.formats.transcripts.read import read_transcripts, transcript_files
    from ctcasr.scoring.options import ScoreOptions
    from ctcasr.scoring.report import report

    limit = None if fail_above is None else _rate(fail_above)
    if html:
        inputs = [path for path in (reference, *hypotheses, keywords, lexicon, lm) if path]
        refuse_to_overwrite([html], (file for path in inputs for file in transcript_files(path)))
    formats = (format or "").lower().split(",")
    said = read_transcripts(reference, encoding, "reference", formats[0] or None)
    settings = ScoreOptions(**{field.name: context.params[field.name] for field in fields(ScoreOptions)})
    systems = (read_transcripts(path, encoding, "hypothesis", formats[-1] or None) for path in hypotheses)
    scores = list(score_each(said, systems, settings, lexicon, lm, keywords, join, encoding))
    if html:
        from ctcasr.core.files import write_text
        from ctcasr.scoring.page import render_page

        write_text(html, render_page(str(reference), scores))
    summary = report(scores, top, utterances, alignments)
    if as_json:
        import json

        print(json.dumps(summary, ensure_ascii=False))
    else:
        from ctcasr.cli.score_tables import show

        show(summary, top)
    gc.freeze()  # or the interpreter looks for them as it exits
    if limit is not None:
        worst = max(scores, key=lambda each: each.wer)
        if worst.wer > limit:
            raise CtcasrError(f"{worst.name} has a WER of {worst.wer:.2%}, above the limit of {limit:.2%}.")
        log.info("The WER is within the limit of %.2f%%.", 100 * limit)


def _rate(text: str) -> float:
    """`0.12`, `12%` and `12` are one limit: nobody means a WER of 1200 %."""
    try:
        number = float(text.replace(",", ".").strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise CtcasrError(f"--fail-above {text!r} is not a rate. Write it as 0.12 or 12%.")
    if number == 1 and "%" not in text:
        raise CtcasrError(f"--fail-above {text} could mean two things. Write 1% or 100%.")
    return round(number / 100, 12) if "%" in text or number > 1 else number
