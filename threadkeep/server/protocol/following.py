"""A response that lasts as long as a run."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

# Proxies close a connection that stays silent for a minute or so.
_BEAT = 10


class Following(StreamingResponse):
    """Sends its headers at once, since they say where to rejoin. `left` is called if the client goes early."""

    def __init__(
        self,
        chunks: AsyncGenerator[bytes],
        media_type: str,
        headers: Mapping[str, str],
        left: Callable[[], None] | None,
    ) -> None:
        super().__init__(chunks, headers={**headers, "X-Accel-Buffering": "no"}, media_type=media_type)
        self._chunks, self._left = chunks, left

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def say(body: bytes, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def pump() -> None:
            async with aclosing(self._chunks):
                async for chunk in self._chunks:
                    await say(chunk)

        async def hang_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        sending, gone = tasks = asyncio.create_task(pump()), asyncio.create_task(hang_up())
        try:
            while not (await asyncio.wait(tasks, timeout=_BEAT, return_when=asyncio.FIRST_COMPLETED))[0]:
                await say(b":\n\n" if self.media_type == "text/event-stream" else b"\n")
            if sending.done():
                sending.result()
                await say(b"", more=False)
            elif self._left:
                self._left()
        finally:
            sending.cancel()
            gone.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
