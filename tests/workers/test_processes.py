"""Workers in real processes: killed, stopped, and cut off from the database."""

import json
import os
import shutil
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.support import results, until
from tests.workers import parts
from tests.workers.test_worker import gated
from threadkeep import App
from threadkeep.cli import main
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.testing import kills

IP = shutil.which("ip", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
DATABASE_HOST = "192.0.2.1"  # exists only between the test's two namespaces


def test_worker_takes_over_from_a_killed_inline_caller(make_app, database, tmp_path):
    app = make_app(parts.shop(tmp_path))
    with app.worker(), kills.Child(parts.run_inline, tmp_path, database) as caller:
        until(lambda: parts.effects(tmp_path))
        caller.send(signal.SIGKILL)
        assert results(app.wait(app.runs.list()[0].id)) == ["paid", "shipped"]
    assert parts.effects(tmp_path) == [("pay", False), ("ship", True)]


@pytest.mark.slow
def test_call_in_doubt_is_looked_up_again_once_its_paused_process_is_gone(make_app, database, tmp_path):
    app = make_app(parts.till(tmp_path))
    with app.worker():
        with kills.Child(parts.run_till, tmp_path, database, at="before calling pay", signal=signal.SIGSTOP):
            [doubt] = until(app.approvals.pending)
            assert "may still be running" in doubt.description
        until(lambda: app.runs.list()[0].status == "succeeded", 5)
    assert (parts.effects(tmp_path), app.approvals.get(doubt.id).decided_by) == ([("pay", True)], "reconcile")


@pytest.mark.slow
def test_sigterm_lets_the_step_end_and_hands_the_run_over(make_app, database, tmp_path):
    (tmp_path / "shop.py").write_text(
        "from pathlib import Path\nfrom tests.workers import parts\ngraphs = {'g': parts.shop(Path.cwd())}\n"
    )
    app = make_app(parts.shop(tmp_path))
    run = app.submit("g", "go", thread_id="t")
    command = [sys.executable, "-m", "threadkeep", "worker", "--app", "shop:graphs", "-v", "--limit", "g=2"]
    env = os.environ | {"THREADKEEP_DATABASE_URL": database, "PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as worker:
        try:
            assert "Working on g" in worker.stderr.readline()
            until(lambda: parts.effects(tmp_path))
            assert [w.pid for w in app.status().workers] == [worker.pid]
            worker.terminate()
            assert "Handing runs over" in worker.stderr.readline()
            until(lambda: not app.status().workers[0].concurrency)
            (tmp_path / "go").touch()
            assert f'thread_id="t" run_id="{run.id}"' in worker.stderr.read()
            assert worker.wait() == 0
        finally:
            worker.kill()
    assert ([call.status for call in app.calls.list()], app.status().workers) == (["succeeded"], [])
    with app.worker():
        assert app.wait(run.id).status == "succeeded"
    assert parts.effects(tmp_path) == [("pay", False), ("ship", True)]


@pytest.mark.slow
def test_status_shows_what_waits(make_app, database, tmp_path, capsys):
    def status(*options):
        with pytest.raises(SystemExit) as ended:
            main(["status", "--database", database, *options])
        assert not ended.value.code
        return capsys.readouterr()

    app = make_app({"g": parts.shop(tmp_path), "gated\u202e": gated([])})
    app.run("gated\u202e", "pay")
    app.submit("gated\u202e", "pay")
    with kills.Child(parts.run_inline, tmp_path, database):
        until(lambda: parts.effects(tmp_path))
        assert json.loads(status("--json").out)["running"] == 1
    found, [request] = json.loads(status("--json").out), app.approvals.pending()
    assert (found["stalled"], found["running"], found["queued"]) == (1, 0, {"gated\u202e": 1})
    assert (found["requests"], found["oldest_request"]["id"]) == (1, request.id)
    out, err = status()
    assert "No worker is running" in out
    assert f"{request.id[:8]} (pay)" in out
    assert "No worker takes gated\\u202e" in err
    make_app().cancel("t")  # with no code, nothing can look the call up
    assert json.loads(status("--json").out)["in_doubt"] == 1


@pytest.fixture
def network():
    """Two new namespaces, joined by a veth pair and by nothing else. Gives their names, and the link's switch."""
    near, far = (f"threadkeep-{side}-{uuid.uuid4().hex[:8]}" for side in ("db", "worker"))

    def ip(line):
        subprocess.run([IP, *line.split()], check=True, capture_output=True)

    with ExitStack() as undo:
        if not IP:
            pytest.skip("iproute2 is not installed")
        try:
            for name in (near, far):
                ip(f"netns add {name}")
                undo.callback(ip, f"netns delete {name}")
            ip(f"-n {near} link add wire type veth peer name wire netns {far}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces cannot be made here: {error.stderr.decode().strip()}")
        for name, address in ((near, DATABASE_HOST), (far, "192.0.2.2")):
            ip(f"-n {name} address add {address}/30 dev wire")
            ip(f"-n {name} link set wire up")
        yield near, far, lambda state: ip(f"-n {near} link set wire {state}")


@pytest.mark.slow
def test_worker_that_is_cut_off_loses_its_thread_safely_and_comes_back(network, tmp_path):
    (near, far, link), server = network, EmbeddedServer(tmp_path / "postgres")
    with ExitStack() as stack:
        stack.callback(server.stop)
        url = server.start()
        socket = f"{conninfo_to_dict(url)['host']}/.s.PGSQL.5432"
        stack.enter_context(kills.Child(parts.relay_in, near, tmp_path, DATABASE_HOST, socket))
        until((tmp_path / "listening").exists)
        app = stack.enter_context(App({"g": parts.shop(tmp_path)}, url))
        run = app.submit("g", "go", thread_id="t")
        remote = make_conninfo(url, host=DATABASE_HOST, sslmode="disable")
        stack.enter_context(kills.Child(parts.work_in, far, tmp_path, remote))
        until(lambda: parts.effects(tmp_path))
        link("down")
        (tmp_path / "go").touch()  # its call ends, and it would go on to the next
        with app.worker():
            assert results(app.wait(run.id)) == ["paid", "shipped"]
        state = app.threads.state("t")
        link("up")
        # Its one slot is free again only once it has found out that the thread is no longer its own.
        assert app.wait(app.submit("g", "go", thread_id="other").id).status == "succeeded"
        assert app.threads.state("t") == state
        assert [call.attempts for call in app.calls.list("t")] == [1, 1]
    assert parts.effects(tmp_path) == [("pay", False), ("ship", True), ("pay", False), ("ship", False)]
