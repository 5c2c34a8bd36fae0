"""What the console's buttons do to threads and runs. Runs are handed to the workers, and never carried on here."""

from uuid import UUID

from pydantic import BaseModel, Field

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.console import search
from threadkeep.console.overview import MOST_FAILED
from threadkeep.database.pool import Transaction
from threadkeep.engine import transitions
from threadkeep.errors import NotFound
from threadkeep.tables import run_rows, thread_rows
from threadkeep.tables.thread_listing import Thread


class Message(BaseModel, extra="forbid"):
    text: str = Field(min_length=1)
    request_id: str


class Opening(Message):
    graph: str


class Fork(BaseModel, extra="forbid"):
    step: int | None = None


class Cancellation(BaseModel, extra="forbid"):
    run_id: UUID


class Retry(BaseModel, extra="forbid"):
    ids: list[UUID] = Field(max_length=MOST_FAILED)


async def send(app: AsyncApp, caller: Principal, thread: Thread, message: Message) -> None:
    """The run is for the thread's own user, and records who sent it."""
    await app.submit(
        thread.graph,
        message.text,
        thread_id=thread.id,
        user=thread.user,
        tenant=thread.tenant,
        by=caller.name,
        request_id=message.request_id,
    )


async def cancel(app: AsyncApp, thread: Thread, which: Cancellation) -> None:
    """It stops the run that the caller saw, never a later one."""
    run = await run_rows.find(app.engine.db, str(which.run_id))
    if run is None or run.thread_id != thread.id:
        raise NotFound("This thread has no such run.")
    await app.cancel(thread.id, run_id=run.id)


async def resume(app: AsyncApp, thread: Thread) -> None:
    """Queue a failed run, or the first run of a fork. Any other that could go on is the workers' already."""

    async def begin(tx: Transaction) -> None:
        await transitions.enqueue_first_run(tx, await thread_rows.lock(tx, thread.id), has_configurable=False)

    if thread.run_id:
        await app.runs.retry([thread.run_id])
    else:
        await app.engine.db.transaction(begin)


async def retry(app: AsyncApp, caller: Principal, which: Retry) -> int:
    """It retries the runs that the caller saw, if they are the caller's and have not been erased. Returns how many."""
    where, params = search.in_scope(app.engine.db, caller)
    rest = f"WHERE {' AND '.join(['r.id = ANY (%(ids)s::uuid[])', *where])}"
    runs = await run_rows.select(app.engine.db, rest, params | {"ids": which.ids}, prepare=False)
    return len(await app.runs.retry([run.id for run in runs]))
