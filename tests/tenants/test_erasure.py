"""Erasing a user takes only that tenant's user, ends their access, and stays done."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from tests.tenants.test_separate_memory import Seen, graph
from threadkeep import NotFound, Schedule, ThreadkeepError, UsageError, UserErased

KIM = {"user": "kim", "tenant": "acme"}


def noting():
    return graph(Seen, lambda state, runtime: runtime.store.put(("notes",), "k", {"word": state["word"]}))


def everything(sql):
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    return str([sql(f"SELECT t::text FROM {table} t") for [table] in tables])


@pytest.mark.slow
def test_only_that_tenants_user_goes_with_their_tokens_and_delayed_runs(make_app, sql):
    app = make_app(noting())
    token = """INSERT INTO threadkeep_tokens (id, hash, kind, name, role, tenant, parent)
        VALUES (gen_random_uuid(), uuid_send(gen_random_uuid()), %s, 'kim', 'user', %s, %s) RETURNING id"""
    for tenant in ("acme", "globex", None):
        app.run("g", {"word": f"{tenant}-word"}, user="kim", tenant=tenant)
        app.submit("g", {"word": "later"}, user="kim", tenant=tenant, start=3600)
        app.submit("g", {"word": "queued"}, user="kim", tenant=tenant)
        app.memory.remember(f"{tenant}-fact", user="kim", tenant=tenant)
        sql(token, "session", tenant, sql(token, "token", tenant, None)[0][0])
    assert len(app.threads.erase(**KIM)) == 3
    assert "acme" not in everything(sql)
    assert len(app.threads.erase(user="kim")) == 3
    assert sql("SELECT tenant, count(*) FROM threadkeep_tokens GROUP BY tenant") == [("globex", 2)]
    assert [memory.text for memory in app.memory.list()] == ["globex-fact"]
    assert ("globex-word" in everything(sql), "None-word" in everything(sql)) == (True, False)
    assert (app.status().delayed, app.status().queued) == (1, {"g": 1})
    assert app.threads.erase(user="kim") == []


def test_a_missing_or_wrong_tenant_erases_nothing(make_app):
    app = make_app(noting())
    app.run("g", {"word": "a"}, thread_id="t", **KIM)
    with pytest.raises(UsageError, match="belongs to a tenant"):
        app.threads.erase(user="kim")
    with pytest.raises(NotFound):
        app.threads.erase("t", tenant="globex")
    assert app.threads.erase("t", tenant="acme") == ["t"]
    app.run("g", {"word": "a"}, thread_id="t", **KIM)


@pytest.mark.slow
def test_nothing_is_stored_for_an_erased_user_until_they_are_readmitted(make_app, new_database):
    app, word = make_app(noting()), {"word": "a"}
    app.run("g", word, thread_id="t", request_id="first", **KIM)
    app.run("g", word, thread_id="unowned", tenant="acme")
    app.threads.erase(**KIM)
    late = [
        lambda app: app.run("g", word, **KIM),
        lambda app: app.submit("g", word, thread_id="t", request_id="first", **KIM),
        lambda app: app.submit("g", word, start=60, **KIM),
        lambda app: app.run("g", word, thread_id="t"),
        lambda app: app.run("g", word, thread_id="unowned", take_over=True, **KIM),
        lambda app: app.memory.remember("Likes tea", **KIM),
    ]
    app.copy_to(url := new_database(), encryption_key="k" * 32)
    with type(app)({"g": noting()}, url, encryption_key="k" * 32) as copy:
        for each in (app, copy):
            for request in late:
                with pytest.raises(UserErased, match="readmit"):
                    request(each)
            assert ([(t.id, t.user) for t in each.threads.list()], each.memory.list()) == (
                [("unowned", None)],
                [],
            )
    app.run("g", word, user="kim", tenant="globex")
    assert [app.threads.readmit("kim", tenant=t) for t in (None, "acme", "acme")] == [False, True, False]
    for request in late:
        request(app)


def test_a_schedule_does_not_bring_an_erased_user_back(make_app, sql, caplog):
    app = make_app(noting(), schedules={"digest": Schedule("0 0 1 1 *", "g", {"word": "a"}, **KIM)})
    app.threads.erase(**KIM)
    sql("INSERT INTO threadkeep_schedules VALUES ('g/digest', now() - interval '2 years')")
    with app.worker():
        deadline = time.monotonic() + 20
        while "has been erased" not in caplog.text:
            assert time.monotonic() < deadline
            time.sleep(0.02)
    assert app.threads.list() == []


def test_an_erasure_waits_for_a_thread_that_is_being_stored(make_app, database):
    app = make_app(noting())
    app.threads.list()
    with psycopg.connect(database) as slow, ThreadPoolExecutor() as pool:
        slow.execute(
            "INSERT INTO threadkeep_threads (id, graph, user_id, tenant) VALUES ('t', 'g', 'kim', 'acme')"
        )
        erasing = pool.submit(app.threads.erase, **KIM)
        time.sleep(0.3)
        slow.commit()
        assert erasing.result() == ["t"]


def test_runs_that_race_an_erasure_leave_nothing(make_app, sql):
    app = make_app(noting())

    def send(n):
        with suppress(ThreadkeepError):
            app.run("g", {"word": "kumquat"}, **KIM) if n % 2 else app.memory.remember(f"kumquat {n}", **KIM)

    send(1)
    with ThreadPoolExecutor(4) as pool:
        for n in range(40):
            pool.submit(app.threads.erase, **KIM) if n == 15 else pool.submit(send, n)
    assert "kumquat" not in everything(sql)
    assert app.threads.list() == app.memory.list() == []
