"""The `config.json` of a model that this package trained."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ctcasr.core.alphabet import Alphabet
from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import read_text, write_text

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
MODEL_TYPE = "ctcasr_blstm"
FORMAT_VERSION = 2
"""Version 1 lacks `channels`, `pyramid` and `head`, whose defaults describe its networks."""
SAMPLE_RATE = 16000
PITCH_VALUES = 3


@dataclass(frozen=True)
class FrontEnd:
    """What the BLSTM reads. It is never trained, so its frames can be computed once."""

    kind: str
    """`whisper`, `whisper-halved`, `mel`, `mel+pitch` or `spectrogram`."""
    width: int
    """Values a frame."""
    hop: int
    """Samples a frame."""
    repository: str | None = None
    revision: str | None = None
    sha256: str | None = None
    layers: tuple[int, ...] = ()
    """The encoder layers, from 1, whose outputs are joined."""


@dataclass(frozen=True)
class Shape:
    layers: int
    cells: int
    """In each direction."""
    stack: int
    """Front-end frames read in one step."""
    emit: int
    """Label frames written in one step."""
    residual: bool = True
    """Adds an input projection, layer norms and skip connections to the paper's plain stack."""
    channels: tuple[int, ...] = ()
    """Of the VGG blocks before the BLSTM. Each halves the frame rate, so `stack` is 2 to their number."""
    pyramid: int = 0
    """How many of the first layers halve the rate. A step is one of the top layer."""


@dataclass(frozen=True)
class Head:
    """A second output of the encoder, beside CTC."""

    kind: str
    """`transducer`, or the attention of a decoder: `location` or `dot`."""
    cells: int


@dataclass(frozen=True)
class ModelConfig:
    front_end: FrontEnd
    shape: Shape
    labels: tuple[str, ...]
    """The first is the blank."""
    decoding: dict[str, Any] = field(default_factory=dict)
    head: Head | None = None

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.labels, 0)

    @property
    def frame_samples(self) -> int:
        return self.front_end.hop * self.shape.stack // self.shape.emit

    def write(self, folder: Path) -> None:
        fields = {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION, **asdict(self)}
        write_text(folder / CONFIG_FILE, json.dumps(fields, indent=2, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, folder: Path) -> ModelConfig:
        fields = read_fields(folder)
        if not is_own_model(folder):
            raise CtcasrError(
                f"{folder} was not made by `ctcasr train`. Give such a model, for example blstm."
            )
        if fields.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise CtcasrError(f"{folder} has model format {fields.get('format_version')}. Upgrade ctcasr.")
        try:
            return cls.from_fields(fields)
        except (KeyError, TypeError) as error:
            raise damaged(folder, error) from None

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> ModelConfig:
        front_end = FrontEnd(**{**fields["front_end"], "layers": tuple(fields["front_end"]["layers"])})
        shape = Shape(**{**fields["shape"], "channels": tuple(fields["shape"].get("channels", ()))})
        head = Head(**fields["head"]) if fields.get("head") else None
        return cls(front_end, shape, tuple(fields["labels"]), fields["decoding"], head)


def is_own_model(folder: Path) -> bool:
    return read_fields(folder).get("model_type") == MODEL_TYPE


def read_fields(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(folder / CONFIG_FILE)))
    except (ValueError, TypeError) as error:
        raise damaged(folder, error) from None


def damaged(folder: Path, error: Exception) -> CtcasrError:
    return CtcasrError(f"{folder / CONFIG_FILE} is damaged ({error}). Copy the model again.")
