"""Answers a replayed run's models and tools from the record, in place of the real ones.

Threadkeep's own ways to the world are marked in `threadkeep.seams`. LangChain has no such seam, so its models and tools
are intercepted while a replay lasts. Either acts only in the replay's context: other runs go on as before.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from langchain_core.messages import AIMessage, ToolMessage

from threadkeep._compat.interception import REPLY_ID_PREFIXES, intercepted
from threadkeep.calls.admission import request_for
from threadkeep.calls.context import IN_CALL, NodeTask, RunContext
from threadkeep.calls.runner import Runner
from threadkeep.engine.children import Children
from threadkeep.errors import ThreadkeepError
from threadkeep.models import notes
from threadkeep.nodes.common import update
from threadkeep.nodes.context import Context
from threadkeep.seams import Seam, stand_ins
from threadkeep.tables import call_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.testing.record import Json, Recorded

T = TypeVar("T")


class OffTape(ThreadkeepError):
    """Today's code asked for something that the record does not hold."""


@dataclass(frozen=True)
class Miss:
    """A difference from the record. With `at_end`, that holds no more of the kind, as when its run was cut short."""

    what: str
    recorded: Any
    replayed: Any
    at_end: bool = False


class Tape:
    """What is left of one recorded run. `miss` is the first thing that it could not answer."""

    def __init__(self, recorded: Recorded) -> None:
        self.miss: Miss | None = None
        self.changed_prompts = 0
        self.calls = [call for call in recorded.calls if _had_an_outcome(call)]
        self._unstarted = [call for call in recorded.calls if call not in self.calls]
        self._replies = [_message(AIMessage, message) for _, message in recorded.said if _is_reply(message)]
        for aside in recorded.asides:
            later = (at for at, reply in enumerate(self._replies) if _step(reply) > _step(aside))
            self._replies.insert(next(later, len(self._replies)), aside.model_copy(deep=True))
        self._results = [message for _, message in recorded.said if message["type"] == "tool"]

    @contextmanager
    def playing(self) -> Iterator[None]:
        token = stand_ins.set(self._stand_ins())
        try:
            with intercepted(self.reply, self.result):
                yield
        finally:
            stand_ins.reset(token)

    def _stand_ins(self) -> dict[Seam, Callable[..., Any]]:
        return {
            "attempt": self._attempt,
            "retry": lambda db, call, *_: call,
            "look_up": lambda call, *_: call.but(status="in_doubt"),
            "child": self._child,
            "signal": self._signal,
            "model": lambda *_, **__: self.reply(),
            "model_node": lambda context, _: self.reply(context),
            "summary": lambda *_: "A replay writes no summary.",
            # No time passes in a replay, and the user's memories are not in its database.
            "skipped_node": _pass,
            "uncitable": lambda *_: [],
        }

    async def _attempt(self, runner: Runner, call: CallRecord, tool: Any, *_: Any) -> CallRecord:
        call = self.outcome(call)
        doubt = request_for(call, "doubt", tool, call.error, {}) if call.status == "in_doubt" else None
        return await runner.ledger.save(call, doubt)

    async def _child(self, children: Children, call: CallRecord, *_: Any) -> CallRecord:
        return await children.ledger.save(self.outcome(call)) if call.status == "ready" else call

    async def _signal(self, scope: RunContext, waits: list[CallRecord], _: object) -> bool:
        """A wait that had not ended in the record stays as it is."""
        ended = [call for call in map(self.outcome, waits) if call.status in ("succeeded", "timeout")]
        for call in ended:
            await call_rows.amend(scope.batch.db, call)
        return bool(ended)

    def refuse(self, miss: Miss) -> NoReturn:
        self.miss = self.miss or miss
        raise OffTape(f"The replay stops here: {self.miss.what}")

    def reply(self, context: Context | None = None) -> AIMessage:
        """The next reply. Parallel `ModelNode`s are told apart by their setup, and the length of their transcript."""
        if self.miss or not self._replies:
            self.refuse(Miss("A model is asked for a reply that is not in the record.", None, None, True))
        place = 0
        if context and (first := notes.Note.of(self._replies[0])):
            asking = context.setup.part.digest, len(context.messages)
            for at, note in enumerate(map(notes.Note.of, self._replies)):
                if note is None or note.step != first.step:
                    break
                if (note.digests[0], note.size) == asking:
                    place, first = at, note
                    break
            self.changed_prompts += first.digests[0] != asking[0]
        return self._replies.pop(place)

    def outcome(self, call: CallRecord) -> CallRecord:
        made = call.tool, call.args
        found = next((earlier for earlier in self.calls if (earlier.tool, earlier.args) == made), None)
        if self.miss or found is None:
            shown = {"tool": call.tool, "args": call.args}
            for earlier in self._unstarted:
                if (earlier.tool, earlier.args) == made:
                    self.refuse(
                        Miss("A call runs that was not run.", shown | {"status": earlier.status}, shown)
                    )
            others = [{"tool": earlier.tool, "args": earlier.args} for earlier in self.calls]
            nearest = next((other for other in others if other["tool"] == call.tool), None)
            self.refuse(Miss("A call runs that is not in the record.", nearest, shown, nearest is None))
        self.calls.remove(found)
        if found.status in ("started", "ready"):
            self.refuse(Miss("A call runs whose outcome is not in the record.", None, call.tool, True))
        kept = {name: getattr(found, name) for name in ("output", "error", "note", "unknown", "reported")}
        return call.but(
            status="succeeded" if found.status == "compensated" else found.status, attempts=1, **kept
        )

    def result(self, tool: str, call_id: str | None) -> ToolMessage:
        """For a LangChain tool outside the registry, whose only record is its message."""
        for found in self._results:
            if not self.miss and found["tool_call_id"] == call_id:
                self._results.remove(found)
                return _message(ToolMessage, found)
        self.refuse(Miss("A LangChain tool runs whose result is not in the record.", None, tool, True))


def is_inner(call: CallRecord) -> bool:
    """Whether another tool made the call. That tool's code is not run again, and so nor is this."""
    return (call.place or "").startswith(IN_CALL)


def _had_an_outcome(call: CallRecord) -> bool:
    ran = call.attempts or call.status == "succeeded" or (call.follows and call.ended_at)
    return bool(ran) and not is_inner(call)


def _is_reply(message: Json) -> bool:
    """Whether a model wrote the message, rather than a node's own code."""
    marked = any(message.get(name) for name in ("response_metadata", "usage_metadata", "tool_calls"))
    return message["type"] == "ai" and (marked or str(message["id"]).startswith(REPLY_ID_PREFIXES))


def _step(reply: AIMessage) -> int:
    return note.step if (note := notes.Note.of(reply)) else -1


def _message(kind: Callable[..., T], data: Json) -> T:
    return kind(**copy.deepcopy(data))


def _pass(node: Any, state: Any, config: Any) -> Any:
    return update(RunContext.of(config, node.name), NodeTask(config, state), [], getattr(node, "then", None))
