"""OpenTelemetry spans and measurements by the GenAI conventions, and the ids that log records carry.

Whether there is a tracer provider, and a meter provider, is checked once a turn. Without them, nothing is recorded.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple

from pydantic_core import to_json

from threadkeep import meters

CAPTURE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
PARENT = "traceparent"

_ROLES = {"human": "user", "ai": "assistant"}
_FINISH = {"end": "stop", "tool_calls": "tool_call", "refusal": "content_filter"}

Ended = Callable[..., None]
"""Tells a span how its work came out."""


class _Place(NamedTuple):
    thread_id: str | None = None
    run_id: str | None = None
    call_id: str | None = None
    tracer: Any = None
    meter: meters.Meters | None = None


_NOWHERE = _Place()
_place: ContextVar[_Place] = ContextVar("threadkeep_place", default=_NOWHERE)


def log_ids(record: logging.LogRecord) -> bool:
    """A logging filter that gives each record a `thread_id`, `run_id` and `call_id`, which are `None` outside."""
    for name, value in zip(("thread_id", "run_id", "call_id"), _place.get(), strict=False):
        vars(record).setdefault(name, value)
    return True


logging.getLogger("threadkeep").addFilter(log_ids)


def origin() -> dict[str, str]:
    """The caller's span, if any, as options of a new run. A worker's spans then join the caller's trace."""
    if _tracer() is None:
        return {}
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return {PARENT: carrier[PARENT]} if carrier else {}


@contextmanager
def run(run: Any) -> Iterator[Ended]:
    """One owner's turn at a run. It ends with the run's record, and what stopped it."""
    tracer, meter = _tracer(), meters.current()
    token = _place.set(_Place(run.thread_id, run.id, None, tracer, meter))
    try:
        with (
            meters.timed(meter.run_time, {meters.GRAPH: run.graph}) if meter else _UNTRACED,
            _run_span(run) if tracer else _UNTRACED as traced,
        ):

            def ended(now: Any, cause: BaseException | None) -> None:
                traced(now, cause)
                if meter:
                    meter.stretch_ended(run, now)

            yield ended
    finally:
        _place.reset(token)


def node(name: str) -> AbstractContextManager[Any]:
    if _place.get().tracer is None or name == "__start__":
        return _UNTRACED
    return _span(f"node {name}", {"threadkeep.node": name})


def model(name: str, prompt: Any) -> AbstractContextManager[Ended]:
    """One reply of the model "provider:name". It ends with the reply."""
    place = _place.get()
    return _reply(name, prompt, place) if place.tracer or place.meter else _UNTRACED


@contextmanager
def call(call: Any) -> Iterator[Ended]:
    """One attempt at a call. It ends with the call's record."""
    thread_id, run_id, _, tracer, meter = _place.get()
    if run_id is None:  # a worker that tries a call in doubt again
        meter = meters.current()
    token = _place.set(_Place(thread_id, run_id, call.id, tracer, meter))
    try:
        if not (tracer or meter):
            yield _ignore
            return
        attributes = {meters.TOOL: call.tool, "threadkeep.call.effect": call.effect}
        with (
            meters.timed(meter.call_time, attributes) if meter else _UNTRACED,
            _call_span(call, attributes) if tracer else _UNTRACED as traced,
        ):
            yield traced
    finally:
        _place.reset(token)


@contextmanager
def _run_span(run: Any) -> Iterator[Ended]:
    attributes = {"gen_ai.operation.name": "invoke_agent", meters.GRAPH: run.graph}
    with _span(f"invoke_agent {run.graph}", attributes, context=_parent(run.options)) as span:

        def ended(now: Any, cause: BaseException | None) -> None:
            span.set_attributes(
                {
                    "threadkeep.run.status": now.status.value,
                    "threadkeep.run.steps": now.steps,
                    "gen_ai.usage.input_tokens": now.usage.input_tokens - run.usage.input_tokens,
                    "gen_ai.usage.output_tokens": now.usage.output_tokens - run.usage.output_tokens,
                }
            )
            if cause:
                _failed(span, cause)

        yield ended


@contextmanager
def _call_span(call: Any, shared: Mapping[str, Any]) -> Iterator[Ended]:
    attributes = {
        **shared,
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.id,
        "threadkeep.call.attempt": call.attempts,
    }
    with _span(f"execute_tool {call.tool}", attributes) as span:
        _content(span, "gen_ai.tool.call.arguments", lambda: call.args)
        yield lambda done: _content(span, "gen_ai.tool.call.result", lambda: done.output)


@contextmanager
def _reply(name: str, prompt: Any, place: _Place) -> Iterator[Ended]:
    provider, _, requested = name.partition(":")
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider.removesuffix("-chat"),
        "gen_ai.request.model": requested or name,
    }
    with (
        meters.timed(place.meter.reply_time, attributes) if place.meter else _UNTRACED,
        _model_span(attributes, prompt) if place.tracer else _UNTRACED as traced,
    ):

        def ended(reply: Any) -> None:
            traced(reply)
            if place.meter:
                place.meter.replied(attributes, reply.usage_metadata or {})

        yield ended


@contextmanager
def _model_span(attributes: Mapping[str, str], prompt: Any) -> Iterator[Ended]:
    from opentelemetry.trace import SpanKind

    with _span(f"chat {attributes['gen_ai.request.model']}", attributes, kind=SpanKind.CLIENT) as span:
        _content(span, "gen_ai.system_instructions", lambda: [_text(text) for text in prompt.system])
        _content(span, "gen_ai.input.messages", lambda: [_message(m) for m in prompt.messages])

        def ended(reply: Any) -> None:
            metadata, usage = reply.response_metadata, reply.usage_metadata or {}
            cache, stop = usage.get("input_token_details", {}), metadata.get("stop_reason", "end")
            found = {
                "gen_ai.response.model": metadata.get("model_name"),
                "gen_ai.response.finish_reasons": [finish := _FINISH.get(stop, stop)],
                "gen_ai.usage.input_tokens": usage.get("input_tokens"),
                "gen_ai.usage.output_tokens": usage.get("output_tokens"),
                "gen_ai.usage.cache_read.input_tokens": cache.get("cache_read"),
                "gen_ai.usage.cache_creation.input_tokens": cache.get("cache_creation"),
            }
            span.set_attributes({key: value for key, value in found.items() if value is not None})
            _content(span, "gen_ai.output.messages", lambda: [_message(reply) | {"finish_reason": finish}])

        yield ended


@contextmanager
def _span(name: str, attributes: Mapping[str, Any], **options: Any) -> Iterator[Any]:
    place = _place.get()
    ids = {"gen_ai.conversation.id": place.thread_id, "threadkeep.run.id": place.run_id}
    with place.tracer.start_as_current_span(
        name,
        attributes={**attributes, **ids},
        record_exception=False,
        set_status_on_exception=False,
        **options,
    ) as span:
        try:
            yield span
        except Exception as error:
            if meters.is_failure(error):
                _failed(span, error)
            raise


def _failed(span: Any, error: BaseException) -> None:
    """An error's message can quote a user, so it counts as content."""
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", type(error).__qualname__)
    span.set_status(StatusCode.ERROR, str(error) if _captures() else None)


def _tracer() -> Any:
    # Imported on use, so that the command line starts quickly.
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if unset else provider.get_tracer("threadkeep")


def _parent(options: Mapping[str, Any]) -> Any:
    from opentelemetry.trace import get_current_span
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    if PARENT not in options or get_current_span().get_span_context().is_valid:
        return None
    return TraceContextTextMapPropagator().extract({PARENT: options[PARENT]})


def _captures() -> bool:
    return os.environ.get(CAPTURE_CONTENT, "").strip().lower() in ("true", "span_only", "span_and_event")


def _content(span: Any, key: str, value: Callable[[], Any]) -> None:
    if span.is_recording() and _captures():
        span.set_attribute(key, to_json(value(), fallback=repr).decode())


def _message(message: Any) -> dict[str, Any]:
    parts = [_text(str(message.text))] if message.text else []
    if message.type == "tool":
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": str(message.text)}]
    for asked in getattr(message, "tool_calls", ()):
        parts.append(
            {"type": "tool_call", "id": asked["id"], "name": asked["name"], "arguments": asked["args"]}
        )
    return {"role": _ROLES.get(message.type, message.type), "parts": parts}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "content": text}


def _ignore(*_: object) -> None:
    return None


_UNTRACED = nullcontext(_ignore)
