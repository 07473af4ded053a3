"""The import table of docs/architecture.md."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "ctcasr"
BASE = {"core", "audio", "formats", "lm", "scoring"}
MIDDLE = BASE | {"search", "models", "heads", "rescoring"}
MAY_IMPORT = {
    "text": set(),
    "core": set(),
    "audio": {"core"},
    "formats": {"core"},
    "lm": {"core", "formats"},
    "scoring": {"core"},
    "search": {"core", "lm"},
    "models": {"core", "audio", "torch"},
    "heads": {"core", "lm", "search", "models", "torch"},
    "rescoring": {"core", "lm", "scoring", "search"},
    "pipeline": {"core", "audio", "formats", "lm", "search", "rescoring"},
    "alignment": {"core", "formats", "search", "pipeline"},
    "training": MIDDLE | {"torch"},
    "api": MIDDLE | {"pipeline", "alignment", "training"},
    "server": MIDDLE | {"pipeline", "api"},
    "cli": MIDDLE | {"pipeline", "alignment", "training", "api", "server"},
}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for name in names:
            top, _, rest = name.partition(".")
            if top in ("torch", "transformers"):
                yield "torch"
            elif top == "ctcasr":
                yield rest.partition(".")[0]


@pytest.mark.parametrize("layer", sorted(path.parent.name for path in SOURCE.glob("*/__init__.py")))
def test_imports_point_to_lower_layers(layer):
    for path in (SOURCE / layer).rglob("*.py"):
        assert set(imported_layers(path)) <= MAY_IMPORT[layer] | {layer, "text"}, path
