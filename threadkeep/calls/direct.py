"""The calls that code makes itself: in a node, a `@task` or another tool.

That code starts again after a pause or a crash. A call is known by its place, its tool and its arguments, so the
code then gets the same outcomes, in whatever order it asks.
"""

import asyncio
import inspect
import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, NoReturn

from langgraph.errors import GraphInterrupt

from threadkeep._compat.langgraph import CONF, CONFIG_KEY_RUNTIME, CONFIG_KEY_SCRATCHPAD, NS_SEP
from threadkeep._compat.nodes import var_child_runnable_config
from threadkeep.approvals.questions import WAITING
from threadkeep.calls import detached, keys
from threadkeep.calls.admission import Asked
from threadkeep.calls.attempt import namespace
from threadkeep.calls.context import NodeTask, RunContext
from threadkeep.calls.executor import AnyTool, Executor
from threadkeep.calls.unrecorded import Unrecorded
from threadkeep.database.ids import derived_id
from threadkeep.errors import UsageError
from threadkeep.invoke import in_hook, invoke
from threadkeep.runs.options import FAILED_CALLS
from threadkeep.state.node import as_mapping
from threadkeep.state.signals import insist
from threadkeep.state.visit import VISIT, Visit
from threadkeep.tables.call_rows import WAIT, CallRecord
from threadkeep.tools import values
from threadkeep.tools.errors import CallFailed, NoSignal, Stopped
from threadkeep.tools.failures import chain

# How long a new call waits, with nothing happening, for earlier ones that its code may be about to ask for.
PATIENCE = 2.0
_HAD_NO_EFFECT = ("failed", "timeout", "withdrawn")

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass
class Pass:
    """What one visit has asked for in one place."""

    site: NodeTask
    visit: Visit
    place: str
    unclaimed: dict[str, dict[str, CallRecord]]
    """By tool: the calls of earlier visits that this one has yet to ask for."""
    last_failures: tuple[list[CallRecord], ...]
    """The calls that have failed since any was made, so that no effect rests on them: here, and in its root task."""
    last_reads: list[str]
    """Those that it has made since its last effect. They are made again after an error, which they may have caused."""
    made: Counter[str] = field(default_factory=Counter)
    pause: GraphInterrupt | None = None
    progress: asyncio.Event = field(default_factory=asyncio.Event)

    def id_for(self, run_id: str, tool: str, args: dict[str, Any]) -> str:
        """Code that has caught a pause gets no further with its calls."""
        if self.pause:
            raise self.pause
        what = json.dumps([tool, args], sort_keys=True)
        self.made[what] += 1
        return derived_id(run_id, self.place, what, self.made[what])

    def go_on(self, *, reads: bool) -> None:
        """What the code does from here may rest on its earlier outcomes, which must therefore stay as they are."""
        for failures in self.last_failures:
            failures.clear()
        if not reads:
            self.last_reads.clear()

    def wait(self, pause: GraphInterrupt | None = None) -> NoReturn:
        self.pause = pause or GraphInterrupt((WAITING,))
        raise insist(self.pause, self.site.config)


class DirectCalls:
    """One owner's."""

    def __init__(self, scope: RunContext, executor: Executor) -> None:
        self.scope, self.ledger, self._executor = scope, executor.ledger, executor
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self.lock = threading.Lock()
        self._unrecorded = Unrecorded(effects=True)
        ended_it = scope.options.get(FAILED_CALLS) or {}
        self._to_retry = {id for id, c in self.ledger.placed.items() if ended_it.get(id) == c.version}
        self._inherited = frozenset(self._to_retry)
        self._last_failures: dict[str, list[CallRecord]] = {}
        self._last_reads: dict[str, list[str]] = {}
        self._in_tasks = Visit(None)
        self.waits: dict[str, tuple[CallRecord, timedelta | None, bool]] = {}
        """The waits for signals that have paused their code, each with its timeout and whether it is new."""
        self.is_open = True
        """Whether the graph is running. Code that outlives its node must start no call."""

    def call(self, tool: AnyTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if inspect.iscoroutinefunction(tool.fn):
            return self.acall(tool, args, kwargs)
        on_loop = threading.get_ident() == self._thread
        if joined := _joined(here := self.here(), tool, args, kwargs):
            return joined()
        if here is None or (on_loop and tool.is_harmless and not tool.rate):
            return self._unrecorded.call(tool, args, kwargs)
        if on_loop:
            raise UsageError(
                f"{tool.name} was not run: it has to wait for the database, which async code must not. Write "
                f"`await {tool.name}.acall(...)`."
            )
        return asyncio.run_coroutine_threadsafe(self._make(here, tool, (args, kwargs)), self._loop).result()

    async def acall(self, tool: AnyTool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if joined := _joined(here := self.here(), tool, args, kwargs):
            return await invoke(joined)
        if here is None:
            return await self._unrecorded.acall(tool, args, kwargs)
        work = self._make(here, tool, (args, kwargs))
        if threading.get_ident() == self._thread:
            return await work
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def withdraw(self, id: str) -> str:
        return await detached.withdraw(self.scope, self.ledger, id)

    def here(self) -> Pass | None:
        """The present code's pass, if it is in a task."""
        config: Any = var_child_runnable_config.get()
        if in_hook.get() or not config or CONFIG_KEY_SCRATCHPAD not in (conf := config[CONF]):
            return None
        # A `@task` does not get its caller's config. LangGraph makes a new scratchpad each time that it starts one.
        visit, attempt = conf.get(VISIT, self._in_tasks), conf[CONFIG_KEY_RUNTIME].execution_info.node_attempt
        with self.lock:
            if (key := (id(conf[CONFIG_KEY_SCRATCHPAD]), attempt)) not in visit.notes:
                visit.notes[key] = self._begin(config, visit, is_retry=attempt > 1)
        found: Pass = visit.notes[key]
        return found

    def failures(self, error: BaseException | None) -> dict[str, int]:
        """The calls that the run's next owner is to try again, with their versions. `error` has ended the run."""
        ids = self._to_retry if error and self._ended_in(error) else self._to_retry & self._inherited
        ids = ids.union(*self._last_reads.values()) if error else ids
        return {id: call.version for id in ids if (call := self.ledger.placed.get(id))}

    def _ended_in(self, error: BaseException) -> bool:
        """Note the failures that ended some code. One that it had handled by another call must stay as it is."""
        failed = [cause.call for cause in chain(error) if isinstance(cause, CallFailed | NoSignal)]
        for failures in self._last_failures.values() if failed else ():
            if any(call in failures for call in failed):
                self._to_retry.update(call.id for call in failures)
        self._to_retry.update(_causes(error))
        return bool(failed)

    def _begin(self, config: Any, visit: Visit, *, is_retry: bool) -> Pass:
        state = as_mapping(visit.input)
        site = NodeTask(config, state if isinstance(state, Mapping) else {}, visit.can_pause)
        unclaimed: dict[str, dict[str, CallRecord]] = {}
        for call in self.ledger.made_in(site.place):
            if self._counts(call) and call.tool != WAIT:
                unclaimed.setdefault(call.tool, {})[call.id] = call
        own, root = (
            self._last_failures.setdefault(ns, []) for ns in (site.place, site.task.partition(NS_SEP)[0])
        )
        self._to_retry.update(call.id for call in own if is_retry and visit is self._in_tasks)
        self._to_retry.update(self._last_reads.get(site.place, ()) if is_retry else ())
        visit.on_error = self._ended_in
        self._last_reads[site.place] = reads = list[str]()
        return Pass(site, visit, site.place, unclaimed, (own,) if own is root else (own, root), reads)

    def _counts(self, call: CallRecord) -> bool:
        """Whether making it anew could repeat an effect or a request, its own or that of a call that it made."""
        own = call.status not in _HAD_NO_EFFECT and (call.effect != "read" or call.status == "pending")
        return own or call.tool == WAIT or any(map(self._counts, self.ledger.made_in(namespace(call))))

    def takes_up(self, id: str) -> bool:
        """Whether the call's failure has ended its code, so that it is now to be tried again."""
        is_due = id in self._to_retry
        self._to_retry.discard(id)
        return is_due

    def on_loop(self, work: Callable[..., object], *args: object) -> None:
        if threading.get_ident() == self._thread:
            work(*args)
        else:
            self._loop.call_soon_threadsafe(work, *args)

    def put_on_record(self, here: Pass) -> None:
        if here.visit.attempt:
            here.visit.attempt.put_on_record(self.ledger.hold)

    async def _make(self, here: Pass, tool: AnyTool, given: Arguments) -> Any:
        asked = self._asked(here, tool, given)
        if asked.stored is None and here.unclaimed.get(tool.name):
            await self._let_earlier_calls_be_claimed(here, asked, await self._key(tool, asked))
        if here.visit.is_over or not self.is_open:
            raise Stopped(f"{tool.name} was not run: the code that called it is over.")
        if not tool.is_harmless:
            self.put_on_record(here)
        try:
            [call] = await self._executor.perform([asked], {tool.name: tool}, here.site, new=True)
        except GraphInterrupt as pause:
            here.wait(pause)
        except asyncio.CancelledError:
            self._to_retry.add(asked.id)  # it goes on, but its code will never hear if it fails
            raise
        if call.awaited:
            here.wait()
        self.ledger.told(call)
        if call.status != "succeeded":
            for failures in here.last_failures:
                failures.append(call)
            raise CallFailed(call)
        if tool.is_harmless and (asked.again or asked.stored is None):
            here.last_reads.append(call.id)
        return values.result_of(tool, call)

    def _asked(self, here: Pass, tool: AnyTool, given: Arguments) -> Asked:
        if tool.requires or tool.moves_to:
            raise UsageError(f"The tool {tool.name!r} names a Lifecycle's phases. Run it in a ToolsNode.")
        args = values.as_json(tool, tool.named(*given))
        values.result_type(tool)
        with self.lock:
            id = here.id_for(self.scope.run_id, tool.name, args)
        self.scope.tools.add_called(here.site.node, tool)
        here.go_on(reads=tool.is_harmless)
        if here.unclaimed.get(tool.name, {}).pop(id, None):
            here.progress.set()
        asked = Asked(id, id, tool.name, args, None, place=here.place, stored=self.ledger.placed.get(id))
        asked.again = self.takes_up(id)
        if not self.scope.allows(tool.name):
            asked.refusal = f"The tool {tool.name!r} is not among those that this run may use."
        return asked

    async def _key(self, tool: AnyTool, asked: Asked) -> str | None:
        try:
            return tool.key and await keys.key_for(
                tool, tool.signature.parse(asked.args).values, self.scope.tenant
            )
        except Exception:  # a user's validator can raise anything. The call will be refused for that.
            return ""

    async def _let_earlier_calls_be_claimed(self, here: Pass, asked: Asked, key: str | None) -> None:
        """A new call could be an earlier one under other arguments, until that one has been asked for too.

        Where the tool has a key, only one with the same `key` could.
        """
        while earlier := [
            call for call in here.unclaimed[asked.tool].values() if key in (None, call.business_key)
        ]:
            count = len(here.unclaimed[asked.tool])
            here.progress.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(here.progress.wait(), PATIENCE)
            if len(here.unclaimed[asked.tool]) == count and not here.progress.is_set():
                raise _changed(asked, earlier)


def _joined(
    here: Pass | None, tool: AnyTool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[], Any] | None:
    """A "transaction" tool that another calls is a part of that one's transaction, and so of its call."""
    outer = here and here.visit.attempt and here.visit.attempt.in_transaction
    if not outer or tool.effect != "transaction" or tool.approval or tool.key:
        return None
    return partial(
        tool.fn, **tool.named(args, kwargs), **dict.fromkeys(getattr(tool.signature, "hidden", ()), outer)
    )


def _causes(error: BaseException | None) -> list[str]:
    """The calls whose failure the error is, or says that it is from."""
    if isinstance(error, CallFailed | NoSignal):
        return [error.call.id]
    if isinstance(error, BaseExceptionGroup):
        return [id for part in error.exceptions for id in _causes(part)]
    return _causes(error.__cause__) if error and error.__cause__ is not error else []


def _changed(asked: Asked, earlier: list[CallRecord]) -> UsageError:
    def differences(call: CallRecord) -> list[str]:
        return [name for name, value in asked.args.items() if call.args.get(name) != value]

    nearest = min(earlier, key=lambda call: len(differences(call)))
    names = ", ".join(differences(nearest)) or "the arguments that are left out"
    return UsageError(
        f"{asked.tool} was not run. Before this code started again it made call {nearest.id[:8]} ({nearest.status}), "
        f"which it has not asked for now, and this one could repeat it. They differ in {names}. Give a call the same "
        "arguments each time, with no timestamp or random value, then resume."
    )
