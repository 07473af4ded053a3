"""`ctcasr serve`."""

from typing import Annotated

import typer

from ctcasr.cli import recognition as shared
from ctcasr.server.options import ServerOptions


def serve(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(metavar="H", help="The address to listen on. Any but loopback needs a key.")
    ] = ServerOptions.host,
    port: Annotated[int, typer.Option(metavar="P", help="0 takes any free port.")] = ServerOptions.port,
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="The key that clients must send. CTCASR_API_KEY keeps it out of ps."
        ),
    ] = None,
    max_megabytes: Annotated[
        float, typer.Option(metavar="N", help="The largest upload.")
    ] = ServerOptions.max_megabytes,
    max_minutes: Annotated[
        float, typer.Option(metavar="N", help="The longest recording.")
    ] = ServerOptions.max_minutes,
    max_requests: Annotated[
        int, typer.Option(metavar="N", help="Requests in progress, beyond which more are refused.")
    ] = ServerOptions.max_requests,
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
    device: shared.Device = None,
    threads: shared.Threads = None,
    encoding: shared.Encoding = "utf-8",
) -> None:
    """Answer OpenAI's transcription API, so that an application needs only another base URL.

    \b
    Examples:
      ctcasr serve
      CTCASR_API_KEY=secret ctcasr serve --model granite --host 0.0.0.0
    """
    from ctcasr.server.serve import serve

    serve(
        host=host,
        port=port,
        api_key=api_key,
        max_megabytes=max_megabytes,
        max_minutes=max_minutes,
        max_requests=max_requests,
        **shared.recognizer_options(context.params),
    )
