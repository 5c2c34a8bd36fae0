"""Deletes a thread's older checkpoints. Its state, transcript, runs, calls, requests and edits all stay."""

from datetime import timedelta
from functools import partial

from langgraph.channels import DeltaChannel

from threadkeep._compat.langgraph import COUNTERS, MISSING, DeltaSnapshot
from threadkeep.database.filters import Whose, of_threads
from threadkeep.database.ids import check_options
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.read_only import View, viewing
from threadkeep.engine.programs import Programs
from threadkeep.history import outside
from threadkeep.history.results import Outcome
from threadkeep.history.trail import Trail
from threadkeep.tables import checkpoint_rows
from threadkeep.tables.checkpoint_rows import BLOBS, IN_THREAD


async def candidates(db: Database, programs: Programs, keep: int, whose: Whose) -> dict[str, str]:
    """The graph of each of this App's threads that has more than `keep` checkpoints."""
    check_options("Pruning", whose, Whose)
    tests, params = of_threads(db.codec, whose)
    rows = await db.rows(
        f"""
        SELECT id, graph FROM threadkeep_threads t WHERE {" AND ".join(["graph = ANY(%(graphs)s)", *tests])}
        AND EXISTS (
            SELECT FROM checkpoints WHERE thread_id = id AND checkpoint_ns = '' OFFSET %(keep)s) ORDER BY id
        """,
        params | {"graphs": list(programs.graphs), "keep": keep},
    )
    return {row["id"]: row["graph"] for row in rows}


async def prune(
    db: Database,
    programs: Programs,
    graphs: dict[str, str],
    keep: int,
    older_than: timedelta | None,
    thread_id: str,
) -> Outcome:
    program, draft = programs.get(graphs[thread_id]), outside.DraftBatch(db, thread_id)
    # A breakpoint after a node is worked out from the head's parent.
    keep = max(keep, 2 if program.has_breakpoints else 1)

    async def plan(view: View) -> tuple[str, list[str], dict[str, bool]] | None:
        trail = Trail(view, thread_id, program)
        rows = await trail.rows(
            f"""
            SELECT checkpoint_id AS id, parent_checkpoint_id AS parent, (checkpoint ->> 'v')::int AS format,
                (checkpoint ->> 'ts')::timestamptz > now() - %(age)s::interval AS recent
            FROM checkpoints WHERE {IN_THREAD} ORDER BY 1
            """,
            age=older_than,
        )
        by_id = {row["id"]: row for row in rows}
        steps = [link.id for link in await trail.links() if not link.input]
        at = min([len(steps) - keep, *(at for at, id in enumerate(steps) if by_id[id]["recent"])])
        # An older format keeps a step's sends with its parent.
        if (at := at - (at > 0 and by_id[steps[at]]["format"] < 4)) <= 0:
            return None
        [cut] = await trail.walk([steps[at]], replay=False)
        kept = {cut.id}
        for row in rows:
            if row["parent"] in kept:
                kept.add(row["id"])
        deltas = {
            name for name, channel in program.graph.channels.items() if isinstance(channel, DeltaChannel)
        }
        logs, serde = trail.logs(cut.metadata), view.codec.around(program.gate.serde)
        versions, marks = cut.checkpoint["channel_versions"], {}
        for name in {*deltas, *logs, *cut.metadata.get(COUNTERS, ())} & versions.keys() - cut.channels.keys():
            if name not in logs:
                value, marks[name] = DeltaSnapshot(await trail.replay(name, cut.id, typed=True)), True
            elif (value := await trail.replay_log(name, cut.id, serde)) is MISSING:
                continue
            kind, blob = serde.dumps_typed(value)
            draft.add(
                BLOBS,
                name,
                {"ns": "", "channel": name, "version": versions[name], "type": kind, "blob": blob},
            )
        return cut.id, list(by_id.keys() - kept), marks

    async def delete(cut: str, ids: list[str], marks: dict[str, bool], tx: Transaction) -> int:
        await outside.lock_quiet(tx, thread_id, shut_out=True)
        if not await checkpoint_rows.make_first(tx, thread_id, cut, marks):
            return 0  # another prune went further
        await draft.store(tx, thread_id)
        return await checkpoint_rows.delete_before(tx, thread_id, cut, ids)

    planned = await viewing(db, plan)
    return Outcome(thread_id, checkpoints=await db.transaction(partial(delete, *planned)) if planned else 0)
