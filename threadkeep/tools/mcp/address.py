"""Where an MCP server is, if it is reached over HTTP."""

from dataclasses import dataclass, field
from typing import Any

CONNECT_SECONDS = 60


@dataclass(frozen=True)
class HttpServer:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    auth: Any = field(repr=False)

    def client(self, httpx: Any) -> Any:
        """A client for it, from whichever of `httpx` and `httpx2` the SDK uses."""
        # How long a call may take is its tool's to say.
        timeout = httpx.Timeout(CONNECT_SECONDS, read=None)
        limits = httpx.Limits(max_connections=None)
        return httpx.AsyncClient(headers=self.headers, auth=self.auth, timeout=timeout, limits=limits)
