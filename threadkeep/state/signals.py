"""Pauses and hand-overs, which LangGraph carries as exceptions, and which must not get lost on the way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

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
        self._heard: list[BaseException] = []

    def added_to(self, callbacks: Any) -> AsyncCallbackManager:
        manager = (
            callbacks.copy() if isinstance(callbacks, AsyncCallbackManager) else AsyncCallbackManager([])
        )
        manager.add_handler(self)
        return manager

    def on_chain_error(self, error: BaseException, **_: Any) -> None:
        if isinstance(error, ParentCommand | GraphInterrupt) and error not in self._heard:
            self._heard.append(error)
            if isinstance(error, ParentCommand) and len(commands := commands_beside(error)) > 1:
                error.args = (_together(commands),)

    def settled(self, raised: ParentCommand, schema: Schema) -> GraphBubbleUp:
        """What a task of a graph with this schema raises, in place of a hand-over from below."""
        self.on_chain_error(raised)
        if (target := raised.args[0].graph) == Command.PARENT:
            return raised
        if pauses := [error for error in self._heard if isinstance(error, GraphInterrupt)]:
            asked = {interrupt.id: interrupt for pause in pauses for interrupt in pause.args[0]}
            return GraphInterrupt(tuple(asked.values()))  # The hand-over is made again after the pause.
        command = _together([error.args[0] for error in self._heard if error.args[0].graph == target])
        # A child may hand over its whole state, with managed values that are no field of its parent's.
        managed = managed_along(raised) - schema.fields.keys()
        update: list[tuple[str, Any]] = []
        for name, value in command.update or ():
            single = name in schema.fields and schema.fields[name].last_value
            if name not in managed and not (single and any(n == name and same(v, value) for n, v in update)):
                update.append((name, value))
        raised.args = (replace(command, update=update or None),)
        return raised


def _together(commands: Sequence[Command[Any]]) -> Command[Any]:
    update = [pair for command in commands for pair in updates_of(command)]
    goto = [to for c in commands for to in ([c.goto] if isinstance(c.goto, str | Send) else c.goto)]
    return Command(graph=commands[0].graph, update=update or None, goto=goto)
