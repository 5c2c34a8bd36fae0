"""Applies a `langgraph_sdk.Auth`: its `authenticate` says who is calling, and its `on` handlers what they reach."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import UUID

from fastapi.routing import iter_route_contexts
from langgraph_sdk import Auth
from pydantic_core import to_jsonable_python
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import compile_path

from threadkeep._compat import auth as private
from threadkeep.access.principal import RIGHTS, Principal, Reach, Right, Role
from threadkeep.errors import UsageError
from threadkeep.invoke import invoke
from threadkeep.server.errors import Forbidden, Unauthenticated
from threadkeep.server.routing import root

# The server has no crons, and assistants cannot be changed, so the handlers of those have nothing to guard.
_CHANGES = ("create", "read", "update", "delete", "search")
_ACTIONS = {
    "threads": (*_CHANGES, "create_run"),
    "assistants": _CHANGES,
    "crons": _CHANGES,
    "store": ("put", "get", "search", "delete", "list_namespaces"),
}
_ROLES: tuple[Role, ...] = ("admin", "approver", "viewer")


class User(dict[str, Any]):
    """What `authenticate` returned. Handlers read its fields by key or as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass(frozen=True, kw_only=True)
class HandledCaller(Principal):
    """One whom an `Auth` let in. They are a user, who also answers `interrupt()`s, and may have a role besides."""

    account: Any = field(compare=False)
    handlers: Mapping[tuple[str, str], private.Handler] = field(compare=False)

    @property
    def answers(self) -> bool:
        return True

    @property
    def settings(self) -> dict[str, Any]:
        account = to_jsonable_python(self.account, fallback=str)
        return {"langgraph_auth_user": account, "langgraph_auth_user_id": self.name}

    def may(self, right: Right) -> bool:
        return right in RIGHTS["user"] or super().may(right)

    async def reach(self, resource: Any, action: Any, value: dict[str, Any]) -> Reach:
        """The most specific handler decides. Without one, the caller reaches what is their own."""
        keys = ((resource, action), (resource, "*"), ("*", action), ("*", "*"))
        if not (handler := next((self.handlers[key] for key in keys if key in self.handlers), None)):
            return Reach(self.name)
        with suppress(ValueError):  # handlers expect the type that LangGraph gives ids
            value.update({key: UUID(value[key]) for key in ("thread_id", "run_id") if value.get(key)})
        ctx = Auth.types.AuthContext(self.account.permissions, self.account, resource, action)
        verdict = await _asked(partial(handler, ctx=ctx, value=value), Forbidden)
        if verdict is False:
            raise Forbidden(f"{self.name} may not do this.")
        if verdict is None or verdict is True:
            return Reach(None)
        return Reach(None, {key: _pattern(key, test) for key, test in verdict.items()})


def authenticating(auth: Auth) -> Callable[[Request], Awaitable[Principal]]:
    """The `authenticate` of `create_app`. Raises if a part of `auth` could not be applied."""
    handlers = private.handlers(auth)
    if not (authenticate := private.authenticator(auth)):
        raise UsageError("This Auth cannot tell who is calling. Give it an @auth.authenticate function.")
    known = {(r, a) for name, actions in _ACTIONS.items() for r in (name, "*") for a in (*actions, "*")}
    if odd := sorted(handlers.keys() - known):
        raise UsageError(f"This Auth has a handler for {'.'.join(odd[0])}, which would never be asked.")
    wanted = inspect.signature(authenticate).parameters
    if unknown := sorted(wanted.keys() - _ARGUMENTS.keys()):
        raise UsageError(f"@auth.authenticate may take {', '.join(_ARGUMENTS)}; it takes {unknown[0]}.")

    async def caller(request: Request) -> Principal:
        given = {name: _ARGUMENTS[name](request) for name in wanted}
        account = _account(await _asked(partial(authenticate, **given), Unauthenticated))
        role: Role = next((role for role in _ROLES if f"threadkeep:{role}" in account.permissions), "user")
        tenants, groups = _named(account, "tenant"), _named(account, "group")
        if tenants[1:]:
            raise TypeError("@auth.authenticate gave one caller several tenants.")
        where: dict[str, Any] = {"tenant": tenants[0] if tenants else None, "groups": groups}
        return HandledCaller(account.identity, role, True, **where, account=account, handlers=handlers)

    return caller


def _named(account: User, kind: str) -> list[str]:
    """The names in permissions such as "threadkeep:tenant:acme"."""
    start = f"threadkeep:{kind}:"
    return sorted(
        {given.removeprefix(start) for given in map(str, account.permissions) if given.startswith(start)}
    )


async def only_for_principals(request: Request) -> None:
    """Stands before the routes that no handler speaks of, since those would be a way around the handlers."""
    if isinstance(request.state.caller, HandledCaller):
        raise Forbidden("This route is not a part of LangGraph's API. It needs a token of this server.")


async def _asked(handler: Callable[[], Any], refusal: type[Exception]) -> Any:
    try:
        return await invoke(handler)
    except Auth.exceptions.HTTPException as error:
        raise HTTPException(error.status_code, error.detail, error.headers) from None
    except AssertionError as error:
        raise refusal(str(error) or "The server's access rules refuse this.") from None


def _account(found: Any) -> User:
    if isinstance(found, str):
        found = {"identity": found}
    elif found and not isinstance(found, Mapping):
        names = (
            *getattr(found, "__dict__", ()),
            "identity",
            "permissions",
            "display_name",
            "is_authenticated",
        )
        found = {name: getattr(found, name) for name in names if name[0] != "_" and hasattr(found, name)}
    if not found or not found.get("identity") or not found.get("is_authenticated", True):
        raise Unauthenticated("The server's access rules do not know this caller.")
    account = User({"display_name": found["identity"], "is_authenticated": True, **found})
    account["permissions"] = list(found.get("permissions") or ())
    return account


def _pattern(key: str, test: Any) -> Any:
    """A filter's test as what the field must contain: a plain value, or a list of them."""
    match test:
        case {"$contains": wanted, **rest} if not rest:
            pattern = values = wanted if isinstance(wanted, list) else [wanted]
        case {"$eq": pattern, **rest} if not rest:
            values = [pattern]
        case pattern:
            values = [pattern]
    if not values or not all(isinstance(value, str | int | float) for value in values):
        raise TypeError(
            f"An auth handler's filter on {key!r} cannot be applied. Use a value, $eq or $contains."
        )
    return pattern


def _path(request: Request) -> str:
    return str(request.scope["path"]).removeprefix(root(request))


def _path_params(request: Request) -> dict[str, str]:
    """The guard comes before the router, which has yet to find these."""
    for route in iter_route_contexts(request.app.routes):
        found = compile_path(route.path or "/")[0].match(_path(request))
        if found and request.method in (route.methods or ()):
            return found.groupdict()
    return {}


_ARGUMENTS: dict[str, Callable[[Request], Any]] = {
    "request": lambda request: request,
    "path": _path,
    "method": lambda request: request.method,
    "path_params": _path_params,
    "query_params": lambda request: dict(request.query_params),
    "headers": lambda request: dict(request.headers.raw),
    "authorization": lambda request: request.headers.get("authorization"),
}
