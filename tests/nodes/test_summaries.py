"""Summaries and shortened results."""

import json
import re
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph

from tests.models.servers import Server, answer, every_api, refused
from tests.nodes.helpers import Spy, fetch, size, stopped, text_of, words
from threadkeep import RunFailed, UsageError
from threadkeep.graphs import agent
from threadkeep.models import ContextOverflow, ModelUnavailable, OpenAI, Summarize, summaries
from threadkeep.nodes import ModelNode, SummarizeNode
from threadkeep.state import AgentState, Messages
from threadkeep.testing import calls, together


def talk(app, turns, length=1, first=0):
    for turn in range(first, first + turns):
        run = app.run("g", words(f"t{turn}", length), thread_id="t")
    return run


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_a_thread_of_2000_turns_stays_in_its_budget_and_keeps_its_transcript(make_app):
    model = Spy(counts=True)
    graph = agent(model, instructions="Be brief.", summarize=Summarize(tokens=2000))
    run = talk(make_app(graph), 2000, 8)
    assert max(map(size, model.prompts + model.summaries)) <= 2000
    assert len(model.prompts) == 2000 and 20 < len(model.summaries) < 200
    messages = make_app(graph).threads.state("t")["messages"]
    assert [m.text for m in messages] == [text for n in range(2000) for text in (words(f"t{n}", 8), "ok")]
    summary = run.state["history_summary"]
    assert (
        summary["covers"] == summary["turns"] * 2 and summary["through"] == messages[summary["covers"] - 1].id
    )
    assert summary["tokens_saved"] > 50_000
    assert re.findall(r"t(\d+)-0\.", text_of(*model.summaries, model.prompts[-1])) == [*map(str, range(2000))]


@pytest.mark.slow
def test_every_n_turns_with_the_recent_ones_verbatim_and_system_messages_kept(make_app):
    model = Spy()
    graph = agent(model, summarize=Summarize(every=3, keep=2))
    make_app(graph).run(
        "g", {"messages": [SystemMessage("Speak French."), HumanMessage("hi")]}, thread_id="t"
    )
    talk(make_app(graph), 3)
    assert not model.summaries
    run = talk(make_app(graph), 1, first=3)
    assert [m.text for m in model.prompts[-1].messages] == ["Speak French.", "t2-0.", "ok", "t3-0."]
    assert "<summary>\nsummary 1\n</summary>" in model.prompts[-1].system_text
    assert run.state["history_summary"]["turns"] == 3
    talk(make_app(graph), 3, first=4)
    assert len(model.summaries) == 2 and "summary 1" in text_of(model.summaries[1])


def test_by_default_the_limit_follows_from_the_models_window(make_app):
    model = Spy()
    model.window = 4000
    talk(make_app(agent(model)), 12, 150)
    assert model.summaries and max(map(size, model.prompts)) <= 3000
    assert OpenAI("gpt-4o").context_window() == 128_000


def test_all_of_every_dropped_message_reaches_the_summarizer(make_app):
    model = Spy(lambda m: calls("fetch", name=m[-1].text[:2], size=3000) if m[-1].type == "human" else "ok")
    run = talk(make_app(agent(model, tools=[fetch], summarize=Summarize(tokens=3000, result_chars=3000))), 4)
    covered = run.state["messages"][: run.state["history_summary"]["covers"]]
    read = "".join(re.findall(r"<tool>\n(.*?)\n</tool>", text_of(*model.summaries), re.DOTALL))
    assert read == "".join(m.text for m in covered if m.type == "tool") != ""
    assert max(map(size, model.prompts + model.summaries)) <= 3000


def test_a_summary_in_mid_turn_keeps_the_turns_thinking_for_a_model_that_needs_it(make_app):
    rounds = [
        answer("anthropic", "", (f"c{n}", "fetch", '{"name":"a","size":200}'), thinking=n == 0 and "SIG")
        for n in range(9)
    ]
    server, writer = Server("anthropic", *rounds, thinking={"type": "enabled", "budget_tokens": 1024}), Spy()
    graph = agent(server.model, tools=[fetch], summarize=Summarize(tokens=3000, model=writer))
    assert make_app(graph).run("g", "Fetch a lot.").output == "ok"
    assert writer.summaries and len(server.pairs()) < 9
    for body in server.bodies[1:]:
        assert "Fetch a lot." in str(body["messages"][0])
        assert body["messages"][1]["content"][0] == rounds[0]["content"][0]
    assert all(result == words("a", 200) for _, _, result in server.pairs())


def down(_):
    raise ModelUnavailable("It is down.")


@pytest.mark.parametrize(
    "fail", [down, lambda _: " ", lambda _: stopped("Half", "length"), lambda _: stopped("No", "refusal")]
)
def test_a_failed_summary_loses_nothing(make_app, fail):
    model = Spy(summarize=fail)
    app = make_app(agent(model, summarize=Summarize(every=1, keep=1)))
    run = talk(app, 3)
    assert model.summaries and run.state["history_summary"] is None and len(model.prompts[-1].messages) == 5
    model.summarize = lambda _: "All of it."
    assert talk(app, 1, first=3).state["history_summary"]["covers"] == 6


@every_api
def test_an_overflow_leads_to_a_summary_and_a_retry(make_app, api):
    too_long = refused(400, "prompt is too long")
    server = Server(api, *[answer(api, "ok")] * 5, too_long, *[answer(api, "The story so far.")] * 9)
    run = talk(make_app(agent(server.model)), 6, 50)
    assert run.status == "succeeded" and run.usage.output_tokens == 5 * len(server.bodies[6:]) >= 10
    last = str(server.bodies[-1])
    assert "The story so far." in last and "t5-0" in last and "t0-0" not in last


def test_a_message_that_cannot_fit_fails_its_run_and_not_the_thread(make_app):
    model = Spy(most=1000)
    app = make_app(agent(model))
    with pytest.raises(RunFailed) as failure:
        talk(app, 1, 2000)
    assert isinstance(failure.value.__cause__, ContextOverflow)
    assert talk(app, 1, first=1).output == "ok"
    assert "".join(re.findall(r"<user>\n(.*)\n</user>", text_of(*model.summaries))) == words("t0", 2000)


def test_many_large_results_at_once_are_cut_until_they_fit(make_app):
    many = together(*(calls("fetch", name=f"r{n}", size=2000) for n in range(8)))
    model = Spy(lambda messages: many if len(messages) == 1 else "ok", most=3000)
    assert make_app(agent(model, tools=[fetch])).run("g", "go").output == "ok"
    assert all(f"r{n}-0." in text_of(model.prompts[-1]) for n in range(8))


def test_the_model_can_read_all_of_a_shortened_result(make_app):
    def reader(messages):
        if len(messages) == 1:
            return calls("fetch", name="a", size=12_000)
        more = re.search(r"call read_long_result\((.*)\)\.\]$", messages[-1].text)
        return calls("read_long_result", **json.loads(more[1])) if more else "ok"

    model = Spy(reader)
    run = make_app(agent(model, tools=[fetch])).run("g", "go", tools=["fetch"])
    pages = [m.text.partition("\n[Cut at")[0] for m in model.prompts[-1].messages if m.type == "tool"]
    assert len(pages) == 3 and "".join(pages) == run.state["messages"][2].text == words("a", 12_000)
    assert [[tool.name for tool in p.tools] for p in model.prompts[:2]] == [
        ["fetch"],
        ["fetch", "read_long_result"],
    ]


def test_without_summaries_nothing_is_shortened(make_app):
    model = Spy(lambda messages: calls("fetch", name="a", size=12_000) if len(messages) == 1 else "ok")
    model.window = 1000
    make_app(agent(model, tools=[fetch], summarize=False)).run("g", "go")
    assert model.prompts[-1].messages[-1].text == words("a", 12_000)


def test_a_text_file_reaches_the_summarizer(make_app):
    model = Spy()
    app = make_app(agent(model, summarize=Summarize(every=1, keep=1)))
    attached = {"type": "file", "base64": "YSxiCjEsMg==", "mime_type": "text/csv"}
    app.run(
        "g", HumanMessage([attached, {"type": "image", "url": "https://example.com/a.png"}]), thread_id="t"
    )
    talk(app, 1)
    assert "a,b\n1,2\n[attachment]" in text_of(*model.summaries)


@pytest.mark.parametrize("change", [RemoveMessage, lambda id: HumanMessage("edited", id=id)])
def test_a_removed_or_edited_message_does_not_live_on_in_the_summary(make_app, change):
    model = Spy(summarize=lambda text: " ".join(re.findall(r"t\d-0\.", text)))
    app = make_app(agent(model, summarize=Summarize(every=1, keep=1)))
    first = talk(app, 3).state["messages"][0]
    assert "t0-0." in text_of(model.prompts[-1])
    app.run("g", {"messages": [change(first.id), HumanMessage("next")]}, thread_id="t")
    assert "t0-0." not in text_of(model.prompts[-1]) and "t1-0." in text_of(model.prompts[-1])


@dataclass
class Plain:
    messages: Messages = field(default_factory=list)


class Ticket(AgentState):
    summary: str = "The user's own field."


def nested(model, rules):
    inner = agent(model, summarize=rules).compile()
    return StateGraph(AgentState).add_node("inner", inner).add_edge(START, "inner")


def nested_in_plain(model, rules):
    inner = agent(model, summarize=rules).compile()
    return StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")


def with_node(model, rules):
    graph = StateGraph(AgentState).add_node("model", ModelNode(model, summarize=False))
    return graph.add_node("summarize", SummarizeNode(model, rules, then="model")).add_edge(START, "summarize")


@pytest.mark.parametrize(
    "build",
    [
        nested,
        nested_in_plain,
        with_node,
        *(lambda m, r, s=state: agent(m, state=s, summarize=r) for state in (MessagesState, Plain, Ticket)),
    ],
)
def test_a_summary_is_written_once_in_any_graph(make_app, build):
    model = Spy()
    graph = build(model, Summarize(every=3, keep=1))
    talk(make_app(graph), 4)
    talk(make_app(graph), 2, first=4)
    assert len(model.summaries) == 1 and "summary 1" in model.prompts[-1].system_text
    assert [m.text for m in model.prompts[-1].messages] == ["t3-0.", "ok", "t4-0.", "ok", "t5-0."]


def test_parallel_agents_may_both_summarize(make_app):
    model, graph = Spy(summarize=lambda text: " ".join(re.findall(r"t\d-0\.", text))), StateGraph(AgentState)
    for name in "ab":
        graph.add_node(name, agent(model, summarize=Summarize(every=1, keep=1)).compile()).add_edge(
            START, name
        )
    talk(make_app(graph), 4)
    assert re.findall(r"t(\d)-0", text_of(model.prompts[-1])) == ["0", "1", "2", "3"]


@pytest.mark.parametrize("rules", [{"tokens": 10}, {"every": 0}, {"keep": None}, {"tokens": "8000"}])
def test_bad_rules_are_refused(rules):
    with pytest.raises(UsageError, match=next(iter(rules))):
        Summarize(**rules)


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.lists(st.integers(0, 900), min_size=1, max_size=3), max_size=4), min_size=1, max_size=5
    ),
    st.integers(50, 3000),
    st.integers(1, 3),
)
def test_no_cut_parts_a_call_from_its_result_or_drops_the_current_request(turns, room, keep):
    messages = []
    for rounds in turns:
        messages.append(request := HumanMessage("ask", id=str(len(messages))))
        for sizes in rounds:
            asked = [{"name": "f", "args": {}, "id": f"{len(messages)}-{n}"} for n in range(len(sizes))]
            messages.append(
                AIMessage("", tool_calls=asked, additional_kwargs={"layout": {}} if sizes[0] % 2 else {})
            )
            messages += [
                ToolMessage("x" * n, tool_call_id=c["id"]) for c, n in zip(asked, sizes, strict=True)
            ]
    end = summaries.cut(messages, 0, keep, room, None)
    left = [messages[place] for place in summaries.kept(messages, [], 0, end)] + messages[end:]
    assert left[0].type == "human" and request in left and left[-1] is messages[-1]
    asked = [call["id"] for m in left if m.type == "ai" for call in m.tool_calls]
    assert asked == [m.tool_call_id for m in left if m.type == "tool"]
