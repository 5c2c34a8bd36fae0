"""`app.signal`: hands a value to the run that waits for it, or keeps it for the first that will."""

import uuid

from threadkeep.approvals.checks import checked_data
from threadkeep.approvals.errors import InvalidDecision
from threadkeep.calls import lifecycle
from threadkeep.database.ids import checked_name, derived_id, new_id
from threadkeep.database.pool import Database, Transaction
from threadkeep.errors import NotFound, UsageError
from threadkeep.tables import call_rows, run_rows, signal_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord

Key = str | int | uuid.UUID | None


def checked_key(key: Key) -> str | None:
    """A number is the same key as its text, since a webhook may send an id as either."""
    return None if key is None else checked_name("key", str(key) if type(key) is int else key)


async def send(
    db: Database, name: str, value: object, key: Key, tenant: str | None, request_id: str | None
) -> bool:
    tenant = None if tenant is None else checked_name("tenant", tenant)
    topic = signal_rows.topic(tenant, checked_name("A signal's name", name), checked_key(key))
    id = new_id() if request_id is None else derived_id(topic, checked_name("request_id", request_id))
    try:
        data = checked_data("A signal's value", value, None)
    except InvalidDecision as error:
        raise UsageError(str(error)) from None

    async def deliver(tx: Transaction) -> bool:
        await signal_rows.lock(tx, topic)
        if not await signal_rows.add(tx, id, topic, data):
            return await signal_rows.was_delivered(tx, id)
        while waiter := await call_rows.first_waiter(tx, topic):
            try:
                await thread_rows.lock(tx, waiter.thread_id)
            except NotFound:
                return False  # it has just been erased
            if (call := await call_rows.find(tx, waiter.id)) and call.is_wait:
                # An older signal goes first, if the waiter's run has yet to look for it.
                await give_signal(tx, call)
                await run_rows.wake(tx, call.run_id)
                return await signal_rows.was_delivered(tx, id)
        return False

    return await db.transaction(deliver)


async def give_signal(tx: Transaction, call: CallRecord) -> bool:
    """End a wait with the oldest signal for it. The caller holds the thread's lock."""
    for value in (found := await signal_rows.claim(tx, call.key, call.id, call.due_at)):
        await call_rows.amend(tx, lifecycle.succeeded(call, value).but(notice_due=True))
    return bool(found)
