"""Measures real `threadkeep worker` processes: pick-up, takeover, waiting threads, memory and the cost of a step."""

import argparse
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from statistics import median, quantiles

import psutil
from langchain_core.messages import AIMessage, BaseMessage

from benchmarks.sites import Site, machine, new_server, new_site, postgres_cpu, until
from threadkeep import App, Approval, Call, tool
from threadkeep.graphs import agent
from threadkeep.nodes import wait_for
from threadkeep.testing import FunctionModel, calls

LEASE = 3
ROUNDS = 20
_WAITING = "SELECT count(*) FROM threadkeep_runs WHERE status = 'awaiting_tool'"
RESULT = " ".join(f"{n * 7919 % 10007:x}" for n in range(225))  # 1 kB


@tool(approval=Approval(expires=86_400))
def gated() -> float:
    return time.time()


@tool(effect="read")
def clock() -> float:
    return time.time()


@tool(effect="read")
def stall(first: int) -> float:
    """Never returns in the process `first`, and tells the benchmark that it has begun."""
    if os.getpid() == first:
        print(flush=True)
        time.sleep(600)
    return time.time()


@tool(effect="read")
async def fetch() -> str:
    return RESULT


@tool
async def effect() -> str:
    return RESULT


@tool(effect="read")
def listen(call: Call) -> float:
    wait_for("news", key=call.thread_id, timeout=86_400)
    return clock()


def reply(messages: list[BaseMessage]) -> AIMessage | str:
    """The message "TOOL TIMES [PID]" asks for calls of a tool."""
    name, times, *first = messages[0].text.split()
    if len(messages) > 2 * int(times):
        return "done"
    return calls(name, **({"first": int(first[0])} if first else {}))


GRAPHS = {"g": agent(FunctionModel(reply), tools=[gated, clock, stall, fetch, effect, listen])}
worker_app = App(GRAPHS, lease=LEASE)


def spread(seconds: list[float]) -> str:
    return f"median {median(seconds) * 1000:.1f} ms, 95th percentile {quantiles(seconds, n=20)[-1] * 1000:.1f} ms"


def megabytes(process: subprocess.Popen[bytes]) -> str:
    return f"{psutil.Process(process.pid).memory_info().rss / 1e6:.1f}"


def pick_up(site: Site, scale: float) -> Iterator[str]:
    """From before `approve` or `submit` is called to the first line of the tool, in a new worker each time."""
    app, waiting = site.app, 1
    app.run("g", "gated 1", thread_id="waiting")
    for wanted in (100, max(101, int(100_000 * scale))):
        site.copy("waiting", wanted - waiting)
        waiting, decided, submitted = app.status().requests, [], []
        with site.worker() as worker:
            for _ in range(max(4, int(60 * scale))):
                run = app.wait(app.submit("g", "gated 1").id)
                [request], began = app.approvals.pending(run.thread_id), time.time()
                app.approvals.approve(request.id, by="ana")
                decided.append(site.called_at(run.id) - began)
                began = time.time()
                submitted.append(site.called_at(app.submit("g", "clock 1").id) - began)
            yield f"{waiting:,} waiting threads, decision to the call: {spread(decided[2:])}"
            yield f"{waiting:,} waiting threads, submit to the first call: {spread(submitted[2:])}"
            yield f"{waiting:,} waiting threads, worker's memory: {megabytes(worker)} MB"


def signals(site: Site, scale: float) -> Iterator[str]:
    """What a worker does while runs wait for signals, and the time from `signal` to the call that follows."""
    app, seconds = site.app, max(2, 30 * scale)
    app.run("g", "listen 1", thread_id="waiting")
    for wanted in (100, max(101, int(100_000 * scale))):
        site.copy("waiting", wanted - site.value(_WAITING))
        waiting, took = f"{site.value(_WAITING):,} runs that wait for signals", []
        with site.worker() as worker:
            for _ in range(max(4, int(60 * scale))):
                thread = (run := app.submit("g", "listen 1")).thread_id
                until(lambda: app.threads.get(thread).status == "awaiting_tool", 0.01)  # noqa: B023
                began = time.time()
                app.signal("news", key=thread)
                app.wait(run.id, timeout=60)
                took.append(app.calls.list(thread, "clock")[0].output - began)
            yield f"{waiting}, signal to the next call: {spread(took[2:])}"
            yield f"{waiting}, an idle worker, each second: {_idle(site, worker, seconds)}"
            yield f"{waiting}, worker's memory: {megabytes(worker)} MB"


def _idle(site: Site, worker: subprocess.Popen[bytes], seconds: float) -> str:
    """Each of an idle worker's statements is a transaction. Postgres reports their counts up to a second late."""

    def read() -> list[float]:
        counts = "SELECT xact_commit, blks_hit + blks_read FROM pg_stat_database WHERE datname = current_database()"
        ours = sum(psutil.Process(worker.pid).cpu_times()[:2])
        return [*site.conn.execute(counts).fetchall()[0], ours, postgres_cpu(site.conn)]

    site.conn.execute("VACUUM ANALYZE")  # or else autovacuum would, and be counted
    site.conn.execute("SELECT pg_stat_force_next_flush()")
    time.sleep(min(seconds, 11))  # an idle connection takes ten seconds to report
    before = read()
    time.sleep(seconds)
    statements, pages, cpu, db = ((b - a) / seconds for a, b in zip(before, read(), strict=True))
    used = f"worker CPU {cpu * 1000:.0f} ms, Postgres CPU {db * 1000:.0f} ms"
    return f"{statements:.0f} statements, {pages:.0f} pages, {used}"


def takeover(site: Site, scale: float) -> Iterator[str]:
    """From the signal to the same call's start in another worker. A stopped worker stands for a lost machine."""
    for name, number in (("killed", signal.SIGKILL), ("gone silent", signal.SIGSTOP)):
        took = []
        for _ in range(max(1, int(2 * scale))):
            with site.worker() as first:
                run = site.app.submit("g", f"stall 1 {first.pid}")
                assert first.stdout and first.stdout.readline()
                with site.worker():
                    began = time.time()
                    first.send_signal(number)
                    took.append(site.called_at(run.id) - began)
        yield f"takeover from a worker {name}, with a lease of {LEASE} s: at most {max(took):.2f} s"


def step_cost(site: Site, scale: float) -> Iterator[str]:
    """What Postgres spends on a step. A short run shows what queueing adds; each result has 1 kB."""
    sizes = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r'"
    figures = (
        "SELECT pg_current_wal_lsn() - '0/0'",
        f"{sizes} AND relnamespace = current_schema()::regnamespace",
    )

    def read(worker: subprocess.Popen[bytes]) -> list[float]:
        ours = sum(psutil.Process(worker.pid).cpu_times()[:2])
        return [postgres_cpu(site.conn), ours, *(float(site.value(query)) for query in figures)]

    for message, unit, each in (
        (f"fetch {ROUNDS}", "step, read tool", 2 * ROUNDS + 1),
        (f"effect {ROUNDS}", "step, once tool", 2 * ROUNDS + 1),
        ("fetch 0", "queued run of one step", 1),
    ):
        runs = max(2, int((50 if each > 1 else 400) * scale))
        with site.worker() as worker:
            site.app.wait(site.app.submit("g", message).id)
            before = read(worker)
            for run in [site.app.submit("g", message) for _ in range(runs)]:
                until(lambda: site.value(f"SELECT ended_at FROM threadkeep_runs WHERE id = '{run.id}'"))  # noqa: B023
            db, cpu, wal, disk = ((b - a) / runs / each for a, b in zip(before, read(worker), strict=True))
        yield (
            f"one {unit}: Postgres CPU {db * 1000:.2f} ms, worker CPU {cpu * 1000:.2f} ms, "
            f"WAL {wal / 1000:.1f} kB, disk {disk / 1000:.1f} kB"
        )


def memory(site: Site, scale: float) -> Iterator[str]:
    """One worker, through a backlog of short runs, each on a thread of its own. `--scale 5` makes it 50,000."""
    total, sizes = max(10, int(10_000 * scale)), []
    site.app.submit("g", "fetch 0", thread_id="first")
    site.copy("first", total - 1)
    with site.worker() as worker:
        began = time.monotonic()
        for tenth in range(1, 11):
            done = f"SELECT count(*) >= {total * tenth // 10} FROM threadkeep_runs WHERE status = 'succeeded'"
            until(lambda: site.value(done), min(scale, 2) / 4)  # noqa: B023
            sizes.append(megabytes(worker))
        yield f"worker's memory after each tenth of {total:,} runs, MB: {', '.join(sizes)}"
        yield f"one worker, runs of one step: {total / (time.monotonic() - began):.0f} a second"


PARTS = {part.__name__.replace("_", "-"): part for part in (pick_up, signals, takeover, step_cost, memory)}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.workers", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    args = parser.parse_args(argv)
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"There is no part {min(unknown)!r}.")
    with new_server() as url:
        for name in args.parts or PARTS:
            began = time.monotonic()
            with new_site(url, GRAPHS, "benchmarks.workers:worker_app") as site:
                for line in PARTS[name](site, args.scale):
                    print(line, flush=True)
            print(f"({time.monotonic() - began:.0f} s, {machine()})\n")


if __name__ == "__main__":
    main()
