"""The HTTP API, over loopback and with a token: its listings, a long thread, and what it adds to a turn."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import psycopg
from langchain_core.messages import HumanMessage

from benchmarks.listings import PAGE, fill
from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from tests.server.serving import Served
from threadkeep import Approval, tool
from threadkeep.database.ids import new_id
from threadkeep.graphs import agent
from threadkeep.models import Summarize
from threadkeep.testing import FunctionModel, calls

TURN_MS = 100
WORDS = "A line of ordinary length, such as people and models write to each other. " * 3


@tool(approval=Approval())
async def refund(cents: int) -> str:
    """Refund an order."""
    return "refunded"


def _reply(messages: list[Any]) -> Any:
    return calls("refund", cents=1) if messages[-1].text == "refund" else WORDS


def _serve(bench: Bench, stack: ExitStack) -> tuple[Served, str]:
    url = bench.url_of(bench.new_schema())
    served = Served(agent(FunctionModel(_reply), tools=[refund], summarize=Summarize(tokens=10**9)), url)
    stack.callback(served.stop)
    return served, url


async def _timed(
    bench: Bench, case: str, target: float, ask: Callable[[], Any], count: Callable[[Any], int], wanted: int
) -> Result:
    async def trial(samples: Samples) -> None:
        with samples.timing():
            found = ask().raise_for_status().json()
        require(count(found) == wanted, f"{case} gave {count(found)}, not {wanted}.")

    await trial(Samples())
    return Result(case, "ms", await bench.compare({OURS: trial}), target, None)


async def server(bench: Bench) -> Results:
    """The HTTP API"""
    with ExitStack() as stack:
        threads, (served, url) = bench.pick(100_000, 5000, 100), _serve(bench, stack)
        app, http = served.app, served.client()
        served.call(app.run("g", "refund", thread_id="first"))
        [request] = served.call(app.approvals.pending())
        served.call(app.wait(served.call(app.approvals.approve(request.id, by="ana")).run_id))
        with psycopg.connect(url, autocommit=True) as conn:
            await asyncio.to_thread(fill, conn, threads)
        waiting, size = min(PAGE, threads // 100), f"{threads:,} threads"
        inbox = partial(http.get, "/approvals", params={"limit": PAGE})
        yield await _timed(bench, f"the inbox, {size}", 50, inbox, len, waiting)
        for name, client, filters, wanted in (
            ("all", http, {}, PAGE),
            ("interrupted", http, {"status": "interrupted"}, waiting),
            ("one user's", served.client("u7", "user"), {}, min(PAGE, threads // 50)),
        ):
            body = {"limit": PAGE, "select": ["thread_id", "status", "updated_at", "metadata"], **filters}
            search = partial(client.post, "/threads/search", json=body)
            yield await _timed(bench, f"the thread list, {name}, {size}", 50, search, len, wanted)

    with ExitStack() as stack:
        turns, (served, _) = bench.pick(2000, 200, 3), _serve(bench, stack)
        app, http, each = served.app, served.client(), bench.pick(20, 10, 1)

        async def talk(thread_id: str | None, count: int) -> None:
            for _ in range(count):
                run = await app.run("g", HumanMessage(WORDS), thread_id=thread_id or new_id())
                require(run.output == WORDS, "A turn was not answered.")

        async def in_process(samples: Samples) -> None:
            with samples.timing(each):
                served.call(talk(None, each))

        async def over_http(samples: Samples) -> None:
            with samples.timing(each):
                for _ in range(each):
                    values = http.post("/runs/wait", json={"assistant_id": "g", "input": WORDS}).json()
                    require(values["messages"][1]["content"] == WORDS, "A turn was not answered.")

        trials = {OURS: over_http, "in process": in_process}
        for trial in trials.values():
            await trial(Samples())
        yield Result(
            "a turn through `/runs/wait` and a worker", "ms", await bench.compare(trials), TURN_MS, None
        )
        for start in range(0, turns, 200):
            served.call(talk("long", min(200, turns - start)))

        def page() -> Any:
            http.get("/console/thread", params={"id": "long"}).raise_for_status()
            return http.get("/console/thread/messages", params={"id": "long", "limit": PAGE})

        case = f"the console's page of a {turns:,}-turn thread"
        yield await _timed(bench, case, 300, page, lambda found: len(found["messages"]), min(PAGE, 2 * turns))
        state = partial(http.get, "/threads/long/state")
        case = f"the whole state of a {turns:,}-turn thread"
        yield await _timed(bench, case, 300, state, lambda found: len(found["values"]["messages"]), 2 * turns)
