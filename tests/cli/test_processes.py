"""The main job, with a real process for each command."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import until
from threadkeep.cli.demo import bank
from threadkeep.database.embedded import EmbeddedServer

APP = "tests.cli.shop:app"


@pytest.fixture
def start(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    started = []

    def start(*args, stdin=subprocess.DEVNULL):
        command = [sys.executable, "-m", "threadkeep", *args]
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def finish(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out


@pytest.mark.parametrize("graph", ["agent", "wired"])
@pytest.mark.slow
def test_one_process_pauses_a_second_approves_and_a_third_resumes(start, graph):
    run = json.loads(finish(start("run", "Refund it", "--graph", graph, "--app", APP, "--json")))
    assert run["status"] == "awaiting_human"
    [request] = run["requests"]
    finish(start("approve", request["id"], "--by", "ana", "--set", "cents=500"))
    assert not Path("ledger").exists()
    assert finish(start("resume", run["thread_id"], "--app", APP)) == "done\n"
    assert Path("ledger").read_text() == "500\n"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_stopped_run_says_how_to_resume_it(start, cli, database, stop):
    process = start("run", "Think", "--graph", "slow", "--app", APP)
    until(Path("thinking").exists, 60)
    process.send_signal(stop)
    _, said = process.communicate()
    assert process.returncode == 128 + stop
    assert "Traceback" not in said
    assert "Carry on" in said
    Path("go").touch()
    words = said.partition("Carry on: threadkeep ")[2].split()
    assert cli(*words, "--database", database).out == "Thought.\n"


@pytest.mark.slow
def test_demo_is_killed_and_pays_once_beside_an_earlier_demos_payment(start, cli, monkeypatch):
    bank.pay("42", 24_900, reference="earlier", thread_id="demo-earlier")
    monkeypatch.setenv("THREADKEEP_APP", "unrelated:app")
    told = finish(start("demo"))
    monkeypatch.delenv("THREADKEEP_APP")
    for part in ("scripted", "killed with SIGKILL", "status: started", "Timeline", "thread: 1 entry"):
        assert part in told
    [call] = cli("calls", "--tool", "refund", "--json").json
    [payment] = bank.payments(call["thread_id"])
    assert (call["status"], call["attempts"], call["key"]) == ("succeeded", 1, payment["reference"])


@pytest.mark.slow
def test_demo_asks_on_a_terminal_and_pays_nothing_if_refused(start):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    told = finish(start("demo", stdin=terminal))
    os.close(keyboard)
    os.close(terminal)
    assert "Approve this refund?" in told
    assert "Nothing was refunded" in told
    assert not bank.LEDGER.exists()


@pytest.mark.slow
def test_demo_agent_pays_what_a_reviewer_changed(cli, database):
    shop = ("--app", "threadkeep.cli.demo.shop:app", "--database", database, "--json")
    [request] = cli("run", "Refund order 43", *shop).json["requests"]
    run = cli("approve", request["id"], "--set", "cents=1000", "--resume", *shop).json
    assert run["output"].startswith("I refunded $10.00 for order 43")
    assert "no order 7" in cli("run", "And 7?", "--thread", run["thread_id"], *shop).json["output"]


@pytest.mark.slow
def test_demo_names_the_key_that_a_real_model_needs(cli, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    [line] = cli("demo", "--model", "anthropic:any", code=1).err.splitlines()
    assert "ANTHROPIC_API_KEY" in line


@pytest.mark.slow
def test_starter_project_runs_and_passes_its_own_test(cli, tmp_path, monkeypatch):
    cli("new", "my agent")
    monkeypatch.chdir("my agent")
    [request] = cli("run", "Refund order 42", "--app", "agent:app", "--json").json["requests"]
    assert "Refunded 24900 cents" in cli("approve", request["id"], "--resume", "--app", "agent:app").out
    command = [sys.executable, "-m", "pytest", "--basetemp", tmp_path / "temp"]
    done = subprocess.run(command, capture_output=True, text=True)
    EmbeddedServer(tmp_path / "temp/database0").stop()
    assert "2 passed" in done.stdout, done.stdout


def test_new_overwrites_nothing(cli, tmp_path):
    Path("agent.py").write_text("mine")
    assert "agent.py" in cli("new", ".", code=1).err
    assert "Cannot write" in cli("new", "agent.py", code=1).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
