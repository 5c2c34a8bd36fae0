"""Each listing gives the rows of one tenant, user or metadata, and a thread passes them on."""

import pytest
from langchain_core.messages import AIMessage

from threadkeep import UsageError, delegate, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel

KEY = "k" * 32
THREADS = {
    "acme-kim": {"tenant": "acme", "user": "kim", "metadata": {"plan": "pro", "tags": ["a", "b"]}},
    "acme-lee": {"tenant": "acme", "user": "lee", "metadata": {"plan": "free"}},
    "globex-kim": {"tenant": "globex", "user": "kim", "metadata": {"plan": "pro"}},
    "kim": {"user": "kim"},
}


@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "paid"


def caller(name, args, tools):
    def reply(messages):
        made = [{"name": name, "args": args, "id": "1"}] if messages[-1].text == "pay" else []
        return AIMessage("done", tool_calls=made)

    return agent(FunctionModel(reply), tools=tools)


def graphs():
    return {"g": caller("pay", {}, [pay]), "top": caller("g", {"task": "pay"}, [delegate("g")])}


def test_every_listing_takes_every_filter(make_app):
    app = make_app(graphs())
    for id, whose in THREADS.items():
        app.run("g", "pay", thread_id=id, **whose)
        app.submit("g", "later", thread_id=id, start=3600)
        app.memory.remember("Likes tea", user=whose["user"], tenant=whose.get("tenant"), thread_id=id)
    for only, wanted in [
        ({}, [*THREADS]),
        ({"tenant": "acme"}, ["acme-kim", "acme-lee"]),
        ({"tenant": "acme", "user": "kim"}, ["acme-kim"]),
        ({"user": "kim"}, ["kim"]),
        ({"user": "lee"}, []),
        ({"metadata": {"plan": "pro"}}, ["acme-kim", "globex-kim"]),
        ({"metadata": {"plan": "pro"}, "tenant": "globex"}, ["globex-kim"]),
        ({"metadata": {"tags": ["b"]}}, ["acme-kim"]),
        ({"tenant": "nobody"}, []),
    ]:
        assert sorted(thread.id for thread in app.threads.list(**only)) == wanted
        assert [run.thread_id for run in app.runs.list(status="awaiting_human", **only)] == wanted
        for listing in (app.calls.list, app.approvals.list, app.approvals.pending, app.memory.list):
            assert [row.thread_id for row in listing(**only)] == wanted, (listing, only)
        status, [used] = app.status(**only), app.runs.usage(**only)
        assert status.requests == status.delayed == used.runs == len(wanted)
        assert [r.thread_id for r in [status.oldest_request] if r] == wanted[:1]


def test_a_tenants_and_a_users_rows_are_paged_and_follow_a_takeover(make_app):
    app = make_app(graphs())
    for id in "abc":
        app.run("g", "pay", thread_id=id, tenant="acme", user=None if id == "b" else "kim")
        app.run("g", "pay", tenant="globex", user="kim")
    app.submit("g", "mine now", thread_id="b", tenant="acme", user="kim", take_over=True, start=3600)
    for listing in (app.runs.list, app.calls.list, app.approvals.list):
        for only in ({"tenant": "acme"}, {"tenant": "acme", "user": "kim"}):
            a, b, c = listing(limit=3, **only)
            assert [row.thread_id for row in (a, b, c)] == ["a", "b", "c"]
            assert listing(after=a, limit=1, **only) == [b]
            assert listing(after=c, newest_first=True, **only) == [b, a]


def test_queued_and_stalled_runs_are_counted_by_tenant(make_app):
    app = make_app(graphs())
    for id, whose in THREADS.items():
        app.submit("g", "hi", thread_id=id, **whose)
    assert [run.thread_id for run in app.runs.list(tenant="acme", metadata={"plan": "free"})] == ["acme-lee"]
    assert [run.thread_id for run in app.runs.stalled(tenant="globex")] == ["globex-kim"]
    assert (app.status(tenant="acme").queued, app.status(tenant="x").oldest_queued_at) == ({"g": 2}, None)


@pytest.mark.parametrize("key", [None, KEY], ids=["plain", "encrypted"])
@pytest.mark.slow
def test_later_runs_add_to_the_metadata_and_a_repeat_changes_nothing(make_app, sql, key):
    app = make_app(graphs(), encryption_key=key)
    app.run("g", "hi", thread_id="t", metadata={"a": "kumquat", "b": 1})
    app.run("g", "hi", thread_id="t", metadata={"b": 2}, request_id="second")
    app.run("g", "hi", thread_id="t", metadata={"b": 3})
    app.run("g", "hi", thread_id="t")
    app.run("g", "hi", thread_id="t", metadata={"b": 2}, request_id="second")
    assert app.threads.get("t").metadata == {"a": "kumquat", "b": 3}
    assert ("kumquat" in str(sql("TABLE threadkeep_threads"))) is (key is None)


def test_an_encrypted_database_refuses_to_search_metadata(make_app):
    app = make_app(graphs(), encryption_key=KEY)
    app.run("g", "pay", **THREADS["acme-kim"])
    listings = [app.threads.list, app.runs.list, app.calls.list, app.approvals.pending, app.memory.list]
    for listing in [*listings, app.status, app.runs.usage, app.runs.retry, app.runs.stalled]:
        with pytest.raises(UsageError, match="encrypted"):
            listing(metadata={"plan": "pro"})
    assert len(app.calls.list(tenant="acme", user="kim")) == 1


@pytest.mark.parametrize(
    "bad",
    [
        "pro",
        {"a": object()},
        {"a": float("nan")},
        {"a": "\0"},
        {"a": "\ud800"},
        {"a": "x" * 20_000},
        {"user_id": "u"},
    ],
)
def test_metadata_that_cannot_be_stored_starts_no_run(make_app, bad):
    app = make_app(graphs())
    with pytest.raises(UsageError, match=r"(?i)metadata"):
        app.run("g", "hi", metadata=bad)
    assert app.threads.list() == []


@pytest.mark.parametrize(
    "whose", [{"user": "kim"}, {"user": "kim", "tenant": "globex"}, {"tenant": "globex"}]
)
def test_a_namesake_cannot_go_on_with_a_thread(make_app, whose):
    app = make_app(graphs())
    app.run("g", "hi", thread_id="t", user="kim", tenant="acme")
    with pytest.raises(UsageError, match="tenant"):
        app.run("g", "hi", thread_id="t", **whose)
    assert len(app.runs.list()) == 1


@pytest.mark.slow
def test_children_forks_imports_and_copies_keep_tenant_and_metadata(make_app, new_database):
    app, whose = make_app(graphs()), THREADS["acme-kim"]
    app.run("top", "pay", thread_id="t", **whose)
    app.threads.fork("t", at=app.threads.history("t")[0].step)
    app.threads.import_((app.threads.export("t"), app.threads.erase("t"))[0])
    app.copy_to(url := new_database(), encryption_key=KEY)
    with type(app)(graphs(), url, encryption_key=KEY) as copy:
        for each in (app, copy):
            found = [(t.tenant, t.user, t.metadata) for t in each.threads.list(tenant="acme")]
            assert found == [tuple(whose.values())] * 3
            assert len(each.approvals.pending(tenant="acme")) >= 1
