"""The tools of an MCP server, as ordinary registry tools. Needs the `mcp` extra."""

from importlib.util import find_spec

from threadkeep.errors import UsageError

if find_spec("mcp") is None:
    raise UsageError("MCP tools need the official SDK. Run: pip install 'threadkeep[mcp]'")

from threadkeep.tools.mcp.connection import ServerUnreachable
from threadkeep.tools.mcp.tools import KEY, MCPTools, Policy

__all__ = ["KEY", "MCPTools", "Policy", "ServerUnreachable"]
