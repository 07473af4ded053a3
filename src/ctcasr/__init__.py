"""Speech recognition with CTC models. Names load on first use, so importing this package is instant."""

import os
from importlib import import_module
from typing import Any

# ONNX Runtime and the hub's client read these as they are imported. Without them, the first stores a device
# id and both report on their use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

_HOMES = {
    "train": "api.train",
    "download": "api.download",
    "load_model": "models.load",
    "Decoder": "api.decoder",
    "score": "api.score",
    "score_report": "api.score",
    "rescore": "api.rescore",
    "evaluate": "api.evaluate",
    "plot_labels": "api.evaluate",
    "compare": "scoring.comparison",
    "build_lm": "api.lm",
    "train_lm": "api.lm",
    "build_lexicon": "api.lm",
    "evaluate_lm": "api.lm",
    "ErrorCounts": "scoring.counts",
    "CtcasrError": "core.errors",
    "Transcript": "core.types",
    "Word": "core.types",
    "Recognizer": "api.recognizer",
    "align": "api.align",
    "read_corpus": "formats.corpus",
    "format_transcript": "formats.writers",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ctcasr' has no attribute {name!r}")
    return getattr(import_module(f"ctcasr.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
