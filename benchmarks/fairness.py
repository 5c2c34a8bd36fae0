"""How long one customer's reply takes behind another's backlog, and what a job costs in a short and a long queue."""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from benchmarks.measure import Bench, require
from threadkeep import AsyncApp
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.workers.delivery import Delivery

REPLY = 0.2
# Who sends the backlog's nth run. The reply that is timed is for lee of acme.
BACKLOGS: dict[str, Any] = {
    "nobody": None,
    "one user of the same tenant": lambda n: {"tenant": "acme", "user": "kim"},
    "a user each, of another tenant": lambda n: {"tenant": "globex", "user": f"u{n}"},
}


class Work(TypedDict):
    seconds: float


async def work(state: Work) -> None:
    await asyncio.sleep(state["seconds"])


def new_app(bench: Bench) -> AsyncApp:
    graph = StateGraph(Work).add_node(work).add_edge(START, "work")
    return AsyncApp({"g": graph}, bench.url_of(bench.new_schema()))


async def reply_behind(bench: Bench, sender: Any, runs: int, seconds: float) -> tuple[float, float]:
    """Seconds until the reply, and until the whole backlog has been worked off, on one worker of 16 slots."""
    async with new_app(bench) as app, app.worker():
        await app.wait((await app.submit("g", {"seconds": 0})).id)
        first = time.monotonic()
        backlog = [await app.submit("g", {"seconds": seconds}, **sender(n)) for n in range(runs) if sender]
        began = time.monotonic()
        await app.wait((await app.submit("g", {"seconds": REPLY}, tenant="acme", user="lee")).id)
        reply = time.monotonic() - began
        for run in backlog:
            require((await app.wait(run.id)).status == "succeeded", "A run of the backlog did not succeed.")
        return reply, time.monotonic() - first


async def job_cost(bench: Bench, queued: int, users: int) -> tuple[float, int]:
    """Milliseconds to queue, take and finish one job with so many waiting, and the pages that taking one reads."""
    async with new_app(bench) as app:
        db, times = app.engine.db, []
        await db.rows(
            """
            INSERT INTO threadkeep_threads (id, graph, user_id, tenant)
            SELECT n, 'g', n %% %(users)s, n %% %(users)s %% 100 FROM generate_series(1, %(queued)s) n
            """,
            {"queued": queued, "users": users},
        )
        await db.rows("SELECT threadkeep_enqueue(id, graph, 0) FROM threadkeep_threads", {})
        delivery = Delivery(db, {"g": 16}, 16, 30)
        await delivery.open()
        for _ in range(200):
            began = time.perf_counter()
            [job] = await delivery.take()
            await delivery.end(job)
            await db.rows("SELECT threadkeep_enqueue(%(id)s, 'g', 0)", {"id": job.queueing_lock})
            times.append((time.perf_counter() - began) * 1000)
        [row] = await db.rows(
            """
            EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM threadkeep_take_job(
                jsonb_build_array(jsonb_build_object('queue', threadkeep_queue_of('g'))), NULL)
            """,
            {},
        )
        plan = row["QUERY PLAN"][0]["Plan"]
        require(plan["Actual Rows"] == 1, "No job was taken.")
        return median(times), plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


async def measure(bench: Bench, runs: int, seconds: float, queued: int) -> None:
    for name, sender in BACKLOGS.items():
        reply, whole = await reply_behind(bench, sender, runs, seconds)
        print(f"Behind {name}: the reply took {reply:.2f} s, and all {whole:.1f} s", flush=True)
    for size in (100, queued):
        for users in (1, size):
            cost, pages = await job_cost(bench, size, users)
            print(f"A job among {size:,} of {users:,} users: {cost:.2f} ms, {pages} pages", flush=True)
    print(f"({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fairness", description=__doc__)
    parser.add_argument("--runs", type=int, default=48, help="the size of the backlog")
    parser.add_argument("--seconds", type=float, default=3.3, help="how long each of those runs takes")
    parser.add_argument("--queued", type=int, default=100_000, help="the length of the long queue")
    args = parser.parse_args(argv)
    (results := Path(__file__).with_name("results")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=results) as folder:
        server = EmbeddedServer(Path(folder))
        try:
            asyncio.run(measure(Bench(server.start(), "full"), args.runs, args.seconds, args.queued))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
