"""Lists a server's tools, gives each its policy, and says what each answer means for the registry."""

import asyncio
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Self, cast

import httpx2
import mcp_types as types
from mcp import StdioServerParameters

from threadkeep.database.ids import check_options
from threadkeep.errors import UsageError
from threadkeep.tables.call_rows import Effect
from threadkeep.tools.call import Call
from threadkeep.tools.errors import OutcomeUnknown, ReportedError, ToolError
from threadkeep.tools.foreign import SchemaSignature, foreign
from threadkeep.tools.mcp.address import CONNECT_SECONDS, HttpServer
from threadkeep.tools.mcp.connection import ServerConnection, ServerUnreachable, sdk
from threadkeep.tools.mcp.content import output_of, text_of
from threadkeep.tools.outcomes import describe
from threadkeep.tools.tool import Options, Tool

KEY = "threadkeep/key"
"""Where a server finds `call.key` in a request's `_meta`."""

MAX_PAGES = 100
# The server gives these before it reaches a tool.
_REFUSALS = (types.METHOD_NOT_FOUND, types.HEADER_MISMATCH)


class Policy(Options, total=False):
    """The options of `@tool`, and two more."""

    key_argument: str
    """An argument that is hidden from the model, and given `call.key`."""
    errors_are_refusals: bool
    """Whether an error that the tool reports means that nothing happened. Otherwise it may have acted."""


class MCPTools(Collection[Tool[..., Any]]):
    """A server's tools. It connects, and lists them, when it is made.

    `server` is a URL, or the command that starts a stdio server. `policies` gives tools their options, `default`
    those of every tool, and `only` names the tools to keep, all by the server's own names. A tool is "once"
    unless its policy says otherwise or, with `trust_hints`, the server does.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]],
        *,
        policies: Mapping[str, Policy] | None = None,
        default: Policy | None = None,
        only: Collection[str] | None = None,
        prefix: str = "",
        trust_hints: bool = False,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        auth: Any = None,
    ) -> None:
        if isinstance(only, str):
            raise UsageError(f"only is a list of names: write [{only!r}].")
        policies = policies or {}
        for name, policy in {**policies, "default": default or {}}.items():
            if not isinstance(policy, Mapping):
                raise UsageError(
                    f"A policy is a dict, such as {{'approval': True}}; {name!r} has {policy!r}."
                )
            check_options(f"The policy for {name!r}", policy, Policy)
        self._connection = ServerConnection(_located(server, env, cwd, headers, auth))
        self._tools: dict[str, Tool[..., Any]] = {}
        try:
            listed = self._connection.submit(self._list).result()
            kept = listed if only is None else {name: self._find(name, listed) for name in only}
            for name in policies:
                self._find(name, kept)
            for name, found in kept.items():
                given: Policy = {
                    "name": re.sub("[^A-Za-z0-9_-]", "_", prefix + name)[:64],
                    "description": found.description or "",
                    "effect": _hinted(found) if trust_hints else "once",
                }
                self._tools[name] = self._tool(found, given | (default or {}) | policies.get(name, {}))
        except BaseException:
            self.close()
            raise

    def __getitem__(self, name: str) -> Tool[..., Any]:
        """The tool that the server calls so, to give it a `reconcile` or a `compensate`."""
        return cast(Tool[..., Any], self._find(name, self._tools))

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def __contains__(self, tool: object) -> bool:
        return tool in self._tools.values()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, name: str, /, **arguments: Any) -> Any:
        """Call any of the server's tools and wait, with no registry and no approval. It is for use in hooks."""
        return self._send(name, arguments, None, ToolError).result()

    def close(self) -> None:
        """Disconnect, and end a stdio server. That also happens at exit. The next call connects again."""
        self._connection.close()

    def _find(self, name: str, among: Mapping[str, Any]) -> Any:
        if name not in among:
            raise UsageError(
                f"{self._connection.name} has no tool {name!r} here. It has {', '.join(map(repr, among))}."
            )
        return among[name]

    async def _list(self, client: sdk.Client) -> dict[str, types.Tool]:
        listed: dict[str, types.Tool] = {}
        cursor = None
        try:
            for _ in range(MAX_PAGES):
                page = await asyncio.wait_for(client.list_tools(cursor=cursor), CONNECT_SECONDS)
                listed.update((tool.name, tool) for tool in page.tools)
                if not (cursor := page.next_cursor):
                    return listed
            problem = f"the list has over {MAX_PAGES} pages"
        except Exception as error:
            problem = describe(error)
        raise ServerUnreachable(f"{self._connection.name} did not list its tools ({problem}). See its log.")

    def _tool(self, listed: types.Tool, policy: Policy) -> Tool[..., Any]:
        schema, hidden = dict(listed.input_schema), policy.pop("key_argument", None)
        if hidden is not None:
            if hidden not in schema.get("properties", ()):
                raise UsageError(f"The MCP tool {listed.name!r} has no argument {hidden!r} to take the key.")
            schema["properties"] = {k: v for k, v in schema["properties"].items() if k != hidden}
            schema["required"] = [name for name in schema.get("required", ()) if name != hidden]

        refuses = policy.pop("errors_are_refusals", False) or policy["effect"] == "read"
        reported = ToolError if refuses else ReportedError

        async def run(call: Call) -> Any:
            arguments = call.args | ({hidden: call.key} if hidden else {})
            return await asyncio.wrap_future(self._send(listed.name, arguments, {KEY: call.key}, reported))

        return foreign(run, SchemaSignature(schema), policy)

    def _send(
        self, name: str, arguments: dict[str, Any], meta: Any, reported: type[Exception]
    ) -> Future[Any]:
        """An error that the tool itself may have given is raised as `reported`."""
        server = self._connection.name

        async def send(client: sdk.Client) -> Any:
            try:
                result = await client.call_tool(name, arguments, meta=meta)
            except Exception as error:
                if isinstance(error, sdk.SessionNotFoundError) or (
                    isinstance(error, sdk.MCPError) and error.code in _REFUSALS
                ):
                    raise ToolError(f"{server} refused the call: {error}") from None
                if isinstance(error, sdk.MCPError) and error.code == types.INVALID_PARAMS:
                    raise reported(f"{server} refused the call: {error}") from None
                raise OutcomeUnknown(f"{server} gave no result ({describe(error)}).") from None
            if not result.is_error:
                return output_of(result)
            text = text_of(result)
            # These are the SDK's words for an exception that the tool did not expect, a timeout included.
            if text == f"Error executing tool {name}":
                raise OutcomeUnknown(f"{server} failed inside the tool, and did not say how far it got.")
            raise reported(text)

        return self._connection.submit(send)


def _located(server: Any, env: Any, cwd: Any, headers: Any, auth: Any) -> HttpServer | StdioServerParameters:
    try:
        if isinstance(server, str) and re.match(r"\s*https?://", server, re.IGNORECASE):
            if env is not None or cwd is not None:
                raise UsageError("env and cwd are for a server that is started by a command. Use headers.")
            return HttpServer(str(httpx2.URL(server.strip())), dict(headers or {}), auth)
        if headers is not None or auth is not None:
            raise UsageError("headers and auth are for a server with an http:// or https:// URL. Use env.")
        command, *args = shlex.split(server) if isinstance(server, str) else map(os.fspath, server)
        # The server may be started again after this process has changed its folder.
        folder = os.path.abspath(cwd or ".")
        return StdioServerParameters(command=command, args=args, env=env and dict(env), cwd=folder)
    except (TypeError, ValueError, httpx2.InvalidURL):
        raise UsageError(
            "An MCP server is a URL, or a command such as ['python', 'server.py']. env maps text to text."
        ) from None


def _hinted(tool: types.Tool) -> Effect:
    hints = tool.annotations or types.ToolAnnotations()
    return "read" if hints.read_only_hint else "idempotent" if hints.idempotent_hint else "once"
