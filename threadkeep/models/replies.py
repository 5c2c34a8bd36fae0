"""Builds the message for a finished reply, in the same shape for every model."""

import secrets
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall, UsageMetadata

StopReason: TypeAlias = Literal["end", "tool_calls", "length", "refusal"]
AnyCall: TypeAlias = ToolCall | InvalidToolCall


def calls_of(message: AIMessage) -> list[AnyCall]:
    """Every call that needs a result, whether or not its arguments could be read."""
    return [*message.tool_calls, *message.invalid_tool_calls]


def distinct_ids(given: Iterable[str | None]) -> list[str]:
    """One reply's call ids, with a new one for each that is missing or repeated."""
    ids: dict[str, None] = {}
    for call_id in given:
        ids[call_id if call_id and call_id not in ids else f"call_{secrets.token_hex(8)}"] = None
    return list(ids)


def token_usage(
    input_tokens: int, output_tokens: int, *, cache_read: int = 0, cache_write: int = 0, reasoning: int = 0
) -> UsageMetadata:
    """Usage in LangChain's shape. `input_tokens` includes the cached ones, `output_tokens` the reasoning."""
    usage = UsageMetadata(
        input_tokens=input_tokens, output_tokens=output_tokens, total_tokens=input_tokens + output_tokens
    )
    if cache_read or cache_write:
        usage["input_token_details"] = {"cache_read": cache_read, "cache_creation": cache_write}
    if reasoning:
        usage["output_token_details"] = {"reasoning": reasoning}
    return usage


def finished(message: AIMessage, provider: str, model: str, stop: StopReason = "end") -> AIMessage:
    """A copy of someone else's message, with the guarantees and the metadata of every reply."""
    calls: list[Any] = calls_of(message) if stop in ("end", "tool_calls") else []
    ids = distinct_ids(call["id"] for call in calls)
    calls = [call | {"id": call_id} for call, call_id in zip(calls, ids, strict=True)]
    valid = len(message.tool_calls)
    metadata = {"model_provider": provider, "model_name": model} | message.response_metadata
    metadata["stop_reason"] = "tool_calls" if calls else "end" if stop == "tool_calls" else stop
    return message.model_copy(
        update={
            "tool_calls": calls[:valid],
            "invalid_tool_calls": calls[valid:],
            "additional_kwargs": dict(message.additional_kwargs),
            "response_metadata": metadata,
            "usage_metadata": message.usage_metadata or token_usage(0, 0),
        }
    )
