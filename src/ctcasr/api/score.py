"""Score hypotheses against references."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import read_text
from ctcasr.formats.transcripts.model import Transcripts
from ctcasr.formats.transcripts.pairing import pair
from ctcasr.formats.transcripts.read import read_transcripts
from ctcasr.scoring.keywords import Keywords
from ctcasr.scoring.options import ScoreOptions
from ctcasr.scoring.result import Score
from ctcasr.scoring.scorer import align_texts
from ctcasr.text.normalize import normalize_basic_batch

Texts = str | Iterable[str] | Mapping[str, str] | PathLike[str] | Transcripts
Words = str | PathLike[str] | Iterable[str]


def score(
    references: Texts,
    hypotheses: Texts,
    *,
    lexicon: Words | None = None,
    lm: str | PathLike[str] | None = None,
    keywords: Words | None = None,
    join: bool = False,
    encoding: str = "utf-8",
    **options: Any,
) -> Score:
    """Error rates, alignments and kinds of error.

    Each side is one text, a list of texts, a dict of texts by id, or the `Path` of a file or a corpus.
    `lexicon` and `lm` give the recogniser's vocabulary; `lexicon` and `keywords` are files or lists.
    `join` scores each side as one text. `options` are the fields of `ScoreOptions`.
    """
    return next(
        score_each(references, [hypotheses], ScoreOptions(**options), lexicon, lm, keywords, join, encoding)
    )


def score_each(
    references: Texts,
    systems: Iterable[Texts],
    settings: ScoreOptions,
    lexicon: Words | None,
    lm: str | PathLike[str] | None,
    keywords: Words | None,
    join: bool,
    encoding: str,
) -> Iterator[Score]:
    """`score` for several systems, with all that they share read once."""
    reference, vocabulary = (
        _transcripts(references, "reference", encoding),
        _vocabulary(lexicon, lm, encoding),
    )
    phrases = None if keywords is None else _keywords(keywords, settings, encoding)
    for texts in systems:
        hypothesis = _transcripts(texts, "hypothesis", encoding)
        pairs = pair(reference, hypothesis, join, settings.overlap_only)
        aligned = align_texts(pairs.references, pairs.hypotheses, settings, pairs.markup)
        yield Score(
            hypothesis.source,
            settings,
            pairs.ids,
            pairs.speakers,
            aligned,
            pairs.missing,
            vocabulary,
            phrases,
        )


def _transcripts(texts: Texts, role: str, encoding: str) -> Transcripts:
    if isinstance(texts, Transcripts):
        return texts
    if isinstance(texts, PathLike):
        return read_transcripts(Path(texts), encoding, role)
    if isinstance(texts, Mapping):
        ids, values = list(map(str, texts)), list(texts.values())
    else:
        ids, values = None, [texts] if isinstance(texts, str) else list(texts)
    if not all(isinstance(value, str) for value in values):
        odd = next(value for value in values if not isinstance(value, str))
        raise CtcasrError(f"Each {role} must be a string, but one is {odd!r:.80}. Use '' for an empty text.")
    return Transcripts(f"the {role} side", "json", values, ids)


def _vocabulary(
    lexicon: Words | None, lm: str | PathLike[str] | None, encoding: str
) -> Collection[str] | None:
    """The words that the recogniser can write: with both a lexicon and a model, those of the lexicon."""
    if isinstance(lexicon, str | PathLike):
        from ctcasr.search.lexicon import read_lexicon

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


def _keywords(keywords: Words, options: ScoreOptions, encoding: str) -> Keywords:
    if isinstance(keywords, str | PathLike):
        keywords = read_text(Path(keywords), encoding).split("\n")
    phrases = [phrase.strip(' \t,;"') for phrase in keywords]  # as a spreadsheet saves one column
    if not any(phrases):
        raise CtcasrError("The list of --keywords is empty. Give one word or phrase a line.")
    return Keywords(align_texts(phrases, phrases, options).references)
