"""From a model's name to a `Model`, by way of the module for its family."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ctcasr.core.outputs import note_input
from ctcasr.models import hub
from ctcasr.models.config import MODEL_TYPE, read_fields
from ctcasr.models.device import choose_device
from ctcasr.models.model import Model
from ctcasr.models.spec import DEFAULT_MODEL, ModelSpec, find_model

FAMILIES = {
    MODEL_TYPE: "blstm_model",
    "granite_speech5_ctc": "granite",
    "parakeet_ctc": "parakeet",
    "parakeet_tdt": "parakeet",
}
"""For each `model_type` of a `config.json`, the module in this package with its `load(spec, device)`.

To add a family, write such a module and list it here. Other types go to `transformers_ctc`.
"""


def load_model(name: str | Path | ModelSpec = DEFAULT_MODEL, device: str | None = None) -> Model:
    """Load a named model, a folder or a hub id.

    `device` is `cpu`, `cuda` or `cuda:N`. By default a GPU is used if there is one that works.
    """
    spec, device = find_model(name), choose_device(device)
    if isinstance(spec.source, Path):
        note_input(*spec.files())
    elif not (spec.revision and spec.family):
        folder = (None if spec.revision else hub.cached(spec.source)) or spec.folder()
        spec = replace(spec, revision=folder.name, family=read_fields(folder).get("model_type"))
    family = import_module(f"ctcasr.models.{FAMILIES.get(spec.family or '', 'transformers_ctc')}")
    model: Model = family.load(spec, device)
    if not spec.languages and model.alphabet.is_written:
        return replace(model, spec=replace(model.spec, written=True))
    return model
