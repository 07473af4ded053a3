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
GRANITE_STATES = 1024


@dataclass(frozen=True)
class FrontEnd:
    """What the BLSTM reads. It is never trained, so its frames can be computed once."""

    kind: str
    """`granite`, `whisper`, `whisper-halved`, `mel`, `mel+pitch` or `spectrogram`."""
    width: int
    """How many values a frame has."""
    hop: int
    """How many samples lie between the starts of two frames."""
    repository: str | None = None
    revision: str | None = None
    sha256: str | None = None
    layers: tuple[int, ...] = ()
    """The encoder layers, counted from 1, whose outputs are joined."""

    @property
    def acoustic_width(self) -> int:
        """How many of a frame's first values describe sound. The rest are letters, which are never masked."""
        return GRANITE_STATES if self.kind == "granite" else self.width


@dataclass(frozen=True)
class Shape:
    """The size and layout of a BLSTM."""

    layers: int
    cells: int
    """How many cells a layer has in each direction."""
    stack: int
    """How many front-end frames are read in one step."""
    emit: int
    """How many label frames are written in one step."""
    residual: bool = True
    """Whether an input projection, layer norms and skip connections are added to the plain stack."""
    channels: tuple[int, ...] = ()
    """The channels of each VGG block before the BLSTM. Each block halves the rate, and so doubles `stack`."""
    pyramid: int = 0
    """How many of the first layers halve the rate. Steps are counted at the top layer."""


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
    """What each output column spells. The first is the blank."""
    decoding: dict[str, Any] = field(default_factory=dict)
    """The `Decoder` arguments that measured best."""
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
