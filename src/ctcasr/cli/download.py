"""`ctcasr download`."""

from typing import Annotated

import typer


def download(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Names, hub ids or folders. Default: blstm, blstm-fast."),
    ] = None,
) -> None:
    """Get what a model needs, for offline use.

    \b
    Example:
      ctcasr download granite parakeet-v3
    """
    from ctcasr.api.download import download

    if not models:
        download()
    for model in models or []:
        download(model)
