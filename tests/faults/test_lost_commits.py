"""The connection breaks at a commit, so the client cannot tell whether it landed."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.bank import Audit, Job, answer_inbox, audit, carry_out
from tests.faults import parts
from tests.support import results, until

JOBS = {
    "each effect": Job("read:a idempotent:b once:c transaction:d"),
    "approvals": Job("gated_once:a+gated_transaction:b", graph="nested"),
    "undos": Job("once:a transaction:b fail"),
}


def lose_answer(name, deliver):
    deliver()


def lose_request(name, deliver):
    pass


def lose_answer_while(meanwhile):
    return lambda name, deliver: (deliver(), meanwhile())


@pytest.fixture
def client(bank, app, proxy):
    """An App behind the proxy. `app` reaches the same database directly."""
    with bank.app(proxy.url) as client:
        client.runs.list()
        yield client


@pytest.mark.parametrize("fault", [lose_answer, lose_request])
@pytest.mark.parametrize("name", JOBS)
@pytest.mark.slow
def test_run_rides_out_a_break_at_each_of_its_commits(bank, app, client, proxy, name, fault):
    proxy.break_commit(None, None)
    carry_out(client, bank, job := JOBS[name], "rehearsal")
    commits = proxy.commits
    assert any(commit.startswith("COMMIT of books") for commit in commits)
    for at, commit in enumerate(commits):
        proxy.break_commit(at, fault)
        carry_out(client, bank, job, thread := f"t{at}")
        found = audit(app, bank, job, thread)
        assert (found, found.doubts) == (Audit(), 0), commit


@pytest.mark.slow
def test_lost_answer_to_a_doubt_or_its_settling_changes_nothing(bank, app, client, proxy):
    job = Job("once:a")
    for at in range(7):
        parts.kill("after calling once", bank, job, thread := f"t{at}")
        proxy.break_commit(at, lose_answer)
        carry_out(client, bank, job, thread)
        found = audit(app, bank, job, thread)
        assert (found, found.doubts) == (Audit(), 1)
        assert len(proxy.commits) > at


@pytest.mark.parametrize("commit", ["threadkeep_requests", "threadkeep_runs, threadkeep_threads"])
def test_approval_that_comes_before_the_retry_is_not_lost(bank, app, client, proxy, commit):
    """The first commit opens the request, and the second pauses the run."""
    approving = lose_answer_while(lambda: answer_inbox(app, bank, "t"))

    def arm(name, deliver):
        proxy.break_commit(commit, approving)

    proxy.break_commit("checkpoints", arm)
    run = client.run("flat", (job := Job("gated_once:a")).plan, thread_id="t")
    assert run.status == "succeeded"
    assert audit(app, bank, job, "t") == Audit()


def test_run_that_another_finished_before_the_retry_is_returned(bank, app, proxy):
    with bank.app(proxy.url, lease=0.1) as client:
        client.runs.list()
        proxy.break_commit("threadkeep_threads", lose_answer_while(lambda: app.resume("t")))
        assert client.run("flat", "once:a", thread_id="t").status == "succeeded"
    assert audit(app, bank, Job("once:a"), "t") == Audit()


@pytest.mark.slow
def test_run_that_was_approved_and_finished_before_the_retry_of_its_pause_is_returned(
    bank, app, client, proxy
):
    finishing = lose_answer_while(lambda: carry_out(app, bank, Job("gated_once:a"), "t"))
    proxy.break_commit(
        "checkpoints", lambda *_: proxy.break_commit("threadkeep_runs, threadkeep_t", finishing)
    )
    run = client.run("flat", "gated_once:a", thread_id="t")
    assert (run.output, results(run)) == ("done", [entry.receipt for entry in bank.effects("t")])


@pytest.mark.slow
def test_queued_message_and_decisions_land_once(bank, app, client, proxy):
    client.run("flat", "gated_once:a", thread_id="t")
    [request] = app.approvals.pending()
    proxy.break_commit(0, lose_answer)
    assert client.approvals.reject(request.id, by="bo").status == "rejected"
    client.resume("t")
    proxy.break_commit(0, lose_answer)
    client.run("flat", "gated_once:b", thread_id="t", request_id="second")
    [request] = app.approvals.pending()
    proxy.break_commit(0, lose_answer)
    assert client.approvals.approve(request.id, by="ana", args={"item": "c"}).status == "approved"
    client.resume("t")
    assert [run.status for run in app.runs.list("t")] == ["succeeded", "succeeded"]
    assert [entry.item for entry in bank.effects("t")] == ["c"]


def test_cancel_that_is_retried_does_not_reach_the_next_run(bank, app, client, proxy):
    with parts.waiting(bank).app() as owner, ThreadPoolExecutor() as pool:
        first = pool.submit(owner.run, "flat", "once:slow once:never", thread_id="t")
        parts.wait_for_call(bank)
        second = pool.submit(app.run, "flat", "gated_once:b", thread_id="t")
        until(lambda: len(app.runs.list("t")) == 2)
        proxy.break_commit(0, lose_answer_while(lambda: (parts.let_go(bank), second.result())))
        assert client.cancel("t").id == first.result().id
    assert [run.status for run in app.runs.list("t")] == ["cancelled", "awaiting_human"]


def test_tools_commit_that_lands_after_its_retry_began_is_not_doubled(bank, app, client, proxy, sql):
    """As when a commit waits for a standby: the connection drops, and the commit lands some time later."""

    def land_late(name, deliver):
        proxy.cut()
        until(lambda: sql("SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"))
        deliver()

    proxy.break_commit("COMMIT of books", land_late)
    run = client.run("flat", "transaction:a", thread_id="t")
    assert results(run) == [entry.receipt for entry in bank.effects("t")]
