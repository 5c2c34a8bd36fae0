"""Routes for assistants. Each of the App's graphs is one, under its own name."""

from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Depends
from pydantic import Field

from threadkeep._compat.langgraph import NS_SEP
from threadkeep.access.principal import Principal
from threadkeep.access.views import StaffView
from threadkeep.app.app import AsyncApp
from threadkeep.errors import NotFound
from threadkeep.server.protocol.wire import Count, Offset, Payload, Reply, selected
from threadkeep.server.routing import Reader, Sees, TheApp, for_customers

router = APIRouter(tags=["Assistants"])

_STARTED = datetime.now(UTC)
# Clients look for this to find the assistant that stands for a graph.
_METADATA = {"created_by": "system"}


class AssistantFilter(Payload):
    graph_id: str | None = None
    name: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


class AssistantSearch(AssistantFilter):
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    sort_order: Literal["asc", "desc"] = "asc"
    limit: Count = 10
    offset: Offset = 0
    select: list[str] | None = None


async def _graph(view: Sees, assistant_id: str) -> str:
    name = unquote(assistant_id)
    if not await _may(view.caller, "read", assistant_id=name, metadata={}):
        raise NotFound(f"No assistant has the id {name!r:.60}.")
    return known(view, name)


def known(view: StaffView, graph: str) -> str:
    if view.caller.is_customer and graph not in view.graphs():
        raise NotFound(f"No assistant has the id {graph!r:.60}.")
    view.programs.get(graph)
    return graph


async def _may(caller: Principal, action: str, **value: Any) -> bool:
    """Assistants belong to no user, so only a filter on their metadata can hide them."""
    reach = await caller.reach("assistants", action, value)
    return reach.covers(reach.user, _METADATA)


Graph = Annotated[str, Depends(_graph)]


@router.get("/info")
@for_customers
async def info(caller: Reader) -> Reply:
    """The server's version."""
    return Reply({"version": version("threadkeep"), "server": "threadkeep", "flags": {"strict_resume": True}})


@router.post("/assistants/search")
@for_customers
async def search_assistants(view: Sees, body: AssistantSearch) -> Reply:
    """The graphs that this server runs."""
    names = await _matching(view, body)
    names = names if body.sort_by.endswith("_at") else sorted(names)
    names = names if body.sort_order == "asc" else names[::-1]
    end = body.offset + body.limit
    page = [selected(_assistant(name), body.select) for name in names[body.offset : end]]
    return Reply(page, headers={"X-Pagination-Next": str(end)} if end < len(names) else None)


@router.post("/assistants/count")
@for_customers
async def count_assistants(view: Sees, body: AssistantFilter) -> Reply:
    """How many a search would find."""
    return Reply(len(await _matching(view, body)))


@router.get("/assistants/{assistant_id}")
@for_customers
async def get_assistant(graph: Graph) -> Reply:
    """One graph, by its name."""
    return Reply(_assistant(graph))


@router.get("/assistants/{assistant_id}/graph")
async def get_graph(app: TheApp, graph: Graph, xray: bool | int = False) -> Reply:
    """Its nodes and edges."""
    return Reply((await _compiled(app.engine.programs.get(graph).source).aget_graph(xray=xray)).to_json())


@router.get("/assistants/{assistant_id}/schemas")
@for_customers
async def get_schemas(app: TheApp, view: Sees, graph: Graph) -> Reply:
    """The JSON Schemas of its input and output. One that cannot be written so is null."""
    return Reply(view.schemas(graph, _schemas(graph, _compiled(app.engine.programs.get(graph).source))))


@router.get("/assistants/{assistant_id}/subgraphs")
async def get_subgraphs(app: TheApp, graph: Graph, recurse: bool = False) -> Reply:
    """The schemas of its subgraphs, by namespace. `recurse` adds those inside them."""
    return Reply(_subgraphs(app, graph, recurse))


@router.get("/assistants/{assistant_id}/subgraphs/{namespace}")
async def get_subgraph(app: TheApp, graph: Graph, namespace: str, recurse: bool = False) -> Reply:
    """The schemas of the subgraph in one namespace. It is empty if there is none."""
    wanted, found = unquote(namespace), _subgraphs(app, graph, True)
    inside = [name for name in found if name == wanted or (recurse and name.startswith(wanted + NS_SEP))]
    return Reply({name: found[name] for name in inside})


async def _matching(view: StaffView, asked: AssistantFilter) -> list[str]:
    if not await _may(view.caller, "search", **asked.model_dump()):
        return []
    return [
        name
        for name in view.graphs()
        if asked.graph_id in (None, name)
        and (asked.name or "").casefold() in name.casefold()
        and asked.metadata.items() <= _METADATA.items()
    ]


def _subgraphs(app: AsyncApp, graph: str, recurse: bool) -> dict[str, Any]:
    found = _compiled(app.engine.programs.get(graph).source).get_subgraphs(recurse=recurse)
    return {namespace: _schemas(graph, subgraph) for namespace, subgraph in found}


def _schemas(graph: str, compiled: Any) -> dict[str, Any]:
    schemas = dict.fromkeys(f"{kind}_schema" for kind in ("input", "output", "state", "config", "context"))
    for kind in ("input", "output", "context"):
        with suppress(TypeError, ValueError, RuntimeError):  # pydantic's, for a type of the user's
            schemas[f"{kind}_schema"] = getattr(compiled, f"get_{kind}_jsonschema")()
    return {"graph_id": graph, **schemas}


def _compiled(graph: Any) -> Any:
    return graph.compile() if hasattr(graph, "compile") else graph


def _assistant(name: str) -> dict[str, Any]:
    return {
        **dict.fromkeys(("assistant_id", "graph_id", "name"), name),
        **dict.fromkeys(("created_at", "updated_at"), _STARTED),
        **{key: {} for key in ("config", "context")},
        "metadata": _METADATA,
        "description": None,
        "version": 1,
    }
