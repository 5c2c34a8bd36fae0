"""The tools of an MCP server, as ordinary registry tools. Needs the `mcp` extra."""

from importlib.util import find_spec

from threadkeep.errors import UsageError, needs_extra

if find_spec("mcp") is None:
    raise UsageError(needs_extra("MCPTools", "mcp"))

from threadkeep.tools.mcp.connection import ServerUnreachable
from threadkeep.tools.mcp.tools import KEY, MCPTools, Policy

__all__ = ["KEY", "MCPTools", "Policy", "ServerUnreachable"]
