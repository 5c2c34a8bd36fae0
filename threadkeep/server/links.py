"""The page behind an approver's link, and the two routes that the link's secret opens."""

import json
import unicodedata
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response

from threadkeep.access.links import PAGE
from threadkeep.access.views import view_for
from threadkeep.app.json_data import plain
from threadkeep.server.errors import Forbidden
from threadkeep.server.routing import Body, Json, Reader, TheApp, for_customers
from threadkeep.server.sessions import html
from threadkeep.tables.request_rows import Request as Linked

PATH = f"{PAGE}/request"
router = APIRouter(include_in_schema=False)


class Decision(Body):
    decision: Literal["approve", "reject", "answer"]
    reason: str | None = None
    value: Any = None


async def _linked(request: Request, app: TheApp) -> Linked:
    if not (id := getattr(getattr(request.state, "token", None), "request_id", None)):
        raise Forbidden("This route is for the link to a request. With a token, use /approvals.")
    return await app.approvals.get(id)


TheRequest = Annotated[Linked, Depends(_linked)]


async def page() -> Response:
    """It is the same for everyone, and holds nothing of any request."""
    return html("decide.html")


@router.get(PATH)
@for_customers
async def look(app: TheApp, caller: Reader, request: TheRequest) -> Json:
    """All as text, since a browser would round a large number."""
    if request.status != "pending" or caller.has_voted(request):
        return Json(
            {"name": caller.name, "status": "voted" if request.status == "pending" else request.status}
        )
    shown = plain(view_for(app.engine.programs, caller).request(request))
    facts = {"Tool": request.tool, "About": request.description}
    if request.kind == "question":
        facts["Question"] = request.question if isinstance(request.question, str) else _json(request.question)
    facts["Arguments"] = None if request.args is None else _json(request.args)
    if not caller.is_customer:
        thread = await app.threads.get(request.thread_id)
        facts |= {"For": thread.user, "Tenant": thread.tenant}
    earlier = (f"{call['status']}: {json.dumps(call['args'])}" for call in shown.get("earlier", ()))
    facts["Earlier calls of this tool"] = "\n".join(earlier)
    facts["Approved so far by"] = ", ".join(vote["by"] for vote in shown.get("votes", ()))
    return Json(
        {"name": caller.name, "status": "pending", "kind": request.kind}
        | {"answer_type": (request.schema or {}).get("type")}
        | {"facts": {label: _legible(text) for label, text in facts.items() if text}}
    )


@router.post(PATH)
@for_customers
async def decide(app: TheApp, caller: Reader, request: TheRequest, body: Decision) -> Json:
    """A request's arguments never change, so this decides what the page has shown."""
    who = caller.deciding(request)
    if body.decision == "answer":
        decided = await app.approvals.answer(request.id, body.value, **who)
    else:
        act = app.approvals.approve if body.decision == "approve" else app.approvals.reject
        decided = await act(request.id, reason=body.reason, **who)
    return await look(app, caller, decided)


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _legible(text: str) -> str:
    """Spells out the characters that are invisible, or that reorder the text around them."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(
        json.dumps(c)[1:-1] if c != "\n" and unicodedata.category(c) in hidden else c for c in text
    )
