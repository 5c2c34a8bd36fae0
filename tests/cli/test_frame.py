"""The options that every command shares, and how a command ends."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import replies
from threadkeep import App, AsyncApp, tool
from threadkeep.cli import frame
from threadkeep.graphs import agent
from threadkeep.testing import calls

MODULE = """
from tests.support import replies
from threadkeep import App
from threadkeep.graphs import agent

print("noise at import")
graph = agent(replies("Hello."))
app = App({"chat": graph})
number = 3
"""


@pytest.mark.slow
def test_every_command_has_help(cli):
    listing = cli("--help").out
    for name in frame._commands:
        assert name.split()[0] in listing
        assert "Usage" in cli(*name.split(), "--help").out


@pytest.mark.slow
def test_help_and_the_inbox_load_nothing_heavy(database, make_app):
    make_app().threads.list()

    def loaded(*args):
        command = [sys.executable, "-X", "importtime", "-m", "threadkeep", *args]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}

    heavy = {"langgraph", "langchain_core", "openai", "anthropic", "fastapi"}
    assert loaded("--help") & {"typer", "psycopg", "pydantic", *heavy} == {"typer"}
    assert loaded("approvals", "--database", database) & {"psycopg", *heavy} == {"psycopg"}


@pytest.mark.parametrize("target", ["mine:app", "mine", "mine.py:app", "./mine.py", "mine:graph"])
def test_app_is_found_however_it_is_named(cli, monkeypatch, target):
    Path("mine.py").write_text(MODULE)
    assert cli("--app", target, "run", "Hi").out == "Hello.\n"
    assert cli("run", "Hi", "--app", target).out == "Hello.\n"
    monkeypatch.setenv("THREADKEEP_APP", target)
    assert cli("run", "Hi", "--json").json["output"] == "Hello."


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("missing:app", "'missing', which is not in"),
        ("missing.py:app", "does not exist"),
        ("mine:ap", "Try --app mine:app."),
        ("mine:number", "is a int"),
        (":app", "MODULE:NAME"),
        ("broken:app", "broken.py, line 2. ModuleNotFoundError: No module named 'absent'"),
    ],
)
def test_a_wrong_app_is_one_message(cli, target, message):
    Path("mine.py").write_text(MODULE)
    Path("broken.py").write_text("\nimport absent\n")
    said = cli("run", "Hi", "--app", target, code=1).err
    assert message in said
    assert "Traceback" not in said


def test_several_graphs_need_a_name(cli):
    graphs = {"a": agent(replies("A")), "b": agent(replies("B")).compile()}
    assert "This App has: a, b." in cli("run", "Hi", app=graphs, code=1).err
    assert cli("run", "Hi", "--graph", "b", app=graphs).out == "B\n"
    assert "needs --app" in cli("run", "Hi", code=1).err


@pytest.mark.slow
@pytest.mark.parametrize("kind", [App, AsyncApp])
def test_database_option_wins_and_the_apps_other_options_stay(cli, new_database, kind):
    own, other, told = new_database(), new_database(), []
    graph = agent(replies(calls("pay")), tools=[tool(lambda: "paid", name="pay", approval=True)])
    app = kind({"g": graph}, own, on_request=told.append)
    cli("run", "Hi", "--thread", "there", "--database", other, app=app)
    cli("run", "Hi", "--thread", "here", app=app)
    assert [request.thread_id for request in told] == ["there", "here"]
    assert [t["id"] for t in cli("--database", own, "threads", "--json", "--database", other).json] == [
        "there"
    ]
    assert [t["id"] for t in cli("--database", own, "--json", "threads").json] == ["here"]


@pytest.mark.parametrize(
    "words",
    ["threads", "show t", "runs", "calls", "approvals", "approve 00000000", "cancel t", "resume --all"],
)
def test_only_a_new_run_creates_a_database(cli, sql, tmp_path, words):
    graph = agent(replies())
    cli(*words.split(), app=graph, code=1)
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()") == []
    assert "There is no database" in cli(*words.split(), "--database", "data", app=graph, code=1).err
    assert list(tmp_path.iterdir()) == []


def test_a_suggestion_never_repeats_a_password(cli, database):
    url = f"{database} password=hunter2"
    said = cli("run", "Hi", "--thread", "t", "--database", url, app=agent(replies())).err
    assert "threadkeep show t --app users_code:g --database URL" in said
    assert "hunter2" not in said


def test_a_suggestion_works_when_pasted_into_a_shell(cli):
    thread = "-it's $(a) \u202e thread"
    said = cli("run", "Hi", f"--thread={thread}", app=agent(replies())).err
    line = said.partition("See the thread: threadkeep ")[2]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\n' {line}"]).decode().splitlines()
    assert cli("--json", *words).json["thread"]["id"] == thread


def test_an_unforeseen_error_has_a_traceback_only_on_request(cli, monkeypatch):
    monkeypatch.setattr("threadkeep.cli.views.page", None)
    cli("run", "Hi", app=agent(replies()))
    assert "Error: TypeError" in cli("threads", code=1).err
    monkeypatch.setenv("THREADKEEP_DEBUG", "1")
    with pytest.raises(TypeError):
        cli("threads")


def test_mistyped_options_exit_with_2(cli):
    assert "--limit" in cli("threads", "--limit", "0", code=2).err
    assert "takes no --json" in cli("--json", "demo", code=2).err
