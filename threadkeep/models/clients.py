"""Gives each event loop an SDK client of its own, because a connection belongs to the loop that opened it."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any

_Held = dict[asyncio.AbstractEventLoop, tuple[Any, AsyncGenerator[None, None]]]


class Clients:
    """Makes a client on a loop's first use, and closes it when that loop shuts down."""

    def __init__(self) -> None:
        self._held: _Held = {}

    def current(self) -> Any:
        """The running loop's client, or None."""
        held = self._held.get(asyncio.get_running_loop())
        return held and held[0]

    async def open(self, make: Callable[[], Any]) -> Any:
        if client := self.current():
            return client
        for loop in list(self._held):
            if loop.is_closed():
                self._held.pop(loop, None)
        client = make()
        closer = _close_with_loop(client, self._held)
        self._held[asyncio.get_running_loop()] = (client, closer)
        await anext(closer)
        return client


async def _close_with_loop(client: Any, held: _Held) -> AsyncGenerator[None, None]:
    # A loop has no shutdown hook, but it does close the async generators that were started on it.
    try:
        yield
    finally:
        held.pop(asyncio.get_running_loop(), None)
        await client.close()
