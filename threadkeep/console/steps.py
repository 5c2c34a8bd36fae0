"""One step seen closely, whether it finished or failed: the state around it, and what the model was shown."""

from collections.abc import Awaitable
from typing import Any
from uuid import UUID

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.console import calls, states
from threadkeep.database.pool import Sql
from threadkeep.database.read_only import View, viewing
from threadkeep.engine.failure import Failure
from threadkeep.errors import NotFound, ThreadkeepError
from threadkeep.history.plain import as_json
from threadkeep.history.results import Transition
from threadkeep.history.shown import shown
from threadkeep.models import Prompt
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import StoredRun
from threadkeep.tables.thread_listing import Thread


async def inspect(app: AsyncApp, caller: Principal, thread: Thread, step: int, limit: int) -> dict[str, Any]:
    new, new_fields = await states.values(app, thread, step)
    near = await app.threads.history(thread.id, after=max(step + 1, 0), limit=2, newest_first=True)
    if not near or near[0].step != step:
        raise NotFound(f"Step {step} only holds a run's input. Look at step {step + 1}.")
    this, previous = near[0], near[1].step if near[1:] else None
    old, old_fields = ([], {}) if previous is None else await states.values(app, thread, previous)
    removed, added = states.differences(old, new)
    following = await app.threads.history(thread.id, after=step, limit=1)
    replies = [message.get("id") for message in added_messages(this) if message.get("type") == "ai"]
    return {
        "step": step,
        "time": this.time,
        "trigger": this.trigger,
        "previous": previous,
        "next": following[0].step if following else None,
        "before": {"messages": states.excerpt(old, limit, removed), "fields": as_json(old_fields)},
        "after": {"messages": states.excerpt(new, limit, added), "fields": as_json(new_fields)},
        "calls": await calls.with_requests(app.engine.db, list(this.trigger.calls)[:50]),
        "prompts": [
            await _prompt(app, caller, thread, limit, this.checkpoint_id, reply=reply) for reply in replies
        ],
    }


async def failed(
    app: AsyncApp, caller: Principal, thread: Thread, run_id: str | None, limit: int
) -> dict[str, Any]:
    """The latest failure of one of the thread's runs."""
    db = app.engine.db
    ours = "WHERE r.id = %(id)s AND thread_id = %(thread_id)s"
    runs = await run_rows.select(db, ours, {"id": run_id, "thread_id": thread.id})
    if not (failure := next(iter((await failures(db, runs)).values()), None)):
        raise NotFound("This thread has no such run, or that run has never failed.")
    at, note = failure["checkpoint_id"], failure["shown"]
    try:
        messages, fields = await states.values(app, thread, at) if at else ([], {})
        before = {"messages": states.excerpt(messages, limit), "fields": as_json(fields)}
    except NotFound:  # it has been pruned
        before = None
    made = calls.Query(thread_id=thread.id, run_id=UUID(runs[0].id), step=failure["step"])
    return {
        "run": runs[0].public(),
        "nodes": failure["nodes"],
        "error": failure["error"],
        "traceback": failure["traceback"],
        "before": before,
        "calls": (await calls.find(db, caller, made))[::-1],
        "prompts": [await _prompt(app, caller, thread, limit, at, note=note)] if note else [],
    }


async def failures(sql: Sql, runs: list[StoredRun]) -> dict[str, Failure]:
    """By the run's id. Of a run that failed under an earlier release, there is only the error."""
    query = "SELECT id, failure FROM threadkeep_runs WHERE id = ANY (%(ids)s::uuid[]) AND failure IS NOT NULL"
    rows = await sql.rows(query, {"ids": [run.id for run in runs]}, prepare=False)
    bare = {
        run.id: Failure(
            step=run.steps + 1,
            checkpoint_id=run.checkpoint_id,
            nodes=[],
            error=run.error,
            traceback="",
            shown=None,
        )
        for run in runs
        if run.status == "failed" and run.error
    }
    return bare | {row["id"]: sql.codec.load(row["failure"]) for row in rows}


def added_messages(step: Transition) -> list[dict[str, Any]]:
    """What a prune stands for was not added by one step."""
    added: list[Any] = []
    for change in step.patch if step.trigger.kind != "prune" else ():
        field, *place = change["path"].split("/")[1:] or [""]
        if field == "messages" and change["op"] != "remove" and len(place) < 2:
            added += change["value"] if isinstance(change["value"], list) else [change["value"]]
    return [message for message in added if isinstance(message, dict)]


async def _prompt(
    app: AsyncApp,
    caller: Principal,
    thread: Thread,
    limit: int,
    at: str | None,
    *,
    reply: str | None = None,
    note: str | None = None,
) -> dict[str, Any]:
    """What a model was shown for a `reply`, or else in the call that left only its `note`."""
    if caller.confined:  # it holds the App's instructions and shared memories
        return {"problem": "Your role is not shown what the model saw."}

    def read(view: View) -> Awaitable[Prompt]:
        return shown(app.trails.open(view, thread.id, thread.graph), thread, reply, at, unanswered=note)

    try:
        prompt = await viewing(app.engine.db, read)
    except ThreadkeepError as error:
        return {"problem": str(error)}
    return {
        "messages": states.excerpt(prompt.messages, limit),
        "system": prompt.system_text,
        "tools": prompt.tools,
    }
