"""Memory inside runs: the tools, the nodes, the gate, and crashes."""

import uuid

import pytest
from langchain_core.messages import ToolMessage
from langgraph.graph import START, StateGraph

from tests.support import replies, results
from threadkeep import App, RunFailed, ThreadLost
from threadkeep.database.codec import Cipher
from threadkeep.graphs import agent
from threadkeep.memory import memory_tools
from threadkeep.memory.fingerprints import Fingerprint, Scrubber
from threadkeep.nodes import ForgetNode, RecallNode, RememberNode
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls
from threadkeep.testing.kills import kill_at, preload

FACT = "Keeps a pet axolotl"

preload(__name__)


def line(*nodes):
    return (
        StateGraph(AgentState).add_sequence([(f"n{i}", n) for i, n in enumerate(nodes)]).add_edge(START, "n0")
    )


def obedient(shown):
    """An agent that calls the tool which a message such as "recall pets" names, and repeats the fact if it can."""

    def reply(messages):
        shown.append(seen := str([(m.text, getattr(m, "tool_calls", "")) for m in messages]))
        said = [m for m in messages if isinstance(m, ToolMessage) or m.text.startswith("do ")][-1]
        if isinstance(said, ToolMessage):
            return f"I know: {FACT.upper()}!" if FACT in seen else "I know nothing."
        _, name, value = said.text.split(" ", 2)
        if name == "remember":
            return calls(name, text=FACT, source="user")
        return calls(name, **{"query" if name == "recall" else "id": value})

    return agent(FunctionModel(reply), tools=memory_tools())


def test_a_memory_goes_to_its_users_other_threads_and_to_nobody_else(make_app):
    app = make_app(obedient(shown := []))
    run = app.run("g", "do remember it", user="ana", thread_id="t")
    [memory], [call] = app.memory.list(), app.calls.list()
    assert (memory.user, memory.source, memory.thread_id, memory.call_id) == ("ana", "user", "t", call.id)
    assert run.state["memories"] == [memory.id]
    run = app.run("g", "do recall pets", user="ana")
    assert run.state["memories"] == [memory.id] and FACT in shown[-1]
    assert FACT not in str(results(run))
    shown.clear()
    for user in ("bo", None):
        assert app.run("g", "do recall pets", user=user).state["memories"] == []
        assert "No memory has" in results(app.run("g", f"do forget {memory.id}", user=user))[0]
    assert FACT not in str(shown) and app.memory.list() == [memory]


def test_a_run_with_no_user_keeps_memories_for_its_thread_alone(make_app):
    app = make_app(obedient([]))
    rule = app.memory.remember("No pets in the cabin", shared=True)
    [own] = app.run("g", "do remember it", thread_id="ana").state["memories"]
    assert app.memory.get(own).scope == "thread" and app.memory.list("ana") == []
    assert own in results(app.run("g", "do recall pets", thread_id="ana"))[-1]
    for user in (None, "ana"):
        assert app.run("g", "do recall pets", user=user).state["memories"] == [rule.id]
    assert "No memory has" in results(app.run("g", f"do forget {rule.id}"))[0]


def test_a_forgotten_memory_reaches_no_model_and_breaks_no_thread(make_app):
    app = make_app(obedient(shown := []))
    [id] = app.run("g", "do remember it", user="ana", thread_id="source").state["memories"]
    assert "AXOLOTL" in app.run("g", "do recall pets", user="ana", thread_id="citing").output
    assert results(app.run("g", f"do forget {id}", user="ana")) == ["Forgotten."]
    shown.clear()
    for each in (app, make_app(obedient(shown))):
        for thread in ("source", "citing", None):
            assert each.run("g", "do recall pets", user="ana", thread_id=thread).output == "I know nothing."
    assert "axolotl" not in str(shown).lower()


@pytest.mark.slow
def test_a_quoted_memory_stays_forgotten_after_its_thread_is_erased_and_a_key_is_set(make_app, sql):
    with make_app(obedient(shown := [])) as app:
        app.run("g", "do remember it", user="ana", thread_id="source")
        assert "AXOLOTL" in app.run("g", "do recall pets", user="ana", thread_id="citing").output
        app.threads.erase("source")
    shown.clear()
    sql("SELECT threadkeep_encrypt(%s)", Cipher("k" * 32).fingerprint)  # as Threadkeep 0.1.0 did
    app = make_app(obedient(shown), encryption_key="k" * 32)
    app.memory.remember("Likes tea", user="ana")
    assert app.run("g", "do recall pets", user="ana", thread_id="citing").output == "I know nothing."
    assert "axolotl" not in str(shown).lower()


def test_copies_of_a_forgotten_text_are_found_however_they_are_written():
    scrub = Scrubber(
        [Fingerprint.of(b"k", text) for text in ("Lives at 4 Elm Road.", "Elm Road is noisy", "养了猫")]
    )
    assert scrub(r'{"a": "x\nLIVES at 4,\nelm road"}') == r'{"a": "x\n[forgotten]"}'
    assert scrub("She lives at 4 Elm Road is noisy, 她养了猫吗") == "She [forgotten], 她[forgotten]吗"
    assert scrub("lives at 4 Elm Roadside") == "lives at 4 Elm Roadside"


def test_nodes_remember_recall_and_forget(make_app):
    async def extract(state):
        return ["Likes tea", {"drink": "coffee"}]

    app = make_app(
        {
            "remember": line(RememberNode(extract, kind="episodic"), RememberNode(lambda state: None)),
            "recall": line(RecallNode()),
            "forget": line(RecallNode(lambda state: "tea"), ForgetNode(lambda state: state["memories"])),
        }
    )
    ids = app.run("remember", "hi", user="ana").state["memories"]
    tea, coffee = app.memory.list("ana", kind="episodic")
    assert ids == [tea.id, coffee.id] and coffee.data == {"drink": "coffee"}
    for message in ("Tea?", "word " * 5000 + "what do I drink?", "Tea?"):
        run = app.run("recall", message, user="ana", thread_id="t")
    assert run.state["memories"] == [coffee.id, tea.id]
    app.run("forget", "hi", user="ana")
    assert app.memory.list() == [coffee]


@pytest.mark.slow
@pytest.mark.parametrize("nested", [False, True])
def test_the_gate_refuses_a_citation_of_what_is_not_the_users(make_app, nested):
    citing = []
    graph = line(lambda state: {"memories": citing})
    app = make_app(line(graph.compile()) if nested else graph)
    own, others = (app.memory.remember("Likes tea", user=user) for user in ("ana", "bo"))
    app.memory.forget(own.id)
    for bad in (others.id, str(uuid.uuid4()), "no id"):
        citing[:] = [bad]
        with pytest.raises(RunFailed, match=f"'n0' was refused at 'memories'.*{bad}"):
            app.run("g", "hi", user="ana", thread_id=bad)
        assert app.threads.state(bad)["memories"] == []
        citing[:] = [own.id]
        assert app.resume(bad).state["memories"] == [own.id]
    with pytest.raises(RunFailed, match="at 'memories'"):
        app.run("g", {"memories": [others.id]}, user="ana", thread_id="input")
    assert app.run("g", "hi", user="ana", thread_id="input").state["memories"] == [own.id]


def test_a_run_that_lost_its_thread_remembers_nothing(make_app, sql):
    def extract(state):
        sql("DELETE FROM threadkeep_threads")
        return FACT

    app = make_app(line(RememberNode(extract)))
    with pytest.raises(ThreadLost):
        app.run("g", "hi", user="ana")
    assert app.memory.list() == []


GRAPHS = {
    "tool": lambda: agent(replies(calls("remember", text=FACT)), tools=memory_tools()),
    "node": lambda: line(RememberNode(lambda state: f"Worded anew: {uuid.uuid4()}")),
}


def carry_out(database, graph, name):
    with App({"g": GRAPHS[graph]()}, database) as app:
        return app.run("g", "hi", user=name, thread_id=name, request_id="once").state["memories"]


@pytest.mark.slow
@pytest.mark.parametrize("graph", GRAPHS)
def test_a_resume_neither_repeats_a_memory_nor_brings_one_back(make_app, database, graph):
    app = make_app(GRAPHS[graph]())
    app.memory.list()
    passed = kill_at(None, carry_out, database, graph, "rehearsal").boundaries
    stored = max(at for at, name in enumerate(passed) if name == "after a commit")
    for at, name in ((stored - 1, "before"), (stored, "after"), (stored, "forgotten")):
        assert kill_at(at, carry_out, database, graph, name).killed
        found = app.memory.list(name)
        assert len(found) == (name != "before")
        if name == "forgotten":
            app.memory.forget(found[0].id)
        cited = app.resume(name).state["memories"]
        assert [memory.id for memory in app.memory.list(name, forgotten=name == "forgotten")] == cited
        assert len(cited) == 1 and len(app.memory.list(name)) == (name != "forgotten")


@pytest.mark.slow
def test_an_embedder_that_fails_leaves_no_call_in_doubt(make_app):
    def down(texts):
        raise TimeoutError("no answer")

    app = make_app(obedient([]), embedder=down)
    for message in ("do remember it", "do recall pets"):
        assert app.run("g", message, user="ana").status == "succeeded"
    remember, recall = app.calls.list()
    # A memory is stored before it is embedded, so that call has acted, and says so.
    assert (remember.status, [memory.text for memory in app.memory.list("ana")]) == ("succeeded", [FACT])
    assert (recall.status, recall.unknown) == ("failed", False) and "The embedder failed" in recall.error
    assert app.approvals.list() == []
