"""One connection to an MCP server, which any thread or event loop can use, and which comes back when it drops."""

import asyncio
import atexit
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, TypeVar

import httpx2
import mcp
from mcp import StdioServerParameters

from threadkeep.tools.errors import ToolError
from threadkeep.tools.mcp.address import CONNECT_SECONDS, HttpServer
from threadkeep.tools.outcomes import describe

if TYPE_CHECKING or hasattr(mcp, "Client"):
    from threadkeep.tools.mcp import sdk2 as sdk
else:
    from threadkeep.tools.mcp import sdk1 as sdk

__all__ = ["ServerConnection", "ServerUnreachable", "sdk"]

T = TypeVar("T")


class ServerUnreachable(ToolError):
    """An MCP server could not be started or reached, so nothing was sent to it."""


class ServerConnection:
    """The SDK's client belongs to the task that opened it, so it gets a task, and a loop, of its own."""

    def __init__(self, server: HttpServer | StdioServerParameters) -> None:
        self._server = server
        # The rest of a URL or a command may hold a secret, and errors go to the model and the registry.
        name = httpx2.URL(server.url).netloc.decode() if isinstance(server, HttpServer) else server.command
        self.name = f"The MCP server {name!r}"
        self._starting = threading.Lock()
        self._pid: int | None = None

    def submit(self, work: Callable[[sdk.Client], Awaitable[T]]) -> Future[T]:
        """Run `work` with a client that has just answered. Until then, the only error is `ServerUnreachable`."""

        async def run() -> T:
            return await work(await self._answering())

        with self._starting:
            if self._pid != os.getpid():  # a forked child has neither the thread nor a right to the pipes
                self._start()
            return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def close(self) -> None:
        with self._starting:
            if self._pid == os.getpid():
                self._pid = None
                atexit.unregister(self.close)
                asyncio.run_coroutine_threadsafe(self._drop(), self._loop).result()
                self._loop.call_soon_threadsafe(self._stop.set)
                self._thread.join()

    def _start(self) -> None:
        self._pid, self._loop = os.getpid(), asyncio.new_event_loop()
        self._stop, self._turn = asyncio.Event(), asyncio.Lock()
        self._open: tuple[asyncio.Future[sdk.Client], asyncio.Event, asyncio.Task[None]] | None = None

        def serve() -> None:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._stop.wait())

        self._thread = threading.Thread(target=serve, name="threadkeep-mcp", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    async def _answering(self) -> sdk.Client:
        """A connection that broke while idle fails just as one that breaks in mid-call, so it is tried first."""
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if used := self._open:
                    with suppress(sdk.ConnectionClosedError, sdk.SessionNotFoundError):
                        if not used[2].done():
                            client = await asyncio.shield(used[0])
                            await client.list_tools()
                            return client
                async with self._turn:
                    if self._open is used or self._open is None:
                        await self._drop()
                        ready, over = self._loop.create_future(), asyncio.Event()
                        self._open = ready, over, asyncio.create_task(self._hold(ready, over))
                    opening = self._open[0]
                return await asyncio.shield(opening)
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise ServerUnreachable(
                f"{self.name} could not be reached, so nothing was sent ({describe(cause)}). Check that it "
                "runs, and its address and credentials."
            ) from None

    async def _hold(self, ready: asyncio.Future[sdk.Client], over: asyncio.Event) -> None:
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as connecting, AsyncExitStack() as stack:
                ready.set_result(await stack.enter_async_context(sdk.connect(self._server)))
                connecting.reschedule(None)
                await over.wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)
                ready.exception()  # whoever waited may have given up

    async def _drop(self) -> None:
        if self._open:
            (ready, over, holder), self._open = self._open, None
            over.set()
            if not ready.done():
                ready.set_exception(ConnectionError("It was closed while it started."))
                holder.cancel()
            await asyncio.wait([holder])
