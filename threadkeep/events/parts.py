"""Turns what a run streams into one follower's events."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, BaseMessageChunk
from langgraph.constants import START
from pydantic_core import to_json

from threadkeep._compat.langgraph import INTERRUPT, NS_SEP
from threadkeep.events.event import PartEvent, StepEvent, TextEvent
from threadkeep.runs.streams import Part, Text, Wanted

Live = TextEvent | PartEvent


class Translator:
    """It gives each character of a reply once, whether that came in pieces, whole, or only with its step."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._said: dict[str, int] = defaultdict(int)
        self._shown: set[str] = set()
        """The messages that have come in full, as a LangChain model's pieces or in one."""
        self._own: set[str] = set()
        """Our own models' replies, whose text has come in pieces."""
        self._subgraphs: set[tuple[str, ...]] = set()
        self._has_updates = False

    def of(self, item: Text | Part) -> Iterable[Live]:
        if isinstance(item, Text):
            return self._own_text(item)
        if item.mode == "messages":
            return self._message(item.namespace, *item.data)
        self._has_updates |= item[:2] == ("updates", ()) and INTERRUPT not in item.data
        return self._other(item)

    def rest_of(self, step: StepEvent) -> Iterator[Live]:
        """What the step's checkpoint has that was not streamed, as when the run was not on a worker."""
        # What nodes that ran side by side wrote is stored together, and so has all their names.
        if node := "+".join(name for name in step.nodes if name != START):
            for message in step.messages:
                yield from self._message((), message, {"langgraph_node": node})
            if not self._has_updates and "updates" in self._wanted.modes:
                yield PartEvent("updates", {node: step.update or None})
            self._has_updates = False

    def _own_text(self, piece: Text) -> Iterable[Live]:
        text, id, task = piece
        namespace, subgraph, node = _place(task)
        self._said[id] += len(text)
        self._own.add(id)
        event = TextEvent(text, id, subgraph, node)
        if "messages" not in self._wanted.modes:
            return [event]
        # Also from an agent that is a subgraph.
        data = AIMessageChunk(content=text, id=id), {"langgraph_node": node, "langgraph_checkpoint_ns": task}
        return [event, PartEvent("messages", data, namespace if self._wanted.subgraphs else ())]

    def _message(self, namespace: tuple[str, ...], message: BaseMessage, about: Any) -> Iterator[Live]:
        id, is_piece = message.id or "", isinstance(message, BaseMessageChunk)
        had, was_shown = 0 if is_piece else self._said[id], id in self._shown
        if isinstance(message, AIMessage):
            if text := str(message.text)[had:]:
                self._said[id] += len(text)
                yield TextEvent(text, id, NS_SEP.join(namespace) or None, about.get("langgraph_node"))
            if id in self._own and not was_shown:
                message = _last_piece(message, text)
        if (is_piece or not was_shown) and self._wanted.takes("messages", namespace):
            self._shown.add(id)
            yield PartEvent("messages", (message, about), namespace)

    def _other(self, part: Part) -> Iterator[Live]:
        if part.mode == "tasks" and "lifecycle" in self._wanted.modes:
            yield from (PartEvent("lifecycle", change) for change in self._lifecycle(part))
        if self._wanted.takes(part.mode, part.namespace):
            yield PartEvent(part.mode, part.data, part.namespace)

    def _lifecycle(self, task: Part) -> Iterator[dict[str, Any]]:
        """A subgraph starts with its first task, and ends with the task that ran it."""
        if task.namespace and task.namespace not in self._subgraphs:
            self._subgraphs.add(task.namespace)
            name, _, caller = task.namespace[-1].partition(":")
            about = {"namespace": list(task.namespace), "graph_name": name, "trigger_call_id": caller}
            yield {"event": "started", **about}
        if "result" in (data := task.data):
            ended = (*task.namespace, f"{data['name']}:{data['id']}")
            for below in sorted(found for found in self._subgraphs if found[: len(ended)] == ended):
                self._subgraphs.remove(below)
                how = "interrupted" if data["interrupts"] else "failed" if data["error"] else "completed"
                yield {"event": how, "namespace": list(below)}


@lru_cache(maxsize=4096)
def _place(task: str) -> tuple[tuple[str, ...], str | None, str]:
    """A task's namespace, its subgraph and its node."""
    *above, last = task.split(NS_SEP)
    return tuple(above), NS_SEP.join(above) or None, last.partition(":")[0]


def _last_piece(reply: AIMessage, text: str) -> AIMessageChunk:
    """The reply's text has come in pieces. What is left of it is its calls."""
    calls: Any = [
        {"name": call["name"], "args": to_json(call["args"]).decode(), "id": call["id"], "index": index}
        for index, call in enumerate(reply.tool_calls)
    ]
    return AIMessageChunk(
        content=text,
        id=reply.id,
        tool_call_chunks=calls,
        usage_metadata=reply.usage_metadata,
        chunk_position="last",
    )
