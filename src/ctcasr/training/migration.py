"""Going on with a run that began in checkpoint format 1.

Such a run knows a recording by its path, size and date. It keeps the tags in its texts and the clips that it
began with, so that it goes on exactly. Its checkpoint may not describe its network.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from ctcasr.core.hashing import digest
from ctcasr.core.types import Utterance
from ctcasr.models.config import CONFIG_FILE, ModelConfig
from ctcasr.training.checkpoint import State
from ctcasr.training.examples import Plan
from ctcasr.training.settings import PRESETS, Settings

DATA_KEY = "data"
"""Where the recipe holds `data_stamp`."""
_FRONT_END_FIELDS = ("kind", "width", "hop", "repository", "revision", "sha256", "layers")


def is_format_1(state: State) -> bool:
    return DATA_KEY in state.recipe


def as_first_read(corpus: Path, clips: list[Utterance]) -> list[Utterance]:
    """The clips of a corpus as the run knows them: `duration` counted only beside an `offset`."""
    if corpus.suffix.lower() not in (".json", ".jsonl") or not corpus.is_file():
        return clips
    lines = [line for line in corpus.read_bytes().lower().splitlines() if line.strip()]
    if len(lines) != len(clips):
        return clips
    pairs = zip(clips, lines, strict=True)
    return [clip if b'"offset"' in line else replace(clip, start=0.0, end=None) for clip, line in pairs]


def audio_stamp(clip: Utterance) -> str:
    try:
        status = clip.audio.stat()
    except OSError:
        return digest(str(clip.audio))
    return digest((_full_path(clip), clip.start, clip.end, clip.channel), status.st_size, status.st_mtime_ns)


def data_stamp(config: ModelConfig, plans: Sequence[Plan]) -> str:
    """The hash of the names that the examples' feature files had."""
    fields = ", ".join(f"{name}={getattr(config.front_end, name)!r}" for name in _FRONT_END_FIELDS)
    names = []
    for plan in plans:
        clips = [(audio_stamp(clip), clip.text) for clip in plan.clips]
        described = f"(1, FrontEnd({fields}), {config.frame_samples}, {clips}, {plan.seed})"
        names.append(f"{_hash(described)}.safetensors")
    return digest(names)


def run_config(settings: Settings, characters: set[str]) -> ModelConfig | None:
    """The network of a run whose checkpoint does not describe it, or None if it is found as for a new run.

    The run's own config.json describes it from the end of the first epoch. Before that, the name `blstm`
    meant the network that is now called `full-rate`, both as a preset and as a model.
    """
    if (settings.output / CONFIG_FILE).exists():
        return replace(ModelConfig.read(settings.output), decoding={})
    if settings.init:
        if settings.init.lower() != "blstm":
            return None
        labels, network = ["", " ", "'", *ascii_lowercase], PRESETS["full-rate"]
    elif settings.preset in (None, "blstm"):
        labels, network = ["", " "], replace(settings, preset="full-rate").network()
    else:
        return None
    return ModelConfig(*network, (*labels, *sorted(characters - set(labels))), head=settings.head())


def _full_path(clip: Utterance) -> str:
    return str(clip.audio.resolve())


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
