"""The settings of `ctcasr train`, from its options or from `ctcasr.toml`, and the presets of networks."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypedDict

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import bundled, read_text
from ctcasr.models.config import PITCH_VALUES, FrontEnd, Head, ModelConfig, Shape
from ctcasr.models.spec import NAMED_MODELS

SETTINGS_FILE = Path("ctcasr.toml")
OBJECTIVES = ("ctc", "wer", "hybrid", "transducer")
ATTENTIONS = ("location", "dot")
MEL = FrontEnd("mel", width=80, hop=160)
WHISPER = FrontEnd(
    "whisper",
    width=512,
    hop=320,
    repository="openai/whisper-base.en",
    revision="911407f4214e0e1d82085af863093ec0b66f9cd6",
    sha256="d4dd5542fd6a1d35639e21384238f3bfe6c557c849d392b5905d33ee29e71db5",
    layers=(6,),
)
MODEL_PRESETS = ("blstm", "blstm-fast", "blstm-mel")
"""Each of these is the network of the bundled model with its name."""
PRESETS = {
    "full-rate": (WHISPER, Shape(layers=3, cells=192, stack=2, emit=2)),
    "halved": (replace(WHISPER, kind="whisper-halved", hop=640), Shape(layers=3, cells=192, stack=1, emit=2)),
    "mel": (MEL, Shape(layers=4, cells=192, stack=4, emit=2)),
    "vgg": (MEL, Shape(layers=4, cells=128, stack=4, emit=2, channels=(16, 32))),
    "pyramid": (MEL, Shape(layers=4, cells=192, stack=4, emit=2, pyramid=2)),
    "graves2014": (
        FrontEnd("spectrogram", width=128, hop=127),
        Shape(layers=5, cells=500, stack=1, emit=1, residual=False),
    ),
}
_CHOICES = {
    "preset": (*MODEL_PRESETS, *PRESETS),
    "objective": OBJECTIVES,
    "attention": ATTENTIONS,
    "device": ("cpu", "cuda"),
}


type Corpora = str | Path | Sequence[str | Path]


class TrainOptions(TypedDict, total=False):
    """The keywords of `ctcasr.train`. None leaves a value to the settings file or to its default."""

    dev: Corpora | None
    output: str | Path | None
    preset: str | None
    layers: int | None
    cells: int | None
    pitch: bool | None
    init: str | Path | None
    keep: bool | None
    ordinary: Corpora | None
    alphabet: str | None
    objective: str | None
    attention: str | None
    ctc_weight: float | None
    smoothing: float | None
    epochs: float | None
    teacher: str | Path | None
    min_confidence: float | None
    exclude: Corpora | None
    views: int | None
    augment: float | None
    dropout: float | None
    weight_decay: float | None
    entropy: float | None
    batch_seconds: float | None
    learning_rate: float | None
    seed: int | None
    device: str | None
    threads: int | None
    encoding: str | None
    run_commands: bool | None


@dataclass(frozen=True)
class Settings:
    """docs/train.md describes each field. None stands for a value chosen from the data or the preset."""

    corpora: tuple[Path, ...] = (Path("data"),)
    dev: tuple[Path, ...] = ()
    output: Path = Path("model")
    preset: str | None = None
    layers: int | None = None
    cells: int | None = None
    pitch: bool = False
    init: str | None = None
    keep: bool | None = None
    ordinary: tuple[Path, ...] = ()
    alphabet: str | None = None
    objective: str = "ctc"
    attention: str = "location"
    ctc_weight: float = 0.5
    smoothing: float = 0.05
    epochs: float = 8
    teacher: str | None = None
    min_confidence: float = 0.9
    exclude: tuple[Path, ...] = ()
    views: int = 2
    augment: float = 0.5
    dropout: float = 0.1
    weight_decay: float = 0.05
    entropy: float = 0.0
    batch_seconds: float | None = None
    learning_rate: float | None = None
    seed: int = 0
    device: str | None = None
    threads: int | None = None
    encoding: str = "utf-8"
    run_commands: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise CtcasrError(
                    f"Unknown `{name}` {getattr(self, name)!r}. Choose from {', '.join(choices)}."
                )
        for name in ("layers", "cells", "epochs", "views", "batch_seconds", "learning_rate"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < 1e6:
                raise CtcasrError(f"`{name}` must be above 0 and below a million.")
        for name in ("min_confidence", "augment", "dropout", "smoothing"):
            if not 0 <= getattr(self, name) <= (0.9 if name == "dropout" else 1):
                raise CtcasrError(f"`{name}` is a probability. Give a value such as 0.5.")
        for name, most in (("weight_decay", 10), ("entropy", 1)):
            if not 0 <= getattr(self, name) <= most:
                raise CtcasrError(f"`{name}` must lie from 0 to {most}. Try 0.1.")
        if not 0 < self.ctc_weight < 1:
            raise CtcasrError("`ctc_weight` must lie between 0 and 1, since both heads are used. Try 0.5.")
        if not self.corpora:
            raise CtcasrError("corpora is empty. Name at least one corpus.")
        if self.seed < 0:
            raise CtcasrError("`seed` must not be negative.")
        if self.init and (self.preset or self.layers or self.cells or self.pitch):
            raise CtcasrError(
                "`init` keeps that model's network. Leave out `preset`, `layers`, `cells` and `pitch`."
            )
        front_end, shape = preset_network(self.preset or "blstm")
        if self.pitch and front_end != MEL:
            raise CtcasrError("`pitch` goes with log-mel bands. Set `preset` to vgg, pyramid or mel.")
        if (self.layers or shape.layers) < shape.pyramid:
            raise CtcasrError(f"`preset='{self.preset}'` needs at least {shape.pyramid} layers.")
        if (self.keep or self.ordinary) and not self.init:
            raise CtcasrError("`keep` and `ordinary` are for fine-tuning. Name a model with `init`.")
        if self.objective == "wer" and not self.init:
            raise CtcasrError(
                "`objective='wer'` is a second stage. Train with ctc, and give that model as `init`."
            )

    @classmethod
    def gather(cls, file: Path | None, options: Mapping[str, object]) -> Settings:
        """Each setting from `options` unless it is None there, else from the file, else its default."""
        given = {name: _checked(name, value, Path()) for name, value in options.items() if value is not None}
        return cls(**((_read(file, given.get("encoding", "utf-8")) if file else {}) | given))

    def network(self) -> tuple[FrontEnd, Shape]:
        front_end, shape = preset_network(self.preset or "blstm")
        if self.pitch:
            front_end = replace(front_end, kind="mel+pitch", width=front_end.width + PITCH_VALUES)
        return front_end, replace(shape, layers=self.layers or shape.layers, cells=self.cells or shape.cells)

    def head(self) -> Head | None:
        return {"hybrid": Head(self.attention, 256), "transducer": Head("transducer", 128)}.get(
            self.objective
        )


def preset_network(name: str) -> tuple[FrontEnd, Shape]:
    if name in PRESETS:
        return PRESETS[name]
    config = ModelConfig.read(bundled("models") / name)
    return config.front_end, config.shape


def _model_name(value: str | Path, path: Path) -> str:
    """The folder at `path` if there is one, unless `value` is the name of a named model."""
    if not path.is_dir() or (isinstance(value, str) and value.lower() in (*MODEL_PRESETS, *NAMED_MODELS)):
        return str(value)
    return f"./{path}" if str(path).lower() in (*MODEL_PRESETS, *NAMED_MODELS) else str(path)


def _read(file: Path, encoding: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_text(file, encoding))
    except tomllib.TOMLDecodeError as error:
        raise CtcasrError(f"{file} is not valid TOML: {error}. Quote text, and write paths with /.") from None
    if list(table) == ["train"] and isinstance(table["train"], dict):
        table = table["train"]
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if values.get("run_commands"):
        raise CtcasrError(f"{file}: a file cannot ask for commands to be run. Give `run_commands=True`.")
    try:
        return {name: _checked(name, value, file.parent) for name, value in values.items()}
    except CtcasrError as error:
        raise CtcasrError(f"{file}: {error}") from None


def _checked(name: str, value: Any, base: Path) -> Any:
    """The value in its field's type. Paths are relative to `base`."""
    kinds: dict[str, Any] = {field.name: field.type for field in fields(Settings)}
    if name not in kinds:
        raise CtcasrError(f"Unknown setting {name!r}. Choose from {', '.join(kinds)}.")
    kind = kinds[name]
    if kind == tuple[Path, ...]:
        paths = value if isinstance(value, list | tuple) else [value]
        if all(isinstance(path, str | Path) for path in paths):
            return tuple(base / Path(path).expanduser() for path in paths)
        kind = ()
    elif isinstance(value, str | Path):
        path = base / Path(value).expanduser()
        if kind is Path:
            return path
        if name in ("init", "teacher"):
            return _model_name(value, path)
    if type(value) is int and isinstance(0.0, kind):
        return float(value)
    if isinstance(value, bool) != (kind in (bool, bool | None)) or not isinstance(value, kind):
        raise CtcasrError(f"{name} cannot be {value!r}. Put text in quotes, and numbers without them.")
    return value.lower() if name in _CHOICES else value
