"""`ctcasr lm`: language models and word lists."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from ctcasr.cli.recognition import Device, Threads
from ctcasr.core.errors import CtcasrError, log

app = typer.Typer(
    no_args_is_help=True,
    help="Build and measure language models.\n\nExample: ctcasr lm build a.txt -o a.arpa",
)

Texts = Annotated[
    list[Path],
    typer.Argument(
        metavar="TEXT...", help="Prose or transcripts: files (also compressed), folders or corpora."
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
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The ARPA file. A name in .gz, .bz2, .xz or .zst is compressed.",
        ),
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
    mix: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Interpolate with this model; trigram.arpa is the bundled one."),
    ] = None,
    mix_weight: Annotated[
        float | None,
        typer.Option(metavar="W", help="The texts' weight in --mix. Default: chosen on a tenth of them."),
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

    Example: ctcasr lm build manuals.txt --mix trigram.arpa -o manuals.arpa
    """
    from ctcasr.api.lm import build_lm

    report = build_lm(
        texts,
        output,
        weights=None if weights is None else _numbers("--weights", weights, float),
        mix=mix,
        mix_weight=mix_weight,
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
    if report.mix_weight:
        log.info(f"The texts have the weight {report.mix_weight:g}, and {mix} has the rest.")
    sizes = ", ".join(f"{size:,} {order}-grams" for order, size in enumerate(report.ngrams, 1))
    log.info(f"Wrote {output} from {report.words:,} words in {report.sentences:,} sentences: {sizes}.")


@app.command()
def train(
    texts: Texts,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The model's folder.")],
    layers: Annotated[int, typer.Option(metavar="N", help="LSTM layers.")] = 1,
    cells: Annotated[int, typer.Option(metavar="N", help="Cells a layer.")] = 512,
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", help="Of 4,096 characters. Default: 10 passes, or 4,000 at most."),
    ] = None,
    learning_rate: Annotated[float, typer.Option(metavar="R", help="The peak rate.")] = 0.008,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of every random choice.")] = 0,
    exclude: Exclude = None,
    normalize: Normalize = "auto",
    ids: Ids = None,
    encoding: Encoding = "utf-8",
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Train a character LSTM, for --lm. Run it again to go on after a stop.

    Example: ctcasr lm train manuals.txt -o manuals-lstm
    """
    from ctcasr.api.lm import train_lm

    bits = train_lm(
        texts,
        output,
        layers=layers,
        cells=cells,
        steps=steps,
        learning_rate=learning_rate,
        seed=seed,
        exclude=exclude or [],
        normalize=normalize,
        ids=ids,
        encoding=encoding,
        device=device,
        threads=threads,
    )
    print(f"{output}: {bits:.3f} bits a character")


@app.command()
def lexicon(
    texts: Texts,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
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
    from ctcasr.api.lm import build_lexicon, format_lexicon

    words = build_lexicon(
        texts,
        output,
        min_count=min_count,
        max_words=max_words,
        counts=counts,
        normalize=normalize,
        ids=ids,
        encoding=encoding,
    )
    if not output:
        sys.stdout.write(format_lexicon(words, counts))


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
