"""A run's events as the protocol's server-sent events, which a client can rejoin at any of them."""

import asyncio
import re
from collections.abc import AsyncGenerator, Collection, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

from langchain_core.messages import BaseMessage, BaseMessageChunk, message_chunk_to_message
from langgraph.constants import START

from threadkeep._compat.langgraph import ERROR, INTERRUPT, ROOT
from threadkeep.access.views import StaffView
from threadkeep.app.app import AsyncApp
from threadkeep.errors import ThreadkeepError, UsageError
from threadkeep.events.durable import Cursor
from threadkeep.events.event import Event, PartEvent, StatusEvent, StepEvent
from threadkeep.runs.errors import RunFailed
from threadkeep.runs.streams import StreamMode, Wanted
from threadkeep.server import errors
from threadkeep.server.protocol import interrupts, states
from threadkeep.server.protocol.wire import dumps
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import RunRecord, Status

Mode = Literal[StreamMode, "messages-tuple"]
Part = tuple[str, Any]

_AGAIN = 0.05
_EVENT_ID = re.compile(r"([^~]*)~(\d{1,9})~(\d{1,9})", re.ASCII)


def graph_modes(modes: Collection[str]) -> list[StreamMode]:
    """The modes that a run must be submitted with, for a client to get these."""
    return cast(list[StreamMode], sorted({mode.removesuffix("-tuple") for mode in modes}))


@dataclass
class EventId:
    """An event's id: the last whole step, and how many events were sent of the next, `during` it and at its `end`."""

    cursor: str = ""
    during: int = 0
    end: int = 0

    def __str__(self) -> str:
        return f"{self.cursor}~{self.during}~{self.end}"

    @classmethod
    def parse(cls, run_id: str, text: str | None) -> Self:
        if text in (None, "", "-1", "0", "0-0"):
            return cls()
        if not (found := _EVENT_ID.fullmatch(text)):
            raise UsageError("Last-Event-ID must be the id of one of this run's events.")
        Cursor.parse(run_id, found[1])
        return cls(found[1], int(found[2]), int(found[3]))


async def result(app: AsyncApp, view: StaffView, run_id: str) -> Any:
    """The run's output once it has succeeded or has an interrupt to show, or else its error."""
    try:
        while (run := await app.wait(run_id)).status != Status.CANCELLED:
            values, waiting = await _outcome(app, view, run)
            if waiting or run.status.ended:
                return _output(app, run.graph, values)
            await asyncio.sleep(_AGAIN)  # someone has just decided
        return {ERROR: await failure(app, view, run)}
    except ThreadkeepError as error:
        return {ERROR: await failure(app, view, error.run if isinstance(error, RunFailed) else error)}


def _output(app: AsyncApp, graph: str, values: Any) -> Any:
    """What `invoke` would return of these values. A process without the graph's code cannot tell."""
    if graph not in app.engine.programs.graphs or not isinstance(values, dict):
        return values
    compiled = app.engine.programs.get(graph).graph
    builder = getattr(compiled, "builder", None)
    if not builder or builder.output_schema is builder.state_schema or compiled.output_channels == ROOT:
        return values
    return {name: value for name, value in values.items() if name in (*compiled.output_channels, INTERRUPT)}


async def _outcome(app: AsyncApp, view: StaffView, run: RunRecord) -> tuple[Any, list[dict[str, Any]]]:
    """The values that a run at rest has left, with its interrupts in them, and those interrupts."""
    values = await states.values(
        app, view, run.thread_id, run.graph, run.checkpoint_id if run.status.ended else None
    )
    pending = await app.approvals.pending(run.thread_id) if run.status.waiting else []
    if waiting := interrupts.shown(view, pending):
        values = {**(values if isinstance(values, dict) else {}), INTERRUPT: waiting}
    return values, waiting


async def failure(app: AsyncApp, view: StaffView, cause: RunRecord | ThreadkeepError) -> dict[str, Any]:
    if isinstance(cause, RunRecord):
        if cause.status == Status.CANCELLED:
            return {"error": "RunCancelled", "message": f"The run was {cause.stop_reason}."}
        return {"error": "RunFailed", "message": await error_of(app, view, cause)}
    _, body = errors.described(cause, view.caller)
    return {"error": body["error"], "message": body["detail"]}


async def error_of(app: AsyncApp, view: StaffView, run: RunRecord) -> str | None:
    stored = await run_rows.find(app.engine.db, run.id) if view.caller.is_customer else None
    return view.error(stored if stored and stored.error == run.error else run)


class Stream:
    """One client's stream of a run, from the event that it last saw."""

    def __init__(
        self,
        app: AsyncApp,
        view: StaffView,
        run: RunRecord,
        modes: Collection[str],
        place: EventId,
        subgraphs: bool = False,
    ) -> None:
        self._app, self._view, self._run, self._place = app, view, run, place
        self._modes = view.modes(modes)
        self._wanted = Wanted(frozenset(graph_modes(self._modes)), subgraphs)
        self._thread_id = view.caller.name_of(run.thread_id)
        self._begun: set[str | None] = set()
        self._replies: dict[str | None, BaseMessage] = {}
        self._during = 0
        self._has_values = False

    async def chunks(self, *, first: bool) -> AsyncGenerator[bytes]:
        """`first` is false for a client that has had some of the stream already."""
        app, run = self._app, self._run
        self._has_values = not first
        if first:
            yield self._sse("metadata", {"run_id": run.id, "thread_id": self._thread_id, "attempt": 1})
        try:
            while True:
                events = cast(
                    AsyncGenerator[Event], app.follower.events(run.id, self._place.cursor, self._wanted)
                )
                rested, self._during, self._replies = None, 0, {}
                async with aclosing(events):
                    async for event in events:
                        if isinstance(event, PartEvent):
                            if shown := self._view.part(run.graph, event, self._begun):
                                yield b"".join(self._live(shown))
                        elif isinstance(event, StepEvent):
                            yield b"".join(self._step(event, await self._parts(event)))
                        elif isinstance(event, StatusEvent):
                            rested = event.run
                if ending := await self._ending(rested or await run_rows.get(app.engine.db, run.id)):
                    break
                await asyncio.sleep(_AGAIN)
            yield b"".join(self._sse(*part) for part in ending)
        except ThreadkeepError as error:
            if errors.described(error)[0] == 503:
                return  # with no end, so the client comes back
            yield self._sse("error", await failure(app, self._view, error))

    def _live(self, event: PartEvent) -> Iterator[bytes]:
        if event.mode == "updates" and INTERRUPT in event.data:
            return  # the stream's ending shows it, as the inbox has it
        parts = self._message(event) if event.mode == "messages" else [(event.mode, event.data)]
        # Clients expect a subgraph's start and end under its own name.
        namespace = event.data["namespace"] if event.mode == "lifecycle" else event.namespace
        for name, data in parts:
            self._during += 1
            if self._during > self._place.during:
                self._place.during = self._during
                yield self._sse("|".join([name, *namespace]), data)

    def _message(self, event: PartEvent) -> Iterator[Part]:
        message, about = event.data[0], event.data[1] | self._about()
        self._begun.add(message.id)
        if "messages-tuple" in self._modes:
            yield "messages", [message, about]
        if "messages" in self._modes:
            if (before := self._replies.get(message.id)) is None:
                yield "messages/metadata", {message.id: {"metadata": about}}
            if isinstance(message, BaseMessageChunk):
                whole = self._replies[message.id] = cast(Any, before) + message if before else message
                yield "messages/partial", [message_chunk_to_message(whole)]
            elif event.namespace:  # the root's come with their step
                yield "messages/complete", [message]

    def _step(self, step: StepEvent, parts: list[Part]) -> Iterator[bytes]:
        # The input can be committed after the first step has begun to stream. That step's count goes on.
        had, following = self._place.end, EventId(step.cursor or "", 0 if step.step else self._place.during)
        for number, part in enumerate(parts, 1):
            if number > had:
                self._place.end = number
                self._place = following if number == len(parts) else self._place
                yield self._sse(*part)
        self._place = following
        if step.step:
            self._during, self._replies = 0, {}

    async def _parts(self, step: StepEvent) -> list[Part]:
        run, view, parts = self._run, self._view, list[Part]()
        if set(step.nodes) - {START}:
            messages = view.messages(run.graph, step.messages)
            if view.caller.is_customer:
                parts += self._held_back(step, messages)
            if "messages" in self._modes:
                parts += [("messages/complete", [message]) for message in messages]
        if "values" in self._modes:
            parts.append(
                ("values", await states.values(self._app, view, run.thread_id, run.graph, step.checkpoint_id))
            )
            self._has_values = True
        return parts

    def _held_back(self, step: StepEvent, messages: list[BaseMessage]) -> Iterator[Part]:
        """What a customer was not shown during the step, when it was not known to be for them."""
        graph = self._run.graph
        for message in messages if "messages-tuple" in self._modes else ():
            if message.id not in self._begun:
                yield "messages", [message, {"langgraph_node": graph} | self._about()]
        if "updates" in self._modes and (update := self._view.update(graph, step.update)):
            yield "updates", {graph: update}

    async def _ending(self, run: RunRecord) -> list[Part]:
        """Nothing if the run goes on after all, because someone has just decided."""
        parts = list[Part]()
        if run.status in (Status.FAILED, Status.CANCELLED):
            return [("error", await failure(self._app, self._view, run))]
        if not run.status.ended or not self._has_values:
            values, waiting = await _outcome(self._app, self._view, run)
            if not (waiting or run.status.ended):
                return []
            if waiting and "updates" in self._modes:
                parts.append(("updates", {INTERRUPT: waiting}))
            if "values" in self._modes:
                parts.append(("values", values))
        return [*parts, ("end", None)]

    def _about(self) -> dict[str, Any]:
        run = self._run
        return {
            "run_id": run.id,
            "thread_id": self._thread_id,
            "graph_id": run.graph,
            "assistant_id": run.graph,
        }

    def _sse(self, event: str, data: Any) -> bytes:
        return b"event: %b\ndata: %b\nid: %b\n\n" % (event.encode(), dumps(data), str(self._place).encode())
