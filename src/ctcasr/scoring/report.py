"""Scores as plain data: the object that `--json` prints, and that the tables and the page are drawn from."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, NamedTuple

from ctcasr.scoring.comparison import compare
from ctcasr.scoring.result import Score, Tally
from ctcasr.scoring.statistics import RESAMPLES, SEED, blocks_per_utterance
from ctcasr.text.writing_systems import is_unspaced

FORMAT_VERSION = 1
EXAMPLES = 3
type Report = dict[str, Any]

KIND_LABELS = {
    "phonetic_misspelling": "Phonetic misspelling",
    "out_of_vocabulary": "Name or unknown word",
    "homophone": "Homophone",
    "split_or_merged": "Split or merged words",
    "inflection": "Inflection",
    "number_format": "Number format",
    "other_substitution": "Other substitution",
    "insertion": "Insertion",
    "deletion": "Deletion",
}
FEATURE_LABELS = {
    "sentence_ends": "Sentence ends",
    "question_marks": "Question marks",
    "commas": "Commas",
    "capitals": "Capitals",
}


class Breakdown(NamedTuple):
    """The WER by speaker or by another column, ready to be drawn."""

    column: str
    size: int
    """The number of groups, of which `rows` may hold only the worst."""
    rows: list[list[Report]]
    """For each group, worst first, its counts under each system."""


def report(
    scores: Sequence[Score], top: int = 5, by_utterance: bool = False, alignments: bool = False
) -> Report:
    """The first system's report. Several add `systems`, and `comparisons` with the first."""
    systems = [_system(score, top, by_utterance, alignments) for score in scores]
    options = scores[0].options
    signature = {
        "format_version": FORMAT_VERSION,
        "normalize": options.normalization,
        "normalize_version": options.normalization_version,
        "alignment": options.alignment,
        "resamples": RESAMPLES,
        "seed": SEED,
    }
    if len(scores) == 1:
        return systems[0] | signature
    comparisons = [compare(scores[0], score) for score in scores[1:]]
    tests = [asdict(comparison) | {"verdict": comparison.verdict} for comparison in comparisons]
    return systems[0] | signature | {"systems": systems, "comparisons": tests}


def signature(report: Report) -> str:
    return (
        f"Normalisation: {report['normalize']} (version {report['normalize_version']}). "
        f"Alignment: {report['alignment']}. "
        f"Intervals: {report['resamples']} resamples, seed {report['seed']}."
    )


def breakdowns(report: Report, limit: int, speaker_limit: int) -> list[Breakdown]:
    """One for each column that was asked for, after one for the speakers unless they are among those."""
    systems = report.get("systems", [report])
    result = [
        _breakdown(column, [system["by_column"][column] for system in systems], limit)
        for column in report.get("by_column", ())
    ]
    if report["by_speaker"] and "speaker" not in (each.column.lower() for each in result):
        result.insert(0, _breakdown("speaker", [system["by_speaker"] for system in systems], speaker_limit))
    return result


def _breakdown(column: str, systems: list[list[Report]], limit: int) -> Breakdown:
    by_id = [{group["id"]: group for group in groups} for groups in systems]
    worst = sorted(systems[0], key=lambda group: -group["wer"])[:limit]
    rows = [[groups.get(group["id"], {"wer": 0}) for groups in by_id] for group in worst]
    return Breakdown(column, len(systems[0]), rows)


def _system(score: Score, top: int, by_utterance: bool, alignments: bool) -> Report:
    with ThreadPoolExecutor(1) as pool:  # RapidFuzz releases the GIL while it counts character errors.
        pool.submit(lambda: score.cer)
        error_types, interval = score.error_types, score.interval
    system = {
        "hypothesis": score.name,
        **_counts(score.total),
        "wer_interval": interval,
        "missing": list(score.missing),
        "error_types": error_types,
        "examples": {
            kind: [example._asdict() for example in score.examples(kind, EXAMPLES)] for kind in error_types
        },
        "confusions": [confusion._asdict() for confusion in score.confusions(top)],
        "worst_utterances": [_aligned(score, number) for number in score.worst(top)],
        "by_speaker": [{"id": tally.id, **_counts(tally)} for tally in score.by_speaker],
        "notes": _notes(score),
    }
    if score.columns:
        system["by_column"] = {
            column: [{"id": group.id, **_counts(group), "wer_interval": group.interval} for group in groups]
            for column, groups in score.by_column.items()
        }
    if score.punctuation:
        system["punctuation"] = {
            name: {"precision": each.precision, "recall": each.recall, "f1": each.f1, **asdict(each)}
            for name, each in score.punctuation.items()
        }
    if score.keywords is not None:
        system["keywords"] = {"wer": score.keywords.wer, **asdict(score.keywords)}
    if by_utterance:
        system["by_utterance"] = [{"id": tally.id, **_counts(tally)} for tally in score.by_utterance]
    if alignments:
        system["alignments"] = [_aligned(score, number) for number in sorted(score.worst(len(score.ids)))]
    return system


def _aligned(score: Score, number: int) -> Report:
    return {"id": score.ids[number], **_counts(score.tally(number)), "alignment": score.pairs(number)}


def _counts(tally: Tally) -> Report:
    return {
        "wer": tally.wer,
        "cer": tally.cer,
        "ser": tally.ser,
        "words": tally.counts.length,
        **vars(tally.counts),
        "errors": tally.counts.errors,
        "characters": tally.characters,
        "character_errors": tally.character_errors,
        "utterances": tally.utterances,
        "utterances_with_errors": tally.utterances_with_errors,
    }


def _notes(score: Score) -> list[str]:
    notes = []
    if score.missing:
        notes.append(f"{len(score.missing)} utterance(s) have no hypothesis. Their words count as deletions.")
    if not score.counts.length:
        notes.append("The references are empty, so each error counts as 100 %.")
    if score.keywords is not None and not score.keywords.words:
        notes.append("No keyword occurs in the references, so the keyword WER says nothing about them.")
    if score.interval is None:
        notes.append("There is too little data to give an interval.")
    elif blocks_per_utterance(score.words_by_utterance).mean() >= 2:
        notes.append(
            "With so few recordings, an interval holds for more speech of the same speakers and conditions, "
            "not for new ones."
        )
    if score.options.characters:
        notes.append("Characters are counted in place of words.")
    elif is_unspaced(score.alignment.references):
        notes.append("This script is written without spaces between words, so go by the CER.")
    elif not score.english and score.counts.errors:
        notes.append("The text is not English, so the kinds that need the English dictionary are not found.")
    return notes
