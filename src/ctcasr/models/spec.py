"""Which models there are, and which one a name or a language stands for. Nothing here loads a model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ctcasr.core.errors import CtcasrError
from ctcasr.core.files import bundled
from ctcasr.core.hashing import content_digest, digest
from ctcasr.models import hub
from ctcasr.models.config import CONFIG_FILE, MODEL_TYPE, ModelConfig, read_fields

DEFAULT_MODEL = "blstm"
_FILE_PATTERNS = ["*.json", "*.model", "vocab.txt", "merges.txt", "model*.safetensors"]


@dataclass(frozen=True)
class ModelSpec:
    """Where a model comes from, and how it is best used."""

    name: str
    """What to call it in messages: a name such as `granite`, a hub id, or a folder's path."""
    source: Path | str
    """Its folder, or its id on the Hugging Face hub."""
    revision: str | None = None
    """The hub's commit. Without one, the copy that was last downloaded is used."""
    family: str | None = None
    """The `model_type` of its `config.json`, if that is known without a download."""
    languages: tuple[str, ...] = ()
    """The ISO 639-1 codes of the languages that it knows, or nothing if they are not recorded."""
    written: bool = False
    """Whether it writes capitals and punctuation. For an unnamed checkpoint, loading finds that out."""
    search: Mapping[str, Any] = field(default_factory=lambda: {"lm": None}, hash=False)
    """The `Decoder` arguments that measured best. A model whose language is not known gets no LM."""
    language: str | None = None
    """The language that the caller asked for."""
    sha256: str | None = None
    """The checksum of `model.safetensors` at `revision`."""
    least_confidence: float = 0.0
    """Its mean word confidence is mostly below this in a language that it does not know, and else above."""

    def folder(self) -> Path:
        """The folder with the model's files. A model on the hub is downloaded if any of them is missing."""
        if isinstance(self.source, Path):
            return self.source
        return hub.download(self.source, _FILE_PATTERNS, self.revision)

    def update(self) -> None:
        """Download a model on the hub. Unless it is pinned to a revision, that is the newest one."""
        if isinstance(self.source, str):
            hub.download(self.source, _FILE_PATTERNS, self.revision, newest=not self.revision)

    def files(self) -> list[Path]:
        """The files that make up a model in a folder."""
        folder = self.folder()
        return sorted({path for pattern in _FILE_PATTERNS for path in folder.glob(pattern) if path.is_file()})

    def fingerprint(self) -> str:
        """A value that changes with the model's files: the hub's commit, or a digest of their contents."""
        if isinstance(self.source, str):
            return self.revision or (hub.cached(self.source) or self.folder()).name
        # A training run also keeps its log and checkpoint in the folder, and they are not part of the model.
        files = [path for path in self.files() if path.suffix != ".json" or _describes_model(path)]
        return digest(*((path.name, content_digest(path)) for path in files))


def _describes_model(path: Path) -> bool:
    return bool(re.search(r"config|token|vocab|index", path.name))


NAMED_MODELS = {
    spec.name: spec
    for spec in (
        ModelSpec(
            "granite",
            "ibm-granite/granite-speech-5.0-470m-turboctc",
            "b8e0718e5b6d70b2e079add8a07c7689c95b89f1",
            "granite_speech5_ctc",
            ("en", "de", "es", "fr", "it", "ja", "pt"),
            written=True,
            search={"lm": None, "greedy": True, "lm_weight": 0.3, "hotword_weight": 13.0},
            sha256="5b569c3744c42a9172ac976881539926b66176d03fbaaa3c51b5d2960067f6fc",
            least_confidence=0.75,
        ),
        ModelSpec(
            "parakeet-v3",
            "nvidia/parakeet-tdt-0.6b-v3",
            "541d1f99c6b0c3cd0b11a95167540bb8edefd82b",
            "parakeet_tdt",
            tuple("en bg cs da de el es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split()),  # noqa: SIM905
            written=True,
            search={"lm": None, "greedy": True},
            sha256="3a2026366188c8c68598edbbff92f8d11590a08e0ae2e6775544e7b07d6a5e11",
            least_confidence=0.8,
        ),
        ModelSpec(
            "parakeet",
            "nvidia/parakeet-ctc-0.6b",
            "ad09ba1cc62743fbc9814de5d2016fca9096485a",
            "parakeet_ctc",
            ("en",),
            search={"lm": None, "greedy": True, "lm_weight": 0.3},  # A heavier LM drops words.
            least_confidence=0.78,
        ),
        ModelSpec(
            "wav2vec2",
            "facebook/wav2vec2-base-960h",
            "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
            "wav2vec2",
            ("en",),
            search={"lm": "trigram.arpa", "lm_weight": 0.3, "word_bonus": 0.0},
            least_confidence=0.8,
        ),
    )
}
"""The named models on the hub, best first. Each folder in the package's `models/` is a named model too."""
_BUNDLED_LEAST_CONFIDENCE = {"blstm": 0.7, "blstm-fast": 0.67, "blstm-mel": 0.5}


def find_model(name: str | Path | ModelSpec = DEFAULT_MODEL) -> ModelSpec:
    """The spec for a model's name, a folder or a hub id.

    A name always means the named model. A folder that has such a name is given as `./name`, or as a `Path`.
    """
    if isinstance(name, ModelSpec):
        return name
    named = _named(str(name).lower())
    path = Path(name).expanduser()
    is_folder = (path / CONFIG_FILE).is_file()
    if named and not (is_folder and (isinstance(name, Path) or "/" in name)):
        return named
    if is_folder:
        return _folder_spec(str(name), path.resolve())
    if path.exists():
        raise CtcasrError(f"{name} is not a model. Give the folder that holds {CONFIG_FILE} and the weights.")
    if isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return ModelSpec(name, name)
    choices = ", ".join([*sorted(_bundled_folders()), *NAMED_MODELS])
    raise CtcasrError(
        f"Unknown model {str(name)!r}. Use {choices}, a folder, or a hub id such as owner/name."
    )


def choose_model(name: str | Path | ModelSpec | None = None, language: str | None = None) -> ModelSpec:
    """The model to use for a language: the one that is named, or else the best that knows the language.

    `language` is an ISO 639-1 code in any case, with or without a region, such as `de` or `pt-BR`.
    """
    spec = find_model(DEFAULT_MODEL if name is None else name)
    if language is None:
        return spec
    code = language.strip().lower()
    if two_letters := re.fullmatch(r"([a-z]{2})([-_]\w+)*", code):
        code = two_letters[1]
    elif spec.languages or not re.match(r"[a-z]{3}\b", code):  # MMS checkpoints use three letters.
        raise CtcasrError(f"`language` must be a two-letter code such as en, de or ja, not {language!r}.")
    if not spec.languages or code in spec.languages:
        return replace(spec, language=code)
    able = [other for other in NAMED_MODELS.values() if code in other.languages]
    if not able:
        known = " ".join(sorted({each for other in NAMED_MODELS.values() for each in other.languages}))
        raise CtcasrError(
            f"No named model knows the language {code!r}. They know {known}. For another language, "
            "set `model` to the hub id or folder of a CTC checkpoint for it."
        )
    if name is not None:
        raise CtcasrError(f'{spec.name} does not know the language {code!r}. Use `model="{able[0].name}"`.')
    return replace(able[0], language=code)


def _bundled_folders() -> dict[str, Path]:
    return {config.parent.name: config.parent for config in bundled("models").glob(f"*/{CONFIG_FILE}")}


def _named(name: str) -> ModelSpec | None:
    if folder := _bundled_folders().get(name):
        return _folder_spec(name, folder.resolve())
    return next((spec for spec in NAMED_MODELS.values() if name in (spec.name, spec.source)), None)


def _folder_spec(name: str, folder: Path) -> ModelSpec:
    spec = ModelSpec(name, folder, family=read_fields(folder).get("model_type"))
    if spec.family != MODEL_TYPE:
        return spec
    config = ModelConfig.read(folder)
    if folder.parent == bundled("models").resolve():
        spec = replace(
            spec, name=folder.name, languages=("en",), least_confidence=_BUNDLED_LEAST_CONFIDENCE[folder.name]
        )
    return replace(spec, written=config.alphabet.is_written, search=config.decoding or spec.search)
