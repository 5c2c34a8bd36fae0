"""Serves the page and its files, whose address holds a digest of them all so that a browser may keep them."""

import hashlib
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from threadkeep.errors import NotFound
from threadkeep.server.routing import Reader, root

router = APIRouter()

# With Trusted Types required and no policy allowed, the browser refuses to read any string as markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


@cache
def _static() -> tuple[str, dict[str, bytes]]:
    found = {file.name: file.read_bytes() for file in files(__package__).joinpath("static").iterdir()}
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:12], found


@router.get("/")
async def page(request: Request, caller: Reader) -> Response:
    digest, found = _static()
    text = found["index.html"].decode().replace("$static", f"{quote(root(request))}/console/static/{digest}")
    return HTMLResponse(text, headers={"Content-Security-Policy": POLICY})


@router.get("/console/static/{digest}/{name}")
async def file(caller: Reader, digest: str, name: str) -> Response:
    current, found = _static()
    if name not in found or not (kind := _TYPES.get(name.rpartition(".")[2])):
        raise NotFound("The console has no such file.")
    keep = "private, max-age=31536000, immutable" if digest == current else "no-store"
    return Response(found[name], media_type=kind, headers={"Cache-Control": keep})
