"""Signing a browser in. The page for it is the body of a 401, so no route is open for its sake."""

import secrets
from html import escape
from importlib.resources import files
from string import Template
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from threadkeep.access import tokens
from threadkeep.access.principal import RIGHTS, Principal, Role
from threadkeep.database.ids import derived_id
from threadkeep.database.pool import Database
from threadkeep.server.errors import Unauthenticated
from threadkeep.server.routing import Json, Reader, TheApp, for_customers, root

PATH = "/session"
router = APIRouter(tags=["Access"])


async def link(db: Database, url: str, name: str, role: Role = "admin") -> str:
    """A link that signs in once. Its secret is in the fragment, which browsers send to no server or log."""
    return f"{url.rstrip('/')}/sign-in#{await tokens.create(db, name, role, 'link')}"


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host, so each server names its own."""
    return f"threadkeep-{derived_id(request.headers.get('host'), root(request))[:8]}"


def html(name: str, status: int = 200, **markup: str) -> HTMLResponse:
    """One of `pages/`, which may use its own inline style and script and nothing else."""
    nonce = secrets.token_hex(16)
    text = Template(files(__package__).joinpath("pages", name).read_text("utf-8"))
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    headers = {"Content-Security-Policy": policy} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return HTMLResponse(text.substitute(markup, nonce=nonce), status, headers)


def page(request: Request, status: int) -> HTMLResponse:
    return html("sign-in.html", status, root=escape(quote(root(request))))


@router.get("/sign-in", include_in_schema=False)
async def sign_in_page(request: Request, caller: Reader) -> Response:
    return page(request, 200)


@router.get(PATH)
@for_customers
async def whoami(caller: Reader) -> Json:
    """The caller's name, role and rights."""
    return Json(_shown(caller))


@router.post(PATH)
@for_customers
async def sign_in(request: Request, app: TheApp, caller: Reader) -> Json:
    """Trade a token, or the secret of a sign-in link, for a cookie that lasts a week."""
    token: tokens.Token | None = getattr(request.state, "token", None)
    if not token or token.kind == "session" or not (secret := await tokens.sign_in(app.engine.db, token)):
        raise Unauthenticated("Signing in takes a token, or a link that has not been used.")
    response = Json(_shown(caller))
    _set_cookie(request, response, secret, int(tokens.LIFE["session"].total_seconds()))
    return response


@router.delete(PATH, status_code=204)
@for_customers
async def sign_out(request: Request, app: TheApp, caller: Reader) -> Response:
    """End the browser's session."""
    await tokens.sign_out(app.engine.db, request.cookies.get(cookie_name(request), ""))
    _set_cookie(request, response := Response(status_code=204), "", 0)
    return response


def _shown(caller: Principal) -> dict[str, object]:
    names = ("name", "role", "confined", "tenant", "groups")
    return {name: getattr(caller, name) for name in names} | {"rights": RIGHTS[caller.role]}


def _set_cookie(request: Request, response: Response, secret: str, seconds: int) -> None:
    # Behind a proxy that ends TLS, only the browser's Origin says so.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    path = quote(root(request)) or "/"
    response.set_cookie(cookie_name(request), secret, seconds, path=path, secure=secure, httponly=True)
