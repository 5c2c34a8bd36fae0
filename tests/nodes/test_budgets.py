"""Limits on tokens, cost and time, and the prices behind them."""

import asyncio
from datetime import timedelta

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot
from langchain_core.messages import AIMessage
from langgraph.graph import START, StateGraph

from tests.models.servers import Server, answer, refused
from tests.nodes.helpers import Spy, fetch
from threadkeep import RunFailed, UsageError, tool
from threadkeep.graphs import agent
from threadkeep.models import Fallback, OpenAIChat, Price, Summarize
from threadkeep.models.prices import listing
from threadkeep.models.replies import token_usage
from threadkeep.state import AgentState
from threadkeep.testing import FunctionModel, calls


def endless(name="fetch"):
    """Each reply calls a tool, and uses 100 tokens that cost a dollar."""
    model = FunctionModel(
        lambda _: calls(name, name="a").model_copy(update={"usage_metadata": token_usage(90, 10)})
    )
    model.price = Price(10_000, 10_000)
    return model


def failed(start, *args, **options):
    with pytest.raises(RunFailed) as failure:
        start(*args, **options)
    return failure.value.run


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
@pytest.mark.parametrize(("limit", "unit"), [("max_tokens", 100), ("max_cost", 1.0)])
def test_a_limit_is_a_stored_stop_reason_and_holds_until_it_is_raised(make_app, limit, unit, inside):
    graph = agent(endless(), tools=[fetch])
    if inside:
        graph = StateGraph(AgentState).add_node("inner", graph.compile()).add_edge(START, "inner")
    run = failed(make_app(graph).run, "g", "go", thread_id="t", **{limit: 3 * unit})
    app = make_app(graph)
    assert (app.runs.get(run.id).stop_reason, run.usage.total_tokens, run.usage.cost) == (limit, 300, 3)
    assert failed(app.resume, "t").usage.total_tokens == 300
    run = failed(app.resume, "t", **{limit: 5 * unit})
    assert (run.stop_reason, run.usage.total_tokens) == (limit, 500)


@pytest.mark.slow
def test_use_adds_up_across_restarts_and_waiting_takes_no_time(make_app, sql):
    @tool(approval=True)
    def pay(name: str) -> str:
        return "paid"

    graph = agent(endless("pay"), tools=[pay])
    make_app(graph).run("g", "go", thread_id="t", max_tokens=250, max_seconds=600)
    sql("UPDATE threadkeep_runs SET created_at = created_at - %s", timedelta(days=1))
    for last in (False, True):
        app = make_app(graph)
        app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        run = failed(app.resume, "t") if last else app.resume("t")
    assert (run.stop_reason, run.usage.total_tokens) == ("max_tokens", 300)


def test_an_answer_that_crosses_the_limit_is_kept(make_app):
    run = make_app(agent(Spy(counts=True))).run("g", "hi", max_tokens=1)
    assert (run.output, run.stop_reason) == ("ok", None)


@pytest.mark.slow
def test_the_time_limit_stops_a_model_in_mid_reply_and_holds_across_a_restart(make_app):
    asked = []

    async def slow(messages):
        asked.append(messages)
        await asyncio.sleep(60)

    graph = agent(FunctionModel(slow))
    run = failed(make_app(graph).run, "g", "hi", thread_id="t", max_seconds=0.3)
    assert run.stop_reason == "max_seconds" and 0.29 < run.usage.seconds < 30
    asked.clear()
    assert failed(make_app(graph).resume, "t").stop_reason == "max_seconds" and not asked


def test_the_time_limit_stops_a_graph_with_no_model(make_app):
    graph = StateGraph(AgentState).add_node("spin", lambda state: None).add_edge(START, "spin")
    run = failed(make_app(graph.add_edge("spin", "spin")).run, "g", "go", max_seconds=0.05)
    assert run.stop_reason == "max_seconds"


@pytest.mark.slow
def test_a_model_with_no_price_is_not_called_under_a_cost_limit(make_app):
    server, priced = Server("openai"), Server("openai", name="gpt-4o")
    for model in (server.model, Fallback(priced.model, server.model)):
        run = failed(make_app(agent(model)).run, "g", "hi", max_cost=5)
        assert run.stop_reason == "unpriced" and "price=" in run.error and not server.bodies + priced.bodies
    usage = make_app(agent(server.model)).run("g", "hi").usage
    assert (usage.cost, usage.unpriced_tokens) == (0, 105)
    own = Server("openai", price=Price(2, 10, cache_read=1)).model
    assert make_app(agent(own)).resume(run.thread_id).usage.cost == pytest.approx((30 * 2 + 70 + 50) / 1e6)


def test_a_fallback_is_charged_at_its_own_price(make_app):
    first = Server("openai", refused(503, "down"), price=Price(1, 1))
    second = Server("anthropic", answer("anthropic", "hi"), price=Price(0, 1e6))
    assert make_app(agent(Fallback(first.model, second.model))).run("g", "hi", max_cost=9).usage.cost == 5


def test_a_model_that_reports_no_usage_does_not_escape_the_limit(make_app):
    graph = agent(FunctionModel(lambda _: calls("fetch", name="a")), tools=[fetch])
    assert failed(make_app(graph).run, "g", "go", max_tokens=2000, max_steps=100).stop_reason == "max_tokens"


def test_summaries_count_too(make_app):
    model = Spy(counts=True)
    app = make_app(agent(model, summarize=Summarize(every=1, keep=1)))
    assert [app.run("g", "hi", thread_id="t").usage.output_tokens for _ in range(2)] == [10, 20]


@pytest.mark.parametrize(
    "limit",
    [
        {"max_cost": 0},
        {"max_cost": "5"},
        {"max_seconds": float("nan")},
        {"max_tokens": 1.5},
        {"max_tokenz": 5},
    ],
)
def test_a_bad_limit_is_refused(make_app, limit):
    app = make_app(agent(Spy()))
    for start in (lambda: app.run("g", "hi", **limit), lambda: app.resume("t", **limit)):
        with pytest.raises(UsageError, match=next(iter(limit))):
            start()


def test_prices_agree_with_the_librarys_own_calculation():
    compared = 0
    for provider in (p for p in get_snapshot().providers if p.id in ("openai", "anthropic", "google")):
        for model in provider.models:
            for tokens in (1000, 200_000, 272_001):
                if price := listing(model.id, provider.id).price(tokens):
                    usage = genai_prices.Usage(
                        input_tokens=tokens, output_tokens=70, cache_read_tokens=300, cache_write_tokens=200
                    )
                    theirs = genai_prices.calc_price(usage, model.id, provider_id=provider.id).total_price
                    ours = price.of(token_usage(tokens, 70, cache_read=300, cache_write=200))
                    assert ours == pytest.approx(float(theirs)), model.id
                    compared += 1
    assert compared > 100


def test_a_compatible_server_has_its_own_providers_prices():
    reply = AIMessage("", usage_metadata=token_usage(10, 10))
    assert OpenAIChat("deepseek-chat", base_url="https://api.deepseek.com/v1").price_of(reply)
    assert OpenAIChat("deepseek-chat", base_url="http://localhost:8000/v1").price_of(reply) is None
