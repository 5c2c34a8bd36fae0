"""Turns a thread's messages into a request's, pairing each call with a result and converting each once."""

import json
import re
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from threadkeep.models.replies import AnyCall, calls_of
from threadkeep.models.wire import Json, compact

T = TypeVar("T")

NO_RESULT = "No result was recorded for this call. It may or may not have run."


@dataclass(frozen=True)
class Pair:
    """A call and its result, under an id and a name that the provider accepts."""

    id: str
    name: str
    args: Json
    result: ToolMessage


@dataclass(frozen=True)
class IdRule:
    """The call ids that a provider accepts, and whether a later turn may use one again."""

    pattern: str
    reusable: bool = False


class _Entry:
    """What is known of one message for as long as it lives. It must not keep the message alive."""

    __slots__ = ("answers", "ids", "last", "plain_ids", "ref")

    def __init__(self, ref: weakref.ref[BaseMessage], message: BaseMessage, rule: IdRule) -> None:
        self.ref = ref
        self.answers = message.tool_call_id if isinstance(message, ToolMessage) else None
        self.ids = [call["id"] or "" for call in calls_of(message)] if isinstance(message, AIMessage) else []
        self.plain_ids = len(set(self.ids)) == len(self.ids) and all(
            re.fullmatch(rule.pattern, call_id) for call_id in self.ids
        )
        self.last: tuple[list[str], list[Any], Any] | None = None


class History(Generic[T]):
    """Converts messages turn by turn. A turn is one message, with the results of any calls in it.

    A result joins the latest call with its id. A call with none gets an error as its result, and a result
    with no call is left out. Conversions are remembered by the identity of the messages.
    """

    def __init__(self, rule: IdRule) -> None:
        self._rule = rule
        self._entries: dict[int, _Entry] = {}

    def convert(
        self, messages: Sequence[BaseMessage], turn: Callable[[BaseMessage, list[Pair]], T]
    ) -> list[T]:
        """What `turn` makes of each turn. That must not refer to the message it was made from."""
        converted: list[T] = []
        used: set[str] = set()
        for message, entry, results in self._turns(messages):
            ids = entry.ids
            if ids:
                if not (entry.plain_ids and (self._rule.reusable or used.isdisjoint(ids))):
                    ids = self._replace_ids(ids, used)
                used.update(ids)
            last = entry.last
            if last is None or last[0] != ids or last[1] != results:
                calls = calls_of(message) if isinstance(message, AIMessage) else []
                last = entry.last = (ids, results, turn(message, list(map(_pair, ids, calls, results))))
            converted.append(last[2])
        return converted

    def _turns(self, messages: Sequence[BaseMessage]) -> list[tuple[BaseMessage, _Entry, list[Any]]]:
        turns = []
        callers: dict[str, tuple[BaseMessage, _Entry, list[Any]]] = {}
        known = self._entries.get
        for message in messages:
            entry = known(id(message)) or self._remember(message)
            if entry.answers is None:
                turn = (message, entry, [None] * len(entry.ids))
                turns.append(turn)
                for call_id in entry.ids:
                    callers[call_id] = turn
            elif entry.answers in callers:
                _, caller, results = callers[entry.answers]
                for index, call_id in enumerate(caller.ids):
                    if call_id == entry.answers and results[index] is None:
                        results[index] = message
                        break
        return turns

    def _remember(self, message: BaseMessage) -> _Entry:
        key, entries = id(message), self._entries
        ref = weakref.ref(message, lambda _: entries.pop(key, None))
        entry = entries[key] = _Entry(ref, message, self._rule)
        return entry

    def _replace_ids(self, ids: list[str], used: set[str]) -> list[str]:
        # A new id depends only on earlier turns, so the provider's cache of them stays valid.
        accepted = []
        for call_id in ids:
            number = len(used)
            while call_id in used or not re.fullmatch(self._rule.pattern, call_id):
                call_id = f"call_{number}_"
                number += 1
            used.add(call_id)
            accepted.append(call_id)
        return accepted


def _pair(call_id: str, call: AnyCall, result: ToolMessage | None) -> Pair:
    # A made-up name, broken arguments or a NaN, sent back as it came, would get every later request refused.
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call["name"] or "unnamed")[:128]
    args = call["args"] if isinstance(call["args"], dict) else {"invalid_json": call["args"]}
    result = result or ToolMessage(NO_RESULT, tool_call_id=call_id, status="error")
    return Pair(call_id, name, json.loads(compact(args), parse_constant=str), result)
