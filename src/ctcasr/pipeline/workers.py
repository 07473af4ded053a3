"""Running a function over the pieces of many recordings on every core, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event, Semaphore
from typing import TypeVar

import numpy as np

from ctcasr.audio.chunks import Chunk, Chunker
from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError
from ctcasr.pipeline.sources import Source

Part = TypeVar("Part")
Result = TypeVar("Result")
OnError = Callable[[CtcasrError], None]

_RECORDINGS_AHEAD = 8  # for each thread, so that one slow clip does not leave the others idle


@dataclass(frozen=True)
class Job[Part, Result]:
    """`process` runs on each piece. `join` gets a source and its parts, in order and as they are made."""

    sample_rate: int
    process: Callable[[Chunk], Part]
    join: Callable[[Source, Parts[Part]], Result]


def run[Part, Result](
    job: Job[Part, Result], sources: Sequence[Source], threads: int, on_error: OnError | None = None
) -> Iterator[Result]:
    """Yield a result for each source. A source that fails raises, or else goes to `on_error`.

    Readers decode and cut several recordings at once, and hand the pieces to one shared set of workers.
    So one long file and many short ones both fill the cores.
    """
    workers, readers = _BoundedPool(threads), ThreadPoolExecutor(threads + 1)
    waiting: deque[Future[Result]] = deque()
    with progress.task("Listening", sum(source.weight for source in sources)) as advance:
        try:
            for source in sources:
                waiting.append(readers.submit(_run_one, job, source, workers, advance))
                if len(waiting) > _RECORDINGS_AHEAD * threads:
                    yield from _outcome(waiting.popleft(), on_error)
            while waiting:
                yield from _outcome(waiting.popleft(), on_error)
        finally:
            readers.shutdown(wait=False, cancel_futures=True)
            workers.stopped.set()
            workers.shutdown(cancel_futures=True)


def _outcome[Result](future: Future[Result], on_error: OnError | None) -> list[Result]:
    try:
        return [future.result()]
    except CtcasrError as error:
        if on_error is None:
            raise
        on_error(error)
        return []


class _BoundedPool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.stopped = Event()
        self._room = Semaphore(2 * threads)

    def submit_when_free(self, process: Callable[[Chunk], Part], piece: Chunk) -> Future[Part]:
        self._room.acquire()
        try:
            future = self.submit(process, piece)
        except RuntimeError:  # shut down: the other waiting readers must learn of it too
            self._room.release()
            raise
        future.add_done_callback(lambda _: self._room.release())
        return future


class Parts[Part]:
    """What `process` makes of each piece of one recording. Iterate once."""

    def __init__(self, pieces: Chunker, submit: Callable[[Chunk], Future[Part]]) -> None:
        self._pieces, self._submit = pieces, submit
        self.loudness = pieces.loudness

    @property
    def seconds(self) -> float:
        """After the last part, the length of the recording."""
        return self._pieces.seconds

    def __iter__(self) -> Iterator[Part]:
        pending: deque[Future[Part]] = deque()
        for piece in self._pieces:
            pending.append(self._submit(piece))
            while pending and pending[0].done():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _run_one[Part, Result](
    job: Job[Part, Result], source: Source, workers: _BoundedPool, advance: progress.Advance
) -> Result:
    reported = 0.0

    def blocks() -> Iterator[np.ndarray]:
        nonlocal reported
        for block in source.blocks(job.sample_rate):
            if workers.stopped.is_set():
                raise CancelledError
            yield block
            share = source.share(pieces.seconds)
            advance((share - reported) * source.weight)
            reported = share

    pieces = Chunker(blocks(), job.sample_rate)
    try:
        return job.join(source, Parts(pieces, partial(workers.submit_when_free, job.process)))
    finally:
        advance((1 - reported) * source.weight)
