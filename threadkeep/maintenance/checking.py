"""Tries stored threads against the running code, before a deploy. It changes nothing."""

from threadkeep.database.filters import Whose, of_threads
from threadkeep.database.ids import check_options
from threadkeep.database.pool import Database
from threadkeep.database.read_only import View, viewing
from threadkeep.engine.programs import Programs
from threadkeep.errors import UsageError
from threadkeep.history.results import Outcome
from threadkeep.tables import call_rows, run_rows

_UNFINISHED = """(
    standing = 'failed' OR (last_run IS NULL AND (parked ->> 'open')::boolean)
    OR id IN (SELECT thread_id FROM threadkeep_runs WHERE ended_at IS NULL OR undoing))"""
# A transcript is rebuilt by following parents, so what comes before a lost one is silently left out of it.
_AFTER_A_GAP = """checkpoint_ns = '' AND parent_checkpoint_id IS NOT NULL AND metadata ? 'run_step' AND NOT EXISTS (
    SELECT FROM checkpoints
    WHERE (thread_id, checkpoint_ns, checkpoint_id) = (c.thread_id, '', c.parent_checkpoint_id))"""


async def candidates(
    db: Database, programs: Programs, graph: str | None, finished: bool, whose: Whose
) -> dict[str, str]:
    """The graph of each thread to check."""
    check_options("A check", whose, Whose)
    tests, params = of_threads(db.codec, whose)
    rows = await db.rows(
        f"""
        SELECT id, graph FROM threadkeep_threads t
        WHERE {" AND ".join(["(%(graph)s::text IS NULL OR graph = %(graph)s)", *tests])}
        AND ({"true" if finished else _UNFINISHED} OR id IN (SELECT thread_id FROM checkpoints c WHERE {_AFTER_A_GAP}))
        ORDER BY id
        """,
        params | {"graph": graph},
    )
    return {row["id"]: row["graph"] for row in rows}


async def check(db: Database, programs: Programs, graphs: dict[str, str], thread_id: str) -> Outcome:
    """Raise unless the thread is whole, and this code can load it, take its inputs and make its waiting calls."""
    query = (
        f"SELECT checkpoint_id AS id FROM checkpoints c WHERE thread_id = %(id)s AND {_AFTER_A_GAP} LIMIT 1"
    )
    for gap in await db.rows(query, {"id": thread_id}):
        raise UsageError(
            f"Its history has a gap: the step before checkpoint {gap['id']} is gone, so it reads without what came "
            "earlier. The manual's page on deploying says how to mend that."
        )
    program = programs.get(graphs[thread_id])

    async def look(view: View) -> None:
        await program.graph.aget_state(program.reading(view, thread_id), subgraphs=True)
        for run in await run_rows.search(view, thread_id=thread_id, status="queued"):
            if (input := program.gate.serde.loads_typed(await run_rows.input_of(view, run.id))) is not None:
                program.gate.accept(input)
        for call in await call_rows.open_calls(view, thread_id):
            if call.status not in ("pending", "ready", "started") or call.undoes:
                continue
            if (tool := program.tools.find(call)) is None:
                if not call.subgraph:  # the tools of a graph that a function calls cannot be seen
                    raise UsageError(f"Call {call.id[:8]} waits for the tool {call.tool!r}, which is gone.")
                continue
            if problem := tool.misfit(call.args):
                raise UsageError(f"Call {call.id[:8]} no longer fits {call.tool}: {problem}")

    await viewing(db, look)
    return Outcome(thread_id)
