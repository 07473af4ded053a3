"""`ctcasr lm`: language models and word lists."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer

from ctcasr.cli.recognition import Threads
from ctcasr.core.errors import CtcasrError, log

app = typer.Typer(
    no_args_is_help=True,
    help="Build and measure language models.\n\nExample: ctcasr lm build a.txt -o a.arpa",
)
T = TypeVar("T")

Texts = Annotated[
    list[Path],
    typer.Argument(
        metavar="TEXT...", help="Prose or transcripts: files (also .gz, .bz2, .xz), folders or corpora."
    ),
]
Normalize = Annotated[
    Literal["auto", "none", "basic", "english", "characters"],
    typer.Option(
        help="auto leaves clean transcripts alone and is otherwise basic, which splits sentences, "
        "lower-cases and drops punctuation. english also spells out numbers. characters makes each a word."
    ),
]
Ids = Annotated[
    bool | None,
    typer.Option("--ids/--no-ids", help="Whether lines have an utterance id. Default: found for each file."),
]
Encoding = Annotated[str, typer.Option(help="The encoding of the texts.")]
Exclude = Annotated[
    list[Path] | None,
    typer.Option(metavar="TEXT", help="Leave out this text's sentences and near copies. Repeatable."),
]
MaxWords = Annotated[int | None, typer.Option(metavar="N", help="Keep only the N commonest words.")]


@app.command()
def build(
    texts: Texts,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The ARPA file. A name in .gz, .bz2 or .xz is compressed.")
    ],
    order: Annotated[int, typer.Option(help="Words in the longest n-grams.")] = 3,
    prune: Annotated[
        str, typer.Option(metavar="0,1,2", help="For each order, drop n-grams seen at most this often.")
    ] = "0",
    max_words: MaxWords = None,
    max_ngrams: Annotated[
        int | None, typer.Option(metavar="N", help="Keep only the N most useful n-grams above the unigrams.")
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(metavar="3,1", help="Mix one model for each TEXT in these shares, instead of pooling."),
    ] = None,
    exclude: Exclude = None,
    normalize: Normalize = "auto",
    ids: Ids = None,
    encoding: Encoding = "utf-8",
    digits: Annotated[int, typer.Option(help="Decimals of each log probability.")] = 6,
    memory: Annotated[
        str | None, typer.Option(metavar="2G", help="Stay below this much memory, using temporary files.")
    ] = None,
    threads: Annotated[int | None, typer.Option(help="Default: one for each core, up to 8.")] = None,
) -> None:
    """Estimate a modified Kneser-Ney n-gram model from text.

    Example: ctcasr lm build manuals.txt -o manuals.arpa --order 3 --prune 0,1,2
    """
    from ctcasr.api.lm import build_lm

    report = build_lm(
        texts,
        output,
        weights=None if weights is None else _numbers("--weights", weights, float),
        exclude=exclude or [],
        normalize=normalize,
        ids=ids,
        encoding=encoding,
        order=order,
        prune=_numbers("--prune", prune, int),
        max_words=max_words,
        max_ngrams=max_ngrams,
        digits=digits,
        memory=None if memory is None else _size(memory),
        threads=threads,
    )
    sizes = ", ".join(f"{size:,} {order}-grams" for order, size in enumerate(report.ngrams, 1))
    log.info(f"Wrote {output} from {report.words:,} words in {report.sentences:,} sentences: {sizes}.")


@app.command()
def train(
    texts: Texts,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    layers: Annotated[int | None, typer.Option(metavar="N", help="LSTM layers. Default: 1.")] = None,
    cells: Annotated[int | None, typer.Option(metavar="N", help="Cells a layer. Default: 512.")] = None,
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", help="Of 4,096 characters. Default: 10 passes, or 4,000 at most."),
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="R", help="Peak rate. Default: 0.008.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Seed of every random choice.")] = None,
    exclude: Exclude = None,
    normalize: Normalize = "auto",
    ids: Ids = None,
    encoding: Encoding = "utf-8",
    device: Annotated[
        Literal["cpu", "cuda"] | None, typer.Option(help="Default: cuda if there is one.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Train a character LSTM, for --lm. Run it again to go on after a stop.

    Example: ctcasr lm train manuals.txt -o manuals-lstm
    """
    options = {name: value for name, value in locals().items() if value is not None}
    from ctcasr.api.lm import train_lm

    print(f"{output}: {train_lm(**options):.3f} bits a character")


@app.command()
def lexicon(
    texts: Texts,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    min_count: Annotated[int, typer.Option(metavar="N", help="Keep words seen at least N times.")] = 1,
    max_words: MaxWords = None,
    counts: Annotated[bool, typer.Option("--counts", help="Add a tab and each word's count.")] = False,
    normalize: Normalize = "auto",
    ids: Ids = None,
    encoding: Encoding = "utf-8",
) -> None:
    """List the words of a text, commonest first, for `transcribe --lexicon`.

    Example: ctcasr lm lexicon manuals.txt --min-count 2 -o words.txt
    """
    from ctcasr.api.lm import build_lexicon, refuse_overwrite
    from ctcasr.core.files import write_text

    if output:
        refuse_overwrite(texts, output)
    words = build_lexicon(
        texts, min_count=min_count, max_words=max_words, normalize=normalize, ids=ids, encoding=encoding
    )
    if not words:
        raise CtcasrError(f"No word occurs {min_count} times. Lower --min-count.")
    listing = "".join(f"{word}\t{count}\n" if counts else f"{word}\n" for word, count in words.items())
    if output:
        write_text(output, listing)
    else:
        sys.stdout.write(listing)


@app.command("eval")
def evaluate(
    model: Annotated[
        Path, typer.Argument(metavar="LM", help="An ARPA file, such as trigram.arpa, or an LSTM.")
    ],
    texts: Texts,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    normalize: Normalize = "auto",
    ids: Ids = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Measure a model's perplexity and unknown-word rate on a text.

    Example: ctcasr lm eval trigram.arpa held-out.txt
    """
    from ctcasr.api.lm import evaluate_lm

    result = evaluate_lm(model, texts, normalize=normalize, ids=ids, encoding=encoding)
    commonest = dict(result.unknown.most_common(10))
    if as_json:
        names = ["perplexity", "known_perplexity", "unknown_rate", "unknown_words", "words", "sentences"]
        figures = {name: getattr(result, name) for name in [*names, "log_probability"]}
        print(json.dumps({**figures, "commonest_unknown": commonest}, ensure_ascii=False))
        return
    print(f"Perplexity     {result.perplexity:.1f} ({result.known_perplexity:.1f} without unknown words)")
    print(f"Unknown words  {result.unknown_rate:.2%} ({result.unknown_words:,} of {result.words:,})")
    print(f"Sentences      {result.sentences:,}")
    if commonest:
        print("Most missed    " + ", ".join(f"{word} ({count})" for word, count in commonest.items()))


def _numbers[T](option: str, text: str, kind: Callable[[str], T]) -> tuple[T, ...]:
    try:
        return tuple(map(kind, text.replace(",", " ").split()))
    except ValueError:
        raise CtcasrError(f"{option} takes numbers with commas between them, not {text!r}.") from None


def _size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*([KMGT])(?:I?B)?\s*", text.upper())
    if not match:
        raise CtcasrError(f"--memory takes a size such as 800M or 4G, not {text!r}.")
    return int(float(match[1]) * 1024 ** ("KMGT".index(match[2]) + 1))
