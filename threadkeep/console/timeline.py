"""A thread's steps, newest first, with every call and failure, those of steps that never finished too."""

from typing import Any

from langchain_core.messages import AIMessage

from threadkeep.app.app import AsyncApp
from threadkeep.console import calls, steps, threads
from threadkeep.database.pool import Sql
from threadkeep.database.read_only import View, viewing
from threadkeep.history.results import Transition
from threadkeep.nodes import ModelNode
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import StoredRun
from threadkeep.tables.thread_listing import Thread

CALLS_A_STEP = 50
"""A step of a large batch lists this many, and leaves the rest to the registry's page."""

Place = tuple[int, int]
"""A run's `seq`, and the number of a step within that run. Pages meet at places, so no call falls between two."""
_LAST_STEP = 2**31 - 1
_FIRST, _LAST = (0, 0), (2**62, 0)
Row = dict[str, Any]


async def timeline(app: AsyncApp, thread: Thread, after: int | None, limit: int) -> list[Row]:
    """A row whose `step` is `None` wrote no checkpoint. `ms` is the time since the run's step before."""
    db = app.engine.db
    found = await app.threads.history(thread.id, after=after, limit=limit + 1, newest_first=True)
    places = await _places(db, thread, found)
    # What was pruned can be any length, so its calls are left to the registry's page.
    low = places[-1] if len(found) > limit or (found and found[-1].trigger.kind == "prune") else _FIRST
    high = places[0] if found and after is not None else _LAST
    between = "WHERE thread_id = %(id)s AND seq BETWEEN %(low)s AND %(high)s"
    params = {"id": thread.id, "low": low[0], "high": high[0]}
    runs = {run.seq: run for run in await run_rows.select(db, between, params, prepare=False)}
    extras = await _calls(db, thread, runs, low, high)
    for place, extra in await _ends(app, thread, runs):
        if low < place <= high:
            extras.setdefault(place, {}).update(extra)
    rows = []
    for step, place, before in zip(found[:limit], places, [*found[1:], None], strict=False):
        own = extras.pop(place, {}) if step.trigger.kind in ("node", "input") else {}
        rows.append((place, 1, _step(app, thread, step, before) | own))
    rows += [(place, 0, {"step": None} | extra) for place, extra in extras.items()]
    rows.sort(key=lambda each: each[:2], reverse=True)
    return [
        {
            "calls": [],
            "run_step": place[1],
            "run": runs[place[0]].public() if place[1] != _LAST_STEP else None,
        }
        | row
        for place, _, row in rows
    ]


async def _places(sql: Sql, thread: Thread, found: list[Transition]) -> list[Place]:
    """A step that no run of this thread took, as an edit or a fork's past, stands after the runs before it."""
    rows = await sql.rows(
        """
        SELECT r.seq, CASE WHEN r.seq IS NULL THEN (SELECT seq FROM threadkeep_runs
            WHERE thread_id = %(id)s AND created_at <= s.time ORDER BY seq DESC LIMIT 1) END AS earlier
        FROM unnest(%(runs)s::uuid[], %(times)s::timestamptz[]) WITH ORDINALITY s (run, time, place)
        LEFT JOIN threadkeep_runs r ON r.id = s.run AND r.thread_id = %(id)s ORDER BY place
        """,
        {"id": thread.id, "runs": [step.run_id for step in found], "times": [step.time for step in found]},
        prepare=False,
    )
    places, newer = [], _LAST
    for step, row in zip(found, rows, strict=True):
        place = (row["seq"], step.run_step or 0) if row["seq"] else (row["earlier"] or 0, _LAST_STEP)
        places.append(newer := min(place, newer))  # an edit in the middle of a run stays there
    return places


async def _calls(
    sql: Sql, thread: Thread, runs: dict[int, StoredRun], low: Place, high: Place
) -> dict[Place, Row]:
    seqs = {run.id: seq for seq, run in runs.items()}
    rows = await sql.rows(
        f"""
        SELECT run_id, step, count(*), (array_agg(id::text ORDER BY seq))[:{CALLS_A_STEP}] AS ids FROM threadkeep_calls
        WHERE thread_id = %(id)s AND run_id = ANY (%(runs)s::uuid[]) GROUP BY run_id, step
        """,
        {"id": thread.id, "runs": list(seqs)},
        prepare=False,
    )
    groups = {place: row for row in rows if low < (place := (seqs[row["run_id"]], row["step"])) <= high}
    found: dict[Place, Row] = {
        place: {"calls": [], "all_calls": row["count"]} for place, row in groups.items()
    }
    for call in await calls.with_requests(sql, [id for row in groups.values() for id in row["ids"]]):
        found[seqs[call["run_id"]], call["step"]]["calls"].append(call)
    return found


async def _ends(app: AsyncApp, thread: Thread, runs: dict[int, StoredRun]) -> list[tuple[Place, Row]]:
    """Each run's failure, and the input of each that has not begun or whose end a later branch has `left`."""

    async def read(view: View) -> list[tuple[Place, Row]]:
        kept = {link.id for link in await app.trails.open(view, thread.id, thread.graph).links()} | {None}
        left = {run.id for run in runs.values() if run.steps and run.checkpoint_id not in kept}
        unbegun = {run.id for run in runs.values() if not run.steps and run.status != "succeeded"}
        given = await threads.inputs(app, view, thread, [*left, *unbegun])
        failures = await steps.failures(view, list(runs.values()))
        ends: list[tuple[Place, Row]] = []
        for seq, run in runs.items():
            if run.id in given:
                ends.append(((seq, run.steps), {"input": given[run.id], "left": run.id in left}))
            if failure := failures.get(run.id):
                ends.append(
                    (
                        (seq, failure["step"]),
                        {"failure": {name: failure[name] for name in ("nodes", "error")}},
                    )
                )
        return ends

    return await viewing(app.engine.db, read)


def _step(app: AsyncApp, thread: Thread, step: Transition, before: Transition | None) -> Row:
    said, follows = steps.added_messages(step), before and before.run_id == step.run_id
    return {
        "step": step.step,
        "time": step.time,
        "trigger": step.trigger,
        "ms": (step.time - before.time).total_seconds() * 1000 if before and follows else None,
        "tokens": sum((m.get("usage_metadata") or {}).get("total_tokens", 0) for m in said),
        "cost": _cost(app, thread.graph, step, said),
        "messages": said[-1:],
        "fields": list(dict.fromkeys(change["path"][1:].partition("/")[0] for change in step.patch)),
    }


def _cost(app: AsyncApp, graph: str, step: Transition, said: list[dict[str, Any]]) -> float | None:
    """What the step's replies cost at today's price, if one model made them and its price is known."""
    program = app.engine.programs.find(graph)
    code = program and program.source
    specs = getattr(getattr(code, "builder", code), "nodes", {})
    match [getattr(specs.get(name), "runnable", None) for name in {*step.trigger.nodes}]:
        case [ModelNode() as node]:
            cost = 0.0
            for message in said:
                if usage := message.get("usage_metadata"):
                    about = message.get("response_metadata", {})
                    price = node.model.price_of(AIMessage("", usage_metadata=usage, response_metadata=about))
                    if price is None:
                        return None
                    cost += price.of(usage)
            return cost
    return None
