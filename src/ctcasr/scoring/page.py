"""A score report as one self-contained web page. Transcripts reach it only as escaped text or as JSON."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ctcasr.scoring.kinds import KINDS
from ctcasr.scoring.report import FEATURE_LABELS, KIND_LABELS, breakdowns, report, signature
from ctcasr.scoring.result import Score

CONFUSIONS = 30
LONGEST_LIST = 500
BAND_EDGES = (0, 0.05, 0.1, 0.2, 0.3, 0.5, 1)
BANDS = ("0", "≤ 5", "≤ 10", "≤ 20", "≤ 30", "≤ 50", "≤ 100", "more")


def render_page(reference: str, scores: Sequence[Score]) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": "{:.2%}".format, "change": "{:+.2%}".format, "number": "{:,}".format}
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    summary = report(scores, CONFUSIONS)
    shown = breakdowns(summary, LONGEST_LIST, LONGEST_LIST)
    columns = [breakdown.column for breakdown in shown]
    page = templates.get_template("page.html").render(
        reference=reference,
        systems=summary.get("systems", [summary]),
        comparisons=summary.get("comparisons", []),
        signature=signature(summary),
        labels=KIND_LABELS,
        features=FEATURE_LABELS,
        breakdowns=shown,
        longest_list=LONGEST_LIST,
        bands=BANDS,
        histograms=list(map(_histogram, scores)),
        data={
            "kinds": [KIND_LABELS[kind] for kind in KINDS],
            "systems": [_alignments(score, columns) for score in scores],
        },
    )
    return page.encode(errors="replace").decode()  # A file's name can hold bytes that are not UTF-8.


def _histogram(score: Score) -> list[int]:
    """The number of utterances in each band of WER."""
    rates = score.errors_by_utterance / np.maximum(score.words_by_utterance, 1)
    return np.bincount(np.searchsorted(BAND_EDGES, rates), minlength=len(BANDS)).tolist()


def _alignments(score: Score, columns: list[str]) -> dict[str, Any]:
    """The texts and their errors, from which the page's script lays out the alignments that it shows."""
    edits = score.edits
    marks = np.select([edits.said == 0, edits.heard == 0], ["I", "D"], "S")
    return {
        "ids": list(score.ids),
        "groups": [list(score.columns.get(column) or score.speakers or ()) for column in columns],
        "references": score.alignment.references,
        "hypotheses": score.alignment.hypotheses,
        "words": score.words_by_utterance.tolist(),
        "errors": score.errors_by_utterance.tolist(),
        "positions": edits.positions.tolist(),
        "marks": "".join(marks.tolist()),
        "kinds": "".join(map(str, score.kinds.tolist())),
    }
