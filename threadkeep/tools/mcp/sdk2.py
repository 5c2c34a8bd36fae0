"""The client of the MCP SDK's version 2."""

import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from threadkeep.tools.mcp.address import HttpServer

__all__ = ["Client", "ConnectionClosedError", "MCPError", "SessionNotFoundError", "connect"]

MAX_EVENT_BYTES = 64 * 2**20


@asynccontextmanager
async def connect(server: HttpServer | StdioServerParameters) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        transport: Any
        if isinstance(server, HttpServer):
            transport = streamable_http_client(
                server.url,
                http_client=await stack.enter_async_context(server.client(httpx2)),
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            )
        else:
            transport = stdio_client(server, errlog=sys.__stderr__ or sys.stderr)
        # A result that breaks its own schema still means that the effect happened.
        yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))
