"""`ctcasr.download`."""

from pathlib import Path

from ctcasr.api.recognizer import Recognizer
from ctcasr.models.conversions import calibration_speech
from ctcasr.models.spec import DEFAULT_MODEL, find_model


def download(model: str | Path = DEFAULT_MODEL) -> None:
    """Download and convert a model, parse its LM and compile the search, so that later runs start at once.

    A hub id that has been downloaded before is brought up to its newest revision.
    """
    find_model(model).update()
    Recognizer(model).transcribe(calibration_speech()[:32000], sample_rate=16000)
