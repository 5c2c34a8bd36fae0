"""Links with which one person decides one request."""

from collections.abc import Collection
from datetime import timedelta
from urllib.parse import urlsplit

from threadkeep.access import tokens
from threadkeep.access.principal import Principal, Role
from threadkeep.approvals.errors import InvalidDecision, NotAllowed
from threadkeep.database.ids import checked_by
from threadkeep.database.pool import Database
from threadkeep.database.times import checked_span
from threadkeep.errors import UsageError
from threadkeep.tables import request_rows, thread_listing

PAGE = "/decide"
_ROLES: tuple[Role, ...] = ("approver", "user")


async def create(
    db: Database, request_id: str, by: str, groups: Collection[str], url: str, expires: float | timedelta
) -> str:
    """The link's secret is in its fragment, which browsers send to no server, log or previewer.

    A request that has been closed gets one too, since an event may be handled late. Its page says so.
    """
    parts = urlsplit(url if isinstance(url, str) else "")
    if parts.scheme not in ("http", "https") or not parts.netloc or parts.query or parts.fragment:
        raise UsageError(f"url is where browsers find the server, such as https://example.com; got {url!r}.")
    life, by = checked_span("expires", expires), checked_by(by)
    request = await request_rows.get(db, request_id)
    if request.kind == "doubt":
        raise InvalidDecision("A call in doubt has no link. Resolve it in the console.")
    thread = await thread_listing.get(db, request.thread_id)
    for role in _ROLES:
        if Principal(by, role, tenant=thread.tenant, groups=groups).decides(request):
            secret = await tokens.create(
                db,
                by,
                role,
                "decision",
                tenant=thread.tenant,
                groups=groups,
                request_id=request.id,
                life=life,
            )
            return f"{url.rstrip('/')}{PAGE}#{secret}"
    raise NotAllowed(f"{by} may not decide request {request.id[:8]}. If a group of theirs may, give groups=.")
