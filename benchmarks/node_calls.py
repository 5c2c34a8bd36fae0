"""The cost of a call that a node makes, beside a DBOS step. Each figure includes the start and end of the run."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from benchmarks.contestants import configure_dbos
from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from benchmarks.workers import RESULT
from threadkeep import AsyncApp, tool
from threadkeep.database.ids import new_id

_TOOLS: dict[str, dict[str, Any]] = {
    "`read`": {"effect": "read"},
    "`once`": {},
    "`once` with a key": {"key": lambda args: args["item"]},
}


class Job(TypedDict):
    items: list[str]


def act(item: str) -> str:
    return item + RESULT


async def aact(item: str) -> str:
    return item + RESULT


def _graph(kind: str, options: dict[str, Any]) -> Any:
    one = tool(act if kind == "sync" else aact, **options)

    def work(job: Job) -> None:
        for item in job["items"]:
            one(item)

    async def awork(job: Job) -> None:
        for item in job["items"]:
            await one.acall(item)

    return StateGraph(Job).add_node("work", work if kind == "sync" else awork).add_edge(START, "work")


def _workflows() -> dict[str, Callable[[str, list[str]], Awaitable[None]]]:
    from dbos import DBOS, SetWorkflowID

    step, astep = DBOS.step()(act), DBOS.step()(aact)

    @DBOS.workflow()
    def work(items: list[str]) -> None:
        for item in items:
            step(item)

    @DBOS.workflow()
    async def awork(items: list[str]) -> None:
        for item in items:
            await astep(item)

    async def start(kind: str, id: str, items: list[str]) -> None:
        with SetWorkflowID(id):
            await (asyncio.to_thread(work, items) if kind == "sync" else awork(items))

    return {kind: partial(start, kind) for kind in ("sync", "async")}


async def node_call(bench: Bench) -> Results:
    """A node's call beside a DBOS step"""
    from dbos import DBOS

    count = bench.pick(100, 30, 2)

    async def trial(play: Any, recorded: Any, samples: Samples) -> None:
        id, items = new_id(), [new_id() for _ in range(count)]
        with samples.timing(count):
            await play(id, items)
        require(await recorded(id) == list(map(act, items)), "The record is not of the calls that were made.")

    async def run(graph: str, id: str, items: list[str]) -> None:
        await app.run(graph, {"items": items}, thread_id=id)

    async def calls(id: str) -> list[Any]:
        return [call.output for call in await app.calls.list(id)]

    async def steps(id: str) -> list[Any]:
        return [step["output"] for step in await asyncio.to_thread(DBOS.list_workflow_steps, id)]

    async with AsyncExitStack() as stack:
        configure_dbos(bench, bench.new_schema(), stack)
        workflows = _workflows()
        await asyncio.to_thread(DBOS.launch)
        cases = {f"{kind}, {name}": (kind, options) for kind in workflows for name, options in _TOOLS.items()}
        graphs = {f"g{n}": _graph(*case) for n, case in enumerate(cases.values())}
        app = await stack.enter_async_context(AsyncApp(graphs, bench.url_of(bench.new_schema())))
        for graph, (case, (kind, _)) in zip(graphs, cases.items(), strict=True):
            trials = {
                OURS: partial(trial, partial(run, graph), calls),
                "DBOS": partial(trial, workflows[kind], steps),
            }
            await bench.compare(trials, 1)  # to warm up
            yield Result(
                f"{case}, {count} calls of 1 kB", "ms a call", await bench.compare(trials, 9), 1, "DBOS"
            )
