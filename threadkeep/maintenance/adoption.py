"""Takes in the threads that stock LangGraph wrote. No node runs, and no stored value changes."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig

from threadkeep._compat.langgraph import INTERRUPT, NULL_TASK_ID, RESUME, is_reserved
from threadkeep.approvals.questions import Questions
from threadkeep.database.ids import checked_name, new_id, optional_name
from threadkeep.database.metadata import checked_metadata
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.read_only import View, viewing
from threadkeep.engine import breakpoints
from threadkeep.engine.program import Program
from threadkeep.engine.programs import Programs
from threadkeep.errors import UsageError
from threadkeep.history import outside
from threadkeep.history.results import Conflict, Outcome
from threadkeep.history.trail import Trail
from threadkeep.tables import checkpoint_rows, request_rows, run_rows, thread_rows


class Keys(NamedTuple):
    """The keys, in what a stock thread was run with, that have its user, its tenant and its metadata."""

    user: str | None
    tenant: str | None
    metadata: Collection[str]


async def unadopted(db: Database) -> list[str]:
    """The threads that have checkpoints, and that Threadkeep does not know."""
    rows = await db.rows(
        """
        SELECT thread_id FROM (SELECT DISTINCT thread_id FROM checkpoints) c
        WHERE NOT EXISTS (SELECT FROM threadkeep_threads WHERE id = c.thread_id) ORDER BY 1
        """,
        {},
    )
    return [row["thread_id"] for row in rows]


async def adopt(
    db: Database, programs: Programs, graph: str, keys: Keys, dry_run: bool, thread_id: str
) -> Outcome:
    program, run_id = programs.get(graph), new_id()
    draft = outside.DraftBatch(db, checked_name("Its id", thread_id))

    async def look(view: View) -> Any:
        trail, config = Trail(view, thread_id, program), program.reading(view, thread_id)
        state = await program.graph.aget_state(config, subgraphs=True)
        if state.metadata is None:
            raise UsageError(f"No thread has the id {thread_id!r}.")
        [head] = await trail.walk([state.config["configurable"]["checkpoint_id"]], replay=False)
        ran = {node for node in head.checkpoint["versions_seen"] if not is_reserved(node)}
        if ran and ran.isdisjoint(program.graph.nodes):
            raise UsageError(f"It belongs to another graph: it has run the nodes {', '.join(sorted(ran))}.")
        await _ask(trail, program, config, state, Questions(draft, thread_id, run_id, ()))
        return state

    state = await viewing(db, look)
    head, asked = state.config["configurable"]["checkpoint_id"], len(draft.held.get(request_rows.OPEN, ()))
    user, tenant = _name(state.metadata, keys.user), _name(state.metadata, keys.tenant)
    metadata = checked_metadata({key: state.metadata[key] for key in keys.metadata if key in state.metadata})

    async def take(tx: Transaction) -> None:
        first = {"id": run_id, "options": {}, "open": bool(state.tasks)}
        if not await thread_rows.create(
            tx,
            thread_id,
            graph,
            user,
            tenant=tenant,
            metadata=metadata,
            first_run=first,
            time=state.created_at,
        ):
            if await thread_rows.first_run(tx, thread_id) == first:
                return  # it landed, and the answer to its commit was lost
            raise Conflict("Threadkeep has it already.")
        if await Trail(await View.of(tx), thread_id, None).head() != head:
            raise Conflict("It is still being written to. Stop the old code, then adopt it again.")
        # The head keeps its id, so its tasks keep theirs, with their results, answers and subgraphs.
        await checkpoint_rows.stamp(tx, thread_id, head, {"run_id": run_id, "run_step": 0})
        if asked:
            # An answer that was sent with no interrupt's id stays once used, and would answer a later question.
            await checkpoint_rows.drop_writes_since(tx, thread_id, head, NULL_TASK_ID, RESUME)
            await run_rows.add_waiting(tx, run_id, thread_id, head)
            await thread_rows.note_runs(tx, {thread_id: run_id})
            await draft.store(tx, thread_id)

    if not dry_run:
        await db.transaction(take)
    return Outcome(thread_id, requests=asked)


def _name(metadata: Mapping[Any, Any], key: str | None) -> str | None:
    value = metadata.get(key)
    return optional_name(str(key), str(value) if type(value) is int else value)


async def _ask(
    trail: Trail, program: Program, config: RunnableConfig, state: Any, questions: Questions
) -> None:
    """Open a request for each interrupt and breakpoint at which the thread waits."""
    if not state.interrupts:
        if program.has_breakpoints and state.tasks:
            for task, text in (await breakpoints.standing_at(program.graph, config)).items():
                questions.open("pause", task, 0, description=text)
        return
    # An interrupt is also stored with each task that it rose through. The innermost is the one that asked.
    rows = await trail.rows(
        """
        SELECT task_id, channel, type, blob FROM checkpoint_writes
        WHERE thread_id = %(thread_id)s AND checkpoint_id >= %(head)s AND channel = ANY(%(channels)s)
        ORDER BY length(checkpoint_ns) DESC, checkpoint_id DESC, length(task_path) DESC
        """,
        head=state.config["configurable"]["checkpoint_id"],
        channels=[INTERRUPT, RESUME],
    )
    serde, waiting = trail.view.codec.around(program.gate.serde), {each.id for each in state.interrupts}
    written = {
        (row["task_id"], row["channel"]): serde.loads_typed((row["type"], row["blob"])) for row in rows
    }
    for (task, channel), value in written.items():
        if channel == INTERRUPT:
            raised = value if isinstance(value, list | tuple) else [value]
            answered = written.get((task, RESUME), ())
            questions.ask(task, len(answered), [each for each in raised if each.id in waiting])
