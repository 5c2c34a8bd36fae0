"""Reads a thread's state from its checkpoints, without owning it."""

from typing import Any

from langchain_core.runnables import RunnableConfig

from threadkeep.checkpointers.owned import Reader
from threadkeep.runs.host import Host
from threadkeep.runs.program import Program
from threadkeep.runs.run import Run, RunRecord, Status
from threadkeep.state._langgraph import CONFIG_KEY_CHECKPOINTER
from threadkeep.state.errors import UnreadableThread


async def load_values(host: Host, graph: str, thread_id: str, checkpoint_id: str | None = None) -> Any:
    """The graph's values at a checkpoint, or else at the head."""
    program = host.program(graph)
    place = {"thread_id": thread_id, CONFIG_KEY_CHECKPOINTER: Reader(host.db, program.gate)}
    config: RunnableConfig = {
        "configurable": place | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})
    }
    return (await program.graph.aget_state(config)).values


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
    return with_values(host.program(run.graph), run, values)


def with_values(program: Program, run: RunRecord, values: Any) -> Run:
    state = program.gate.values(values) if isinstance(values, dict) and program.has_start_step else None
    output = program.output(values if state is None else state) if run.status == Status.SUCCEEDED else None
    return Run(**vars(run), state=state or {}, output=output)
