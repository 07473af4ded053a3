"""Where the server listens, who may use it, and how much it takes on."""

from dataclasses import dataclass, field
from ipaddress import ip_address
from numbers import Real

from ctcasr.core.errors import CtcasrError


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = field(default=None, repr=False)
    max_megabytes: float = 200
    """The largest request, in millions of bytes."""
    max_minutes: float = 240
    """The longest recording."""
    max_requests: int = 64
    """How many requests may be uploading, waiting or running at once."""

    def __post_init__(self) -> None:
        if not self.api_key and not is_loopback(self.host):
            raise CtcasrError(
                f"Other computers could reach {self.host or 'this address'}, so it needs a key. "
                "Set CTCASR_API_KEY, or give `api_key`."
            )
        if not isinstance(self.port, int) or not 0 <= self.port <= 65535:
            raise CtcasrError(f"`port` is a number from 0 to 65535, not {self.port!r}.")
        for name in ("max_megabytes", "max_minutes", "max_requests"):
            if not isinstance(value := getattr(self, name), Real) or not float(value) > 0:
                raise CtcasrError(f"`{name}` must be a number above 0, not {value!r}.")


def is_loopback(host: str | None) -> bool:
    """Whether only this computer can reach a host. No name but `localhost` is trusted to mean that."""
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
