"""Routes for approvals and calls. Whoever decides is the caller: no body can name someone else."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends

from threadkeep.approvals.errors import InvalidDecision
from threadkeep.errors import NotFound, UsageError
from threadkeep.server.errors import Forbidden
from threadkeep.server.routing import (
    Body,
    Decider,
    Json,
    Paged,
    Reader,
    Sees,
    TheApp,
    allowed,
    for_customers,
    narrowed,
    own,
    stored_id,
)
from threadkeep.tables.call_rows import CallStatus
from threadkeep.tables.request_rows import Request
from threadkeep.tools.errors import NOT_APPLIED

router = APIRouter(tags=["Approvals and calls"])


class RejectionBody(Body):
    reason: str | None = None


class ApprovalBody(RejectionBody):
    args: dict[str, Any] | None = None


class AnswerBody(Body):
    value: Any


class ResolutionBody(Body):
    applied: bool
    result: Any = None


async def _to_decide(app: TheApp, caller: Reader, id: str) -> Request:
    if not caller.is_customer:
        allowed(caller, "decide")
    request = await own(app, caller, await app.approvals.get(id))
    if caller.is_customer and not caller.decides(request):
        raise Forbidden("This request is for staff to decide.")
    return request


ToDecide = Annotated[Request, Depends(_to_decide)]


@router.get("/approvals")
@for_customers
async def list_requests(
    app: TheApp,
    view: Sees,
    page: Paged,
    thread_id: str | None = None,
    tenant: str | None = None,
    closed: bool = False,
    mine: bool = False,
) -> Json:
    """What waits for a person, oldest first. `closed` adds the rest; `mine` is what the caller may decide."""
    caller = view.caller
    thread_id = await stored_id(app, caller, thread_id)
    only: dict[str, Any] = {**narrowed(caller, tenant=tenant), **page}
    if not mine:
        found = await app.approvals.list(thread_id, None if closed else "pending", **only)
    elif closed:
        raise UsageError("Nobody may decide a closed request. Give either mine or closed.")
    elif caller.is_customer or caller.may("decide"):
        found = await app.approvals.pending(thread_id, approver=caller.name, **caller.standing, **only)
    else:
        found = []
    return Json([view.request(request) for request in found])


@router.get("/approvals/{id}")
@for_customers
async def get_request(app: TheApp, view: Sees, id: str) -> Json:
    """A request, open or closed."""
    return Json(view.request(await own(app, view.caller, await app.approvals.get(id))))


@router.post("/approvals/{id}/approve")
@for_customers
async def approve(app: TheApp, view: Sees, request: ToDecide, body: ApprovalBody | None = None) -> Json:
    """Approve a call or a pause. `args` replaces some or all of the call's arguments."""
    given = vars(body or ApprovalBody()) | view.caller.deciding(request)
    return Json(view.request(await app.approvals.approve(request.id, **given)))


@router.post("/approvals/{id}/reject")
@for_customers
async def reject(app: TheApp, view: Sees, request: ToDecide, body: RejectionBody | None = None) -> Json:
    """Reject a call; the model is given the reason. Rejecting a question or a pause cancels its run."""
    given = vars(body or RejectionBody()) | view.caller.deciding(request)
    return Json(view.request(await app.approvals.reject(request.id, **given)))


@router.post("/approvals/{id}/answer")
@for_customers
async def answer(app: TheApp, view: Sees, request: ToDecide, body: AnswerBody) -> Json:
    """Answer a question."""
    return Json(
        view.request(await app.approvals.answer(request.id, body.value, **view.caller.deciding(request)))
    )


@router.get("/calls")
async def list_calls(
    app: TheApp,
    caller: Reader,
    page: Paged,
    thread_id: str | None = None,
    tool: str | None = None,
    status: CallStatus | None = None,
    tenant: str | None = None,
) -> Json:
    """The registry of calls, oldest first."""
    thread_id = await stored_id(app, caller, thread_id)
    return Json(await app.calls.list(thread_id, tool, status, **narrowed(caller, tenant=tenant), **page))


@router.get("/calls/{id}")
async def get_call(app: TheApp, caller: Reader, id: str) -> Json:
    """A call, with its arguments and outcome."""
    return Json(await own(app, caller, await app.calls.get(id)))


@router.post("/calls/{id}/resolve")
async def resolve(app: TheApp, caller: Decider, id: str, body: ResolutionBody) -> Json:
    """Resolve a call in doubt: it was `applied`, with this `result`, or it was not, and may run again.

    `id` is the call's or, safer, its request's, which cannot resolve a later doubt about the same call.
    """
    if not body.applied and body.result is not None:
        raise InvalidDecision("A call that was not applied has no result. Give one or the other.")
    try:
        id = (await own(app, caller, await app.approvals.get(id))).id
    except NotFound:
        id = (await own(app, caller, await app.calls.get(id))).id
    result = body.result if body.applied else NOT_APPLIED
    return Json(await app.calls.resolve(id, result, by=caller.name, **caller.standing))
