"""Turns an error into a status and a JSON body: `detail` is the message, and `error` its kind."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from threadkeep.access.errors import Forbidden as Forbidden
from threadkeep.access.principal import Principal
from threadkeep.app.json_data import plain
from threadkeep.approvals.errors import AlreadyDecided, InvalidDecision, NotAllowed
from threadkeep.database.codec import WrongKey, printable
from threadkeep.database.errors import DatabaseDown, DatabaseError, UserErased
from threadkeep.database.ids import new_id
from threadkeep.errors import NotFound, ThreadkeepError, UsageError
from threadkeep.history.results import Conflict
from threadkeep.memory.item import EmbedderError
from threadkeep.runs.errors import ThreadBusy, UnknownGraph
from threadkeep.state.errors import InvalidInput, StateRefused

log = logging.getLogger("threadkeep")


class Unauthenticated(ThreadkeepError):
    """The caller gave no credential, or one that is not valid."""


class TooLarge(UsageError):
    """The request's body is over the limit."""


class TooManyRuns(ThreadkeepError):
    """A customer has as many unfinished runs as they may."""


class Unsupported(UsageError):
    """A part of LangGraph's protocol that this server does not offer."""


# The first that fits counts. What is left conflicts with how things stand: a busy thread, a closed request.
_STATUSES: tuple[tuple[type[Exception] | tuple[type[Exception], ...], int], ...] = (
    (Unauthenticated, 401),
    ((Forbidden, NotAllowed, UserErased), 403),
    ((NotFound, UnknownGraph), 404),
    (TooLarge, 413),
    (TooManyRuns, 429),
    ((DatabaseDown, EmbedderError), 503),
    ((DatabaseError, WrongKey), 500),
    ((UsageError, StateRefused), 422),
    (ThreadkeepError, 409),
)
HANDLED = (ThreadkeepError, HTTPException, RequestValidationError)
# The errors whose text a customer gets, since it speaks only of their own request. A subclass does not count.
_FOR_CUSTOMERS = (
    *(Unauthenticated, Forbidden, NotAllowed, TooLarge, TooManyRuns, Unsupported),
    *(UsageError, InvalidInput, InvalidDecision, Conflict, ThreadBusy, UserErased),
)


def described(error: Exception, caller: Principal | None = None) -> tuple[int, dict[str, Any]]:
    status, body = _described(error)
    if not (caller and caller.is_scoped and isinstance(error, ThreadkeepError)) or status >= 500:
        return status, body
    if isinstance(error, NotFound):  # the same words for what is another's, and for what does not exist
        detail = "Nothing of yours has this id."
    elif not caller.is_customer or type(error) in _FOR_CUSTOMERS:
        return status, body | {"detail": caller.unprefixed(body["detail"])}
    elif isinstance(error, AlreadyDecided):
        detail = "That request no longer waits. This changed nothing."
    else:
        log.warning("A customer's request was refused, under the id %s: %s", id := new_id(), error)
        detail = f"This cannot be done. The server's log says why, under the id {id}."
    return status, {"error": body["error"], "detail": detail}


def _described(error: Exception) -> tuple[int, dict[str, Any]]:
    if isinstance(error, HTTPException):
        kind = HTTPStatus(error.status_code).phrase.replace(" ", "")
        unrouted = error.detail in ("Not Found", "Method Not Allowed")
        detail = "This server has no such route. /docs lists those that it has." if unrouted else error.detail
        return error.status_code, {"error": kind, "detail": detail}
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, e['loc']))[:100]}: {e['msg'][:200]}" for e in error.errors()[:5])
        return 422, {"error": "InvalidRequest", "detail": printable("; ".join(problems))}
    status = next((status for kinds, status in _STATUSES if isinstance(error, kinds)), 500)
    body: dict[str, Any] = {"error": type(error).__name__, "detail": printable(str(error))}
    if status >= 500:  # the cause can name hosts and users, and is for the operator
        log.error("A request failed: %s", error, exc_info=not isinstance(error, ThreadkeepError))
        body["detail"] = "The server cannot do this now. Its log says why."
    if isinstance(error, AlreadyDecided):
        body["request"] = plain(error.request)
    return status, body


async def respond(request: Request, error: Exception) -> JSONResponse:
    status, body = described(error, getattr(request.state, "caller", None))
    headers = error.headers if isinstance(error, HTTPException) else None
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else headers)
