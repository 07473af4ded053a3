"""The cache of networks that have been converted to int8 ONNX, and the sessions that run them."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ctcasr.core.errors import log
from ctcasr.core.files import cache_dir

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

CACHE_FORMAT = 4
GRAPH_FILE = "graph.onnx"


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
            (unfinished := home / "unfinished").mkdir(parents=True)
            convert(unfinished)
            unfinished.rename(folder)
            return onnx_session(folder / GRAPH_FILE)
    except OSError:
        log.warning("Cannot write to %s, so the next run will prepare again. Set CTCASR_CACHE.", home.parent)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        convert(Path(scratch))
        return onnx_session(Path(scratch, GRAPH_FILE))


def _open(folder: Path) -> InferenceSession | None:
    if folder.is_dir():
        with suppress(Exception):  # ONNX Runtime's errors share no base class. A damaged graph is made again.
            return onnx_session(folder / GRAPH_FILE)
    return None


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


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
