"""The route by which a webhook sends a signal."""

from typing import Annotated
from urllib.parse import unquote

import fastapi
from pydantic import BaseModel, ConfigDict, JsonValue

from threadkeep.server.errors import Forbidden
from threadkeep.server.routing import Admin, Json, TheApp

router = fastapi.APIRouter(tags=["Signals"])


class Address(BaseModel):
    """A misspelled parameter is refused, since the signal would go to another waiter or to none."""

    model_config = ConfigDict(extra="forbid")

    key: str | None = None
    tenant: str | None = None
    request_id: str | None = None


@router.post("/signals/{name}")
async def send_signal(
    app: TheApp,
    caller: Admin,
    name: str,
    to: Annotated[Address, fastapi.Query()],
    value: Annotated[JsonValue, fastapi.Body()] = None,
) -> Json:
    """Give the body, any JSON, to the `wait_for` with this name and `key`. `delivered` is false if it is kept."""
    if caller.confined:
        raise Forbidden(f"{caller.name} may reach only their own threads, and a signal can go to anyone's.")
    if caller.tenant is not None and to.tenant not in (None, caller.tenant):
        raise Forbidden(f"{caller.name} may send signals only in their own tenant.")
    tenant = caller.tenant or to.tenant
    delivered = await app.signal(unquote(name), value, key=to.key, tenant=tenant, request_id=to.request_id)
    return Json({"delivered": delivered})
