"""Checks what a client would write into a thread. Only the graph may write calls, results and its own fields."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from threadkeep._compat.langgraph import MESSAGE_REDUCERS, OVERWRITE, ROOT, reducer_of
from threadkeep.access import surface
from threadkeep.access.errors import Forbidden
from threadkeep.access.principal import Principal
from threadkeep.access.views import StaffView
from threadkeep.engine.program import Program
from threadkeep.errors import UsageError
from threadkeep.history.plain import as_json
from threadkeep.models.window import AUTHOR
from threadkeep.runs.options import SENT_BY
from threadkeep.state.messages import as_messages

_BOOKKEEPING = ("step", "memories", "history_summary")
_MESSAGE_REDUCERS = (*MESSAGE_REDUCERS, "merge_messages")
_CLOSED = "A customer may write {!r:.60} only if it is in the graph's own input_schema."
_BLOCKS = ("text", "text-plain", "image", "image_url", "file", "document", "audio", "input_audio", "video")


async def checked(
    view: StaffView, graph: str, given: Any, state: Callable[[], Awaitable[Any]] | None, *, edit: bool = False
) -> Any:
    """A run's input, or with `edit` a state write, as it may be stored.

    Clients send back what they were given, so whatever the thread holds already is left out, not refused.
    `state` reads all of that, if there is a thread.
    """
    caller, program = view.caller, view.programs.get(graph)
    builder = getattr(program.graph, "builder", None)
    if builder and ROOT in builder.channels:
        _check_bare(caller, builder.channels[ROOT], given)
    if not builder or not isinstance(given, dict):
        return given
    stored: dict[str, Any] | None = None

    async def held(name: str) -> Any:
        nonlocal stored
        if stored is None:
            stored = _as_seen(view, graph, await state()) if state else {}
        return stored.get(name)

    values = {}
    for name, value in given.items():
        if isinstance(value, dict) and OVERWRITE in (*value, value.get("type")):
            raise UsageError(f"{name!r:.60} cannot be overwritten over HTTP. Send an ordinary update.")
        is_closed = caller.is_customer and name not in surface.inputs(program)
        if _holds_messages(name, builder.channels.get(name)) and not is_closed:
            values[name] = await _new_messages(caller, _parsed(name, value), partial(held, name), edit)
        elif (refusal := _CLOSED.format(name) if is_closed else _refusal(caller, program, name)) is None:
            values[name] = value
        elif value and value != await held(name):
            raise Forbidden(refusal)
    return values


def _check_bare(caller: Principal, channel: Any, given: Any) -> None:
    """Of a graph whose state is one value, with no fields."""
    if caller.is_customer:
        raise Forbidden("This graph's input is its whole state, which a customer may not write.")
    if _holds_messages("", channel) and not isinstance(given, dict):
        raise UsageError("This graph's state is a bare list of messages. Put it in a field, `messages`.")


def _as_seen(view: StaffView, graph: str, whole: Any) -> Any:
    """As the caller sees it, or a refusal would tell a right guess at a hidden value from a wrong one."""
    seen = as_json(view.values(graph, whole))
    for name, value in whole.items() if view.caller.is_customer else ():
        # A new message with the id of a hidden one would replace it.
        if (
            ids := [{"id": m.id} for m in value if isinstance(m, BaseMessage)]
            if isinstance(value, list)
            else []
        ):
            seen[name] = [*ids, *seen.get(name, ())]
    return seen


def _refusal(caller: Principal, program: Program, name: str) -> str | None:
    """Why the caller may not change this field, if they may not."""
    builder = program.graph.builder
    if name in _BOOKKEEPING and "history_summary" in builder.channels:
        return f"Only the graph writes {name!r}. Leave it out."
    # A conversation's other fields are for its nodes and tools, unless the graph declares what it takes.
    takes_fields = "messages" not in builder.channels or builder.input_schema is not builder.state_schema
    is_input = takes_fields and name not in program.gate.lifecycles
    if is_input or caller.may("manage") or name not in builder.channels:
        return None
    return f"Only an admin may write {name!r}, unless it is in the graph's own input_schema."


async def _new_messages(
    caller: Principal, messages: list[BaseMessage], held: Callable[[], Awaitable[Any]], edit: bool
) -> list[BaseMessage]:
    known = (await held() or ()) if any(message.id for message in messages) else ()
    by_id = {old.get("id"): old for old in known if isinstance(old, dict)}
    if not edit and messages and messages[-1].type == "human" and messages[-1].id not in by_id:
        # Front ends make up a result for each open call, ahead of what the user has typed.
        messages = [message for message in messages if message.type != "tool"]
    vetted = (_vetted(caller, m, by_id.get(m.id) if m.id else None, edit) for m in messages)
    return [message for message in vetted if message]


def _holds_messages(name: str, channel: Any) -> bool:
    reducer = reducer_of(channel)
    named = getattr(getattr(reducer, "func", reducer), "__name__", "")
    return channel is not None and (name == "messages" or named in _MESSAGE_REDUCERS)


def _parsed(name: str, value: Any) -> list[BaseMessage]:
    try:
        return as_messages(value)
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError):
        raise UsageError(
            f'{name} is a list of messages, such as [{{"role": "user", "content": "Hi"}}].'
        ) from None


def _vetted(caller: Principal, message: BaseMessage, old: Any, edit: bool) -> BaseMessage | None:
    """The message with nothing but its words, its name and its id. None if the thread has it already."""
    same = old and (old.get("type"), old.get("content")) == (message.type, as_json(message.content))
    if same and (not edit or as_json(getattr(message, "tool_calls", [])) == old.get("tool_calls", [])):
        return None
    if edit and message.type == "remove":
        return message
    if old and (not edit or old.get("type") == "tool"):
        raise Forbidden(
            f"The thread has another message with the id {message.id!r:.60}. Give this one a new id."
        )
    if not _is_only_words(message):
        raise Forbidden("A client cannot write tool calls or their results. Send text, images or files.")
    if (message.type != "human" or message.name == AUTHOR) and not caller.may("manage"):
        raise Forbidden("Only an admin may write a message that is not the user's own.")
    stamp = {SENT_BY: caller.name} if edit and message.type == "human" else {}
    return type(message)(content=message.content, id=message.id, name=message.name, response_metadata=stamp)


def _is_only_words(message: BaseMessage) -> bool:
    blocks = [block for block in message.content if isinstance(block, dict)]
    calls = getattr(message, "tool_calls", None) or getattr(message, "invalid_tool_calls", None)
    return (
        not calls
        and message.type in ("human", "ai", "system")
        and all(b.get("type") in _BLOCKS for b in blocks)
    )
