"""Routes for the store that nodes know as `runtime.store`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import AfterValidator, Field

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.database.ids import checked_name
from threadkeep.errors import NotFound, UsageError
from threadkeep.memory.store import GraphStore
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol.catalog import storable
from threadkeep.server.protocol.wire import Count, Offset, Payload, Reply
from threadkeep.server.routing import Reader, Runner, TheApp, for_customers

router = APIRouter(tags=["Store"])

Data = Annotated[dict[str, Any], AfterValidator(storable)]


class Place(Payload):
    namespace: list[str]
    key: str


class NewItem(Place):
    value: Data
    index: Literal[False] | list[str] | None = None


class ItemSearch(Payload):
    namespace_prefix: list[str] = Field(default_factory=list)
    filter: Data | None = None
    query: str | None = None
    limit: Count = 10
    offset: Offset = 0


class NamespaceSearch(Payload):
    prefix: list[str] = Field(default_factory=list)
    suffix: list[str] = Field(default_factory=list)
    max_depth: Count | None = None
    limit: Count = 100
    offset: Offset = 0


@router.put("/store/items", status_code=204)
@for_customers
async def put_item(app: TheApp, caller: Runner, body: NewItem) -> None:
    """Store an item, in place of any that has its namespace and key."""
    store, namespace, asked = await _allowed(app, caller, "put", **vars(body))
    await store.aput(namespace, **asked)


@router.get("/store/items")
@for_customers
async def get_item(app: TheApp, caller: Reader, namespace: str, key: str) -> Reply:
    """An item. The labels of its namespace are joined by dots."""
    store, labels, asked = await _allowed(app, caller, "get", namespace.split("."), key=key)
    if item := await store.aget(labels, **asked):
        return Reply(item.dict())
    raise NotFound("The store has no such item.")


@router.delete("/store/items", status_code=204)
@for_customers
async def delete_item(app: TheApp, caller: Runner, body: Place) -> None:
    """Delete an item, if it is there."""
    store, namespace, asked = await _allowed(app, caller, "delete", **vars(body))
    await store.adelete(namespace, **asked)


@router.post("/store/items/search")
@for_customers
async def search_items(app: TheApp, caller: Reader, body: ItemSearch) -> Reply:
    """The items under a namespace, by their fields or by meaning."""
    given = body.model_dump(exclude={"namespace_prefix"})
    store, prefix, asked = await _allowed(app, caller, "search", body.namespace_prefix, **given)
    return Reply({"items": [item.dict() for item in await store.asearch(prefix, **asked)]})


@router.post("/store/namespaces")
@for_customers
async def list_namespaces(app: TheApp, caller: Reader, body: NamespaceSearch) -> Reply:
    """The namespaces that have items."""
    given = body.model_dump(exclude={"prefix"}) | {"suffix": _labels(body.suffix) or None}
    store, prefix, asked = await _allowed(app, caller, "list_namespaces", body.prefix, **given)
    return Reply({"namespaces": await store.alist_namespaces(prefix=prefix or None, **asked)})


async def _allowed(
    app: AsyncApp, caller: Principal, action: str, namespace: list[str], **given: Any
) -> tuple[GraphStore, tuple[str, ...], dict[str, Any]]:
    """The store, the namespace and the other arguments. A user's own namespaces start with their name."""
    value = {"namespace": tuple(namespace), **given}
    reach = await caller.reach("store", action, value)
    labels = tuple(value["namespace"] or ())
    # An item has no metadata that a handler's filter could match.
    if owner := caller.name if reach.metadata else reach.user:
        labels = labels or (() if "key" in given else (owner,))
        if labels[:1] not in ((), (owner,)) or owner == "*":
            raise Forbidden(f"{owner} may reach only the namespaces that start with their name.")
    if "key" in given:
        checked_name("key", value["key"])
        if labels[:1] in ((), ("langgraph",)):
            raise UsageError("An item needs a namespace, and one that does not start with 'langgraph'.")
    store = GraphStore(app.engine.memory, caller.user, None, caller.tenant)
    return store, _labels(labels), {name: value[name] for name in given}


def _labels(labels: Any) -> tuple[str, ...]:
    if any("." in checked_name("A namespace's label", label) for label in labels):
        raise UsageError("A namespace's label cannot have a dot in it.")
    return tuple(labels)
