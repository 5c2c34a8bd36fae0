"""Spans, and the ids on log records."""

import logging

import pytest
from langchain_core.messages import AIMessage
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support import replies
from threadkeep import Approval, RunFailed, telemetry, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls

USAGE = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}


@pytest.fixture
def spans(monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)  # the real one can be set only once
    monkeypatch.delenv(telemetry.CAPTURE_CONTENT, raising=False)
    return exporter.get_finished_spans


def shop(**options):
    @tool(**options)
    def pay(memo: str) -> str:
        trace.get_tracer_provider().get_tracer("bank").start_span("transfer").end()
        logging.getLogger("bank").warning("paying")
        if memo == "secret fault":
            raise ValueError(memo)
        return "secret result"

    script = calls("pay", memo="secret memo"), calls("pay", memo="secret fault")
    answer = AIMessage("secret answer", usage_metadata=USAGE)
    return agent(replies(*script, answer), tools=[pay], instructions="secret policy")


def paths(spans):
    by_id = {span.context.span_id: span for span in spans}

    def path(span):
        return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

    return {path(span): span for span in spans}


def test_spans_nest_follow_the_conventions_and_hold_no_content(make_app, spans):
    run = make_app(shop()).run("g", "secret question", thread_id="t")
    found = paths(spans())
    assert sorted(found) == [
        "invoke_agent g",
        "invoke_agent g > node model",
        "invoke_agent g > node model > chat function",
        "invoke_agent g > node tools",
        "invoke_agent g > node tools > execute_tool pay",
        "invoke_agent g > node tools > execute_tool pay > transfer",
    ]
    root, _, chat, _, failed, _ = (found[path] for path in sorted(found))
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "test",
        "gen_ai.request.model": "function",
        "gen_ai.response.model": "function",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 7,
        "gen_ai.usage.output_tokens": 3,
        "gen_ai.conversation.id": "t",
        "threadkeep.run.id": run.id,
    }
    assert (root.attributes["threadkeep.run.status"], root.attributes["gen_ai.usage.input_tokens"]) == (
        "succeeded",
        7,
    )
    assert (failed.attributes["error.type"], failed.status.is_ok) == ("ValueError", False)
    assert "secret" not in "".join(span.to_json() for span in spans())


def test_content_is_recorded_when_asked_for(make_app, spans, monkeypatch):
    monkeypatch.setenv(telemetry.CAPTURE_CONTENT, "true")
    make_app(shop()).run("g", "secret question")
    everything = "".join(span.to_json() for span in spans())
    for word in ("question", "policy", "memo", "result", "fault", "answer"):
        assert f"secret {word}" in everything


@pytest.mark.slow
def test_workers_turns_join_the_submitters_trace_and_a_pause_is_no_error(make_app, spans):
    app, tracer = make_app(shop(approval=Approval())), trace.get_tracer_provider().get_tracer("web")
    with tracer.start_as_current_span("startup"), app.worker():
        with tracer.start_as_current_span("POST /pay") as request:
            run = app.submit("g", "hi")
        app.wait(run.id)
        app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        app.wait(run.id)
    turns = [span for span in spans() if span.name == "invoke_agent g"]
    assert [turn.parent.span_id for turn in turns] == [request.context.span_id] * 2
    assert all(span.status.is_ok for span in spans())


def test_failed_run_marks_its_span(make_app, spans):
    with pytest.raises(RunFailed):
        make_app(agent(FunctionModel(lambda messages: {}["secret"]))).run("g", "hi")
    assert [span.attributes["error.type"] for span in spans()] == ["KeyError"] * 3
    assert "secret" not in "".join(span.to_json() for span in spans())


def test_no_span_is_made_without_a_provider(make_app, monkeypatch):
    monkeypatch.setattr(telemetry, "_span", None)
    assert make_app(shop()).run("g", "hi").status == "succeeded"


def test_log_records_carry_the_ids(make_app, caplog):
    caplog.handler.addFilter(telemetry.log_ids)
    try:
        run = (app := make_app(shop())).run("g", "hi", thread_id="t")
        logging.getLogger("bank").warning("outside")
    finally:
        caplog.handler.removeFilter(telemetry.log_ids)
    ids = [(r.thread_id, r.run_id, r.call_id) for r in caplog.records if r.name == "bank"]
    assert ids == [*(("t", run.id, call.id) for call in app.calls.list()), (None, None, None)]
