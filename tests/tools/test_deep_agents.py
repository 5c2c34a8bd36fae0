"""The middleware on a real deep agent, whose sub-agent pauses or dies."""

import os
import signal

import pytest
from langchain_core import tools as lc

from tests.support import results
from tests.tools.chat import Chat
from threadkeep import App, UsageError, tool
from threadkeep.nodes.middleware import ThreadkeepMiddleware
from threadkeep.testing import calls, kills, together

deepagents = pytest.importorskip("deepagents", reason="`make test-install` installs it, and runs these.")


def deep(ledger, *, writer=lambda publish: {}, effects=None, die=False):
    def act(what):
        with ledger.open("a") as file:
            print(what, file=file)
        return what

    @lc.tool
    def note(text: str) -> str:
        """Take a note."""
        return act(text)

    @lc.tool
    def publish() -> str:
        """Publish."""
        act("published")
        return os.kill(os.getpid(), signal.SIGKILL) if die else "published"

    model = Chat(script=[calls("note", text="drafted"), calls("publish")])
    sub_agent = {"name": "writer", "description": "Writes", "system_prompt": "Write.", "model": model}
    task = together(calls("task", description="Publish", subagent_type="writer"), calls("note", text="asked"))
    return deepagents.create_deep_agent(
        Chat(script=[task]),
        [note],
        subagents=[{**sub_agent, "tools": [note, publish], **writer(publish)}],
        middleware=[ThreadkeepMiddleware(effects=effects)],
    )


def asks(publish):
    return {"interrupt_on": {"publish": True}}


def gated(publish):
    return {"middleware": [ThreadkeepMiddleware([tool(publish, approval=True)])]}


def recorded(publish):
    return {"middleware": [ThreadkeepMiddleware()]}


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger"


def done(ledger):
    return sorted(ledger.read_text().split())


@pytest.mark.parametrize("writer", [asks, gated])
def test_a_sub_agent_that_pauses_is_carried_on_after_a_restart(make_app, ledger, writer):
    app = make_app(deep(ledger, writer=writer))
    assert app.run("g", "Go", thread_id="t").status == app.resume("t").status == "awaiting_human"
    [request] = app.approvals.pending()
    assert done(ledger) == ["asked", "drafted"]
    if writer is asks:
        app.approvals.answer(request.id, {"decisions": [{"type": "approve"}]}, by="ana")
    else:
        app.approvals.approve(request.id, by="ana")
    assert sorted(results(make_app(deep(ledger, writer=writer)).resume("t"))) == ["asked", "done"]
    assert done(ledger) == ["asked", "drafted", "published"]
    assert {call.status for call in app.calls.list()} == {"succeeded"}


def test_a_sub_agent_that_is_left_waiting_is_not_said_to_have_done_nothing(make_app, ledger):
    app = make_app(deep(ledger, writer=asks))
    app.run("g", "Go", thread_id="t")
    app.cancel("t")
    assert [call.status for call in app.calls.list(tool="task")] == ["in_doubt"]


def die_in_publish(database, ledger, writer, effects):
    with App({"g": deep(ledger, writer=writer, effects=effects, die=True)}, database) as app:
        app.run("g", "Go", thread_id="t")
        app.approvals.answer(app.approvals.pending()[0].id, {"decisions": [{"type": "approve"}]}, by="ana")
        app.resume("t")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("writer", "effects", "in_doubt"), [(asks, None, "task"), (recorded, {"task": "idempotent"}, "publish")]
)
def test_a_sub_agent_killed_in_mid_call_repeats_nothing(
    make_app, database, ledger, writer, effects, in_doubt
):
    with kills.Child(die_in_publish, database, ledger, writer, effects) as child:
        assert child.wait().killed
    app = make_app(deep(ledger, writer=writer, effects=effects))
    assert app.resume("t").status == "awaiting_human"
    assert in_doubt in [call.tool for call in app.calls.list(status="in_doubt")]
    assert done(ledger).count("published") == 1


def test_an_unknown_effect_is_refused():
    with pytest.raises(UsageError, match="'task'"):
        ThreadkeepMiddleware(effects={"task": "twice"})
