"""Closes the step that a stopped run left open, and tells the model what it has missed."""

import logging
from contextlib import suppress
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.graph import END
from langgraph.pregel import NodeBuilder

from threadkeep._compat.langgraph import CONFIG_KEY_SEND
from threadkeep.calls.admission import unanswered
from threadkeep.calls.attempt import Overtaken
from threadkeep.calls.context import NodeTask
from threadkeep.calls.executor import Executor
from threadkeep.calls.results import listed, result_message, state_updates
from threadkeep.database.codec import well_formed
from threadkeep.database.ids import derived_id
from threadkeep.engine import holds
from threadkeep.engine.children import Children
from threadkeep.engine.program import Program
from threadkeep.engine.stepper import Stepper
from threadkeep.models.history import NO_RESULT
from threadkeep.models.window import AUTHOR, notice
from threadkeep.nodes.common import last_stands
from threadkeep.tables import call_rows, request_rows, run_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.delegation import has_child

log = logging.getLogger("threadkeep")


Writes = list[tuple[str, Any]]


class Closer:
    """Each of its methods is safe to repeat."""

    def __init__(self, program: Program, stepper: Stepper, executor: Executor, children: Children) -> None:
        self._program, self._stepper, self._children = program, stepper, children
        self._scope, self._runner, self._ledger = stepper.scope, executor.runner, executor.ledger

    @property
    def has_open_calls(self) -> bool:
        return bool(self._ledger.open)

    async def close(self, stopped_run: str | None) -> None:
        """Make the thread ready for new input, after a run that stopped half-way or left news of its calls."""
        await self.close_calls()
        await self._close_step(stopped_run)
        await self._stepper.load()

    async def ends_on_a_notice(self) -> bool:
        """Whether the model has yet to answer what it was last told of its calls."""
        messages = (await self._program.graph.aget_state(self._stepper.config)).values.get("messages")
        return bool(messages) and messages[-1].name == AUTHOR

    async def close_calls(self) -> None:
        """Give every call that was started, in a run that will not go on, an outcome or a place in the inbox."""
        # A detached call that waits to be tried again is no run's.
        calls = [call for call in await self._open_calls() if not _goes_on_alone(call)]
        if delegated := [call for call in calls if call.status == "started" and has_child(call)]:
            await self._children.give_up(delegated)
        for call in calls:
            if not (call.undoes or has_child(call)) and call.status in ("started", "in_doubt"):
                await self._runner.give_up(call, self._scope.tools.find(call))

    async def leave_in_doubt(self) -> None:
        """As a run ends, put in the inbox each effect that was started and that nothing has gone back to."""
        if self._scope.batch.failure or all(call.status != "started" for call in self._ledger.open.values()):
            return
        for call in await self._open_calls():
            if call.status == "started" and not (has_child(call) or _goes_on_alone(call)):
                with suppress(Overtaken):
                    why = "Its run ended before its outcome was known."
                    await self._runner.leave_in_doubt(call, self._scope.tools.find(call), why)

    async def _open_calls(self) -> list[CallRecord]:
        return await call_rows.open_calls(self._scope.batch, self._scope.thread_id)

    async def _close_step(self, stopped_run: str | None) -> None:
        """Keep what finished tasks wrote, drop the other tasks, and give each call its result from the registry.

        New input would discard the first, and providers refuse a call that has no result.
        """
        graph, config = self._program.graph, self._stepper.config
        snapshot = await graph.aget_state(config)
        if snapshot.tasks:
            await graph.aupdate_state(config, None, as_node=END)
        news = [call for call in await self._open_calls() if call.is_news]
        if self._program.has_transcript:
            results, updates = await self._results(NodeTask(config, snapshot.values), stopped_run)
            cut_short = [
                AIMessage(well_formed("".join(pieces)), id=id, response_metadata={"stop_reason": "cancelled"})
                for id, pieces in self._scope.unfinished_text.items()
            ]
            known = {message.id for message in snapshot.values.get("messages", [])}
            notices = await self._notices([c for c in news if c.id not in updates], known, stopped_run)
            for call in news:
                if call.on_message == "detached" and call.id not in updates:
                    updates[call.id] = await self._updates(call, NodeTask(config, snapshot.values))
            if said := [*results, *cut_short, *notices]:
                await self._write_what_fits(said, updates)
        for call in news:
            self._ledger.told(call)

    async def _results(
        self, site: NodeTask, stopped_run: str | None
    ) -> tuple[list[BaseMessage], dict[str, Writes]]:
        """A result for each call that has none, and the state updates of those that are on record."""
        scope, results, updates = self._scope, list[BaseMessage](), dict[str, Writes]()
        for asked in unanswered(site.state.get("messages", []), scope.thread_id, f"{stopped_run} None")[1]:
            results.append(result_message(asked, call := await self._ledger.find(asked.id)))
            if call:
                updates[call.id] = await self._updates(call, site)
            elif await self._may_have_run(asked.tool, stopped_run):
                results[-1].content = NO_RESULT
        return results, updates

    async def _updates(self, call: CallRecord, site: NodeTask) -> Writes:
        try:
            return await state_updates(call, self._scope.tools.find(call), self._scope, site)
        except Exception as error:
            _left_out(call.id, error)
            return []

    async def _notices(
        self, news: list[CallRecord], known: set[str], stopped_run: str | None
    ) -> list[BaseMessage]:
        """What the model would otherwise never hear of. `known` has the ids of the messages that it has."""
        scope, notices = self._scope, list[BaseMessage]()
        if stopped_run:
            # An unfinished subgraph takes its messages with it, but not its effects.
            calls = await call_rows.search(scope.batch.db, thread_id=scope.thread_id, run_id=stopped_run)
            lost = [
                call
                for call in calls
                if (call.subgraph or call.place) and call.id not in known and _matters(call)
            ]
            if lost and (notice_id := derived_id(stopped_run, "notice")) not in known:
                notices.append(_notice(lost, notice_id))
                news = [call for call in news if call not in lost]
        elif scope.origins:
            # A fork's first turn. Its origin's model may have had news to come, such as an undo.
            theirs = await call_rows.open_calls(scope.batch.db, scope.origins[0])
            news += [call for call in theirs if call.is_news and call.id in known]
        if news:
            notices.append(_notice(news, derived_id(*((call.id, call.version) for call in news))))
        return notices

    async def _may_have_run(self, tool: str, stopped_run: str | None) -> bool:
        """Whether a call with no row could have run: as a plain tool, in the run's original, or before adoption."""
        scope = self._scope
        run = await run_rows.find(scope.batch.db, stopped_run)
        if stopped_run is None or (run and any(run.options.get(kind) for kind in holds.REASONS)):
            return True
        if tool in scope.tools:
            return False
        asked = await request_rows.search(scope.batch.db, thread_id=scope.thread_id, run_id=stopped_run)
        return not (asked and asked[-1].kind == "pause" and asked[-1].status != "approved")

    async def _write_what_fits(self, said: list[BaseMessage], updates: dict[str, Writes]) -> None:
        """Write the messages, with the calls' updates. One that the state refuses must not bar every later turn."""
        try:
            return await self._write([("messages", said), *chain(*updates.values())])
        except Exception:
            if self._scope.batch.failure or not any(updates.values()):
                raise
        # The messages go first. They mark the step as closed, so a crash from here on applies no update twice.
        await self._write([("messages", said)])
        for call_id, writes in updates.items():
            try:
                if writes:
                    await self._write(writes)
            except Exception as error:
                if self._scope.batch.failure:
                    raise
                _left_out(call_id, error)

    async def _write(self, writes: Writes) -> None:
        """Update the state as a node with no edges, so that none of the user's routers runs."""
        graph, gate = self._program.graph, self._program.gate

        async def send(_: Any, config: RunnableConfig) -> None:
            config["configurable"][CONFIG_KEY_SEND](
                gate.checked(AUTHOR, last_stands(writes, graph.channels), config)
            )

        node = NodeBuilder().build()
        node.writers = [RunnableLambda(send)]
        extended = graph.copy({"nodes": {**graph.nodes, AUTHOR: node}, "auto_validate": False})
        await extended.aupdate_state(self._stepper.config, {}, as_node=AUTHOR)


def _left_out(call_id: str, error: Exception) -> None:
    log.error(
        "The thread goes on without the state update of call %s, which ended in %s. The call's result is on record.",
        call_id[:8],
        type(error).__name__,
    )


def _goes_on_alone(call: CallRecord) -> bool:
    return call.on_message == "detached" and call.status == "started" and call.process is None


def _matters(call: CallRecord) -> bool:
    return (
        call.status in ("withdrawn", "rejected")
        or call.on_message == "detached"
        or (call.effect != "read" and call.attempts > 0)
    )


def _notice(calls: list[CallRecord], id: str) -> HumanMessage:
    return notice(f"These earlier calls now stand as follows:\n{listed(calls)}", id)
