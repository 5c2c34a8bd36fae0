"""Every listing on a large database: its time, and whether Postgres scans a whole table for it."""

import re
from collections.abc import Awaitable, Callable, Sized
from functools import partial
from operator import attrgetter
from typing import Any
from unittest.mock import patch

import psycopg

from benchmarks.cast import Cast
from benchmarks.contestants import Threadkeep, entered
from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from benchmarks.script import turn_of

PAGE = 50
_COLUMNS = """
SELECT column_name FROM information_schema.columns
WHERE table_schema = current_schema() AND table_name = %s AND is_identity = 'NO' AND is_generated = 'NEVER'
"""


def fill(conn: psycopg.Connection[Any], threads: int) -> None:
    """Copy one real approved turn into many threads, of ten calls each. One in 100 waits, and one has failed.

    The tenant and user "most" has the newest 60%, which is the worst place for a listing that starts with the oldest.
    Among the rest, "some" has a twentieth, "few" has five threads, and the others have no tenant.
    """

    def copy(table: str, count: int, **changed: str) -> None:
        columns = [name for [name] in conn.execute(_COLUMNS, [f"threadkeep_{table}"])]
        values = ", ".join(changed.get(name, f"one.{name}") for name in columns)
        conn.execute(
            f"INSERT INTO threadkeep_{table} ({', '.join(columns)}) SELECT {values} "
            f"FROM (SELECT * FROM threadkeep_{table} LIMIT 1) one, generate_series(0, {count - 1}) n"
        )

    run, when = "md5('run' || n)::uuid", f"now() - ({threads} - n) * interval '1 second'"
    rest = threads * 2 // 5
    tenant = f"""CASE WHEN n >= {rest} THEN 'most' WHEN n % 20 = 3 THEN 'some'
        WHEN n % {rest // 5} = 0 THEN 'few' END"""
    copy(
        "threads",
        threads,
        id="'t' || n",
        tenant=tenant,
        user_id=f"coalesce({tenant}, 'u' || n % 20)",
        metadata=f"jsonb_build_object('plan', {tenant})::text",
        last_run=run,
        updated_at=when,
    )
    copy(
        "runs",
        threads,
        id=run,
        thread_id="'t' || n",
        status="CASE n % 100 WHEN 0 THEN 'awaiting_human' WHEN 1 THEN 'failed' ELSE 'succeeded' END",
        ended_at=f"CASE WHEN n % 100 > 0 THEN {when} END",
        due_at="NULL",
    )
    copy(
        "calls",
        threads * 10,
        id="lpad(to_hex(n), 32, '0')::uuid",
        run_id="md5('run' || n / 10)::uuid",
        thread_id="'t' || n / 10",
        tool="'tool' || n % 20",
        status="CASE n % 1000 WHEN 0 THEN 'pending' WHEN 10 THEN 'failed' ELSE 'succeeded' END",
    )
    copy(
        "requests",
        threads,
        id="md5('request' || n)::uuid",
        run_id=run,
        thread_id="'t' || n",
        call_id="lpad(to_hex(n * 10), 32, '0')::uuid",
        status="CASE WHEN n % 100 = 0 THEN 'pending' ELSE 'approved' END",
        approvers=f"jsonb_build_array('group:' || coalesce({tenant}, 'others'))",
        decided_at=f"CASE WHEN n % 100 > 0 THEN {when} END",
    )
    conn.execute("ANALYZE threadkeep_threads, threadkeep_runs, threadkeep_calls, threadkeep_requests")


async def listings(bench: Bench) -> Results:
    """Listings on a large database"""
    threads = bench.pick(100_000, 5000, 100)
    page, waiting = min(PAGE, threads // 50), min(PAGE, threads // 100)
    # The method, its filters, and how many rows it must find.
    cases: list[tuple[str, dict[str, Any], int]] = [
        ("threads.list", {}, PAGE),
        ("threads.list", {"user": "u7"}, page),
        ("threads.list", {"status": "succeeded"}, PAGE),
        ("threads.list", {"status": "failed"}, waiting),
        ("threads.list", {"status": "cancelled"}, 0),
        ("runs.list", {}, PAGE),
        ("runs.list", {"newest_first": True}, PAGE),
        ("runs.list", {"thread_id": "t7"}, 1),
        ("runs.list", {"status": "failed"}, waiting),
        ("runs.list", {"status": "succeeded"}, PAGE),
        ("runs.stalled", {}, 0),
        ("calls.list", {"after": threads * 5}, PAGE),
        ("calls.list", {"newest_first": True}, PAGE),
        ("calls.list", {"thread_id": "t7"}, 10),
        ("calls.list", {"tool": "tool7"}, PAGE),
        ("calls.list", {"status": "failed"}, waiting),
        ("calls.list", {"tool": "tool7", "status": "failed"}, 0),
        ("approvals.pending", {}, waiting),
        ("approvals.pending", {"thread_id": "t0"}, 1),
        ("approvals.list", {}, PAGE),
        ("calls.list", {"user": "u7", "newest_first": True}, min(PAGE, page * 10)),
        ("calls.list", {"metadata": {"plan": "few"}, "newest_first": True}, PAGE),
        ("calls.list", {"tenant": "most", "after": threads * 9}, PAGE),
    ]
    for whose, count in (("few", 5), ("some", threads // 50), ("most", threads * 3 // 5)):
        cases.append(("threads.list", {"metadata": {"plan": whose}}, min(PAGE, count)))
        for only in ({"tenant": whose}, {"tenant": whose, "user": whose}):
            cases.append(("threads.list", only, min(PAGE, count)))
            cases.append(("calls.list", only | {"status": "in_doubt"}, 0))
            for name, each in (("runs.list", 1), ("calls.list", 10), ("approvals.list", 1)):
                cases += [(name, only | way, min(PAGE, count * each)) for way in ({}, {"newest_first": True})]
    for whose, count in (("few", min(5, waiting)), ("some", 0), ("most", threads * 3 // 500)):
        approver = {"approver": "ana", "groups": [whose]}
        for only in (
            {"tenant": whose},
            {"tenant": whose, "user": whose},
            approver,
            approver | {"tenant": whose},
        ):
            cases.append(("approvals.pending", only, min(PAGE, count)))

    async def trial(listing: Callable[[], Awaitable[Sized]], wanted: int, samples: Samples) -> None:
        with samples.timing():
            found = await listing()
        require(len(found) == wanted, f"{listing} found {len(found)} rows, not {wanted}.")

    async with entered(bench, {OURS: Threadkeep}, Cast(approval=True), turn_of(1, 200)) as contestants:
        app = contestants[OURS].app
        with psycopg.connect(contestants[OURS].url, autocommit=True) as conn:
            fill(conn, threads)
            for name, filters, wanted in cases:
                limit = {} if name == "runs.stalled" else {"limit": PAGE}
                listing = partial(attrgetter(name)(app), **filters, **limit)
                with patch.object(app.engine.db, "rows", wraps=app.engine.db.rows) as sent:
                    await listing()
                require(sent.call_args_list, f"The query of {name} was not seen.")
                plans = [
                    conn.execute(f"EXPLAIN {c.args[0]}", c.args[1]).fetchall() for c in sent.call_args_list
                ]
                scan = re.search(r"Seq Scan on \w+", str(plans))
                samples = await bench.compare({OURS: partial(trial, listing, wanted)})
                case = (
                    f"`{name}({', '.join(f'{k}={v!r}' for k, v in filters.items())})`, {threads * 10:,} calls"
                )
                yield Result(case, "ms", samples, 50, None, scan and scan.group())
