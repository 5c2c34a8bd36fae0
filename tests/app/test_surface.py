"""What a user's editor, type checker and notebook see, and what the App's methods give them."""

import ast
import dataclasses
import inspect
import pydoc
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import get_args, get_origin, get_type_hints

import pytest
from typing_extensions import is_typeddict

from docs.generate import MODULES, public_names
from threadkeep import App, Approval, AsyncApp, Run, RunFailed, UsageError, delegate, tool
from threadkeep.app.json_data import plain
from threadkeep.graphs import agent
from threadkeep.tables import run_rows
from threadkeep.testing import FunctionModel, calls
from threadkeep.types import RunRecord

LAZY = ["threadkeep", "threadkeep.memory", "threadkeep.server", "threadkeep.testing"]


def methods(app):
    parts = [app, app.runs, app.calls, app.approvals, app.memory, app.threads]
    return [getattr(part, name) for part in parts for name in dir(type(part)) if not name.startswith("_")]


def test_every_returned_type_is_documented():
    documented = [
        (name, getattr(import_module(home), name)) for home in MODULES for name in public_names(home)
    ]
    functions = [thing for _, thing in documented if inspect.isfunction(thing)]
    found = set()

    def visit(hint):
        for inner in get_args(hint):
            visit(inner)
        kind = get_origin(hint) or hint
        if isinstance(kind, type) and kind.__module__.startswith("threadkeep") and kind not in found:
            found.add(kind)
            frozen = dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen
            if frozen or is_typeddict(kind):
                for field in get_type_hints(kind).values():
                    visit(field)

    for function in [*methods(App({})), *methods(AsyncApp({})), *functions]:
        hint = inspect.signature(function).return_annotation
        visit(dict(documented).get(hint, hint) if isinstance(hint, str) else hint)
    assert {"Usage", "Vote", "Trigger", "PendingTool", "Compensation"} <= {kind.__name__ for kind in found}
    assert [kind for kind in found if not any(kind is thing for _, thing in documented)] == []


@pytest.mark.parametrize("name", LAZY)
def test_a_type_checker_is_shown_the_names_that_exist(name):
    package = import_module(name)
    tree = ast.parse(Path(package.__file__).read_text(encoding="utf-8"))
    [checking] = [node for node in tree.body if isinstance(node, ast.If)]
    shown = {each.asname: line.module for line in checking.body for each in line.names}
    assert sorted(shown) == package.__all__ == dir(package)
    assert all(getattr(package, name) is getattr(import_module(home), name) for name, home in shown.items())
    with pytest.raises(AttributeError, match="Misspelt"):
        package.Misspelt  # noqa: B018


@pytest.mark.slow
def test_a_misspelt_import_fails_mypy(tmp_path):
    lines = [
        f"from {name} import {import_module(name).__all__[0]}, Misspelt{n}" for n, name in enumerate(LAZY)
    ]
    (program := tmp_path / "program.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", str(program)]
    said = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2]).stdout
    errors = [line for line in said.splitlines() if "program.py" in line and "error:" in line]
    assert len(errors) == len(LAZY) and all('has no attribute "Misspelt' in line for line in errors), said


def test_methods_show_their_parameters_and_docstrings():
    for blocking, awaited in zip(methods(App({})), methods(AsyncApp({})), strict=True):
        parameters = inspect.signature(blocking).parameters
        assert parameters == inspect.signature(awaited).parameters
        assert all(each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL) for each in parameters.values())
        assert blocking.__doc__ and awaited.__doc__, blocking
    shown = pydoc.render_doc(App({}).run, renderer=pydoc.plaintext)
    assert "thread_id: str | None" in shown and "max_cost" in shown and "Run in this process" in shown
    assert "encryption_key" in inspect.signature(App).parameters
    assert get_origin(inspect.signature(App.stream).return_annotation) is Iterator


def asking(name, **args):
    """A model that makes one call for each message, and then answers."""
    return FunctionModel(lambda messages: "Done." if messages[-1].type == "tool" else calls(name, **args))


def test_no_run_that_is_given_out_has_the_engines_fields_or_options(make_app):
    def broken(_):
        raise ValueError("no reply")

    graphs = {"g": agent(asking("child", task="Go"), tools=[delegate("child")])}
    graphs |= {"child": agent(FunctionModel(lambda _: "Gone.")), "broken": agent(FunctionModel(broken))}
    runs = []
    app = make_app(graphs, context=runs.append)
    runs.append(first := app.run("g", "Hi", context=1, max_steps=50))
    with pytest.raises(RunFailed) as failure:
        app.run("broken", "Hi", context=1)
    events = [*app.stream("g", "Hi", context=1), *app.stream_resume(first.thread_id), *app.events(first.id)]
    runs += [event.run for event in events if event.type == "status"]
    runs += [failure.value.run, app.wait(first.id), app.runs.get(first.id), app.resume(first.thread_id)]
    runs += [app.submit("g", "Hi"), *app.runs.stalled(), *app.recover()]
    runs += [app.cancel(app.submit("g", "Hi").thread_id), *app.runs.list()]
    assert {type(run) for run in runs} == {Run, RunRecord}
    assert {key for run in runs for key in run.options} == {"max_steps"}
    # Routes and commands write whatever record they hold through `plain`.
    stored = app._portal.call(lambda: run_rows.search(app._inner.engine.db))
    assert {"has_context", "delegates", "parent"} <= {key for run in stored for key in run.options}
    assert plain(stored) == plain(app.runs.list())


def test_listings_filter_and_page_alike(make_app):
    app = make_app(agent(asking("pay"), tools=[tool(lambda: "paid", name="pay", approval=True)]))
    for thread, user in (("a", "ana"), ("b", "bo"), ("c", "ana"), ("d", "ana"), *[("a", "ana")] * 2):
        app.run("g", "Pay", thread_id=thread, user=user, on_busy="supersede")
        app.memory.remember(f"Paid at {time.monotonic()}", user=user, thread_id=thread)
    listings = [app.runs.list, app.calls.list, app.approvals.list, app.approvals.pending, app.memory.list]
    cases = [(listing, {"user": "ana"}) for listing in (*listings, app.threads.list)]
    cases += [
        (listing, {"id": "a"}) for listing in (app.threads.history, app.threads.turns, app.threads.timeline)
    ]
    for listing, only in [*cases, (app.approvals.list, {"thread_id": "a"})]:
        oldest_first = listing(**only, newest_first=False)
        assert len(oldest_first) >= 3
        for newest_first, whole in ((False, oldest_first), (True, oldest_first[::-1])):
            page = listing(**only, limit=2, newest_first=newest_first)
            assert (page, listing(**only, after=page[-1], newest_first=newest_first)) == (
                whole[:2],
                whole[2:],
            )
        for wrong in ({"limit": -1}, {"after": "x"}, {"limt": 1}):
            with pytest.raises(UsageError, match=next(iter(wrong))):
                listing(**only, **wrong)
    for listing in listings:
        assert [item.thread_id for item in listing(user="bo") + listing(thread_id="c")] == ["b", "c"]
    for listing in (app.runs.list, app.calls.list, app.approvals.list, app.threads.list):
        status = listing()[0].status
        assert listing(status=status) == [item for item in listing() if item.status == status]
        with pytest.raises(UsageError, match="status is one of"):
            listing(status="lost")


def test_a_request_past_its_time_is_listed_as_expired(make_app, sql):
    app = make_app(agent(asking("pay"), tools=[tool(lambda: "", name="pay", approval=Approval(expires=60))]))
    app.run("g", "Pay")
    assert app.approvals.list(status="expired") == []
    sql("UPDATE threadkeep_requests SET expires_at = now()")
    assert [len(app.approvals.list(status=status)) for status in ("expired", "pending")] == [1, 0]
