"""Users' own graphs, unchanged, under an App and on the stock saver: this process's CPU time, and bytes."""

import operator
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial
from typing import Annotated, Any, NamedTuple, TypedDict

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool
from pydantic import BaseModel

from benchmarks.cast import Cast
from benchmarks.contestants import entered
from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from benchmarks.rounds import PAIR
from benchmarks.script import Thread, turn_of
from threadkeep import AsyncApp
from threadkeep.database.pool import POOL_SIZE
from threadkeep.state import append, merge

STOCK = "stock, pooled and sync"

Values = dict[str, Any]


class Side(NamedTuple):
    """`run` takes a new thread to its end, and `stored` reads one back from the database."""

    schema: str
    run: Callable[[str, Values], Awaitable[Values]]
    stored: Callable[[str], Awaitable[Values]]


class Job(NamedTuple):
    """A run's input, and a test of the state that it must leave."""

    input: Values
    is_done: Callable[[Values], bool]


async def _ours(bench: Bench, builder: StateGraph[Any], stack: AsyncExitStack) -> Side:
    url = bench.url_of(schema := bench.new_schema())
    app, reader = [await stack.enter_async_context(AsyncApp({"g": builder}, url)) for _ in range(2)]

    async def run(thread_id: str, input: Values) -> Values:
        return (await app.run("g", input, thread_id=thread_id)).state

    return Side(schema, run, reader.threads.state)


async def _stock(bench: Bench, builder: StateGraph[Any], stack: AsyncExitStack) -> Side:
    url = bench.url_of(schema := bench.new_schema())
    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    pool = AsyncConnectionPool(url, kwargs=settings, min_size=1, max_size=POOL_SIZE, open=False)
    serde = JsonPlusSerializer(allowed_msgpack_modules=[(__name__, Item.__name__)])
    saver = AsyncPostgresSaver(await stack.enter_async_context(pool), serde=serde)
    await saver.setup()
    graph = builder.compile(saver)

    def config(thread_id: str) -> Any:
        return {"configurable": {"thread_id": thread_id}, "recursion_limit": 10_000}

    async def run(thread_id: str, input: Values) -> Values:
        return await graph.ainvoke(input, config(thread_id), durability="sync")

    async def stored(thread_id: str) -> Values:
        return (await graph.aget_state(config(thread_id))).values

    return Side(schema, run, stored)


@asynccontextmanager
async def _sides(bench: Bench, builder: StateGraph[Any]) -> AsyncIterator[dict[str, Side]]:
    async with AsyncExitStack() as stack:
        yield {OURS: await _ours(bench, builder, stack), STOCK: await _stock(bench, builder, stack)}


async def _trial(side: Side, new_job: Callable[[], Job], samples: Samples) -> None:
    thread_id, job = str(uuid.uuid4()), new_job()
    with samples.timing():
        state = await side.run(thread_id, job.input)
    require(job.is_done(state), "The run did not end in the state that it should.")
    require(
        job.is_done(await side.stored(thread_id)), "The stored state is not the one that the run ended in."
    )


async def _timed(
    bench: Bench, builder: StateGraph[Any], cases: dict[str, Callable[[], Job]], target: float
) -> Results:
    async with _sides(bench, builder) as sides:
        for side in sides.values():
            await _trial(side, next(iter(cases.values())), Samples())
        for case, new_job in cases.items():
            samples = await bench.compare({name: partial(_trial, s, new_job) for name, s in sides.items()})
            yield Result(case, "ms a run", samples, target, STOCK, by="cpu")


def _loop(state: type, step: Callable[[Any], Any], is_over: Callable[[Any], bool]) -> StateGraph[Any]:
    async def route(state: Any) -> str:
        return END if is_over(state) else "step"

    graph: StateGraph[Any] = StateGraph(state).add_node("step", step).add_edge(START, "step")
    return graph.add_conditional_edges("step", route)


@cache
def _note(number: int) -> str:
    """200 characters that do not compress away."""
    return "".join(uuid.uuid5(uuid.NAMESPACE_OID, f"{number} {part}").hex for part in range(7))[:200]


class Item(BaseModel):
    sku: str
    cents: int
    tags: list[str]


class Basket(BaseModel):
    items: list[Item]
    steps: int
    done: int = 0
    total: int = 0


def large_state(bench: Bench) -> Results:
    """An unchanged graph: steps beside a large pydantic state"""

    async def step(state: Basket) -> Values:
        return {"done": state.done + 1, "total": state.total + state.items[state.done].cents}

    def job(steps: int, count: int) -> Job:
        items = [Item(sku=f"sku-{n}", cents=n, tags=["new", f"shelf-{n % 7}"]) for n in range(count)]
        end = {"items": items, "steps": steps, "done": steps, "total": sum(range(steps))}
        return Job({"items": items, "steps": steps}, lambda state: state == end)

    sizes = bench.pick([(50, 500), (50, 2000), (200, 10_000)], [(50, 2000)], [(2, 20)])
    cases = {f"{steps} steps, {count:,} items": partial(job, steps, count) for steps, count in sizes}
    return _timed(bench, _loop(Basket, step, lambda state: state.done == state.steps), cases, 1.5)


class Squares(TypedDict):
    count: int
    squares: Annotated[list[int], operator.add]


def sends(bench: Bench) -> Results:
    """An unchanged graph: one step of many `Send`s"""

    async def spread(state: Squares) -> list[Send]:
        return [Send("square", {"number": number}) for number in range(state["count"])]

    async def square(task: dict[str, int]) -> Values:
        return {"squares": [task["number"] ** 2]}

    def job(count: int) -> Job:
        return Job({"count": count}, lambda state: state["squares"] == [n**2 for n in range(count)])

    graph = StateGraph(Squares).add_node(square).add_conditional_edges(START, spread)
    counts = bench.pick([100, 500, 2000], [500], [3])
    return _timed(bench, graph, {f"{count:,} `Send`s": partial(job, count) for count in counts}, 2)


def _log(hint: Any, entry: Callable[[int], Any]) -> StateGraph[Any]:
    """A loop that writes one entry a step to a field with this type and reducer."""

    async def step(state: Values) -> Values:
        return {"log": entry(len(state["log"]))}

    state: Any = TypedDict("Log", {"steps": int, "log": hint})  # type: ignore[misc]
    return _loop(state, step, lambda state: len(state["log"]) == state["steps"])


def _listed(steps: int) -> Job:
    notes = [{"number": number, "note": _note(number)} for number in range(steps)]
    return Job({"steps": steps}, lambda state: state["log"] == notes)


def _list_entry(number: int) -> list[Values]:
    return [{"number": number, "note": _note(number)}]


def growing_list(bench: Bench) -> Results:
    """An unchanged graph: a list that grows with `operator.add`"""
    graph = _log(Annotated[list[Values], operator.add], _list_entry)
    counts = bench.pick([20, 100, 400], [100], [2])
    return _timed(bench, graph, {f"{steps} steps": partial(_listed, steps) for steps in counts}, 1.5)


def langchain_agent(bench: Bench) -> Results:
    """An unchanged graph: LangChain's `create_agent`"""

    def job(rounds: int) -> Job:
        (thread := Thread()).begin(turn := turn_of(rounds))
        texts = [message.text for message in turn.messages()]
        return Job(
            {"messages": [HumanMessage(turn.user)]},
            lambda state: [message.text for message in state["messages"]] == thread.texts == texts,
        )

    graph = create_agent(Cast().stock_model(), Cast().stock_tools()).builder
    counts = bench.pick([5, 20, 80], [20], [1])
    return _timed(bench, graph, {f"{rounds} rounds": partial(job, rounds) for rounds in counts}, 1.5)


async def _in_turns(
    bench: Bench, cast: Cast, schemas: dict[str, str], threads: dict[str, Thread]
) -> dict[str, Samples]:
    """Two new Apps, and two new savers. Each takes a turn before the clock starts."""
    makers = {name: partial(make, schema=schemas[name]) for name, make in PAIR.items()}
    question = turn_of(0)

    async def trial(name: str, samples: Samples) -> None:
        with samples.timing(4):
            for workers in (one, other) * 2:
                await workers[name].play(threads[name], question)

    async with entered(bench, makers, cast) as one, entered(bench, makers, cast) as other:
        for name in PAIR:
            await trial(name, Samples())
        return await bench.compare({name: partial(trial, name) for name in PAIR}, 5)


async def two_workers(bench: Bench) -> Results:
    """A turn on a long thread, when two workers take turns"""
    casts = {"scripted model": Cast(), "OpenAI SDK": Cast("openai")}
    async with entered(bench, PAIR) as pair:
        schemas = {name: contestant.schema for name, contestant in pair.items()}
        threads = {name: Thread() for name in pair}
        for length in bench.pick([400, 1500, 4000], [1500], [4]):
            for name, thread in threads.items():
                while len(thread.texts) < length:
                    await pair[name].play(thread, turn_of(bench.pick(19, 19, 1), seed=len(thread.texts)))
            for model, cast in casts.items():
                case = f"{len(threads[OURS].texts):,} messages, {model}"
                samples = await _in_turns(bench, cast, schemas, threads)
                for name, thread in threads.items():
                    await pair[name].check(thread)
                yield Result(case, "ms a turn", samples, 10, by="cpu")


def _merged(steps: int) -> Job:
    notes = {str(number): _note(number) for number in range(steps)}
    return Job({"steps": steps}, lambda state: state["log"] == notes)


async def growing_bytes(bench: Bench) -> Results:
    """Bytes on disk, for ten times the steps that each add to a field"""
    fields = {
        "`append`": (Annotated[list[Values], append], _list_entry, _listed),
        "`merge`": (Annotated[dict[str, str], merge], lambda number: {str(number): _note(number)}, _merged),
    }

    async def stored(graph: StateGraph[Any], new_job: Callable[[], Job], threads: int) -> float:
        async with AsyncExitStack() as stack:
            side = await _ours(bench, graph, stack)
            await _trial(side, new_job, Samples())
            before = bench.bytes_in(side.schema)
            for _ in range(threads):
                await _trial(side, new_job, Samples())
            return max(bench.bytes_in(side.schema) - before, 1) / threads

    for reducer, (hint, entry, job) in fields.items():
        for steps in bench.pick([40, 200], [40], [2]):
            # Tables grow by whole pages, so short threads are many.
            few = await stored(_log(hint, entry), partial(job, steps), bench.pick(10, 10, 1))
            many = await stored(_log(hint, entry), partial(job, steps * 10), 1)
            case = f"{reducer}, {steps * 10:,} steps against {steps}"
            yield Result(case, "times the bytes", {OURS: Samples([many / few])}, 12, None)
