import os

import pytest

from tests.graphs import victims
from threadkeep.testing import kills


@pytest.mark.parametrize(("graph", "runs"), [("nested", 1), ("delegated", 2)])
@pytest.mark.slow
def test_an_approval_deep_down_survives_a_kill_and_pays_once(database, tmp_path, graph, runs):
    """Kills after commits and around the payment. THREADKEEP_EVERY_BOUNDARY=1 kills everywhere."""
    boundaries = kills.kill_at(None, victims.pay, database, tmp_path, graph, "whole").boundaries
    commits = [at for at, name in enumerate(boundaries) if name == "after a commit"]
    chosen = {*commits[:-1:2], boundaries.index("before calling pay"), boundaries.index("after calling pay")}
    with victims.paying_app(database, tmp_path) as app:
        for at in range(len(boundaries)) if os.environ.get("THREADKEEP_EVERY_BOUNDARY") else sorted(chosen):
            paid, started = len(victims.payments(tmp_path)), len(app.runs.list())
            outcome = kills.kill_at(at, victims.pay, database, tmp_path, graph, f"t{at}")
            assert outcome.killed or at not in chosen
            assert victims.finish(app, graph, f"t{at}").status == "succeeded", boundaries[at]
            assert len(victims.payments(tmp_path)) == paid + 1, boundaries[at]
            assert len(app.runs.list()) == started + runs
            assert [request.status for request in app.approvals.list(f"t{at}")] == ["approved"]


@pytest.mark.slow
def test_another_worker_finishes_a_family_whose_worker_died_paying(database, tmp_path):
    with victims.paying_app(database, tmp_path) as app:
        run = app.submit("delegated", "pay")
        assert kills.kill_at(None, victims.work_until_paid, database, tmp_path, run.id).killed
        with app.worker(concurrency=1):
            assert app.wait(run.id, timeout=30).output == "done"
        assert (len(victims.payments(tmp_path)), len(app.runs.list())) == (1, 2)
