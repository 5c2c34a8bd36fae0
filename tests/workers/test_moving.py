"""Moving to another server with pg_dump, as docs/reference/database.md says."""

import subprocess

import pytest

from tests.workers.test_worker import echo, gated
from threadkeep import App
from threadkeep.database.embedded.cluster import binaries


@pytest.mark.slow
def test_restored_database_goes_on_with_its_requests_and_its_queue(new_database):
    paid, old, new = [], new_database(whole=True), new_database(whole=True)
    graphs = {"g": gated(paid), "echo": echo()}
    with App(graphs, old) as app:
        waiting, queued = app.run("g", "pay"), app.submit("echo", "hi")
    dump = subprocess.run(
        [binaries() / "pg_dump", "--no-owner", "--no-privileges", old], check=True, capture_output=True
    )
    restore = [binaries() / "psql", "--single-transaction", "-v", "ON_ERROR_STOP=1", new]
    subprocess.run(restore, input=dump.stdout, check=True, capture_output=True)
    with App(graphs, new) as app, app.worker():
        app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        assert ([app.wait(run.id).status for run in (waiting, queued)], paid) == (["awaiting_human"] * 2, [])
        app.confirm_restore(by="ana")
        assert [app.wait(run.id).output for run in (waiting, queued)] == ["done", "re: hi"]
    assert paid == [5]
