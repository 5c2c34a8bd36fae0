"""The client of the MCP SDK's version 1, which `langchain-mcp-adapters` needs, in the shape of version 2's."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx
import mcp
import mcp_types as types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from threadkeep.tools.mcp.address import HttpServer

_sdk: Any = mcp  # The type checker sees version 2.
# What the SDK itself answers, in the server's name, to a 404.
_NO_SESSION = (32600, "Session terminated")


class MCPError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class SessionNotFoundError(MCPError):
    """The server refused the request unread."""


class ConnectionClosedError(Exception):
    """The request may or may not have arrived."""


class Client:
    """Once `broken` is done, no answer will come. The SDK would wait for one for good."""

    def __init__(self, session: Any, broken: asyncio.Event) -> None:
        self._session, self._broken = session, broken

    async def list_tools(self, cursor: str | None = None) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate(await self._ask("tools/list", {"cursor": cursor}))

    async def call_tool(self, name: str, arguments: dict[str, Any], meta: Any) -> types.CallToolResult:
        params = {"name": name, "arguments": arguments, "_meta": meta}
        return types.CallToolResult.model_validate(await self._ask("tools/call", params))

    async def _ask(self, method: str, params: dict[str, Any]) -> Any:
        request = _sdk.ClientRequest.model_validate({"method": method, "params": params})
        answer = asyncio.ensure_future(self._session.send_request(request, _sdk.types.Result))
        broken = asyncio.ensure_future(self._broken.wait())
        try:
            await asyncio.wait([answer, broken], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise ConnectionError("Connection closed")
            return answer.result().model_dump(by_alias=True, exclude_unset=True)
        except _sdk.McpError as failure:
            code, message = failure.error.code, failure.error.message
            if code == types.CONNECTION_CLOSED:
                raise ConnectionClosedError(message) from None
            raise (SessionNotFoundError if (code, message) == _NO_SESSION else MCPError)(
                code, message
            ) from None
        except Exception as error:  # a closed stream of the SDK's
            raise ConnectionClosedError(str(error) or "Connection closed") from error
        finally:
            answer.cancel()
            broken.cancel()


class _Watched(httpx.AsyncByteStream):
    """A response's body. The SDK takes no notice if it breaks off."""

    def __init__(self, stream: Any, broken: asyncio.Event) -> None:
        self._stream, self._broken = stream, broken

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                yield chunk
        except httpx.TransportError:
            self._broken.set()
            raise

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def connect(server: HttpServer | mcp.StdioServerParameters) -> AsyncIterator[Client]:
    broken = asyncio.Event()

    async def watch(response: httpx.Response) -> None:
        if response.request.method == "POST":
            response.stream = _Watched(response.stream, broken)

    async with AsyncExitStack() as stack:
        stack.callback(broken.set)
        transport: Any
        if isinstance(server, HttpServer):
            http = await stack.enter_async_context(server.client(httpx))
            http.event_hooks = {"response": [watch]}
            transport = streamable_http_client(server.url, http_client=http)
        else:
            transport = stdio_client(server, errlog=sys.__stderr__ or sys.stderr)
        read, write, *_ = await stack.enter_async_context(transport)
        session = await stack.enter_async_context(_sdk.ClientSession(read, write))
        await session.initialize()
        yield Client(session, broken)
