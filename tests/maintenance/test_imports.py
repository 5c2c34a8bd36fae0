"""An imported thread is whole, and repeats nothing that its original may have done."""

from dataclasses import replace

import psycopg
import pytest

from tests.graphs.crew import boss, paying
from tests.history.shop import shop
from tests.state.graphs import chain
from tests.support import until
from threadkeep import App, Conflict, UsageError
from threadkeep.access import tokens
from threadkeep.maintenance import copying
from threadkeep.state import AgentState
from threadkeep.testing import calls, replay

KEY = "k" * 32


def approve_all(app):
    for request in app.approvals.pending():
        app.approvals.approve(request.id, by="ana")


def moved(app, thread="t"):
    document = app.threads.export(thread)
    app.threads.erase(thread)
    app.threads.import_(document)


@pytest.mark.slow
def test_a_copy_does_not_make_again_a_call_that_was_approved_before_the_export(make_app):
    app = make_app(graph := paying(log := []))
    app.run("g", "kim", thread_id="t", compensate=True)
    approve_all(app)
    document = app.threads.export("t")
    app.resume("t")
    app.threads.erase("t")
    app.threads.import_(document)
    with make_app(graph).worker():
        [pause] = until(lambda: log[1:] or app.approvals.pending())
    assert (pause.kind, len(log)) == ("pause", 1)
    app.approvals.reject(pause.id, by="ana")
    assert (app.resume("t").status, len(log)) == ("cancelled", 1)


@pytest.mark.slow
def test_a_queued_run_waits_for_a_person_after_each_import(make_app):
    app = make_app(graph := shop(paid := []))
    app.submit("g", "pay", thread_id="t")
    for _ in range(2):
        moved(app)
        assert (app.resume("t").status, paid) == ("awaiting_human", [])
        approve_all(app)
    assert (app.resume("t").output, paid) == ("done", [500])
    assert replay(graph, app.threads.export("t")).divergence is None


def test_cancelling_a_copy_does_not_undo_what_its_original_did(make_app):
    graph = shop(paid := [], calls("pay", cents=5), calls("pay", cents=5000))
    graph.nodes["tools"].runnable.tools["pay"].compensate(lambda call: paid.append("undone"))
    app = make_app(graph)
    app.run("g", "pay", thread_id="t", compensate=True)
    moved(app)
    assert (app.cancel("t").status, paid) == ("cancelled", [5])


@pytest.mark.slow
def test_an_export_has_the_threads_children(make_app, new_database):
    graphs = {"top": boss("mid"), "mid": boss("payer"), "payer": paying(log := [])}
    source = make_app(graphs)
    source.run("top", "kim", thread_id="t", user="u")
    [request] = source.approvals.pending()
    memory = source.memory.remember("Owes money", user="u", thread_id=request.thread_id)
    with App(graphs, new_database(), encryption_key=KEY) as target:
        target.threads.import_(source.threads.export(request.thread_id))
        with pytest.raises(Conflict):
            target.threads.import_(source.threads.export("t"))
    with App(graphs, new_database(), encryption_key=KEY) as target:
        target.threads.import_(source.threads.export("t"))
        assert (target.approvals.pending("t"), target.memory.list("u")) == ([request], [memory])
        for _ in range(8):
            approve_all(target)
            run = target.resume("t")
        assert (run.output, len(log)) == ("paid kim", 1)


@pytest.mark.parametrize("old_key", [None, "o" * 32])
@pytest.mark.slow
def test_a_change_of_key_loses_nothing(make_app, new_database, monkeypatch, old_key):
    def keep(state, runtime):
        runtime.store.put(("notes",), state.goal, {"text": "kumquat"})
        return {"plan": sorted(item.key for item in runtime.store.search(("notes",)))}

    monkeypatch.setattr(copying, "_PAGE", 2)
    graphs = {"top": boss("payer"), "payer": paying([]), "keep": chain(AgentState, keep=keep)}
    old = make_app(graphs, encryption_key=old_key)
    old.run("top", "kim", thread_id="t", user="kim")
    old.threads.fork("t", 0)
    for user in ("kim", "lee", None):
        old.run("keep", {"goal": str(user)}, user=user)
    _, gone, _ = old.memory.remember_many(["Likes kumquats", "Hates tea", {"data": {"a": 1}}], user="kim")
    old.memory.remember("Closed on Sundays", shared=True)
    old.memory.forget(gone.id)
    token = old._portal.call(lambda: tokens.create(old._inner.engine.db, "ana", "admin"))

    old.copy_to(url := new_database(), encryption_key=KEY)

    with pytest.raises(UsageError, match="empty one"):
        old.copy_to(url, encryption_key=KEY)
    with psycopg.connect(url) as conn:
        assert "kumquat" not in str(conn.execute("SELECT value FROM store").fetchall())
    with App(graphs, url, encryption_key=KEY) as new:
        for held in (
            lambda app: [(thread, app.threads.state(thread.id)) for thread in app.threads.list()],
            lambda app: [replace(memory, seq=0) for memory in app.memory.list()],
            lambda app: [memory.id for memory in app.memory.list(forgotten=True)],
            lambda app: [memory.id for memory in app.memory.recall("kumquats", user="kim")],
            lambda app: app._portal.call(lambda: tokens.find(app._inner.engine.db, token)),
        ):
            assert held(new) == held(old)
        new.threads.erase(user="kim")
        assert new.run("keep", {"goal": "new"}).state["plan"] == ["None", "lee", "new"]


def test_a_copy_that_is_refused_does_not_encrypt_its_target(make_app, database):
    make_app().memory.remember("Likes tea", user="kim")
    with pytest.raises(UsageError, match="empty one"):
        make_app().copy_to(database, encryption_key=KEY)
    assert len(make_app().memory.list()) == 1
