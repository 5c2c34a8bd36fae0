"""The conversations that every contestant plays, and the checks that it really played them."""

import json
import random
import uuid
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pydoc_data.topics import topics
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from benchmarks.measure import require

# Python's language reference: real prose and code, which compresses as such, and is on every machine.
_PROSE = " ".join(" ".join(dict.fromkeys(topics.values())).split())


@dataclass(frozen=True)
class Reply:
    """What the model says. With a `tool` it is a round, and `result` is what that tool returns."""

    text: str
    tool: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    result: str = ""
    call_id: str = ""
    others: Sequence["Reply"] = ()
    """More calls in the same message."""

    @property
    def called(self) -> list["Reply"]:
        return [self, *self.others] if self.tool else []

    def message(self) -> AIMessage:
        calls = [{"name": one.tool, "args": dict(one.args), "id": one.call_id} for one in self.called]
        return AIMessage(self.text, tool_calls=calls)

    def calls(self) -> list[tuple[str, str | None, str]]:
        return [(one.call_id, one.tool, json.dumps(one.args)) for one in self.called]


@dataclass(frozen=True)
class Turn:
    user: str
    replies: Sequence[Reply]

    def messages(self) -> list[BaseMessage]:
        messages: list[BaseMessage] = [HumanMessage(self.user)]
        for reply in self.replies:
            messages.append(reply.message())
            messages += [
                ToolMessage(one.result, tool_call_id=one.call_id, name=one.tool) for one in reply.called
            ]
        return messages


def turn_of(rounds: int, size: int = 1000, seed: int = 0) -> Turn:
    """A question, `rounds` calls of the tool `lookup` with results of `size` characters, and an answer."""
    chance = random.Random(f"{rounds} {size} {seed}")

    def text(length: int) -> str:
        start = chance.randrange(len(_PROSE) - length)
        return _PROSE[start : start + length - 13] + f" {chance.getrandbits(48):012x}"

    calls = [
        Reply("", "lookup", {"page": page}, text(size), f"call_{chance.getrandbits(96):024x}")
        for page in range(rounds)
    ]
    return Turn(text(100), [*calls, Reply(text(200))])


def in_one_reply(turn: Turn) -> Turn:
    """The turn with all of its calls made at once."""
    first, *others, answer = turn.replies
    return Turn(turn.user, [replace(first, others=others), answer])


class Thread:
    """One contestant's place in one conversation. Its model and tools answer from here, in constant time."""

    def __init__(self) -> None:
        self.id = str(uuid.uuid4())
        self.texts: list[str] = []
        """Of each message that the thread should hold by now."""
        self.calls = 0
        self._length = 0
        self._replies: list[Reply] = []
        self._called: list[Reply] = []

    def begin(self, turn: Turn, past: Sequence[BaseMessage] = ()) -> None:
        self._add([*(message.text for message in past), turn.user])
        self._replies = list(reversed(turn.replies))
        playing.set(self)

    def reply_to(self, count: int, last: object) -> Reply:
        """The next reply, for a model that was given `count` messages."""
        require(
            count == len(self.texts) and last == self.texts[-1], "The model was not given the whole thread."
        )
        return self._next()

    def reply_to_request(self, body: bytes) -> Reply:
        """The same for an HTTP request, which is not parsed: a real server would do that in its own time."""
        first, last = (text[-12:].encode() for text in (self.texts[0], self.texts[-1]))
        whole = len(body) > self._length and first in body and body.rfind(last) >= 0
        require(whole, "The request did not hold the whole thread.")
        return self._next()

    def result_of(self, tool: str, args: dict[str, Any]) -> str:
        given = {name: value for name, value in args.items() if value is not None}
        reply = next((one for one in self._called if (one.tool, one.args) == (tool, given)), None)
        assert reply, "The model did not make this call."
        self._called.remove(reply)
        self.calls += 1
        return reply.result

    def end(self, answer: object) -> None:
        require(not self._replies and answer == self.texts[-1], "The turn did not reach its answer.")

    def _next(self) -> Reply:
        require(not self._called, "A tool did not run.")
        reply = self._replies.pop()
        self._called = reply.called
        self._add([reply.text, *(one.result for one in self._called)])
        return reply

    def _add(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.texts.append(text)
            self._length += len(text)


playing: ContextVar[Thread] = ContextVar("playing")
