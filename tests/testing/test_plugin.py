"""The pytest plugin, as a user's project gets it."""

import subprocess
import sys
import tomllib

import pytest

from tests.test_docs import ROOT

USERS_TESTS = """
import os, sys
import pytest

def test_unused_it_imports_nothing_heavy():
    assert "threadkeep.testing.plugin" in sys.modules
    assert not {"psycopg", "pydantic", "langchain_core", "langgraph"} & sys.modules.keys()

@pytest.mark.parametrize("time", [1, 2])
def test_each_test_has_an_empty_database_and_tells_nobody(threadkeep_app, time):
    from threadkeep import App, tool
    from threadkeep.graphs import agent
    from threadkeep.testing import ScriptedModel, calls

    told, pay = [], tool(lambda: "paid", name="pay", approval=True)
    own = App({"g": agent(ScriptedModel([calls("pay")]), tools=[pay])}, "real-data", on_request=told.append)
    app = threadkeep_app(own)
    assert app.threads.list() == []
    app.run("g", "go")
    assert len(threadkeep_app({}).approvals.pending()) == 1
    assert told == [] and not os.path.exists("real-data")

@pytest.mark.parametrize("time", [1, 2])
def test_sqlalchemy_takes_the_url_and_a_schema_is_the_tests_own(threadkeep_database, threadkeep_app, time):
    from sqlalchemy import NullPool, create_engine, inspect
    from threadkeep import App

    app = threadkeep_app(App({}, schema="agents"))
    assert app.memory.list() == []
    app.memory.remember("likes tea", user="kim")
    engine = create_engine(threadkeep_database, poolclass=NullPool)
    assert "threadkeep_runs" in inspect(engine).get_table_names("agents")

def test_real_models_are_forbidden(threadkeep_app):
    from threadkeep import RunFailed
    from threadkeep.graphs import agent

    with pytest.raises(RunFailed, match="real models are forbidden"):
        threadkeep_app(agent("anthropic:any")).run("agent", "go")
"""


@pytest.mark.slow
def test_a_users_project(tmp_path, monkeypatch):
    [plugin] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "pytest11"
    ].values()
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-p", plugin, "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "6 passed" in done.stdout, done.stdout + done.stderr
    assert list(temporary.glob("threadkeep-*/*")) == []
