"""A score report as tables and coloured alignments. Transcripts are never read as markup or escape codes."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ctcasr.scoring.report import FEATURE_LABELS, KIND_LABELS, Breakdown, Report, breakdowns, signature

BAR_WIDTH = 12
PIPED_WIDTH = 120
LONGEST_EXCERPT = 120
"""The most words shown of each of the worst utterances."""
MOST_GROUPS = 50
"""The most rows shown for a column that was asked for, unless `top` is larger."""
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], "\ufffd")
_COUNTS = {"Words": "words", "Sub": "substitutions", "Del": "deletions", "Ins": "insertions"}
_RATES = {"WER": "wer", "CER": "cer", "SER": "ser"}
_COLOURS = {"S": "yellow", "D": "red", "I": "cyan", "": ""}


def show(report: Report, top: int) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    systems = report.get("systems", [report])
    if len(systems) == 1:
        _headline(console, report)
        _kinds(console, report)
    else:
        _side_by_side(console, report)
    for breakdown in breakdowns(report, max(top, MOST_GROUPS), top):
        _breakdown(console, breakdown, len(systems))
    if len(systems) == 1:
        _confusions(console, report["confusions"])
    for system in systems:
        of = f" of {system['hypothesis']}" if len(systems) > 1 else ""
        if "punctuation" in system:
            _punctuation(console, system["punctuation"], of)
        if "keywords" in system:
            _keywords(console, system["keywords"], of, top)
        if "by_utterance" in system:
            _utterances(console, system["by_utterance"], of)
        if "alignments" in system:
            _alignments(console, f"Utterances{of} with errors", system["alignments"])
        elif len(systems) == 1:
            _alignments(console, "Worst utterances", system["worst_utterances"], LONGEST_EXCERPT)
    console.print()
    for note in dict.fromkeys(note for system in systems for note in system["notes"]):
        console.print(f"Note: {note}", style="yellow", soft_wrap=True)
    console.print(signature(report), style="dim", soft_wrap=True)


def _text(text: str, style: str = "") -> Text:
    return Text(text.translate(_CONTROLS), style)


def _table(
    console: Console, headers: Sequence[str], rows: Iterable[Sequence[str | Text]], left: int = 1
) -> None:
    """The first `left` columns hold words, as does one headed Examples; the others hold numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, header in enumerate(headers):
        words = number < left or header in ("", "Examples")
        table.add_column(_text(header), justify="left" if words else "right", overflow="fold")
    for row in rows:
        table.add_row(*(_text(cell) if isinstance(cell, str) else cell for cell in row))
    if table.rows:
        console.print()
        console.print(table)


def _cells(row: Report) -> list[str]:
    return [f"{row[key]:.2%}" for key in _RATES.values()] + [f"{row[key]:,}" for key in _COUNTS.values()]


def _range(interval: Sequence[float] | None, sign: str = "") -> str:
    return "" if interval is None else f"{interval[0]:{sign}.2%} to {interval[1]:{sign}.2%}"


def _headline(console: Console, system: Report) -> None:
    interval = f" (95% interval {_range(system['wer_interval'])})" if system["wer_interval"] else ""
    rates = f"{interval}   CER {system['cer']:.2%}   SER {system['ser']:.2%}"
    console.print(Text.assemble((f"WER {system['wer']:.2%}", "bold green"), rates), soft_wrap=True)
    console.print(
        "{words:,} words in {utterances:,} utterance(s): {correct:,} correct, {substitutions:,} substituted, "
        "{deletions:,} deleted, {insertions:,} inserted".format(**system),
        soft_wrap=True,
    )


def _change(error: Report) -> str:
    return " → ".join(filter(None, (error["reference"][:60], error["hypothesis"][:60])))


def _kinds(console: Console, system: Report) -> None:
    largest = max(system["error_types"].values())
    rows = [
        (
            KIND_LABELS[kind],
            f"{count:,}",
            f"{count / system['errors']:.0%}",
            Text("━" * round(BAR_WIDTH * count / largest) if console.width >= 100 else "", "blue"),
            ", ".join(map(_change, system["examples"][kind][: 2 if console.width < PIPED_WIDTH else None])),
        )
        for kind, count in sorted(system["error_types"].items(), key=lambda item: -item[1])
        if count
    ]
    _table(console, ["Kind of error", "Errors", "Share", "", "Examples"], rows)


def _breakdown(console: Console, breakdown: Breakdown, systems: int) -> None:
    """One system's groups get all their counts. Several systems get a WER each."""
    heading = breakdown.column[:1].upper() + breakdown.column[1:]
    if len(breakdown.rows) < breakdown.size:
        heading += f" (worst of {breakdown.size:,})"
    if systems > 1:
        headers = [f"WER #{number}" for number in range(1, systems + 1)] + ["Words"]
        cells = [[*(f"{each['wer']:.2%}" for each in row), f"{row[0]['words']:,}"] for row in breakdown.rows]
    elif any(row[0].get("wer_interval") for row in breakdown.rows):
        headers = [*_RATES, *_COUNTS, "95% interval"]
        cells = [[*_cells(row[0]), _range(row[0]["wer_interval"])] for row in breakdown.rows]
    else:
        headers, cells = [*_RATES, *_COUNTS], [_cells(row[0]) for row in breakdown.rows]
    rows = [[row[0]["id"] or "(empty)", *rest] for row, rest in zip(breakdown.rows, cells, strict=True)]
    _table(console, [heading, *headers], rows)


def _punctuation(console: Console, features: Report, of: str) -> None:
    rates = ("precision", "recall", "f1")
    rows = [
        [FEATURE_LABELS[name], f"{row['in_reference']:,}", *(f"{row[rate]:.3f}" for rate in rates)]
        for name, row in features.items()
    ]
    _table(console, [f"On correct words{of}", "In the reference", "Precision", "Recall", "F1"], rows)


def _confusions(console: Console, confusions: list[Report]) -> None:
    rows = [(_change(row), KIND_LABELS[row["kind"]], f"{row['times']:,}") for row in confusions]
    _table(console, ["Commonest confusions", "Kind", "Times"], rows, left=2)


def _keywords(console: Console, keywords: Report, of: str, top: int) -> None:
    rate = f"{keywords['wer']:.2%} ({keywords['errors']:,} errors in {keywords['words']:,} words)"
    console.print()
    console.print(_text(f"Keyword WER{of}: {rate}", "bold"), soft_wrap=True)
    counts = ("occurrences", "missed", "false_alarms")
    rows = [[row["keyword"], *(f"{row[key]:,}" for key in counts)] for row in keywords["keywords"][:top]]
    _table(console, ["Keyword", "Said", "Missed", "False alarms"], rows)


def _side_by_side(console: Console, report: Report) -> None:
    systems = report["systems"]
    names = [f"#{number}" for number in range(1, len(systems) + 1)]
    for name, system in zip(names, systems, strict=True):
        console.print(_text(f"{name} {system['hypothesis']}"), soft_wrap=True)
    rows = [
        [name, *_cells(system), _range(system["wer_interval"])]
        for name, system in zip(names, systems, strict=True)
    ]
    _table(console, ["System", *_RATES, *_COUNTS, "95% interval"], rows)
    rows = [
        [
            name,
            test["verdict"],
            f"{test['difference']:+.2%}",
            _range(test["interval"], "+"),
            f"{test['p_value']:.4f}" if test["interval"] else "",
        ]
        for name, test in zip(names[1:], report["comparisons"], strict=True)
    ]
    _table(console, ["Against #1", "Verdict", "WER change", "95% interval", "p"], rows, left=2)
    rows = [
        [label, *(f"{each['error_types'][kind]:,}" for each in systems)]
        for kind, label in KIND_LABELS.items()
    ]
    _table(console, ["Kind of error", *names], rows)


def _utterances(console: Console, utterances: list[Report], of: str) -> None:
    """These rows are padded by hand, because Rich takes seconds to lay out many thousands of them."""
    rows = [[f"Utterance{of}", *_RATES, *_COUNTS], *([row["id"], *_cells(row)] for row in utterances)]
    width = max(len(row[0]) for row in rows)
    lines = (
        name.translate(_CONTROLS).ljust(width) + "".join(map("{:>9}".format, rest)) for name, *rest in rows
    )
    print("", *lines, sep="\n", file=console.file)


def _alignments(console: Console, title: str, utterances: list[Report], longest: int | None = None) -> None:
    if utterances:
        console.print()
        console.print(_text(title, "bold"))
    coloured = console.color_system is not None
    paints = {
        mark: console.get_style(colour or "none").render if coloured else str
        for mark, colour in _COLOURS.items()
    }
    for utterance in utterances:
        pairs = utterance["alignment"]
        cut = " (the start; --alignments shows all)" if longest and len(pairs) > longest else ""
        lines = [
            "{id}: {errors:,} error(s) in {words:,} words".format(**utterance).translate(_CONTROLS) + cut
        ]
        for columns in _wrap(pairs[:longest], console.width - len("  ref ")):
            for row, label in enumerate(("ref", "hyp", "   ")):
                cells = (paints[column[2].strip()](column[row]) for column in columns)
                lines.append(f"  {label} {' '.join(cells)}".rstrip())
        print(*filter(None, lines), sep="\n", file=console.file)


def _wrap(pairs: Sequence[tuple[str, str, str | None]], width: int) -> Iterator[list[tuple[str, str, str]]]:
    """Lines of columns: the reference word, the hypothesis word and S, D or I, padded to one width."""
    columns: list[tuple[str, str, str]] = []
    used = 0
    for said, heard, kind in pairs:
        mark = "" if kind is None else "S" if said and heard else "D" if said else "I"
        said, heard = said.translate(_CONTROLS), heard.translate(_CONTROLS)
        sizes = cell_len(said), cell_len(heard)
        size = max(*sizes, 1)
        if columns and used + size > width:
            yield columns
            columns, used = [], 0
        said = said + " " * (size - sizes[0]) if said else "*" * size
        heard = heard + " " * (size - sizes[1]) if heard else "*" * size
        columns.append((said, heard, mark.ljust(size)))
        used += size + 1
    yield columns
