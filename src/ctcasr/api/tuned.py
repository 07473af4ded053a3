"""Weights that tuning found, kept for later runs in the same working directory.

A record names the model and the LMs that it is for, and holds a fingerprint of each. It is used only while
all of them are unchanged, and each use is announced.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import bundled, read_text, write_text
from ctcasr.core.hashing import sampled_hash
from ctcasr.core.types import AcousticModel
from ctcasr.lm.load import BUNDLED, bundled_lm
from ctcasr.lm.model import LanguageModel
from ctcasr.models.spec import NAMED_MODELS, ModelSpec
from ctcasr.search.tuning import WEIGHTS

FILE = Path("ctcasr-tuned.json")
FORMAT_VERSION = 2
_VERSION_1_MODELS = {"blstm": "blstm-fast"} | {str(spec.source): name for name, spec in NAMED_MODELS.items()}
"""Today's name for each model that a file of version 1 calls something else."""
_VERSION_1_TRIGRAM = "72a80aa7369f0acb"
"""The fingerprint of the bundled trigram that files of version 1 were tuned with."""

type _Record = dict[str, Any]


class Identity(NamedTuple):
    """What tells one model or LM from another, from run to run."""

    name: str
    fingerprint: Callable[[], str]
    files: list[Path]
    """Its files, if they are the user's."""


@dataclass(frozen=True)
class Setting:
    """Everything that a set of weights depends on."""

    details: Mapping[str, object]
    """The command, and any of its choices that matter."""
    parts: Mapping[str, Identity | None]
    """The model and the LMs by role. One that exists only in memory has no identity."""

    def recall(self) -> dict[str, float]:
        """The saved weights, or none."""
        for record in _records():
            if record["for"] != self._key():
                continue
            if changed := [part.name for role, part in self._named().items() if _changed(record, role, part)]:
                log.info("The weights in %s are not used, as %s has changed. Tune again.", FILE, changed[0])
                return {}
            shown = ", ".join(f"{name}={value:g}" for name, value in record["weights"].items())
            log.info("Using the tuned weights in %s (%s). Delete that file for the defaults.", FILE, shown)
            return dict(record["weights"])
        return {}

    def remember(self, weights: Mapping[str, float]) -> None:
        """Save the weights. A failure is only a warning, since the run's results are still good."""
        if (key := self._key()) is None:
            log.warning("The tuned weights are not saved, as the model or the LM did not come from a file.")
            return
        fingerprints = {role: part.fingerprint() for role, part in self._named().items()}
        try:
            records = [record for record in _records() if record["for"] != key]
            records.append({"for": key, "fingerprints": fingerprints, "weights": dict(weights)})
            text = json.dumps({"format_version": FORMAT_VERSION, "tuned": records}, indent=2)
            write_text(FILE, text + "\n", update=True)
        except CtcasrError as error:
            log.warning("The tuned weights are not saved. %s", error)
        else:
            log.info("Saved the weights in %s, where %s finds them when run here.", FILE, key["command"])

    def _named(self) -> dict[str, Identity]:
        return {role: part for role, part in self.parts.items() if part}

    def _key(self) -> dict[str, object] | None:
        names = {role: part.name for role, part in self._named().items()}
        return {**self.details, **names} if len(names) == len(self.parts) else None


def decoding_setting(model: AcousticModel, lm: str | Path | LanguageModel) -> Setting:
    return Setting({"command": "transcribe"}, {"model": model_identity(model), "lm": lm_identity(lm)})


def tuned_decoding(model: AcousticModel, lm: str | Path | LanguageModel) -> dict[str, float]:
    """The decoder weights that `evaluate` saved for this model and LM, if any."""
    return decoding_setting(model, lm).recall() if FILE.exists() else {}


def model_identity(model: AcousticModel) -> Identity | None:
    spec: ModelSpec | None = getattr(model, "spec", None)
    if spec is None:
        return None
    if isinstance(spec.source, str) or spec.source.parent == bundled("models").resolve():
        return Identity(spec.name.lower(), spec.fingerprint, [])
    return Identity(_short_path(spec.source), spec.fingerprint, spec.files())


def lm_identity(lm: str | Path | LanguageModel) -> Identity | None:
    """`lm` is a loaded model, a file, a folder or a hub id."""
    source = lm.path if isinstance(lm, LanguageModel) else lm
    if source is None:
        return None
    path = Path(source).expanduser()
    if path.resolve().parent == bundled("lm").resolve() or (source == BUNDLED and not path.exists()):
        return Identity(BUNDLED, lambda: sampled_hash(bundled_lm()), [])
    if not path.exists():
        return Identity(str(source).lower(), lambda: "", [])
    if not path.is_file() and not path.is_dir():
        return None
    files = [path] if path.is_file() else sorted(filter(Path.is_file, path.iterdir()))
    return Identity(_short_path(path), lambda: " ".join(map(sampled_hash, files)), files)


def _short_path(path: Path) -> str:
    path = path.resolve()
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _changed(record: _Record, role: str, part: Identity) -> bool:
    if role in record["fingerprints"]:
        return bool(record["fingerprints"][role] != part.fingerprint())
    return any(file.stat().st_mtime > record.get("saved", 0) for file in part.files)


def _records() -> list[_Record]:
    if not FILE.exists():
        return []
    try:
        fields = json.loads(read_text(FILE))
        version = fields["format_version"]
        if version not in (1, FORMAT_VERSION):
            raise CtcasrError(f"{FILE} has format {version}. Upgrade ctcasr, or delete it.")
        records = list(map(_from_version_1, fields["tuned"]) if version == 1 else fields["tuned"])
        for record in records:
            record["fingerprints"] = dict(record["fingerprints"])
            unknown = record["weights"].keys() - WEIGHTS.keys()
            if not all(map(math.isfinite, [*record["weights"].values(), record.get("saved", 0)])):
                raise ValueError("a weight is not a number")
            if record["for"]["command"] == "transcribe" and unknown:
                raise ValueError(f"unknown weight {unknown.pop()}")
        return records
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CtcasrError(f"{FILE} is damaged ({error}). Correct or delete it.") from None


def _from_version_1(record: _Record) -> _Record:
    """Version 1 has no fingerprints, so a user's file counts as changed if it is newer than the weights."""
    key = dict(record["for"])
    if key.get("model") in _VERSION_1_MODELS and not Path(key["model"]).is_dir():
        key["model"] = _VERSION_1_MODELS[key["model"]]
    is_bundled = key.get("lm") == BUNDLED and not Path(BUNDLED).exists()
    fingerprints = {"lm": _VERSION_1_TRIGRAM} if is_bundled else {}
    return {
        "for": key,
        "fingerprints": fingerprints,
        "saved": FILE.stat().st_mtime,
        "weights": record["weights"],
    }
