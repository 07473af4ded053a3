"""The server's routes, and the way of a request from its upload to its answer."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request
from fastapi.responses import Response, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from ctcasr.api.recognizer import Recognizer
from ctcasr.audio.read import probe
from ctcasr.core.errors import CtcasrError, log
from ctcasr.core.types import Transcript, Utterance, Word, join_words
from ctcasr.pipeline.sources import AudioSource
from ctcasr.pipeline.workers import WorkerPool
from ctcasr.server import protocol
from ctcasr.server.options import ServerOptions, is_loopback
from ctcasr.server.protocol import ApiError, TranscriptionRequest

_UPLOAD_TIMEOUT = 30
"""An upload that sends nothing for this many seconds loses its place."""
_UPLOAD_NAME = "The uploaded file"

type _Outcome = str | Transcript | ApiError
"""A request's work gives some parts of its text, and then its transcript or an error."""


def create_app(recognizer: Recognizer, options: ServerOptions) -> FastAPI:
    service = _Service(recognizer, options)
    app = FastAPI(
        lifespan=service.lifespan,
        dependencies=[Depends(service.authorise)],
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.post("/v1/audio/transcriptions")(service.transcribe)
    app.get("/v1/models")(service.list_models)
    app.get("/v1/models/{name:path}")(service.describe_model)
    app.exception_handler(ApiError)(lambda _, error: error.response())
    app.exception_handler(HTTPException)(
        lambda _, error: ApiError(error.status_code, error.detail).response()
    )
    app.exception_handler(ClientDisconnect)(lambda *_: _client_left().response())
    return app


class _Service:
    """One recogniser, and one pool of workers that all requests share."""

    def __init__(self, recognizer: Recognizer, options: ServerOptions) -> None:
        self._recognizer, self._options = recognizer, options
        self._name = Path(recognizer.name).name  # A folder's place on the server is not for clients to see.
        self._started = int(time.time())
        self._pool = WorkerPool(recognizer.threads)
        self._readers = ThreadPoolExecutor(options.max_requests)
        self._requests = 0
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def lifespan(self, app: FastAPI) -> AsyncIterator[None]:
        yield
        self._pool.close()
        self._readers.shutdown()

    async def authorise(self, request: Request) -> None:
        if key := self._options.api_key:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(
                given.encode("latin-1"), key.encode()
            ):
                raise ApiError(401, "The API key is missing or wrong.", code="invalid_api_key")
            return
        # Without a key, a web page in the user's browser could otherwise use the server.
        host = request.headers.get("host", "localhost")
        for address in (f"//{host}", request.headers.get("origin", "//localhost")):
            if not is_loopback(_host_name(address)):
                raise ApiError(403, "Without an API key, this server answers only programs on its computer.")

    async def list_models(self) -> dict[str, Any]:
        names = [self._name, *protocol.OPENAI_MODELS]
        return {"object": "list", "data": [await self.describe_model(name) for name in names]}

    async def describe_model(self, name: str) -> dict[str, Any]:
        if name not in (self._name, self._recognizer.name) and not protocol.is_openai_model(name):
            message = f"This server has the model {self._name!r}, not {name!r:.80}."
            raise ApiError(404, message, "model", "model_not_found")
        return {"id": name, "object": "model", "created": self._started, "owned_by": "ctcasr"}

    async def transcribe(self, http: Request) -> Response:
        """Refuse what can be refused before the upload is read. Then answer at once or as a stream."""
        async with AsyncExitStack() as held:
            self._admit(held)
            limited = Request(http.scope, self._limited_upload(http))
            form = await held.enter_async_context(limited.form(max_files=1, max_part_size=1 << 16))
            request = TranscriptionRequest.from_form(form)
            await self.describe_model(request.model or self._name)
            outcomes: asyncio.Queue[_Outcome] = asyncio.Queue()
            task = asyncio.create_task(self._work(http, request, outcomes, held.pop_all()))
        self._tasks.add(task)  # The event loop itself keeps only a weak reference.
        task.add_done_callback(self._tasks.discard)
        first = await outcomes.get()
        if isinstance(first, ApiError):
            return first.response()
        if isinstance(first, Transcript) and not request.stream:
            return await asyncio.to_thread(protocol.response, request, first)
        return StreamingResponse(_events(request, first, outcomes), media_type="text/event-stream")

    def _admit(self, held: AsyncExitStack) -> None:
        def leave() -> None:
            self._requests -= 1

        if self._requests >= self._options.max_requests:
            message = f"The server is busy with {self._requests} requests. Try again shortly."
            raise ApiError(429, message, code="rate_limit_exceeded")
        self._requests += 1
        held.callback(leave)

    def _limited_upload(self, http: Request) -> Receive:
        limit, received = self._options.max_megabytes * 1e6, 0
        too_large = f"An upload may have at most {self._options.max_megabytes:g} MB."
        if int(http.headers.get("content-length", 0)) > limit:
            raise ApiError(413, too_large, "file")

        async def receive() -> Message:
            nonlocal received
            try:
                message = await asyncio.wait_for(http.receive(), _UPLOAD_TIMEOUT)
            except TimeoutError:
                raise ApiError(408, f"The upload stalled for {_UPLOAD_TIMEOUT} seconds.") from None
            received += len(message.get("body", b""))
            if received > limit:
                raise ApiError(413, too_large, "file")
            return message

        return receive

    async def _work(
        self,
        http: Request,
        request: TranscriptionRequest,
        outcomes: asyncio.Queue[_Outcome],
        held: AsyncExitStack,
    ) -> None:
        """Transcribe on a thread. The upload and the request's place are held until that thread is done."""
        loop, left = asyncio.get_running_loop(), Event()

        async def watch_client() -> None:
            while (await http.receive())["type"] != "http.disconnect":
                pass
            left.set()

        def send(text: str) -> None:
            loop.call_soon_threadsafe(outcomes.put_nowait, text)

        outcome: _Outcome
        async with held:
            held.callback(asyncio.create_task(watch_client()).cancel)
            try:
                outcome = await loop.run_in_executor(self._readers, self._transcribe, request, left, send)
            except ApiError as error:
                outcome = error.with_traceback(None)
            except CtcasrError as error:
                outcome = ApiError(400, str(error).replace("`", ""))
            except Exception as error:
                log.error("A request failed: %r", error)
                outcome = ApiError(500, "The server could not transcribe this file.")
        outcomes.put_nowait(outcome)

    def _transcribe(
        self, request: TranscriptionRequest, left: Event, send: Callable[[str], None]
    ) -> Transcript:
        has_text = False

        def on_read(seconds: float) -> None:
            if left.is_set():
                raise _client_left()
            if seconds > 60 * self._options.max_minutes:
                raise ApiError(413, f"A recording may last {self._options.max_minutes:g} minutes.", "file")

        def on_words(words: Sequence[Word]) -> None:
            nonlocal has_text
            if words:
                send(" " * (has_text and not words[0].attached) + join_words(words))
                has_text = True

        on_read(probe(request.file, name=_UPLOAD_NAME)[1] or 0.0)
        hotwords = [*request.keywords]
        if self._recognizer.takes_hotwords:  # A prompt is only a hint, which many applications always send.
            hotwords += protocol.prompt_hotwords(request.prompt)
        transcriber = self._recognizer.transcriber(hotwords, request.language, may_download=False)
        source = AudioSource(Utterance("upload", Path()), request.file, _UPLOAD_NAME)
        return transcriber.transcribe(self._pool, source, on_read, on_words if request.stream else None)


async def _events(
    request: TranscriptionRequest, outcome: _Outcome, later: asyncio.Queue[_Outcome]
) -> AsyncIterator[str]:
    while isinstance(outcome, str):
        yield protocol.delta_event(outcome)
        outcome = await later.get()
    yield (
        protocol.event(outcome.body)
        if isinstance(outcome, ApiError)
        else protocol.done_event(request, outcome)
    )


def _client_left() -> ApiError:
    return ApiError(499, "The client closed the connection.")


def _host_name(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
