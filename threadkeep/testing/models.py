"""Models whose replies a test writes."""

import inspect
import re
import threading
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Self, get_args

from langchain_core.messages import AIMessage, BaseMessage

from threadkeep.errors import UsageError
from threadkeep.models.base import Model, Prompt
from threadkeep.models.replies import StopReason, distinct_ids, finished

Reply = AIMessage | str


class ScriptError(UsageError, AssertionError):
    """A script ran out of replies, or has some left over."""


def calls(tool: str, /, **args: Any) -> AIMessage:
    """A reply that calls one tool: `calls("refund", order_id="42")`."""
    if not isinstance(tool, str):
        raise UsageError('calls takes the name of a tool, in quotes: calls("refund", order_id="42").')
    [call_id] = distinct_ids([None])
    return AIMessage("", tool_calls=[{"name": tool, "args": args, "id": call_id}], id=None)


def together(*parts: Reply) -> AIMessage:
    """One reply made of text and parallel calls: `together("Checking.", calls("a"), calls("b"))`."""
    messages = [_as_message(part) for part in parts]
    return AIMessage(
        "".join(message.text for message in messages),
        tool_calls=[call for message in messages for call in message.tool_calls],
        invalid_tool_calls=[call for message in messages for call in message.invalid_tool_calls],
        id=None,
    )


class FunctionModel(Model):
    """Replies with what `fn(messages)` returns. A system prompt comes first, as a `SystemMessage`.

    `fn` may be async. A plain function is called on the event loop, so it should not block.
    """

    name = "test:function"

    def __init__(self, fn: Callable[[list[BaseMessage]], Reply | Awaitable[Reply]]) -> None:
        self._fn = fn

    async def reply(self, prompt: Prompt) -> AIMessage:
        reply = self._fn(prompt.with_system())
        if inspect.isawaitable(reply):
            reply = await reply
        return _deliver(_as_message(reply), self, prompt)


class ScriptedModel(Model):
    """Gives the replies in order, and fails when asked for one more.

    `check()`, or the end of a `with` block, fails if any is left. `prompts` holds what it was shown.
    """

    name = "test:scripted"

    def __init__(self, replies: Iterable[Reply]) -> None:
        if isinstance(replies, str | AIMessage):
            raise UsageError("ScriptedModel takes a list of replies. Put this one in a list.")
        self._replies = [_as_message(reply) for reply in replies]
        self._lock = threading.Lock()
        self.prompts: list[Prompt] = []

    async def reply(self, prompt: Prompt) -> AIMessage:
        with self._lock:
            step = len(self.prompts)
            self.prompts.append(prompt)
        if step >= len(self._replies):
            last = _describe(prompt.messages[-1]) if prompt.messages else "nothing"
            raise ScriptError(f"The script has no reply {step + 1}, to answer {last}. Add one to it.")
        return _deliver(self._replies[step].model_copy(deep=True), self, prompt)

    def check(self) -> None:
        """Fail unless the model was asked for exactly the replies in its script."""
        asked, written = len(self.prompts), len(self._replies)
        if asked != written:
            unused = f" The first unused one is {_describe(self._replies[asked])}." if asked < written else ""
            raise ScriptError(f"The model was asked for {asked} of the script's {written} replies.{unused}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.check()


def _as_message(reply: object) -> AIMessage:
    if isinstance(reply, str):
        return AIMessage(reply, id=None)
    if isinstance(reply, AIMessage):
        return reply
    raise UsageError(f"A test model's reply must be an AIMessage or a str, not {type(reply).__name__}.")


def _deliver(message: AIMessage, model: Model, prompt: Prompt) -> AIMessage:
    if prompt.on_text:
        for word in re.findall(r"\S+\s*|\s+", message.text):
            prompt.on_text(word)
    provider, _, name = model.name.partition(":")
    stop = message.response_metadata.get("stop_reason", "end")
    return finished(message, provider, name, stop if stop in get_args(StopReason) else "end")


def _describe(message: BaseMessage) -> str:
    if isinstance(message, AIMessage) and message.tool_calls:
        return "a call of " + ", ".join(call["name"] for call in message.tool_calls)
    return f"the {message.type} message {message.text[:200]!r}"
