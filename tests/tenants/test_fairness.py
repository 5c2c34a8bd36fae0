"""No user's or tenant's backlog holds up another's run."""

import asyncio
import random
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph

from threadkeep import AsyncApp
from threadkeep.workers.delivery import Delivery


class Work(TypedDict):
    name: str


def graph(node):
    return StateGraph(Work).add_node("node", node).add_edge(START, "node")


class Bare:
    """The real queue, with threads that have no runs. A thread's id is "tenant user number"."""

    def __init__(self, app):
        self.db, self.count = app.engine.db, 0

    async def add(self, tenant, user, times=1, *, graph="g", priority=0):
        for _ in range(times):
            self.count += 1
            params = {"id": f"{tenant} {user} {self.count}", "tenant": tenant, "user": user, "graph": graph}
            insert = """INSERT INTO threadkeep_threads (id, graph, tenant, user_id)
                VALUES (%(id)s, %(graph)s, %(tenant)s, %(user)s)"""
            await self.db.rows(insert, params)
            await self.db.rows(f"SELECT threadkeep_enqueue(%(id)s, %(graph)s, {priority})", params)

    async def worker(self, slots=16, **limits):
        delivery = Delivery(self.db, {"g": slots, "h": slots} | limits, slots, 30)
        await delivery.open()
        return delivery

    async def take(self, worker, most=1000, *, finish=True):
        taken = []
        while len(taken) < most and (jobs := await worker.take()):
            taken += [job.queueing_lock.split() for job in jobs]
            for job in jobs if finish else ():
                await worker.end(job)
        return taken


@pytest.fixture
async def queue(database):
    async with AsyncApp({}, database) as app:
        yield Bare(app)


async def test_tenants_take_turns_however_many_users_they_have(queue):
    for user in range(12):
        await queue.add("acme", f"u{user}")
    await queue.add("globex", "kim", 3)
    await queue.add(None, None, 3)
    taken = await queue.take(await queue.worker())
    assert [tenant for tenant, *_ in taken[:9]] == ["None", "acme", "globex"] * 3
    assert [user for tenant, user, _ in taken if tenant == "acme"] == [f"u{n}" for n in range(12)]


@pytest.mark.parametrize(
    "backlog", [{}, {"priority": 1}, {"graph": "h"}], ids=["new", "begun", "other graph"]
)
async def test_a_user_is_not_behind_anothers_backlog(queue, backlog):
    await queue.add("acme", "kim", 20, **backlog)
    await queue.take(worker := await queue.worker(), 5)
    await queue.add("acme", "lee", 3)
    users = [user for _, user, _ in await queue.take(worker)]
    assert (users[:7].count("lee"), len(users)) == (3, 18)


async def test_a_stream_of_newcomers_does_not_starve_a_backlog(queue):
    await queue.add(None, "kim", 20)
    worker, users = await queue.worker(), []
    for n in range(20):
        await queue.add(None, f"u{n}")
        users += [user for _, user, _ in await queue.take(worker, 1)]
    assert users[10:].count("kim") >= 2


async def test_of_one_users_runs_the_begun_go_first_and_then_the_oldest(queue):
    for priority in (0, 0, 1, 0, 1, 2):
        await queue.add(None, None, priority=priority)
    assert [int(n) for *_, n in await queue.take(await queue.worker())] == [6, 3, 5, 1, 2, 4]


async def test_the_last_slots_are_kept_for_another_user_and_another_tenant(queue):
    worker, held = await queue.worker(), []
    for tenant, user in [("acme", "kim"), ("acme", "lee"), ("acme", "bo"), ("globex", "kim")]:
        await queue.add(tenant, user, 20)
        held.append(len(await queue.take(worker, finish=False)))
    assert held == [14, 1, 0, 1]


async def test_a_graphs_limit_has_a_spare_slot_and_runs_of_nobody_use_all(queue):
    await queue.add(None, "kim", 5)
    await queue.add(None, None, 20, graph="h")
    taken = await queue.take(await queue.worker(g=4, h=1), finish=False)
    assert sorted(user for _, user, _ in taken) == ["None", "kim", "kim", "kim"]
    assert len(await queue.take(await queue.worker(g=1), 16, finish=False)) == 16


async def test_a_large_worker_takes_several_jobs_at_once_and_still_keeps_its_last_slots(queue):
    await queue.add("acme", "kim", 70)
    worker = await queue.worker(64)
    first, rest = await worker.take(), await queue.take(worker, finish=False)
    assert (len(first), len(first) + len(rest)) == (7, 56)


@pytest.mark.parametrize("slots", [16, 200])
async def test_each_job_is_taken_once_by_workers_that_race(queue, slots):
    chance = random.Random(17)
    for _ in range(120):
        tenant, user = chance.choice([None, "acme", "globex"]), chance.choice([None, "kim", "lee"])
        await queue.add(tenant, user, graph=chance.choice("gh"), priority=chance.choice([0, 0, 1, 2]))
    workers = [await queue.worker(slots) for _ in range(4)]
    taken = await asyncio.gather(*map(queue.take, workers))
    assert sorted(int(n) for some in taken for *_, n in some) == list(range(1, 121))


@pytest.mark.slow
async def test_a_reply_comes_while_anothers_runs_hold_the_worker(database):
    release = asyncio.Event()

    async def node(state):
        if state["name"] == "kim":
            await release.wait()

    async with AsyncApp({"g": graph(node)}, database) as app, app.worker(concurrency=4):
        backlog = [await app.submit("g", {"name": "kim"}, user="kim") for _ in range(8)]
        try:
            reply = await app.wait((await app.submit("g", {"name": "lee"}, user="lee")).id, timeout=20)
        finally:
            release.set()
        assert reply.status == "succeeded"
        assert [(await app.wait(run.id, timeout=20)).status for run in backlog] == ["succeeded"] * 8
