"""A recorded thread, replayed against the same code and against changed code."""

import inspect
import json
import re
import sys
from pathlib import Path
from typing import TypedDict, get_args

import pytest
from langchain.agents import create_agent
from langchain_core import tools as lc
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pydantic import BaseModel

from tests.cli.conftest import cli  # noqa: F401
from tests.support import replies
from tests.tools.chat import Chat
from threadkeep import App, Approval, AsyncApp, RunFailed, UsageError, seams, tool
from threadkeep._compat import interception
from threadkeep.graphs import agent
from threadkeep.memory import memory_tools
from threadkeep.models import Model, Prompt, Summarize
from threadkeep.nodes import RecallNode, SleepNode
from threadkeep.nodes.middleware import ThreadkeepMiddleware
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls, replay, together
from threadkeep.testing.record import Recorded
from threadkeep.testing.tape import Tape

KEY = "ab" * 32
NO_KEY = "anthropic:any"


class Books(AgentState):
    total: int = 0


def forbidden(*_):
    raise SystemExit("a replay ran a tool")


def desk(model=NO_KEY, act=forbidden, *, over=100, fee=0, instructions="Be kind.", quorum=1):
    @tool(effect="read")
    def find(order: str):
        return act("find", order)

    @tool(approval=Approval(when=lambda args: args["cents"] > over, quorum=quorum))
    def pay(cents: int):
        return act("pay", cents)

    pay.updates(lambda call: {"total": call.args["cents"] + fee})
    if act is forbidden:
        pay.reconcile(forbidden)
    return agent(model, tools=[find, pay], state=Books, instructions=instructions)


def act(name, value):
    if value in (13, "lost"):
        raise TimeoutError if value == 13 else KeyError(value)
    return {name: value}


@pytest.fixture(scope="module")
def recorded(new_database):
    """Three runs: with an edit, a rejection and a doubt that is resolved; one that is superseded; one that waits."""
    script = [together(calls("find", order="a"), calls("find", order="lost")), calls("pay", cents=50)]
    script += [calls("pay", cents=500), calls("pay", cents=900), calls("pay", cents=13)]
    with App({"g": desk(replies(*script), act)}, database := new_database()) as app:
        app.run("g", "go", thread_id="t", user="bo")
        app.approvals.approve(app.approvals.pending()[0].id, by="ana", args={"cents": 400})
        app.resume("t")
        app.approvals.reject(app.approvals.pending()[0].id, by="ana", reason="too much")
        app.resume("t")
        app.calls.resolve(app.approvals.pending()[0].call_id, "it went through", by="ana")
        assert app.resume("t").output == "done"
        for _ in range(2):
            assert app.run("g", "again", thread_id="t", user="bo").status == "awaiting_human"
        return database, app.threads.export("t")


@pytest.mark.slow
def test_the_same_code_replays_with_no_key_no_effect_and_no_write(recorded):
    database, export = recorded
    told = []
    read_only = conninfo_to_dict(database)
    read_only["options"] += " -cdefault_transaction_read_only=on"
    with App({"g": desk()}, make_conninfo(**read_only), on_request=told.append) as app:
        result = replay(app, "t")
        assert (str(result), told) == ("No divergence in 3 runs.", [])
        assert app.threads.export("t") == export
    assert replay(AsyncApp({"g": desk()}, database), "t")


@pytest.mark.parametrize(
    ("change", "what", "then", "now"),
    [
        ({"over": 10}, "waits for a decision", "500", "50"),
        ({"over": 450, "fee": 1}, "field 'total'", "13", "14"),
        ({"over": 1000}, "not in the record", "400", "500"),
        ({"quorum": 2}, "waits for a decision", "900", "400"),
    ],
)
def test_changed_code_diverges_where_it_first_differs(recorded, change, what, then, now):
    result = replay(desk(**change), recorded[1])
    found = result.divergence
    assert (found.run, what in found.what) == (1, True), found
    assert then in json.dumps(found.recorded) and now in json.dumps(found.replayed), found
    with pytest.raises(AssertionError, match=what):
        result.check()


@pytest.mark.slow
def test_a_changed_prompt_is_reported_and_a_field_can_be_ignored(recorded):
    result = replay(desk(fee=1, instructions="Be brief."), recorded[1], ignore=["total"])
    assert (result.divergence, result.changed_prompts) == (None, 12)


@pytest.mark.slow
def test_an_approval_that_was_taken_away_is_a_divergence(make_app):
    app = make_app(desk(replies(calls("pay", cents=500)), act))
    app.run("g", "go", thread_id="t")
    assert replay(make_app(desk(over=1000)), "t").divergence.what == "A call runs that was not run."
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    app.resume("t")
    assert replay(make_app(desk(over=1000)), "t").divergence.what == "A call no longer waits for approval."


@pytest.mark.slow
def test_failed_runs_and_open_doubts_replay(make_app):
    def model(messages):
        if messages[-1].type == "tool":
            raise ConnectionError
        return calls("pay", cents=int(messages[-1].text))

    app = make_app(desk(FunctionModel(model), act))
    with pytest.raises(RunFailed):
        app.run("g", "5", thread_id="t")
    assert app.run("g", "13", thread_id="t").status == "awaiting_human"
    replay(make_app(desk()), "t").check()


@pytest.mark.slow
@pytest.mark.parametrize("guarded", [True, False])
def test_a_langchain_agent_replays_with_or_without_the_middleware(make_app, guarded):
    paid = []
    pay = lc.StructuredTool.from_function(lambda cents: paid.append(cents), name="pay", description="Pay.")

    def build(script):
        return make_app(
            create_agent(Chat(script=script), [pay], middleware=[ThreadkeepMiddleware()] * guarded)
        )

    build([calls("pay", cents=5)]).run("g", "go", thread_id="t")
    replay(build([]), "t").check()
    assert paid == [5]
    assert build([calls("pay", cents=6)]).run("g", "go").output == "done" and paid == [5, 6]


class Verdict(BaseModel):
    paid: bool


@pytest.mark.slow
def test_a_typed_answer_of_a_langchain_agent_replays(make_app):
    def build(*script):
        middleware = [ThreadkeepMiddleware([tool(lambda: "ok", name="pay")])]
        return make_app(create_agent(Chat(script=script), response_format=Verdict, middleware=middleware))

    run = build(calls("pay"), calls("Verdict", paid=True)).run("g", "go", thread_id="t")
    assert run.state["structured_response"] == Verdict(paid=True)
    replay(build(), "t").check()


@pytest.mark.slow
def test_a_workflow_gets_its_answers_and_does_not_sleep(make_app):
    class Form(TypedDict, total=False):
        n: int
        colour: str

    def form(question="Colour?", seconds=0):
        graph = StateGraph(Form).add_node("ask", lambda state: {"colour": interrupt(question) * state["n"]})
        return make_app(
            graph.add_node("nap", SleepNode(seconds)).add_edge(START, "ask").add_edge("ask", "nap")
        )

    (app := form()).run("g", {"n": 2}, thread_id="t")
    app.approvals.answer(app.approvals.pending()[0].id, "red", by="ana")
    assert app.resume("t").status == "succeeded"
    with pytest.raises(UsageError, match="for real, and repeat any effect of theirs: ask"):
        replay(form(), "t")
    replay(form(seconds=3600), "t", run_nodes=True).check()
    assert replay(form("Size?"), "t", run_nodes=True).divergence.replayed == {
        "kind": "question",
        "question": "Size?",
    }
    app.threads.edit("t", {"colour": "blue"}, by="ana", expected=app.threads.snapshot("t")["checkpoint_id"])
    app.run("g", {"n": 1}, thread_id="t")
    with pytest.raises(UsageError, match="edited by hand"):
        replay(app, "t")


@pytest.mark.slow
def test_parallel_and_private_subgraphs_get_their_own_replies(make_app):
    def team(models, act):
        quiet = desk(models[0], act).compile()

        async def ask_aside(state):
            return {"goal": (await quiet.ainvoke({"messages": ["pay"]}))["messages"][-1].text}

        graph = StateGraph(AgentState).add_node("aside", ask_aside).add_edge(START, "aside")
        graph.add_node("inner", desk(models[1], act, instructions="Be quick.").compile())
        return make_app(graph.add_edge(START, "inner"))

    app = team([replies(calls("pay", cents=500), "paid aside"), replies(calls("pay", cents=600))], act)
    assert app.run("g", "go", thread_id="t").status == "awaiting_human"
    replay(team([NO_KEY] * 2, forbidden), "t", run_nodes=True).check()
    for request in app.approvals.pending():
        app.approvals.approve(request.id, by="ana")
    assert app.resume("t").state["goal"] == "paid aside"
    replay(team([NO_KEY] * 2, forbidden), "t", run_nodes=True).check()


@pytest.mark.slow
def test_memories_summaries_and_encryption_do_not_get_in_the_way(make_app):
    def build(model, **options):
        graph = agent(model, tools=memory_tools(), summarize=Summarize(every=1, keep=1))
        graph.add_node("recall", RecallNode()).add_edge(START, "recall")
        return make_app(graph, encryption_key=KEY, **options)

    def model(messages):
        return calls("remember", text="Likes tea.") if messages[-1].text == "tea" else "noted"

    app = build(FunctionModel(model))
    for text in ("tea", "what tea?", "and now?", "more tea?"):
        run = app.run("g", text, thread_id="t", user="bo")
    assert run.state["memories"] and run.state["history_summary"]
    replay(build(NO_KEY, embedder=forbidden), "t").check()


@pytest.mark.slow
def test_the_command(cli, recorded, tmp_path):  # noqa: F811
    (tmp_path / "t.json").write_text(json.dumps(recorded[1]), encoding="utf-16")
    assert "No divergence" in cli("replay", "--file", "t.json", app=desk()).out
    found = cli("replay", "t", "--database", recorded[0], "--json", app=desk(fee=1), code=1).json
    assert (found["divergence"]["recorded"], found["divergence"]["replayed"]) == (13, 14)
    assert "cannot be read as an export" in cli("replay", "--file", "none", app=desk(), code=1).err
    assert "No thread has the id" in cli("replay", "x", "--database", recorded[0], app=desk(), code=1).err


@pytest.mark.slow
def test_a_replay_leaves_no_class_or_module_patched(recorded):
    def functions():
        modules = [
            m for name, m in sys.modules.items() if name.startswith(("threadkeep", "langchain", "langgraph"))
        ]
        classes = [one for module in modules for one in vars(module).values() if inspect.isclass(one)]
        found = ((owner, *item) for owner in modules + classes for item in vars(owner).items())
        return {(owner, name, value) for owner, name, value in found if inspect.isfunction(value)}

    before = functions()
    replay(desk(), recorded[1]).check()
    assert before - functions() == set()
    # Nor has an earlier replay in this process left anything.
    assert [
        name
        for _, name, fn in before
        if fn.__code__.co_filename == interception.__file__ and hasattr(fn, "__wrapped__")
    ] == []


def test_every_seam_is_marked_and_has_a_stand_in():
    source = "".join(path.read_text() for path in Path(seams.__file__).parent.rglob("*.py"))
    with Tape(Recorded(None, None)).playing():
        assert (
            set(seams.stand_ins.get())
            == set(get_args(seams.Seam))
            == set(re.findall(r'seam\("(\w+)"', source))
        )
    assert seams.stand_ins.get() is None


def test_a_users_own_model_that_a_node_asks_is_answered_from_the_record(make_app):
    asked = []

    class Own(Model):
        name = "own:model"

        async def reply(self, prompt):
            asked.append(prompt)
            return AIMessage("mine", response_metadata={"model_name": "own"})

    async def node(state):
        return {"messages": [await Own().reply(Prompt(state.messages))]}

    app = make_app(StateGraph(AgentState).add_node(node).add_edge(START, "node"))
    app.run("g", "go", thread_id="t")
    replay(app, "t", run_nodes=True).check()
    assert len(asked) == 1
