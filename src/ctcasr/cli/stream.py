"""`ctcasr stream`."""

import json
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ctcasr.cli import recognition as shared
from ctcasr.core.errors import CtcasrError, log

if TYPE_CHECKING:
    import numpy as np

    from ctcasr.pipeline.live import LiveTranscriber, Update

_CLEAR_LINE = "\r\x1b[K"
_TOLERATED_LAG = 5.0


def _seconds(text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="SECONDS", help=text)


def stream(
    command: typer.Context,
    mic: Annotated[bool, typer.Option("--mic", help="Listen to a microphone, not standard input.")] = False,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="The microphone's name or number.")
    ] = None,
    rate: Annotated[int, typer.Option(metavar="HZ", help="Sample rate of raw input.")] = 16_000,
    channels: Annotated[int, typer.Option(metavar="N", help="Channels of raw input.")] = 1,
    sample_format: Annotated[
        str, typer.Option(metavar="F", help="Of raw input: s16le, s24le, s32le, u8, f32le, mulaw or alaw.")
    ] = "s16le",
    channel: shared.Channel = None,
    chunk: Annotated[float | None, _seconds("How often the text is updated. Default: 0.32.")] = None,
    look_ahead: Annotated[float | None, _seconds("Audio awaited after a chunk. Default: 0.64.")] = None,
    context: Annotated[
        float | None, _seconds("Earlier audio that the model hears again. Default: 5.")
    ] = None,
    endpoint: Annotated[float | None, _seconds("The pause that ends a line. Default: 0.6.")] = None,
    format_name: Annotated[
        str, typer.Option("--format", metavar="txt|json", help="Final lines, or every update as JSON.")
    ] = "txt",
    model: shared.ModelByLanguage = None,
    language: shared.Language = None,
    plain: shared.Plain = False,
    lm: shared.Lm = None,
    lexicon: shared.Lexicon = None,
    greedy: shared.Greedy = False,
    beam: shared.Beam = None,
    lm_weight: shared.LmWeight = None,
    word_bonus: shared.WordBonus = None,
    ctc_weight: shared.CtcWeight = None,
    hotwords: shared.Hotwords = None,
    hotword_files: shared.HotwordFiles = None,
    hotword_weight: shared.HotwordWeight = None,
    encoding: shared.Encoding = "utf-8",
) -> None:
    """Transcribe live: WAV or raw samples on standard input, or a microphone.

    Each line is final. A terminal also shows the line in progress. English goes to blstm-fast by default.

    \b
    Examples:
      ctcasr stream --mic
      ffmpeg -i talk.mp3 -f wav - | ctcasr stream --format json
    """
    from ctcasr.api.recognizer import Recognizer, live_model
    from ctcasr.audio.live_input import Layout, read_microphone, read_pipe
    from ctcasr.audio.read import to_model_input
    from ctcasr.pipeline.live import LiveOptions

    show = {"txt": _show_text, "json": _show_json}.get(format_name.lower())
    if show is None:
        raise CtcasrError(f"Unknown --format {format_name!r}. A stream is written as txt or json.")
    timing = {"chunk": chunk, "look_ahead": look_ahead, "context": context, "endpoint": endpoint}
    options = LiveOptions(**{name: value for name, value in timing.items() if value is not None})
    number, raw = shared.channel_number(channel), Layout(rate, channels, sample_format.lower())
    if mic or device:
        rate, blocks = read_microphone(device, max(channels, (number or 0) + 1))
    elif sys.stdin is None or sys.stdin.isatty():
        raise CtcasrError("Pipe audio into ctcasr stream, or add --mic.")
    # In this command, --look-ahead is a time and --device is a microphone, so neither is the recogniser's.
    chosen = {"model": live_model(model, language), "look_ahead": None, "device": None}
    recognizer = Recognizer(**shared.recognizer_options(command.params | chosen))
    if not (mic or device):
        rate, blocks = read_pipe(sys.stdin.buffer, raw)  # type: ignore[arg-type]
    model_rate = recognizer.model.sample_rate
    samples = to_model_input(blocks, rate, model_rate, channel=number, name="The stream")
    _follow(recognizer.stream(**asdict(options)), samples, model_rate, show)


def _follow(
    live: LiveTranscriber, blocks: Iterable[np.ndarray], rate: int, show: Callable[[Update], None]
) -> None:
    """Ctrl-C is how a live stream ends, so it still prints the last words. So does a fault in the input."""
    lag, warned = 0.0, False
    try:
        for block in blocks:
            started = time.monotonic()
            with _uninterrupted():
                for update in live.feed(block):
                    show(update)
            lag = max(lag + time.monotonic() - started - len(block) / rate, 0.0)
            if lag > _TOLERATED_LAG and not warned:
                log.warning("This is slower than real time. Raise --chunk or lower --context to keep up.")
                warned = True
    except KeyboardInterrupt:
        pass
    finally:
        for update in live.finish():
            show(update)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, as the search must not be left half way through a step."""
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if held:
        signal.raise_signal(signal.SIGINT)


def _show_text(update: Update) -> None:
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - 1
        sys.stdout.write(_CLEAR_LINE + ("" if update.final else update.text[-room:]))
    if update.final and update.words:
        sys.stdout.write(f"{update.text}\n")
    sys.stdout.flush()


def _show_json(update: Update) -> None:
    from ctcasr.formats.writers import word_fields

    words = [word_fields(word) for word in update.words]
    fields = {"final": update.final, "time": update.time, "text": update.text, "words": words}
    print(json.dumps(fields, ensure_ascii=False), flush=True)
