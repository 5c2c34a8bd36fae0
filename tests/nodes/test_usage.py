"""Usage and cost count every token that is billed."""

import pytest
from langchain_core.messages import AIMessage

from tests.models.servers import Server, answer
from tests.nodes.helpers import Spy
from threadkeep.graphs import agent
from threadkeep.models import Price, Summarize
from threadkeep.models.prices import listing


def test_every_iteration_counts_at_its_own_models_price(make_app):
    own = {"type": "message", "input_tokens": 100, "output_tokens": 10}
    advisor = {
        "type": "advisor_message",
        "model": "claude-opus-4-6",
        "input_tokens": 1000,
        "output_tokens": 20,
    }
    compaction = {
        "type": "compaction",
        "input_tokens": 0,
        "cache_creation_input_tokens": 5000,
        "output_tokens": 30,
    }
    usage = {"input_tokens": 200, "output_tokens": 20, "iterations": [compaction, own, advisor, own]}
    server = Server("anthropic", answer("anthropic", "ok " * 400) | {"usage": usage}, price=Price(1, 1))
    app = make_app(agent(server.model, summarize=Summarize(tokens=2000)))
    used = app.run("g", "hi", thread_id="t").usage
    assert (used.input_tokens, used.output_tokens, used.cache_write_tokens) == (6200, 70, 5000)
    assert used.cost == pytest.approx(5250 / 1e6 + listing("claude-opus-4-6").price(1000).of(advisor))
    # The sum is not the size of the prompt, so it brings on no summary.
    assert not app.run("g", "hi", thread_id="t").state["history_summary"]


@pytest.mark.slow
def test_thinking_that_is_only_in_the_total_counts(make_app):
    usage = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}
    server = Server("openai-chat", answer("openai-chat", "ok") | {"usage": usage})
    reply = make_app(agent(server.model)).run("g", "hi").state["messages"][-1]
    assert reply.usage_metadata["output_tokens"] == 74
    assert reply.usage_metadata["output_token_details"] == {"reasoning": 62}


@pytest.mark.parametrize(
    "details",
    [
        {
            "cache_read": 30,
            "cache_creation": 0,
            "ephemeral_5m_input_tokens": 45,
            "ephemeral_1h_input_tokens": 5,
        },
        {"cache_read": 30, "cache_creation": 50, "ephemeral_5m_input_tokens": 50},
        {"priority_cache_read": 30, "priority_cache_creation": 50, "priority": 20},
    ],
)
def test_cache_counts_under_each_of_langchains_names(make_app, details):
    usage = {"input_tokens": 100, "output_tokens": 0, "total_tokens": 100, "input_token_details": details}
    model = Spy(lambda _: AIMessage("ok", usage_metadata=usage))
    model.price = Price(1, 1, cache_read=0, cache_write=2)
    used = make_app(agent(model)).run("g", "hi").usage
    assert (used.cache_read_tokens, used.cache_write_tokens, used.cost) == (30, 50, pytest.approx(120 / 1e6))
