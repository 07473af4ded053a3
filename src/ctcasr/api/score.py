"""Score hypotheses against references."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TypedDict, Unpack

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import write_text
from ctcasr.core.outputs import guarding_inputs
from ctcasr.formats.pairing import pair
from ctcasr.formats.transcript_reader import read_transcripts
from ctcasr.formats.transcript_records import Role
from ctcasr.formats.transcripts import Transcripts
from ctcasr.scoring.keywords import Keywords
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.report import Report, report
from ctcasr.scoring.result import Score, align_texts
from ctcasr.text.normalize import normalize_basic_batch

type Texts = str | Iterable[str] | Mapping[str, str] | PathLike[str] | Transcripts
"""One text, a list of texts, a dict of texts by id, or the `Path` of a file or a corpus."""
type Words = str | PathLike[str] | Iterable[str]
"""The path of a word list, or the words themselves."""


class ScoreArguments(TypedDict, total=False):
    """The options of `score` and `score_report`."""

    normalize: str | None
    """`none`, `basic`, `english` or `whisper`. The default is `basic`, and with `sclite` it is `none`."""
    by: str | Iterable[str]
    """Columns of the reference, such as `accent`. Each of their values gets its own rates."""
    keywords: Words | None
    lexicon: Words | None
    """The recogniser's vocabulary, for the kinds of error."""
    lm: str | PathLike[str] | None
    """The recogniser's language model, which gives its vocabulary if there is no `lexicon`."""
    join: bool
    """Score each side as one text."""
    format: str | None
    """The format of every file, or two with a comma between: the reference's and the hypotheses'."""
    encoding: str
    sclite: bool
    """Count as NIST's sclite does. The remaining options are its flags."""
    optional_words: bool
    fragments: bool
    case_sensitive: bool
    characters: bool
    keep_ascii_words: bool
    drop_hyphens: bool
    overlap_only: bool


_COUNTING = {field.name for field in fields(ScoreOptions)}
"""The options that can change a count."""


def score(references: Texts, hypotheses: Texts, **options: Unpack[ScoreArguments]) -> Score:
    """Error rates, alignments and kinds of error.

    Each side is one text, a list of texts, a dict of texts by id, or the `Path` of a file or a corpus.
    A `str` is always a text.
    """
    return _score_systems(references, [hypotheses], options)[1][0]


@guarding_inputs()
def score_report(
    references: Texts,
    *systems: Texts,
    html: str | PathLike[str] | None = None,
    top: int = 5,
    utterances: bool = False,
    alignments: bool = False,
    **options: Unpack[ScoreArguments],
) -> Report:
    """The object that `ctcasr score --json` prints. Each further system is tested against the first.

    `html` names a web page to write as well. `top` limits the lists of confusions and worst utterances.
    `utterances` adds each utterance's rates, and `alignments` each alignment that has errors.
    """
    if not systems:
        raise CtcasrError("There is nothing to score. Give at least one system's hypotheses.")
    if top < 0:
        raise CtcasrError(f"`top` must be at least 0, not {top}.")
    source, scores = _score_systems(references, systems, options)
    if html is not None:
        from ctcasr.scoring.page import render_page

        write_text(Path(html), render_page(source, scores))
    return report(scores, top, utterances, alignments)


def _score_systems(
    references: Texts, systems: Sequence[Texts], arguments: ScoreArguments
) -> tuple[str, list[Score]]:
    """The name of the reference, and each system's score. What the systems share is read once."""
    options, encoding = _options(arguments), arguments.get("encoding", "utf-8")
    formats = (arguments.get("format") or "").lower().replace(" ", "").split(",")
    if len(formats) > 2:
        raise CtcasrError("`format` takes one format, or two: the reference's and the hypotheses'.")
    by = arguments.get("by") or ()
    columns = [by] if isinstance(by, str) else list(by)
    reference = _transcripts(references, "reference", encoding, formats[0])
    vocabulary = _vocabulary(arguments.get("lexicon"), arguments.get("lm"), encoding)
    keywords = _keywords(arguments.get("keywords"), options, encoding)
    keep_markers = options.sclite or options.normalization == "none"
    scores = []
    for texts in systems:
        hypothesis = _transcripts(texts, "hypothesis", encoding, formats[-1])
        pairs = pair(reference, hypothesis, arguments.get("join", False), options.overlap_only, keep_markers)
        values = {column: _one_spelling(pairs.column(column)) for column in columns}
        scores.append(
            Score(
                name=hypothesis.source,
                options=options,
                ids=pairs.ids,
                speakers=pairs.speakers,
                written=(pairs.references, pairs.hypotheses),
                markup=pairs.markup,
                alignment=align_texts(pairs.references, pairs.hypotheses, options, pairs.markup),
                missing=pairs.missing,
                vocabulary=vocabulary,
                keyword_list=keywords,
                columns=values,
            )
        )
    return reference.source, scores


def _options(arguments: ScoreArguments) -> ScoreOptions:
    if unknown := arguments.keys() - ScoreArguments.__optional_keys__:
        known = ", ".join(sorted(ScoreArguments.__optional_keys__))
        raise CtcasrError(f"Scoring has no option {min(unknown)!r}. Its options are {known}.")
    return ScoreOptions(**{name: value for name, value in arguments.items() if name in _COUNTING})  # type: ignore[arg-type]


def _one_spelling(values: Sequence[str]) -> list[str]:
    """Values that differ only in case or spaces are one group, which is named as it is first written."""
    names: dict[str, str] = {}
    tidy = {value: " ".join(value.split()) for value in values}
    spellings = {value: names.setdefault(name.casefold(), name) for value, name in tidy.items()}
    return list(map(spellings.__getitem__, values))


def _transcripts(texts: Texts, role: Role, encoding: str, format: str) -> Transcripts:
    if isinstance(texts, Transcripts):
        return texts
    if isinstance(texts, PathLike):
        return read_transcripts(Path(texts), encoding, role, format or None)
    if isinstance(texts, Mapping):
        ids, values = list(map(str, texts)), list(texts.values())
    else:
        ids, values = (
            None,
            list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str) else [texts],
        )
    if not all(isinstance(value, str) for value in values):
        odd = next(value for value in values if not isinstance(value, str))
        raise CtcasrError(f"Each {role} must be a string, but one is {odd!r:.80}. Use '' for an empty text.")
    return Transcripts(f"the {role} side", "json", values, ids)


def _vocabulary(
    lexicon: Words | None, lm: str | PathLike[str] | None, encoding: str
) -> Collection[str] | None:
    """The words that the recogniser can write: with both a lexicon and a model, those of the lexicon."""
    if isinstance(lexicon, str | PathLike):
        from ctcasr.formats.word_lists import read_lexicon

        words = read_lexicon(Path(lexicon), encoding)
    elif lexicon is not None:
        words = list(lexicon)
    elif lm is not None:
        from ctcasr.lm.load import load_lm

        words = load_lm(Path(lm), encoding).vocabulary
    else:
        return None
    normalized = [word.casefold() for word in normalize_basic_batch(words)]
    return {*normalized, *" ".join(normalized).split()}


def _keywords(keywords: Words | None, options: ScoreOptions, encoding: str) -> Keywords | None:
    if keywords is None:
        return None
    if isinstance(keywords, str | PathLike):
        from ctcasr.formats.word_lists import read_keywords

        keywords = read_keywords(Path(keywords), encoding)
    phrases = list(map(str.strip, keywords))
    if not any(phrases):
        raise CtcasrError("The list of `keywords` is empty. Give one word or phrase a line.")
    return Keywords(align_texts(phrases, phrases, options).references)
