"""Stands before every route: finds out who is calling, and refuses what no route should see."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from urllib.parse import unquote

from pydantic_core import from_json
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadkeep.access import tokens
from threadkeep.access.links import PAGE
from threadkeep.access.principal import Principal
from threadkeep.database.pool import Database
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.invoke import invoke
from threadkeep.server import errors, links, sessions
from threadkeep.server.errors import Forbidden, TooLarge, Unauthenticated
from threadkeep.server.routing import root

Authenticate = Callable[[Request], Principal | Awaitable[Principal | None] | None]

HEALTH = "/ok"
_OPEN = (HEALTH, PAGE)
_RECHECK = 1.0
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Lapsed(Exception):
    """The caller of a stream no longer has the access with which it began."""


class Guard:
    """The ASGI middleware that authenticates. `ready` is awaited before each route, whose own headers win."""

    def __init__(
        self,
        app: ASGIApp,
        db: Database,
        authenticate: Authenticate | None,
        defaults: Principal,
        max_body: int,
        ready: Callable[[], Awaitable[None]],
    ) -> None:
        self._app = app
        self._db = db
        self._authenticate = authenticate
        self._defaults = defaults
        self._max_body = max_body
        self._ready = ready

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, send = Request(scope, receive), partial(_with_headers, send)
        path = scope["path"].removeprefix(root(request))
        try:
            if path not in _OPEN:
                request.state.caller = self._with_defaults(await self._caller(request, path))
            body = [await self._body(request)]
            await self._ready()
        except ClientDisconnect:
            return None
        except (ThreadkeepError, HTTPException) as error:
            browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
            if isinstance(error, Unauthenticated) and browsing:
                return await sessions.page(request, 401)(scope, receive, send)
            return await (await errors.respond(request, error))(scope, receive, send)

        async def replay() -> Message:
            return {"type": "http.request", "body": body.pop()} if body else await receive()

        if path not in _OPEN:
            send = self._while_allowed(request, send)
        try:
            await self._app({**scope, "path": _routed(scope), "headers": _labelled(request)}, replay, send)
        except* _Lapsed:
            pass  # the response has no end, so the client comes back and is told why

    def _with_defaults(self, caller: Principal) -> Principal:
        unset = [name for name in ("graphs", "max_open_runs") if getattr(caller, name) is None]
        return replace(caller, **{name: getattr(self._defaults, name) for name in unset})

    def _while_allowed(self, request: Request, send: Send) -> Send:
        """A stream can outlast its caller's access, so that is checked again as the pieces go out."""
        checked = time.monotonic()

        async def checking(message: Message) -> None:
            nonlocal checked
            if message.get("more_body") and (now := time.monotonic()) - checked >= _RECHECK:
                if not await self._still_allowed(request):
                    raise _Lapsed
                checked = now
            await send(message)

        return checking

    async def _still_allowed(self, request: Request) -> bool:
        if token := getattr(request.state, "token", None):
            return await tokens.is_live(self._db, token)
        assert self._authenticate
        try:
            return bool(await invoke(partial(self._authenticate, request)) == request.state.caller)
        except (ThreadkeepError, HTTPException):
            return False

    async def _caller(self, request: Request, path: str) -> Principal:
        secret = _secret(request)
        if not secret:  # a browser adds cookies and passwords by itself, but never these headers
            _refuse_cross_site(request)
        given = secret or request.cookies.get(sessions.cookie_name(request))
        if given and (token := await tokens.find(self._db, given)):
            signing_in = (request.method, path) == ("POST", sessions.PATH)
            uses = {
                "token": secret,
                "session": not secret,
                "link": signing_in,
                "decision": path == links.PATH,
            }
            if uses[token.kind]:
                request.state.token = token
                return token.principal
        if self._authenticate and (caller := await invoke(partial(self._authenticate, request))) is not None:
            if not isinstance(caller, Principal):
                raise TypeError(f"authenticate returns a Principal or None, not a {type(caller).__name__}.")
            return caller
        raise Unauthenticated(
            ("This token or link is unknown, used or revoked." if secret else "This needs a token.")
            + " Make one with `threadkeep token create`, and send it as x-api-key or as a bearer token."
        )

    async def _body(self, request: Request) -> bytes:
        """Every body is JSON. This parser, unlike the routes' own, bounds nesting and refuses broken text."""
        too_large = TooLarge(f"A request's body may have {self._max_body:,} bytes at most.")
        if float(request.headers.get("content-length") or 0) > self._max_body:
            raise too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._max_body:
                raise too_large
        try:
            from_json(body or b"null", allow_inf_nan=False)
        except ValueError as error:
            raise UsageError(f"The body is not JSON that can be stored: {error}.") from None
        return bytes(body)


def _secret(request: Request) -> str:
    """The token in a header, if there is one."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return request.headers.get("x-api-key") or (bearer.strip() if scheme.lower() == "bearer" else "")


def _labelled(request: Request) -> list[tuple[bytes, bytes]]:
    """The headers, with `text/plain` taken for JSON, since a proxy that uses `fetch` sends it so.

    Only beside a token: any site's form can send that type, and the browser would add its cookies.
    """
    headers = request.headers.mutablecopy()
    if _secret(request) and headers.get("content-type", "").partition(";")[0].strip().lower() == "text/plain":
        headers["content-type"] = "application/json"
    return headers.raw


def _refuse_cross_site(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site is not None:
        foreign = site not in ("same-origin", "none")
    else:
        foreign = origin is not None and origin.partition("://")[2] != request.headers.get("host")
    if foreign:
        raise Forbidden("A page of another site sent this request. From there, send a token in a header.")


def _routed(scope: Scope) -> str:
    """The path with its escaped slashes still escaped, since a thread's id may hold one."""
    raw, prefix = (scope.get("raw_path") or b"").decode("latin-1"), scope.get("root_path", "")
    parts = map(unquote, raw.split("/")) if unquote(raw) == scope["path"] else scope["path"].split("/")
    path = "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
    return path.replace(prefix.replace("%", "%25"), prefix, 1)


async def _with_headers(send: Send, message: Message) -> None:
    if message["type"] == "http.response.start":
        headers = MutableHeaders(scope=message)
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)
    await send(message)
