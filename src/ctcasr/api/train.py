"""`ctcasr.train`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ctcasr.core.errors import CtcasrError
from ctcasr.models.config import SAMPLE_RATE
from ctcasr.training.settings import Settings, TrainOptions

if TYPE_CHECKING:
    from ctcasr.training.teacher import Transcribe


@dataclass(frozen=True)
class Trained:
    """The model that was kept, and its greedy error rates on the validation clips."""

    folder: Path
    epoch: float
    wer: float
    cer: float
    wer_before: float | None = None
    """The WER of the model that was fine-tuned, on the same clips."""
    ordinary_wer: float | None = None
    """The WER on held-out ordinary speech, if the model that was fine-tuned understood it."""
    ordinary_wer_before: float | None = None


def train(
    *corpora: str | Path, config: str | Path | None = None, **options: Unpack[TrainOptions]
) -> Trained | None:
    """Train a model, or go on with a stopped run. The options are those of `ctcasr train`.

    `config` is a TOML file with values for the options that are not given. Under `torchrun`, every process
    but the first returns None.
    """
    settings = Settings.gather(Path(config) if config else None, {"corpora": corpora or None, **options})
    if settings.corpora == Settings.corpora and not settings.corpora[0].exists():
        raise CtcasrError("There is no corpus in ./data. Name one, as in: ctcasr train my-recordings")
    from ctcasr.training import run

    if (state := run.train(settings, _load_teacher)) is None:
        return None
    best = state.best()
    return Trained(
        settings.output,
        best["epoch"],
        best["wer"],
        best["cer"],
        wer_before=state.before.get("wer"),
        ordinary_wer=best.get("ordinary_wer"),
        ordinary_wer_before=state.before.get("ordinary_wer"),
    )


def _load_teacher(name: str, device: str) -> Transcribe:
    """A teacher writes what `transcribe` would with that model, so it may be of any kind."""
    from ctcasr.api.recognizer import Recognizer

    return partial(Recognizer(name, device=device, threads=1).transcribe, sample_rate=SAMPLE_RATE)
