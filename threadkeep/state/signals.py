"""Pauses and hand-overs, which LangGraph carries as exceptions, and which must not get lost on the way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Command, Send

from threadkeep._compat.langgraph import CONF, CONFIG_KEY_SEND, commands_beside, managed_along, updates_of
from threadkeep.state.schema import Schema
from threadkeep.state.values import same

Pause = TypeVar("Pause", bound=GraphBubbleUp)

SIGNALS = "__threadkeep_signals"


def insist(pause: Pause, config: RunnableConfig) -> Pause:
    """Return the pause, to be raised. If the task's own code catches it, the task pauses rather than write a result.

    `config` is the task's, as `get_config()` gives it.
    """

    def refuse(writes: object) -> None:
        raise pause

    conf = config[CONF]
    if signals := conf.get(SIGNALS):
        signals.pause = pause
    # A graph that a function calls has no gate, but its writers send through this very dict.
    conf[CONFIG_KEY_SEND] = refuse
    return pause


class Signals(BaseCallbackHandler):
    """What was raised under one task. As a callback, it also hears the graphs that the task's code calls.

    Of a step's `Command.PARENT`s, LangGraph passes on one, and drops the others and any pause beside them.
    """

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_retriever = ignore_agent = ignore_custom_event = True

    def __init__(self) -> None:
        self.pause: GraphBubbleUp | None = None
        self._heard: dict[BaseException, UUID | None] = {}
        """Each signal, with the id of the graph's or node's run that it has last reached."""

    def added_to(self, callbacks: Any) -> AsyncCallbackManager:
        manager = (
            callbacks.copy() if isinstance(callbacks, AsyncCallbackManager) else AsyncCallbackManager([])
        )
        manager.add_handler(self)
        return manager

    def on_chain_error(
        self, error: BaseException, *, run_id: UUID | None = None, parent_run_id: UUID | None = None, **_: Any
    ) -> None:
        if not isinstance(error, ParentCommand | GraphInterrupt):
            return
        is_new = error not in self._heard
        self._heard[error] = parent_run_id
        if not isinstance(error, ParentCommand):
            return
        if is_new and len(commands := commands_beside(error)) > 1:
            error.args = (_together(commands),)
        if run_id:  # The parent may be a graph that a function calls, where no gate would settle it.
            _absorb(error, [one for one, reached in self._heard.items() if one is error or reached == run_id])

    def settled(self, raised: ParentCommand, schema: Schema) -> GraphBubbleUp:
        """What a task of a graph with this schema raises, in place of a hand-over from below."""
        self.on_chain_error(raised)
        _absorb(raised, list(self._heard))
        if not isinstance(command := raised.args[0], Command) or command.graph == Command.PARENT:
            return raised  # It has become a pause, or is for a graph further up.
        # A child may hand over its whole state, with managed values that are no field of its parent's.
        managed = managed_along(raised) - schema.fields.keys()
        update: list[tuple[str, Any]] = []
        for name, value in command.update or ():
            single = name in schema.fields and schema.fields[name].last_value
            if name not in managed and not (single and any(n == name and same(v, value) for n, v in update)):
                update.append((name, value))
        raised.args = (replace(command, update=update or None),)
        return raised


def _absorb(raised: BaseException, signals: Sequence[BaseException]) -> None:
    """Make a hand-over that is leaving its graph stand for all these signals, itself among them.

    It changes in place, because a callback cannot replace the exception that it hears.
    """
    if (target := raised.args[0].graph) == Command.PARENT:
        return
    if pauses := [one for one in signals if isinstance(one, GraphInterrupt)]:
        asked = {interrupt.id: interrupt for pause in pauses for interrupt in pause.args[0]}
        # The hand-over is made again after the pause.
        raised.__class__, raised.args = GraphInterrupt, (tuple(asked.values()),)
        return
    beside = [one for one in signals if one.args[0].graph == target]
    command = _together([one.args[0] for one in beside])
    for one in beside:  # Emptied, the others are not counted again further up.
        one.args = (command if one is raised else Command(graph=target),)


def _together(commands: Sequence[Command[Any]]) -> Command[Any]:
    update = [pair for command in commands for pair in updates_of(command)]
    goto = [to for c in commands for to in ([c.goto] if isinstance(c.goto, str | Send) else c.goto)]
    return Command(graph=commands[0].graph, update=update or None, goto=goto)
