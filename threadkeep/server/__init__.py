'''The HTTP API and the console. `create_app` needs the `server` extra; tokens do not.

To add a route, put it on a router that `application.py` includes:

    @router.get("/threads/{thread_id}/turns")
    async def turns(app: TheApp, caller: Reader, thread: OwnThread, limit: Limit = PAGE) -> Json:
        """The thread's turns."""                              # shown on the OpenAPI page
        return Json(await app.threads.turns(thread.id, limit=limit))

Those names are in `routing.py`. `guard.py` has already refused callers without a credential, cross-site writes
and oversized bodies. Every route takes one of `Reader`, `Decider`, `Runner` and `Admin`; a test checks each route
against each role. A confined caller must not learn of others' threads: take `OwnThread`, pass `caller.user` to
listings, and pass any record that was fetched by its id through `own`. What a client would write into
a thread goes through `inputs.checked`. Raise a `ThreadkeepError` to refuse:
`errors.py` picks the status. The server may be mounted under a prefix, so pages use relative URLs or `root`.
In tests, the `serve` fixture runs a real server.
'''

from typing import TYPE_CHECKING, Any

from threadkeep.errors import UsageError
from threadkeep.server.principal import Principal

if TYPE_CHECKING:
    from threadkeep.server.application import create_app

__all__ = ["Principal", "create_app"]


def __getattr__(name: str) -> Any:
    if name != "create_app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        import fastapi  # noqa: F401
    except ImportError:
        raise UsageError("The server needs its extra: pip install 'threadkeep[server]'") from None
    from threadkeep.server.application import create_app

    return create_app
