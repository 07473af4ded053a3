"""`ctcasr train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ctcasr.cli.recognition import RunCommands, Threads
from ctcasr.core.errors import log


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


def train(
    corpora: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CORPUS]...", help="Audio with transcripts. Default: ./data."),
    ] = None,
    dev: Annotated[
        list[Path] | None, _option("CORPUS", "Validation clips. Default: 5 % are set aside.")
    ] = None,
    output: Annotated[
        Path | None, _option("DIR", "The model's folder. Default: ./model.", "-o", "--output")
    ] = None,
    config: Annotated[Path | None, _option("FILE", "These options as TOML. Default: ./ctcasr.toml.")] = None,
    preset: Annotated[
        str | None,
        _option("P", "blstm (default), blstm-fast, blstm-mel, full-rate, mel, pyramid or graves2014."),
    ] = None,
    layers: Annotated[int | None, _option("N", "BLSTM layers, in place of the preset's.")] = None,
    cells: Annotated[int | None, _option("N", "Cells each way, in place of the preset's.")] = None,
    pitch: Annotated[bool, typer.Option("--pitch", help="Add pitch to the log-mel bands.")] = False,
    init: Annotated[str | None, _option("MODEL", "Fine-tune this model, such as blstm.")] = None,
    keep: Annotated[
        bool | None,
        typer.Option("--keep/--no-keep", help="Keep what that model knew. Default: for English transcripts."),
    ] = None,
    ordinary: Annotated[
        list[Path] | None, _option("CORPUS", "Speech that it must go on understanding. Default: bundled.")
    ] = None,
    alphabet: Annotated[
        str | None, _option("TEXT", "The labels. Default: every character of the texts.")
    ] = None,
    objective: Annotated[str | None, _option("O", "ctc (default), hybrid, transducer, or wer.")] = None,
    attention: Annotated[str | None, _option("A", "For hybrid: location (default) or dot.")] = None,
    ctc_weight: Annotated[float | None, _option("W", "CTC's share beside a head. Default: 0.5.")] = None,
    smoothing: Annotated[float | None, _option("P", "For hybrid: label smoothing. Default: 0.05.")] = None,
    epochs: Annotated[float | None, _option("N", "Passes over all views. Default: 8.")] = None,
    teacher: Annotated[str | None, _option("MODEL", "Label untranscribed clips with this model.")] = None,
    min_confidence: Annotated[float | None, _option("P", "Keep labels this sure. Default: 0.9.")] = None,
    exclude: Annotated[list[Path] | None, _option("CORPUS", "Drop clips near these test sentences.")] = None,
    views: Annotated[int | None, _option("N", "Versions of each clip in an epoch. Default: 2.")] = None,
    augment: Annotated[float | None, _option("P", "Share of versions distorted. Default: 0.5.")] = None,
    dropout: Annotated[float | None, _option("P", "Share of cells dropped. Default: 0.1.")] = None,
    weight_decay: Annotated[float | None, _option("W", "Pull of weights towards 0. Default: 0.05.")] = None,
    entropy: Annotated[float | None, _option("W", "Reward for doubt in each frame. Default: 0.")] = None,
    batch_seconds: Annotated[
        float | None, _option("S", "Audio a step. Default: by the corpus's size.")
    ] = None,
    learning_rate: Annotated[float | None, _option("R", "Peak rate. Default: by the kind of run.")] = None,
    seed: Annotated[int | None, _option("N", "Seed of every random choice. Default: 0.")] = None,
    device: Annotated[str | None, _option("D", "cpu or cuda. Default: cuda if there is one.")] = None,
    threads: Threads = None,
    encoding: Annotated[
        str | None, _option("NAME", "The encoding of the text files. Default: UTF-8.")
    ] = None,
    run_commands: RunCommands = False,
) -> None:
    """Train or fine-tune a model. Run it again to go on after a stop.

    \b
    Examples:
      ctcasr train
      ctcasr train my-recordings --init blstm -o my-model
      ctcasr train data/train --init blstm --objective transducer
    """
    from ctcasr.api.train import train
    from ctcasr.training.settings import SETTINGS_FILE

    if config is None and SETTINGS_FILE.exists():
        config = SETTINGS_FILE
        log.info("Reading %s.", config)
    model = train(
        *corpora or (),
        dev=dev or None,
        output=output,
        config=config,
        preset=preset,
        layers=layers,
        cells=cells,
        pitch=pitch or None,
        init=init,
        keep=keep,
        ordinary=ordinary or None,
        alphabet=alphabet,
        objective=objective,
        attention=attention,
        ctc_weight=ctc_weight,
        smoothing=smoothing,
        epochs=epochs,
        teacher=teacher,
        min_confidence=min_confidence,
        exclude=exclude or None,
        views=views,
        augment=augment,
        dropout=dropout,
        weight_decay=weight_decay,
        entropy=entropy,
        batch_seconds=batch_seconds,
        learning_rate=learning_rate,
        seed=seed,
        device=device,
        threads=threads,
        encoding=encoding,
        run_commands=run_commands or None,
    )
    if model is None:
        return
    print(f"{model.folder}: epoch {model.epoch:g}, greedy WER {model.wer:.1%}, CER {model.cer:.1%}")
    for name, before, after in (
        ("Validation clips", model.wer_before, model.wer),
        ("Ordinary speech", model.ordinary_wer_before, model.ordinary_wer),
    ):
        if before is not None:
            print(f"{name}: greedy WER {before:.1%} before, {after:.1%} after")
