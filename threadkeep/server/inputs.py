"""Checks what a client would write into a thread. Only the graph may write calls, results and its own fields."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage

from threadkeep._compat.langgraph import MESSAGE_REDUCERS, OVERWRITE, ROOT, reducer_of
from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.engine.program import Program
from threadkeep.errors import UsageError
from threadkeep.history.plain import as_json
from threadkeep.models.window import AUTHOR
from threadkeep.server.errors import Forbidden
from threadkeep.server.protocol import states
from threadkeep.state.messages import as_messages
from threadkeep.tables.thread_listing import Thread

_BOOKKEEPING = ("step", "memories", "history_summary")
_MESSAGE_REDUCERS = (*MESSAGE_REDUCERS, "merge_messages")
_BLOCKS = ("text", "text-plain", "image", "image_url", "file", "document", "audio", "input_audio", "video")


async def checked(
    app: AsyncApp,
    caller: Principal,
    graph: str,
    thread: Thread | None,
    given: Any,
    *,
    edit: bool = False,
    at: str | None = None,
) -> Any:
    """A run's input, or with `edit` a state write, as it may be stored.

    Clients send back what they were given, so whatever the thread holds already, now or `at` the checkpoint
    that the run starts from, is left out, not refused.
    """
    program = app.engine.programs.get(graph)
    builder = getattr(program.graph, "builder", None)
    if not builder or not isinstance(given, dict):
        if builder and ROOT in builder.channels and _holds_messages("", builder.channels[ROOT]):
            raise UsageError("This graph's state is a bare list of messages. Put it in a field, `messages`.")
        return given
    stored: dict[str, Any] | None = None

    async def held(name: str) -> Any:
        nonlocal stored
        if stored is None:
            stored = await _stored(app, thread, at) if thread and thread.graph else {}
        return stored.get(name)

    values = {}
    for name, value in given.items():
        if isinstance(value, dict) and OVERWRITE in (*value, value.get("type")):
            raise UsageError(f"{name!r:.60} cannot be overwritten over HTTP. Send an ordinary update.")
        if _holds_messages(name, builder.channels.get(name)):
            values[name] = await _new_messages(caller, _parsed(name, value), partial(held, name), edit)
        elif (refusal := _refusal(caller, program, name)) is None:
            values[name] = value
        elif value and value != await held(name):
            raise Forbidden(refusal)
    return values


async def _stored(app: AsyncApp, thread: Thread, at: str | None) -> Any:
    if at is None:
        return await app.threads.state(thread.id, json=True)
    return as_json(await states.values(app, thread.id, thread.graph, at))  # it may be on another branch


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
    blocks = [block for block in message.content if isinstance(block, dict)]
    calls = getattr(message, "tool_calls", None) or getattr(message, "invalid_tool_calls", None)
    if (
        calls
        or message.type not in ("human", "ai", "system")
        or any(b.get("type") not in _BLOCKS for b in blocks)
    ):
        raise Forbidden("A client cannot write tool calls or their results. Send text, images or files.")
    if (message.type != "human" or message.name == AUTHOR) and not caller.may("manage"):
        raise Forbidden("Only an admin may write a message that is not the user's own.")
    return type(message)(content=message.content, id=message.id, name=message.name)
