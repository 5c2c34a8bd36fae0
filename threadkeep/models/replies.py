"""Builds the message for a finished reply, in the same shape for every model."""

import math
import re
import secrets
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall, UsageMetadata
from pydantic_core import from_json

from threadkeep.models.errors import CallRefused, ReplyCutOff

StopReason: TypeAlias = Literal["end", "tool_calls", "length", "refusal"]
"""Why a reply ended, in its `response_metadata["stop_reason"]`."""
AnyCall: TypeAlias = ToolCall | InvalidToolCall

INVALID = "invalid"
"""In a result's metadata, says that its call was refused as it was written, before anyone or anything saw it."""
PROMPT_TOKENS = "prompt_tokens"
"""In a reply's metadata, the size of its prompt, where its usage adds up several passes over that."""
OTHER_MODELS = "other_models"
"""In a reply's metadata, the name and usage of each other model that the provider ran for it."""

WHOLE: tuple[StopReason, ...] = ("end", "tool_calls")


def calls_of(message: AIMessage) -> list[AnyCall]:
    """Every call that needs a result, whether or not its arguments could be read."""
    return [*message.tool_calls, *message.invalid_tool_calls]


def read_call(call_id: str | None, name: str, arguments: str) -> AnyCall:
    """A call from its arguments' text. It is invalid unless that is a JSON object that can be stored."""
    try:
        args = from_json(arguments.strip() or "{}", allow_inf_nan=False)
        if not isinstance(args, dict):
            raise ValueError("expected an object")
        _check_numbers(args)
    except ValueError as error:
        problem = f"The arguments are not a valid JSON object: {error}"
        return InvalidToolCall(type="invalid_tool_call", id=call_id, name=name, args=arguments, error=problem)
    return ToolCall(type="tool_call", id=call_id, name=name, args=args)


def refused_call(error: CallRefused) -> AIMessage:
    """A reply with the call that the server refused, which the model is then told about as any invalid call."""
    named = re.search(r'(?:"name"\s*:\s*"|<function=)([\w.-]+)', error.written)
    name = named[1] if named else "unknown"
    call = InvalidToolCall(type="invalid_tool_call", id=None, name=name, args=error.written, error=str(error))
    return AIMessage("", id=None, invalid_tool_calls=[call])


def _check_numbers(value: object) -> None:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_numbers(item)
    elif value in (math.inf, -math.inf) or (isinstance(value, int) and not -(2**63) <= value < 2**64):
        raise ValueError("a number is too large")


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
    """A copy of the message with the guarantees and the metadata of every reply."""
    asked = calls_of(message)
    calls: list[Any] = asked if stop in WHOLE else []
    ids = distinct_ids(call["id"] for call in calls)
    calls = [call | {"id": call_id} for call, call_id in zip(calls, ids, strict=True)]
    valid = len(message.tool_calls)
    metadata = {"model_provider": provider, "model_name": model} | message.response_metadata
    metadata["stop_reason"] = "tool_calls" if calls else "end" if stop in WHOLE else stop
    reply = message.model_copy(
        update={
            # Calls can also hide in the content and the extras, and LangChain revives them from there.
            "content": message.content if stop in WHOLE else str(message.text),
            "additional_kwargs": dict(message.additional_kwargs) if stop in WHOLE else {},
            "tool_calls": calls[:valid],
            "invalid_tool_calls": calls[valid:],
            "response_metadata": metadata,
            "usage_metadata": message.usage_metadata or token_usage(0, 0),
        }
    )
    if stop == "length" and (asked or not reply.content):
        where = "in the middle of a tool call" if asked else "before it wrote anything"
        raise ReplyCutOff(
            f"{provider}:{model} reached its limit of output tokens {where}. No tool was run. "
            "Raise the limit in the model's settings.",
            reply,
        )
    return reply
