"""`ctcasr.download`."""

from pathlib import Path

from ctcasr.api.recognizer import LIVE_MODEL, Recognizer
from ctcasr.core.errors import log
from ctcasr.models.spec import DEFAULT_MODEL, find_model


def download(model: str | Path | None = None) -> None:
    """Download and convert a model, parse its LM and compile the search, so that later runs start at once.

    Without a `model`, the default of every command is prepared. A hub id that was downloaded before is
    brought up to its newest revision.
    """
    for name in (DEFAULT_MODEL, LIVE_MODEL) if model is None else (model,):
        find_model(name).update()
        Recognizer(name).warm_up()
        log.info("%s is ready, and needs no network from now on.", name)
