"""Keeps an effect to once for each value of its tool's `key`, across threads.

A call is stored as pending before anything else is done about it, and the database gives the key to the first.
Any other follows that one: it waits, and then takes its outcome or, if nothing happened, the key.
"""

import json
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from threadkeep.calls import lifecycle
from threadkeep.calls.context import RunContext
from threadkeep.calls.forks import RESTORED
from threadkeep.calls.ledger import Ledger
from threadkeep.calls.repeats import AWAITS_REVIEW
from threadkeep.database.ids import derived_id
from threadkeep.invoke import hook
from threadkeep.tables import key_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.tool import Tool
from threadkeep.tools.values import in_order

ALREADY_DONE = "This was already done."
EDITED = "A reviewer changed what it is for, which its key does not allow. Make a new call."
_ANY = TypeAdapter[Any](Any)
_UNDER_WAY = ("pending", "ready", "started")
_IN_DOUBT = "An earlier call for the same thing may have taken effect. A person must settle that first."
_TAKEN = "Someone else has already asked for this, so this call will not run."


async def key_for(tool: Tool[..., Any], args: dict[str, Any], tenant: str | None) -> str:
    """Raises if the arguments give no key, since calls without one would all count as the same."""
    assert tool.key
    try:
        value = to_jsonable_python(in_order(_ANY.dump_python(await hook(tool.key, args))))
    except Exception as error:
        raise ValueError(f"the tool's key function raised {type(error).__name__}: {error}") from error
    if value is None or value == "":
        raise ValueError(f"the tool's key function gave {value!r} for them")
    return derived_id("key", json.dumps([tenant, tool.name, value], sort_keys=True))


async def still_fits(call: CallRecord, tool: Tool[..., Any] | None, tenant: str | None) -> bool:
    """Whether a reviewer's edit has left the call's key as it was."""
    if not (call.note and tool and tool.key) or tool.misfit(call.args):
        return True
    try:
        return await key_for(tool, tool.signature.parse(call.args).values, tenant) == call.business_key
    except ValueError:
        return False


async def take(
    call: CallRecord, scope: RunContext, ledger: Ledger, *, asks: bool
) -> tuple[CallRecord, str | None]:
    """The call as it has the key, or else as it `follows` another. Also why it needs approval, if it does.

    One that `asks` is not known to have had the key so far.
    """
    while True:
        if asks:
            call = await ledger.save(lifecycle.asks_for_key(call))
        holder, asks = await key_rows.holder(scope.batch.db, call.business_key), True
        if holder.call_id == call.id and not call.follows:
            if holder.undone:  # under the same key, the other system would only repeat its first answer
                call = call.but(key=derived_id(call.business_key, holder.undone))
            return call, RESTORED if holder.restored_at else None
        if holder.call_id and holder.call_id != call.id:
            first = await ledger.find(holder.call_id)
            if first is None or first.unknown or first.status in (*_UNDER_WAY, "succeeded"):
                behind = _behind(call, holder.call_id, first, same_user=holder.user == scope.user)
                return ledger.hold(behind), None


def _behind(call: CallRecord, holder: str, first: CallRecord | None, *, same_user: bool) -> CallRecord:
    """`first` is `None` if its thread has been erased."""
    call = lifecycle.following(call, holder)
    if first is None:
        return lifecycle.failed(call, ALREADY_DONE)
    if first.status == "succeeded":
        same = same_user and first.args == call.args
        return lifecycle.succeeded(call, first.output) if same else lifecycle.failed(call, ALREADY_DONE)
    if call.place or not (first.status == "in_doubt" or first.on_message == "detached"):
        return call
    # A model can go on talking, as it could after the first call.
    if first.status == "in_doubt":
        return lifecycle.failed(call, _IN_DOUBT)
    return lifecycle.failed(call, AWAITS_REVIEW if same_user else _TAKEN)
