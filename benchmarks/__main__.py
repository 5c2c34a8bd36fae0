"""Measures Threadkeep beside its peers: in one process, taking turns, on one Postgres with fsync on."""

import argparse
import asyncio
import cProfile
import gc
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import (
    cache,
    commands,
    commits,
    disk,
    distant,
    listings,
    memory,
    node_calls,
    own_graphs,
    report,
    rounds,
    server,
    streaming,
    turns,
)
from benchmarks.distance import away
from benchmarks.measure import Bench
from threadkeep.database.embedded import EmbeddedServer

ROWS = {
    row.__name__.replace("_", "-"): row
    for row in (
        rounds.read,
        rounds.once,
        rounds.openai,
        rounds.openai_chat,
        rounds.anthropic,
        streaming.streaming,
        rounds.dbos,
        node_calls.node_call,
        rounds.concurrent,
        turns.airline,
        turns.approval,
        turns.long_thread,
        distant.distant,
        own_graphs.two_workers,
        own_graphs.large_state,
        own_graphs.sends,
        own_graphs.growing_list,
        own_graphs.langchain_agent,
        own_graphs.growing_bytes,
        cache.cache,
        rounds.drop_in,
        disk.disk,
        rounds.blocking,
        commits.commits,
        commands.commands,
        listings.listings,
        memory.memory,
        server.server,
    )
}
PACKAGES = ("threadkeep", "langgraph", "langgraph-checkpoint-postgres", "langchain", "psycopg")


def main(argv: Sequence[str] | None = None) -> None:
    rows = "rows:\n" + "\n".join(f"  {name:17}{row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", None, __doc__, rows, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("rows", nargs="*", help="which rows to run; all by default")
    add("--quick", dest="scale", action="store_const", const="quick", default="full", help="smaller cases")
    add("--smoke", dest="scale", action="store_const", const="smoke", help="only show that each row works")
    add(
        "--database", help="a Postgres URL, where schemas are made and dropped; by default an embedded server"
    )
    add("--away", type=float, metavar="MS", help="add this many milliseconds to each round trip")
    add("--out", type=Path, default=Path(__file__).with_name("results"), help="the folder for results")
    add("--profile", action="store_true", help="write ROW.prof, of Threadkeep's timed work, and no results")
    args = parser.parse_args(argv)
    if unknown := [name for name in args.rows if name not in ROWS]:
        parser.error(f"There is no row {unknown[0]!r}. The rows are {', '.join(ROWS)}.")
    args.out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if not (url := args.database):
            # Beside the results, since the system's temporary folder may be in memory, where fsync is free.
            postgres = EmbeddedServer(Path(stack.enter_context(tempfile.TemporaryDirectory(dir=args.out))))
            stack.callback(postgres.stop)
            url = postgres.start()
        bench = Bench(stack.enter_context(away(url, args.away)).url if args.away else url, args.scale)
        stack.enter_context(bench.admin)
        stack.callback(bench.drop_schemas)
        stack.callback(gc.unfreeze)
        if "off" in (bench.value("SHOW fsync"), bench.value("SHOW synchronous_commit")):
            parser.error("This server does not wait for the disk. Turn fsync and synchronous_commit on.")
        run(bench, args.rows or list(ROWS), args.out, args.profile)


def run(bench: Bench, names: Sequence[str], out: Path, profile: bool) -> None:
    """Results are written after each row, under a name that keeps a part from replacing a whole run."""
    record: dict[str, Any] = {"machine": machine(bench), "scale": bench.scale, "seconds": {}, "results": []}
    lines = ["; ".join(f"{key} {value}" for key, value in record["machine"].items()), "", report.HEADER]
    stem = "-".join([bench.scale, *([] if names == list(ROWS) else names)])
    print(*lines, sep="\n")

    async def measure(name: str) -> None:
        async for result in ROWS[name](bench):
            record["results"].append(report.as_json(name, result))
            lines.append(report.as_line(str(ROWS[name].__doc__), result))
            print(lines[-1], flush=True)

    for name in names:
        started, bench.profile = time.monotonic(), cProfile.Profile() if profile else None
        gc.collect()
        gc.freeze()  # so that nobody pays for sweeping the others' imports
        asyncio.run(measure(name))
        bench.drop_schemas()
        record["seconds"][name] = round(time.monotonic() - started, 1)
        if bench.profile:
            bench.profile.dump_stats(out / f"{name}.prof")
        else:
            (out / f"{stem}.json").write_text(json.dumps(record, indent=1), "utf-8")
            (out / f"{stem}.md").write_text("\n".join(lines) + "\n", "utf-8")
    print(f"\nWritten to {out}, after {sum(record['seconds'].values()):.0f} s.", file=sys.stderr)


def machine(bench: Bench) -> dict[str, object]:
    table, commits = f"{bench.new_schema()}.probe", []
    bench.admin.execute(f"CREATE TABLE {table} ()")
    for _ in range(50):
        start = time.perf_counter()
        bench.admin.execute(f"INSERT INTO {table} DEFAULT VALUES")
        commits.append(time.perf_counter() - start)
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[0], 1),
        "Python": platform.python_version(),
        "Postgres": bench.value("SHOW server_version"),
        "one commit, ms": round(median(commits) * 1000, 2),
        **{name: version(name) for name in PACKAGES},
    }


if __name__ == "__main__":
    main()
