"""Serves the app on a socket with uvicorn."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import uvicorn
from fastapi import FastAPI

from threadkeep.errors import UsageError

# How long requests under way get at a stop. A stream's client then rejoins it elsewhere, or later.
_GRACE = 2


@asynccontextmanager
async def listening(
    api: FastAPI, host: str, port: int
) -> AsyncIterator[tuple[str, Callable[[], Awaitable[None]]]]:
    """Gives the URL, and a function that serves until SIGTERM or Ctrl-C.

    The port, the database and the worker are ready before the block, so that a fault in one is a plain error.
    """
    if not host.strip():
        raise UsageError("The host is an address, such as 127.0.0.1.")
    try:
        bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {error}. Try another --host or --port."
        ) from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    server = _Server(uvicorn.Config(api, lifespan="off", log_config=None, timeout_graceful_shutdown=_GRACE))
    logging.getLogger("uvicorn.error").addFilter(_not_about_stopping)
    with bound:
        async with api.router.lifespan_context(api):
            yield f"http://{shown}:{bound.getsockname()[1]}", lambda: server.serve([bound])


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: object) -> None:
        """uvicorn's own raises the signal again when it has stopped, which would cut the worker's handover short."""
        self.force_exit, self.should_exit = self.should_exit, True


def _not_about_stopping(record: logging.LogRecord) -> bool:
    cancelled = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not cancelled and "graceful shutdown" not in str(record.msg)
