"""The page and its files, whose address holds a digest of them all so that a browser may keep them."""

import hashlib
from functools import cache
from importlib.resources import files

from threadkeep.errors import NotFound

# With Trusted Types required and no policy allowed, the browser refuses to read any string as markup.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


@cache
def _static() -> tuple[str, dict[str, bytes]]:
    folders = (files(__package__).joinpath(name) for name in ("static", "vendor"))
    found = {file.name: file.read_bytes() for folder in folders for file in folder.iterdir()}
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()[:12], found


def page(root: str) -> str:
    """The HTML, for a server that is mounted at `root`."""
    digest, found = _static()
    return found["index.html"].decode().replace("$static", f"{root}/console/static/{digest}")


def file(digest: str, name: str) -> tuple[bytes, dict[str, str]]:
    """A file's content and headers."""
    current, found = _static()
    if name not in found or not (kind := _TYPES.get(name.rpartition(".")[2])):
        raise NotFound("The console has no such file.")
    keep = "private, max-age=31536000, immutable" if digest == current else "no-store"
    return found[name], {"Content-Type": f"{kind}; charset=utf-8", "Cache-Control": keep}
