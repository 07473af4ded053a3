"""Speech recognition with CTC models. `__init__.pyi` lists the public names, which load on first use."""

import os

import lazy_loader

# ONNX Runtime and the hub's client read these as they are imported. Without them, the first stores a device
# id and both report on their use.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
