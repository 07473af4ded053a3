"""`ctcasr.serve`."""

import os
import socket
from typing import Unpack

from ctcasr.api.recognizer import Recognizer, RecognizerOptions
from ctcasr.core.errors import CtcasrError, log
from ctcasr.server.options import ServerOptions


def serve(
    *,
    host: str = ServerOptions.host,
    port: int = ServerOptions.port,
    api_key: str | None = None,
    max_megabytes: float = ServerOptions.max_megabytes,
    max_minutes: float = ServerOptions.max_minutes,
    max_requests: int = ServerOptions.max_requests,
    **recognition: Unpack[RecognizerOptions],
) -> None:
    """Answer OpenAI's transcription API until the process is interrupted.

    Any `host` but a loopback address needs `api_key`, which is by default the variable CTCASR_API_KEY. Port
    0 takes any free port. The other keywords are those of `Recognizer`.
    """
    key = api_key or os.environ.get("CTCASR_API_KEY")
    options = ServerOptions(host, port, key, max_megabytes, max_minutes, max_requests)
    try:
        import python_multipart  # noqa: F401
        import uvicorn

        from ctcasr.server.app import create_app
    except ImportError:
        raise CtcasrError("The server needs an extra. In the clone, run: pip install '.[serve]'") from None

    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise CtcasrError(f"Cannot listen ({error.strerror}). Choose another `port` or `host`.") from None
    with listener:
        recognizer = Recognizer(**recognition)
        recognizer.warm_up()
        address = f"[{host}]" if is_ipv6 else host
        log.info("Serving %s at http://%s:%d/v1", recognizer.name, address, listener.getsockname()[1])
        config = uvicorn.Config(create_app(recognizer, options), log_level="warning", proxy_headers=False)
        uvicorn.Server(config).run([listener])
