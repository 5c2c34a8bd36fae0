"""The queue's schema: beside a user's own procrastinate, and across procrastinate's upgrades."""

import asyncio
import time

import procrastinate
import psycopg
import pytest
from procrastinate import builtin_tasks

from tests.workers.test_worker import echo
from threadkeep import AsyncApp
from threadkeep.database import queue
from threadkeep.database.schema import migration_script
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel
from threadkeep.workers import delivery


@pytest.mark.slow
async def test_users_own_procrastinate_and_ours_do_not_meet(make_app, database, sql):
    theirs, done = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=database)), []

    @theirs.task(name="carry_on")
    async def task():
        done.append(1)

    app = make_app(echo())
    run = app.submit("g", "hi")
    async with theirs.open_async():
        await theirs.schema_manager.apply_schema_async()
        await task.defer_async()
        with app.worker():
            assert app.wait(run.id).status == "succeeded"
        assert builtin_tasks.remove_old_jobs.blueprint is theirs
        waiting = app.submit("g", "hi")
        assert sql("SELECT status FROM procrastinate_jobs") == [("todo",)]
        await theirs.run_worker_async(wait=False, install_signal_handlers=False)
    assert (done, app.runs.get(waiting.id).status) == ([1], "queued")
    assert sql("SELECT status FROM threadkeep_queue_jobs") == [("todo",)]


def test_upgrade_from_an_older_procrastinate_gives_the_same_schema(new_database):
    def schema(*scripts):
        with psycopg.connect(new_database(), autocommit=True) as conn:
            for script in scripts:
                conn.execute(migration_script(queue.LEDGER, *script))
            return conn.execute(
                """
                SELECT proname FROM pg_proc WHERE pronamespace = current_schema()::regnamespace UNION ALL
                SELECT table_name || column_name FROM information_schema.columns WHERE table_schema = current_schema()
                ORDER BY 1
                """
            ).fetchall()

    steps, first = queue.migrations(installed=True)
    fresh = schema(queue.migrations(installed=False), (steps, first))
    older = [([step], number) for number, step in enumerate(steps[:-3], first)]
    assert schema(*older, (steps, first)) == fresh
    assert not any("procrastinate" in name for (name,) in fresh)


@pytest.mark.slow
async def test_notification_and_a_freed_limit_each_wake_the_worker(database, monkeypatch):
    monkeypatch.setattr(delivery, "_POLL", 3600)
    async with AsyncApp({"g": echo()}, database) as app, app.worker(limits={"g": 1}):
        for _ in range(2):
            await asyncio.sleep(0.3)
            runs = await asyncio.gather(*(app.submit("g", "hi") for _ in range(3)))
            assert [(await app.wait(run.id, timeout=10)).output for run in runs] == ["re: hi"] * 3


@pytest.mark.slow
async def test_jobs_taken_together_fill_the_slots_and_no_more_and_each_ends_by_itself(database, sql):
    inside, go = set(), {str(n): asyncio.Event() for n in range(44)}

    async def held(messages):
        inside.add(name := messages[-1].text)
        await go[name].wait()
        return "done"

    async def come_to(count):
        async with asyncio.timeout(20):
            while len(inside) < count:
                await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        assert len(inside) == count

    graphs = dict.fromkeys("ab", agent(FunctionModel(held)))
    async with AsyncApp(graphs, database) as app:
        runs = {name: await app.submit("ab"[int(name) % 2], name) for name in go}
        async with app.worker(concurrency=40):
            await come_to(40)
            go[first := min(inside, key=int)].set()
            assert (await app.wait(runs[first].id, timeout=10)).output == "done"
            await come_to(41)
            for event in go.values():
                event.set()
            assert {(await app.wait(run.id, timeout=10)).output for run in runs.values()} == {"done"}
    assert sql("SELECT count(*) FROM threadkeep_queue_jobs WHERE status = 'doing'") == [(0,)]


async def test_second_signal_interrupts_steps_at_once(database):
    entered, left = asyncio.Event(), []

    async def slow(messages):
        entered.set()
        try:
            await asyncio.sleep(60)
        finally:
            left.append(1)

    async with AsyncApp({"g": agent(FunctionModel(slow))}, database) as app:
        worker = await app.worker().__aenter__()
        await app.submit("g", "hi")
        await entered.wait()
        stopping, began = asyncio.create_task(worker.__aexit__()), time.monotonic()
        await asyncio.sleep(0.1)
        assert not left
        stopping.cancel()
        await asyncio.wait([stopping])
        assert left
        assert time.monotonic() - began < 10


def test_taking_jobs_is_too_cheap_for_postgres_to_compile(make_app, sql):
    make_app(echo()).submit("g", "hi")
    take = delivery._TAKE % {"stretches": "'[]'", "worker": 1, "most": 100}
    [([plan],)] = sql(f"EXPLAIN (FORMAT JSON) {take}")
    [(threshold,)] = sql("SELECT boot_val::float FROM pg_settings WHERE name = 'jit_above_cost'")
    assert plan["Plan"]["Total Cost"] < threshold / 10
