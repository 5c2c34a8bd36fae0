'''The HTTP API and the console. `create_app` needs the `server` extra; tokens do not.

To add a route, put it on a router that `application.py` includes:

    @router.get("/threads/{thread_id}/turns")
    async def turns(app: TheApp, caller: Reader, thread: OwnThread, limit: Limit = PAGE) -> Json:
        """The thread's turns."""                              # shown on the OpenAPI page
        return Json(await app.threads.turns(thread.id, limit=limit))

Those names are in `routing.py`. `guard.py` has already refused callers without a credential, cross-site writes and
oversized bodies. Every route takes one of `Reader`, `Decider`, `Runner` and `Admin`; a test checks each route
against each role. A caller must not learn of another user's or tenant's threads: take `OwnThread`, pass
`caller.scope` to listings, and pass any record that was fetched by its id through `own`. A route is closed to
customers unless it is marked `@for_customers`, and then says only what `Sees` lets through (`access/views.py`). A
route of LangGraph's API asks `caller.reach`, which is where the handlers of an `Auth` are applied. What a client
would write into a thread goes through `access.inputs.checked`. Raise a `ThreadkeepError` to refuse: `errors.py`
picks the status. The server may be mounted under a prefix, so pages use relative URLs or `root`. In tests, the
`serve` fixture runs a real server.
'''

from typing import TYPE_CHECKING

from threadkeep.exports import on_first_use

if TYPE_CHECKING:
    from threadkeep.access.principal import Principal as Principal
    from threadkeep.server.application import create_app as create_app
else:  # tokens work without FastAPI
    _HOMES = {"server.application": "create_app", "access.principal": "Principal"}
    __getattr__, __dir__, __all__ = on_first_use(__name__, _HOMES)
