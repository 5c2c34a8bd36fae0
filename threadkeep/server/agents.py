"""Routes that serve each graph as an A2A agent. The SDK is loaded by the first request for one."""

from types import ModuleType
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from threadkeep.errors import needs_extra
from threadkeep.server.errors import Unsupported
from threadkeep.server.protocol.assistants import Graph
from threadkeep.server.routing import Json, Reader, TheApp, for_customers, root

router = APIRouter(tags=["A2A"])


@router.get("/a2a/{assistant_id}/.well-known/agent-card.json")
@for_customers
async def agent_card(request: Request, graph: Graph) -> Json:
    """The graph's agent card."""
    url = f"{request.url.scheme}://{request.url.netloc}{quote(root(request))}/a2a/{quote(graph, safe='')}"
    return Json(_tasks().card(graph, url, request.app.version))


@router.post("/a2a/{assistant_id}")
@for_customers
async def call_agent(request: Request, app: TheApp, caller: Reader, graph: Graph) -> Response:
    """A2A 1.0 over JSON-RPC. A context is a thread, and a task is a run. Each method needs the same role as here."""
    response: Response = await _tasks().answer(request, app, caller, graph)
    return response


def _tasks() -> ModuleType:
    try:
        import a2a.server.routes  # noqa: F401
    except ImportError:
        raise Unsupported(needs_extra("Serving A2A", "a2a")) from None
    from threadkeep.server import a2a_tasks

    return a2a_tasks
