"""Running a function over the chunks of many recordings on every core, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event, Semaphore

import numpy as np

from ctcasr.audio.chunks import Chunk, Chunker, packed
from ctcasr.core import progress
from ctcasr.core.errors import CtcasrError
from ctcasr.core.types import AcousticModel
from ctcasr.pipeline.sources import AudioSource

type OnError = Callable[[CtcasrError], None]

_RECORDINGS_AHEAD = 8
"""This many recordings are started early for each thread, so that a slow one does not leave others idle."""


@dataclass(frozen=True)
class Job[Part, Result]:
    """`process` runs on each chunk. `join` gets a source and those results, in order and as they are made."""

    model: AcousticModel
    process: Callable[[Chunk], Part]
    join: Callable[[AudioSource, ChunkResults[Part]], Result]
    packs_chunks: bool = False
    """Whether the chunks are those of `chunks.packed`."""


class ChunkResults[Part]:
    """What a job makes of each chunk of one recording. Iterate once."""

    def __init__(self, chunker: Chunker, futures: Iterable[Future[Part]]) -> None:
        self._chunker, self._futures = chunker, futures
        self.loudness = chunker.loudness

    @property
    def seconds(self) -> float:
        """After the last result, this is the length of the recording."""
        return self._chunker.seconds

    def __iter__(self) -> Iterator[Part]:
        pending: deque[Future[Part]] = deque()
        try:
            for future in self._futures:
                pending.append(future)
                while pending and pending[0].done():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


class WorkerPool:
    """Threads that process chunks for any number of recordings.

    The queue is short, and the recordings take turns to add to it. A short recording therefore never waits
    for the whole of a long one.
    """

    def __init__(self, threads: int) -> None:
        self._executor = ThreadPoolExecutor(threads)
        self._room = Semaphore(2 * threads)

    def run[Part, Result](
        self, job: Job[Part, Result], source: AudioSource, on_read: Callable[[float], None]
    ) -> Result:
        """Read a recording on the calling thread, and process its chunks in the pool.

        `on_read` is often told how many seconds have been read. It may raise to stop the job.
        """

        def blocks() -> Iterator[np.ndarray]:
            for block in source.blocks(job.model.sample_rate):
                yield block
                on_read(chunker.seconds)

        def futures() -> Iterator[Future[Part]]:
            for chunk in packed(chunker, job.model.sample_rate) if job.packs_chunks else chunker:
                on_read(chunker.seconds)
                yield self._submit(job.process, chunk)

        chunker = Chunker(blocks(), job.model.sample_rate, getattr(job.model, "pads_short_clips", True))
        return job.join(source, ChunkResults(chunker, futures()))

    def close(self) -> None:
        """Drop the waiting chunks, and wait for those in progress."""
        self._executor.shutdown(cancel_futures=True)

    def _submit[Part](self, process: Callable[[Chunk], Part], chunk: Chunk) -> Future[Part]:
        self._room.acquire()
        try:
            future = self._executor.submit(process, chunk)
        except RuntimeError:  # The pool is closed, and the other waiting recordings must learn that too.
            self._room.release()
            raise
        future.add_done_callback(lambda _: self._room.release())
        return future


def run[Part, Result](
    job: Job[Part, Result], sources: Sequence[AudioSource], threads: int, on_error: OnError | None = None
) -> Iterator[Result]:
    """Yield a job's result for each source. A source that fails raises, or else goes to `on_error`."""
    return map_sources(
        lambda pool, source, on_read: pool.run(job, source, on_read), sources, threads, on_error
    )


def map_sources[Result](
    task: Callable[[WorkerPool, AudioSource, Callable[[float], None]], Result],
    sources: Sequence[AudioSource],
    threads: int,
    on_error: OnError | None = None,
) -> Iterator[Result]:
    """Yield `task(pool, source, on_read)` for each source, in order and with progress shown.

    Several recordings are read at once into one pool, so one long file and many short ones both fill the
    cores.
    """
    pool, readers, stopped = WorkerPool(threads), ThreadPoolExecutor(threads + 1), Event()

    def attempt(source: AudioSource) -> Result | CtcasrError:
        reported = 0.0

        def on_read(seconds: float) -> None:
            nonlocal reported
            if stopped.is_set():
                raise CancelledError
            share = min(seconds / source.seconds, 1.0) if seconds and source.seconds > 0 else 0.0
            advance((share - reported) * source.rough_seconds)
            reported = share

        try:
            return task(pool, source, on_read)
        except CtcasrError as error:
            return error
        finally:
            advance((1 - reported) * source.rough_seconds)

    with progress.task("Listening", sum(source.rough_seconds for source in sources)) as advance:
        try:
            for outcome in readers.map(attempt, sources, buffersize=_RECORDINGS_AHEAD * threads):
                if not isinstance(outcome, CtcasrError):
                    yield outcome
                elif on_error:
                    on_error(outcome)
                else:
                    raise outcome
        finally:
            stopped.set()
            readers.shutdown(wait=False, cancel_futures=True)
            pool.close()
