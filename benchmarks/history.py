"""Times `app.threads` among 100,000 threads, and on one of 2,000 turns: `python -m benchmarks.history`."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psycopg

from threadkeep import App
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel

# Whatever is rare is also oldest, which is the worst case for a listing of the most recent.
FILL = """
WITH made AS (
    INSERT INTO threadkeep_threads (id, graph, user_id, last_run, updated_at)
    SELECT 'thread-' || n, CASE WHEN n <= 100 THEN 'rare' ELSE 'chat' END, 'user-' || mod(n, 1000), gen_random_uuid(),
        now() - (%(threads)s - n) * interval '1 second'
    FROM generate_series(1, %(threads)s) n RETURNING id, last_run, substr(id, 8)::int AS n
), runs AS (
    SELECT *, CASE WHEN n <= 50 THEN 'running' WHEN n <= 100 THEN 'cancelled' WHEN n <= 5000 THEN 'failed'
        WHEN mod(n, 5) = 0 THEN 'awaiting_human' ELSE 'succeeded' END AS status FROM made)
INSERT INTO threadkeep_runs (id, thread_id, status, moves, input_type, input, ended_at)
SELECT last_run, id, status, jsonb_build_array(jsonb_build_array(status, now())), 'null', '',
    CASE WHEN status NOT IN ('running', 'awaiting_human') THEN now() END FROM runs
"""
FILTERS: list[dict[str, Any]] = [
    {},
    {"user": "user-7"},
    *({"graph": graph} for graph in ("chat", "rare")),
    *({"prefix": prefix} for prefix in ("thread-", "thread-1", "thread-12", "thread-123", "none")),
    *({"status": s} for s in ("succeeded", "awaiting_human", "failed", "cancelled", "running", "queued")),
]


def report(name: str, work: Callable[[], object], times: int = 5) -> None:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    print(f"{name:<44} {statistics.median(taken) * 1000:8.1f} ms", flush=True)


def measure(app: App, database: str, threads: int, turns: int) -> None:
    found = app.threads
    for length in (turns // 10, turns):
        id = f"long-{length}"
        for turn in range(length):
            app.run("chat", f"Question {turn}. " * 10, thread_id=id)
        for name in ("history", "turns", "timeline"):
            report(
                f"{length} turns: last 50 of {name}",
                partial(getattr(found, name), id, limit=50, newest_first=True),
            )
        for name in ("snapshot", "state", "export", "fork"):
            report(f"{length} turns: {name}", partial(getattr(found, name), id), 3)
        report(f"{length} turns: prune", partial(found.prune, id, keep=10), 1)
        report(f"{length} turns: erase", partial(found.erase, id), 1)
    with psycopg.connect(database, autocommit=True) as conn:
        conn.execute(FILL, {"threads": threads})
        conn.execute("VACUUM ANALYZE")
    for filters in FILTERS:
        report(f"list {filters}", partial(found.list, limit=50, **filters))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=100_000)
    parser.add_argument("--turns", type=int, default=2_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        server = EmbeddedServer(Path(folder))
        try:
            graph = agent(FunctionModel(lambda _: "An answer. " * 20), summarize=False)
            with App({"chat": graph}, database := server.start()) as app:
                measure(app, database, args.threads, args.turns)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
