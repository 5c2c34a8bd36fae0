"""Reads a thread's state from its checkpoints, without owning it."""

from typing import Any

from langchain_core.runnables import RunnableConfig

from threadkeep.checkpointers.owned import Reader
from threadkeep.runs.history.view import View, viewing
from threadkeep.runs.host import Host
from threadkeep.runs.program import Program
from threadkeep.runs.run import Run, RunRecord, Status
from threadkeep.state._langgraph import CONFIG_KEY_CHECKPOINTER, MISSING
from threadkeep.state.errors import UnreadableThread


def reading(view: View, program: Program, thread_id: str, checkpoint_id: str | None = None) -> RunnableConfig:
    """The config with which a graph reads a checkpoint, or else the head."""
    db: Any = view
    place = {"thread_id": thread_id, CONFIG_KEY_CHECKPOINTER: Reader(db, program.gate)}
    return {"configurable": place | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})}


async def read_values(view: View, program: Program, thread_id: str, checkpoint_id: str | None) -> Any:
    """The graph's values, or `MISSING` if the checkpoint was pruned."""
    state = await program.graph.aget_state(reading(view, program, thread_id, checkpoint_id))
    return MISSING if checkpoint_id and state.metadata is None else state.values


async def load_values(host: Host, graph: str, thread_id: str, checkpoint_id: str | None = None) -> Any:
    program = host.program(graph)
    return await viewing(host.db, lambda view: read_values(view, program, thread_id, checkpoint_id))


async def load_run(host: Host, run: RunRecord) -> Run:
    if run.graph not in host.graphs:
        return Run(**vars(run))
    try:
        values = await load_values(
            host, run.graph, run.thread_id, run.checkpoint_id if run.status.ended else None
        )
    except UnreadableThread:
        if run.status != Status.FAILED:
            raise
        return Run(**vars(run))
    return Run(**vars(run)) if values is MISSING else with_values(host.program(run.graph), run, values)


def with_values(program: Program, run: RunRecord, values: Any) -> Run:
    state = program.gate.values(values) if isinstance(values, dict) and program.has_start_step else None
    output = program.output(values if state is None else state) if run.status == Status.SUCCEEDED else None
    return Run(**vars(run), state=state or {}, output=output)
