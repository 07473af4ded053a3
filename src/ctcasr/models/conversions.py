"""The cache of networks that have been converted to int8 ONNX, and the sessions that run them."""

import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.files import cache_dir
from ctcasr.core.hashing import digest

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

    from ctcasr.models.onnx_graph import Graph

CACHE_FORMAT = 4
GRAPH_FILE = "graph.onnx"

type Metadata = dict[str, Any]
"""What is stored with a graph as JSON, so that later runs need nothing else of the model."""


def converted(name: str, stamp: str, convert: Callable[[Path], None]) -> InferenceSession:
    """The session for the network called `name`, which is converted unless the cache has it.

    `convert` writes `GRAPH_FILE` and any other files into the folder that it is given. `stamp` changes
    whenever it would write something else, and the new conversion then takes the place of the old one.
    """
    home = cache_dir() / "models" / digest(name)
    folder = home / digest(CACHE_FORMAT, stamp)
    if session := _open(folder):
        return session
    from filelock import FileLock

    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):
            if session := _open(folder):  # Another process converted it while this one waited.
                return session
            shutil.rmtree(home)  # This also removes what a killed run left.
            for old in home.parent.glob(f"{home.name}-*.onnx"):  # Cache format 3 had one file for each.
                old.unlink()
            (unfinished := home / "unfinished").mkdir(parents=True)
            convert(unfinished)
            unfinished.rename(folder)
            return onnx_session(folder / GRAPH_FILE)
    except OSError:
        log.warning("Cannot write to %s, so the next run will prepare again. Set CTCASR_CACHE.", home.parent)
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            convert(Path(scratch))
            return onnx_session(Path(scratch, GRAPH_FILE))
    except OSError as error:
        raise CtcasrError(
            f"Cannot prepare the model: {error.strerror or error}. Give CTCASR_CACHE a folder with room."
        ) from None


def converted_graph(name: str, stamp: str, write: Callable[[Graph], None]) -> InferenceSession:
    """Like `converted`, for a network that `write` adds to an empty graph and saves."""

    def convert(folder: Path) -> None:
        from ctcasr.models.onnx_graph import Graph

        write(Graph(folder))

    return converted(name, stamp, convert)


def _open(folder: Path) -> InferenceSession | None:
    if folder.is_dir():
        with suppress(Exception):  # ONNX Runtime's errors share no base class. A damaged graph is made again.
            return onnx_session(folder / GRAPH_FILE)
    return None


def preparing(title: str, steps: int | None = None) -> AbstractContextManager[progress.Advance]:
    """Tell the user that a conversion starts, and show its progress."""
    log.info("Preparing %s for this computer. This happens once.", title)
    return progress.task("Preparing", steps)


def calibration_speech(sample_rate: int = 16000) -> np.ndarray:
    """Two sentences spoken by Flite, on which conversions measure the inputs of each layer."""
    from ctcasr.audio.read import read_audio

    return read_audio(Path(__file__).with_name("calibration.opus"), sample_rate)


def metadata_of(session: InferenceSession) -> Metadata:
    return json.loads(session.get_modelmeta().custom_metadata_map["ctcasr"])


def onnx_session(graph: Path | bytes, optimise: bool = True) -> InferenceSession:
    """A session that runs each call on the caller's thread. Several threads may call it at once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # A pattern serves one input length only.
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
