"""Tries stored threads against the running code, before a deploy. It changes nothing."""

from threadkeep.errors import UsageError
from threadkeep.runs import records
from threadkeep.runs.history.results import Outcome
from threadkeep.runs.history.view import View, viewing
from threadkeep.runs.host import Host
from threadkeep.runs.stored import reading
from threadkeep.tools import registry

_UNFINISHED = """(
    standing = 'failed' OR (last_run IS NULL AND (parked ->> 'open')::boolean)
    OR id IN (SELECT thread_id FROM threadkeep_runs WHERE ended_at IS NULL OR undoing))"""


async def candidates(host: Host, graph: str | None, finished: bool) -> dict[str, str]:
    """The graph of each thread to check."""
    rows = await host.db.rows(
        f"""
        SELECT id, graph FROM threadkeep_threads
        WHERE (%(graph)s::text IS NULL OR graph = %(graph)s) AND {"true" if finished else _UNFINISHED} ORDER BY id
        """,
        {"graph": graph},
    )
    return {row["id"]: row["graph"] for row in rows}


async def check(host: Host, graphs: dict[str, str], thread_id: str) -> Outcome:
    """Raise unless this code can load the thread, take its queued inputs and make its waiting calls."""
    program = host.program(graphs[thread_id])

    async def look(view: View) -> None:
        await program.graph.aget_state(reading(view, program, thread_id), subgraphs=True)
        for run in await records.search(view, thread_id=thread_id, status="queued"):
            if (input := program.gate.serde.loads_typed(await records.input_of(view, run.id))) is not None:
                program.gate.accept(input)
        for call in await registry.loose(view, thread_id):
            if call.status not in ("pending", "ready", "started") or call.undoes:
                continue
            if (tool := program.tools.get(call.tool)) is None:
                if not call.subgraph:  # the tools of a graph that a function calls cannot be seen
                    raise UsageError(f"Call {call.id[:8]} waits for the tool {call.tool!r}, which is gone.")
                continue
            try:
                tool.signature.parse(call.args)
            except Exception as error:  # a user's validator can raise anything
                raise UsageError(f"Call {call.id[:8]} no longer fits {call.tool}: {error}") from None

    await viewing(host.db, look)
    return Outcome(thread_id)
