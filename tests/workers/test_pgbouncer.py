"""Workers and followers behind a real PgBouncer in transaction mode, where no notification arrives."""

import psycopg

from tests.events.test_following import paying
from tests.faults.test_pgbouncer import behind, pooled, pytestmark  # noqa: F401
from threadkeep import App, AsyncApp


def test_run_is_picked_up_decided_and_followed(pooled):  # noqa: F811
    with App({"g": paying()}, pooled) as app, App({"g": paying()}, pooled) as follower, app.worker():
        run = follower.submit("g", "hi")
        first = list(follower.events(run.id))
        [asked] = [event for event in first if event.type == "request"]
        follower.approvals.approve(asked.request.id, by="ana")
        events = first + list(follower.events(run.id, after=first[-1].cursor))
        with psycopg.connect(pooled, autocommit=True, prepare_threshold=None) as conn:
            assert not any(conn.execute("SELECT pg_listening_channels()").fetchall() for _ in range(6))
    assert [event.step for event in events if event.type == "step"] == list(range(6))
    assert "".join(event.text for event in events if event.type == "text") == "Looking.done"
    assert events[-1].run.output == "done"


async def test_jit_is_off_on_our_own_connections_and_not_on_a_poolers(pooled, database):  # noqa: F811
    async def jit(url):
        async with AsyncApp({"g": paying()}, url) as app:
            [row] = await app.engine.db.rows("SELECT setting, source FROM pg_settings WHERE name = 'jit'", {})
            return row

    assert await jit(database) == {"setting": "off", "source": "session"}
    assert (await jit(pooled))["source"] != "session"
