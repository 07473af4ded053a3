"""The old way to `torch_modules.load_module`. This goes once its callers have moved."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ctcasr.models.conversions import Metadata as Facts, digest
from ctcasr.models.device import choose_device
from ctcasr.models.torch_modules import load_module

__all__ = ["Facts", "Source", "digest", "load_network"]


@dataclass(frozen=True)
class Source:
    name: str
    stamp: str
    build: Callable[[], Any]


def load_network(source: Source) -> Any:
    module = load_module(source.name, source.stamp, source.build, choose_device())
    return SimpleNamespace(run=lambda samples: module.run(samples)[0], facts=module.metadata)
