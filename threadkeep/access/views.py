"""What a caller is shown of the threads that they reach. This is the one list of what a customer may see.

Each method of `CustomerView` builds its answer from what is allowed, so a new field is hidden until it is added here.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    convert_to_messages,
)

from threadkeep._compat.langgraph import NS_SEP
from threadkeep.access import surface
from threadkeep.access.principal import Principal
from threadkeep.engine.programs import Programs
from threadkeep.events.event import PartEvent
from threadkeep.memory.item import Memory
from threadkeep.models.window import AUTHOR
from threadkeep.nodes.model import INTO
from threadkeep.runs.options import FOR_USER, SENT_BY
from threadkeep.tables.request_rows import Request
from threadkeep.tables.run_record import Run, RunRecord

# In a thread's metadata: a copy of what its customer has written there.
OWN_METADATA = "user_metadata"

_MODES = ("values", "updates", "messages", "messages-tuple", "custom")
_OF_ANY_REQUEST = ("id", "seq", "thread_id", "run_id", "status", "created_at", "decided_at")
_OF_THEIR_REQUEST = ("kind", "tool", "args", "description", "question", "schema", "expires_at")
_OF_A_MEMORY = ("id", "seq", "kind", "user", "text", "data", "created_at", "forgotten_at")
_OF_A_STEP = ("source", "step", "run_id")


class StaffView:
    """Everything."""

    def __init__(self, programs: Programs, caller: Principal) -> None:
        self.programs, self.caller = programs, caller

    def graphs(self) -> list[str]:
        """Those that the caller may know of, and run."""
        return list(self.programs.graphs)

    def schemas(self, graph: str, schemas: dict[str, Any]) -> dict[str, Any]:
        return schemas

    def values(self, graph: str | None, values: Any) -> Any:
        return values

    def update(self, graph: str, update: dict[str, Any]) -> Any:
        return update

    def messages(self, graph: str, messages: list[BaseMessage]) -> list[BaseMessage]:
        return messages

    def output(self, run: Run) -> Any:
        return run.output

    def node(self, graph: str, name: str) -> str:
        return name

    def step(self, metadata: dict[str, Any]) -> dict[str, Any]:
        return metadata

    def metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        return metadata

    def error(self, run: RunRecord) -> str | None:
        return run.error

    def modes(self, modes: Collection[str]) -> list[str]:
        return list(modes)

    def part(self, graph: str, event: PartEvent, begun: Collection[str | None]) -> PartEvent | None:
        """What a run streams during a step. `begun` has the replies of which a piece has been shown."""
        return event

    def reads(self, request: Request) -> bool:
        """Whether the caller sees what it asks, and not only that it waits."""
        return True

    def request(self, request: Request) -> Any:
        return request

    def memory(self, memory: Memory) -> Any:
        """None if it is hidden."""
        return memory


class CustomerView(StaffView):
    """The conversation, the graph's output schema, what is addressed to them, and that something waits."""

    def graphs(self) -> list[str]:
        if (named := self.caller.graphs) is None:
            return surface.front_graphs(self.programs)
        return [name for name in self.programs.graphs if name in named]

    def schemas(self, graph: str, schemas: dict[str, Any]) -> dict[str, Any]:
        """Only those that the author has declared. Any other describes the whole state."""
        shown = ("graph_id", *surface.declared(self.programs.get(graph)))
        return {name: schema if name in shown else None for name, schema in schemas.items()}

    def values(self, graph: str | None, values: Any) -> Any:
        program = self.programs.find(graph)
        if program and surface.is_function(program):
            return _without_workings(values)
        if not isinstance(values, dict):
            return {}
        fields = surface.outputs(program)
        return {
            name: _conversation(values[name], fields)
            if name == "messages"
            else _without_workings(values[name])
            for name in fields
            if name in values
        }

    def update(self, graph: str, update: dict[str, Any]) -> Any:
        """An `@entrypoint`'s updates are its tasks' results."""
        shown = self.values(graph, update) if surface.outputs(self.programs.find(graph)) else {}
        return {name: value for name, value in shown.items() if name != "messages" or value}

    def messages(self, graph: str, messages: list[BaseMessage]) -> list[BaseMessage]:
        fields = surface.outputs(self.programs.find(graph))
        return _conversation(messages, fields) if "messages" in fields else []

    def output(self, run: Run) -> Any:
        """The last reply or the answer in it, if that is the output. Any other is made of the state."""
        is_state = isinstance(run.output, dict) and run.output.keys() <= run.state.keys()
        if not is_state and self.messages(run.graph, run.state.get("messages", [])[-1:]):
            return run.output
        return self.values(run.graph, run.output)

    def node(self, graph: str, name: str) -> str:
        return graph

    def step(self, metadata: dict[str, Any]) -> dict[str, Any]:
        return {key: metadata[key] for key in _OF_A_STEP if key in metadata}

    def metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        return own_metadata(metadata) | {k: metadata[k] for k in ("graph_id", "user_id") if k in metadata}

    def error(self, run: RunRecord) -> str | None:
        if run.error is None or run.options.get(FOR_USER):
            return run.error
        return f"Something went wrong. The id of this run is {run.id}."

    def modes(self, modes: Collection[str]) -> list[str]:
        return [mode for mode in modes if mode in _MODES]

    def part(self, graph: str, event: PartEvent, begun: Collection[str | None]) -> PartEvent | None:
        if event.mode == "custom":
            is_public = isinstance(event.data, dict) and event.data.get(surface.PUBLIC) is True
            return PartEvent("custom", event.data) if is_public else None
        if event.mode != "messages" or event.namespace or not isinstance(event.data[0], AIMessageChunk):
            return None  # whole messages and updates are shown once their step has stored them
        piece, about = event.data
        if (piece.id is None or piece.id not in begun) and not self._is_reply(graph, about):
            return None
        text = AIMessageChunk(content=str(piece.text), id=piece.id, chunk_position=piece.chunk_position)
        return PartEvent("messages", (text, {"langgraph_node": graph}))

    def _is_reply(self, graph: str, about: Mapping[str, Any]) -> bool:
        program = self.programs.find(graph)
        if not program or "messages" not in surface.outputs(program):
            return False
        return NS_SEP not in about.get("langgraph_checkpoint_ns", "") and surface.speaks(program, about)

    def reads(self, request: Request) -> bool:
        return self.caller.decides(request)

    def request(self, request: Request) -> Any:
        names = (*_OF_ANY_REQUEST, *(_OF_THEIR_REQUEST if self.reads(request) else ()))
        shown = {name: getattr(request, name) for name in names}
        return shown | {"thread_id": self.caller.name_of(request.thread_id)}

    def memory(self, memory: Memory) -> Any:
        if memory.source != "user" or memory.thread_id is None:
            return None  # from a tool, a model or staff
        return {name: getattr(memory, name) for name in _OF_A_MEMORY}


def view_for(programs: Programs, caller: Principal) -> StaffView:
    return (CustomerView if caller.is_customer else StaffView)(programs, caller)


def own_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return own if isinstance(own := metadata.get(OWN_METADATA), dict) else {}


def _conversation(stored: Any, fields: Collection[str] = ()) -> list[BaseMessage]:
    """What the customer sent, and the text of the replies, but for those that fill a field outside `fields`.

    A reply that only calls tools stays, empty, since front ends show what waits under the last reply.
    """
    said: list[BaseMessage] = []
    for message in _as_messages(stored):
        by_others = message.response_metadata.get(SENT_BY) or "lc_source" in message.additional_kwargs
        if by_others or message.name == AUTHOR or message.response_metadata.get(INTO) not in (None, *fields):
            continue
        if isinstance(message, HumanMessage):
            said.append(HumanMessage(message.content, id=message.id))
        elif isinstance(message, AIMessage):
            said.append(AIMessage(str(message.text), id=message.id))
    return said


def _as_messages(stored: Any) -> Iterator[BaseMessage]:
    """A field without a reducer of messages holds them as they were written."""
    for item in stored if isinstance(stored, list) else ():
        with suppress(ValueError, TypeError, KeyError, NotImplementedError):
            yield from convert_to_messages([item])


def _without_workings(value: Any) -> Any:
    """An output, with any messages in it shown as a conversation is."""
    if isinstance(value, BaseMessage):
        return next(iter(_conversation([value])), None)
    if isinstance(value, dict):
        return {key: _without_workings(item) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value
    if any(isinstance(item, BaseMessage) for item in value):
        return _conversation(list(value))
    return [_without_workings(item) for item in value]
