"""The snapshot and its schema. jsonschema-rs shares no code with the validator that the command uses."""

import json
from pathlib import Path

import jsonschema_rs
import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from tests.history.shop import Log, shop
from threadkeep import RunFailed
from threadkeep.state.snapshot import json_schema
from threadkeep.testing import calls

FIXTURES = Path(__file__).parent / "snapshots"
independent = jsonschema_rs.Draft202012Validator(json_schema())


def snapshot(app):
    independent.validate(found := app.threads.snapshot("t"))
    return found


@pytest.mark.parametrize(
    ("name", "expected"),
    [("valid", []), ("missing-step", [("$", "required")]), ("illegal-status", [("$.status", "enum")])],
)
def test_both_validators_judge_the_fixtures_alike(cli, name, expected):
    file = FIXTURES / f"{name}.json"
    errors = cli("validate", file, "--json", code=int(bool(expected))).json
    assert [(error["path"], error["keyword"]) for error in errors] == expected
    validator = jsonschema_rs.Draft202012Validator(cli("schema").json)
    found = [error.instance_path for error in validator.iter_errors(json.loads(file.read_bytes()))]
    assert [".".join(["$", *path]) for path in found] == [path for path, _ in expected]


def test_the_schema_is_closed_at_every_level():
    valid = json.loads((FIXTURES / "valid.json").read_bytes())
    assert jsonschema_rs.meta.is_valid(json_schema())
    assert not independent.is_valid(valid | {"messages": []})
    for name in ("tasks", "pending_tools", "pending_decisions"):
        assert not independent.is_valid(valid | {name: [valid[name][0] | {"output": 1}]})


def test_validate_reads_files_as_people_save_them(cli, tmp_path):
    text, file = (FIXTURES / "valid.json").read_text("utf-8"), tmp_path / "saved.json"
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(text, encoding, newline="\r\n")
        assert "valid snapshot" in cli("validate", file).out
    for wrong in (text.replace('"step": 3', '"step": 3, "step": 4'), "[" * 100_000, ""):
        file.write_text(wrong, "utf-8")
        assert "is not valid JSON" in cli("validate", file, code=1).err
    assert "cannot be read" in cli("validate", tmp_path, code=1).err
    assert "required" in cli("validate", FIXTURES / "valid.json", "--schema", "memory", code=1).out


def test_it_gives_the_position_and_no_words(make_app):
    app = make_app(shop([], calls("pay", cents=5, memo="secret"), calls("pay", cents=5000, memo="secret")))
    input = {"messages": ["secret"], "goal": "pay", "plan": ["a"], "working": {"k": (1, 2)}}
    run = app.run("g", input, thread_id="t", max_steps=9)
    [request] = app.approvals.pending()
    assert snapshot(app) == snapshot(make_app())
    assert snapshot(app) == {
        "schema_version": 1,
        "thread_id": "t",
        "graph": "g",
        "run_id": run.id,
        "status": "awaiting_human",
        "goal": "pay",
        "step": 3,
        "max_steps": 9,
        "node": "tools",
        "plan": ["a"],
        "working": {"k": [1, 2]},
        "pending_tools": [{"id": request.call_id, "tool": "pay", "status": "pending"}],
        "pending_decisions": [{"id": request.id, "kind": "approval", "tool": "pay"}],
        "tasks": [{"node": "tools", "status": "waiting"}],
        "memories": [],
        "checkpoint_id": run.checkpoint_id,
    }
    app.cancel("t")
    assert [snapshot(app)[key] for key in ("status", "node", "tasks", "pending_tools")] == [
        "cancelled",
        None,
        [],
        [],
    ]


def test_it_tells_parallel_tasks_apart_through_joins_and_deferred_nodes(make_app):
    failing = [True]
    graph = (
        StateGraph(Log)
        .add_node("good", lambda _: None)
        .add_node("bad", lambda _: (failing and 1 / 0) or None)
    )
    graph.add_node("joined", lambda _: interrupt("?") and None).add_edge(["good", "bad"], "joined")
    graph.add_node("last", lambda _: interrupt("?") and None, defer=True).add_edge("good", "last")
    app = make_app(
        graph.add_node("first", lambda _: None)
        .add_edge(START, "good")
        .add_edge(START, "first")
        .add_edge("first", "bad")
        .add_node("beside", lambda _: interrupt("?") and None)
        .add_edge(START, "beside")
    )

    def tasks():
        return {task["node"]: task["status"] for task in snapshot(app)["tasks"]}

    def go_on():
        app.approvals.answer(app.approvals.pending()[0].id, "yes", by="bo")
        app.resume("t")

    app.run("g", {"amount": 1}, thread_id="t")
    assert tasks() == {"good": "finished", "first": "finished", "beside": "waiting"}
    with pytest.raises(RunFailed):
        go_on()
    assert tasks() == {"bad": "failed"}
    failing.clear()
    app.resume("t")
    assert tasks() == {"joined": "waiting"}
    go_on()
    assert tasks() == {"last": "waiting"}
