"""A node's writers and routers, with every write checked and every read copied."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.types import Command, Overwrite, Send
from pydantic import BaseModel

from threadkeep._compat.langgraph import (
    CONF,
    CONFIG_KEY_READ,
    CONFIG_KEY_SEND,
    TASKS,
    TRIGGER,
    updates_of,
)
from threadkeep._compat.nodes import ChannelWrite, CustomWrite, Router
from threadkeep.state.errors import Violation
from threadkeep.state.messages import Transcript
from threadkeep.state.nesting import WRITE_LOG, Jump, unseen
from threadkeep.state.node import threaded
from threadkeep.state.schema import Schema
from threadkeep.state.serde import Accepted
from threadkeep.state.signals import SIGNALS
from threadkeep.state.values import normalize, same

Writes = list[tuple[str, Any]]


class Writer(CustomWrite):
    """Stands in for one of a node's `ChannelWrite`s.

    `recorded` names the fields whose writes a subgraph also lists in its write log.
    """

    def __init__(
        self,
        stock: ChannelWrite,
        node: str,
        schema: Schema,
        nodes: Collection[str],
        recorded: Collection[str],
    ) -> None:
        super().__init__(stock.writes)
        self.node = node
        self.schema = schema
        self.nodes = nodes
        self.recorded = recorded
        self.takes_update = schema.keyed and any(not hasattr(w, "channel") for w in stock.writes)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self.write(input, config or {})

    def write(self, input: Any, config: RunnableConfig) -> Any:
        conf = config[CONF]
        if (signals := conf.get(SIGNALS)) and signals.pause:
            raise signals.pause
        accepted = type(input) is Accepted and input.schema is self.schema
        try:
            if self.takes_update:
                self.schema.check_keys(_keys(input), self.schema.fields)
            writes = self.checked(self.stock_writes(input), conf[CONFIG_KEY_READ], accepted=accepted)
        except Violation as violation:
            raise violation.by(self.node) from violation.__cause__
        conf[CONFIG_KEY_SEND](writes)
        return input

    def checked(self, writes: Writes, read: Callable[..., Any], *, accepted: bool = False) -> Writes:
        """The writes as they will be stored. With `accepted`, their values are so already."""
        checked: Writes = []
        for channel, value in writes:
            if (field := self.schema.fields.get(channel)) is None:
                if channel == TASKS:
                    value = self.send(value)
                elif channel in self.schema.managed:
                    continue
                else:
                    self.target(channel)
            elif type(value) is Jump:
                value = field.jump(read([channel]).get(channel), value.phase)
            else:
                value = value if accepted else field.check(value)
                if field.by_id and field.delta and type(value) is list and len(value) > 1:
                    value = unseen(read([channel]).get(channel, Transcript()), value)
                if field.lifecycle and field.last_value and self.node != START:
                    # The channel checks this too, but then cannot spare the writes of parallel nodes.
                    try:
                        field.check_move(read([channel]).get(channel), value)
                    except Violation as violation:
                        raise violation.under(channel) from None
                if channel in self.recorded:
                    checked.append((WRITE_LOG, [channel, value]))
            checked.append((channel, value))
        return checked

    def target(self, channel: str) -> None:
        """Refuse a route to a node that does not exist, which LangGraph would take for the end."""
        if channel.startswith(TRIGGER) and (node := channel.removeprefix(TRIGGER)) not in self.nodes:
            raise Violation("goto", f"the graph has no node {node!r}")

    def send(self, send: Send) -> Send:
        """The `Send` as it will be stored."""
        self.target(TRIGGER + send.node)
        fields, arg, untracked = self.schema.fields, send.arg, {}
        if isinstance(arg, dict):
            untracked = {k: v for k, v in arg.items() if k in fields and fields[k].untracked}
            arg = {k: v for k, v in arg.items() if k not in untracked}
        try:
            arg = normalize(arg, self.schema.serde)
        except Violation as violation:
            raise violation.under(f"Send({send.node})") from None
        return Send(send.node, arg | untracked if untracked else arg, timeout=send.timeout)

    def router(self, stock: Router) -> Any:
        """A copy of a conditional edge that follows this writer."""

        def view(config: RunnableConfig) -> Any:
            try:
                return self.schema.view(stock.read(config), stock.state_class)
            except Violation as violation:
                raise violation.by(self.node) from violation.__cause__

        def route(destinations: Sequence[Any], static: bool = False) -> list[Any]:
            try:
                entries = stock.write(destinations, static)
                for entry in entries:
                    self.target(getattr(entry, "channel", ""))
                return [self.send(entry) if isinstance(entry, Send) else entry for entry in entries]
            except Violation as violation:
                raise violation.by(self.node) from None

        return stock.rebuilt(view, threaded(stock.path) or stock.path, route)


class InputWriter(Writer):
    """Writes a run's input, after the defaults that are still missing and the reset of the run's fields."""

    def write(self, input: Any, config: RunnableConfig) -> Any:
        self.takes_update = False  # `Gate.accept` checks an App's input, and a subgraph picks its keys.
        return super().write(input, config)

    def checked(self, writes: Writes, read: Callable[..., Any], *, accepted: bool = False) -> Writes:
        current = read(list(self.schema.fields))
        given = {name: value for name, value in writes if name in self.schema.fields}
        clear: Writes = [(WRITE_LOG, None)] if self.recorded and read([WRITE_LOG]).get(WRITE_LOG) else []
        inputs = self._inputs(super().checked(writes, read, accepted=accepted), current)
        defaults = self._defaults(current, given)
        return clear + defaults + self._resets(current, given | dict(defaults)) + inputs

    def _inputs(self, writes: Writes, current: dict[str, Any]) -> Writes:
        """An input replaces a run's field, and one that a subgraph shares, rather than being merged into it."""
        schema = self.schema
        inputs: Writes = []
        for name, value in writes:
            field = schema.fields.get(name)
            if name == WRITE_LOG:
                continue
            if field and field.last_value and (schema.nested or name in schema.run_fields):
                value = field.jump(current.get(name), value)
            elif field and (name in self.recorded or name in schema.run_fields):
                if same(value, current.get(name)):
                    continue
                if type(value) is not Overwrite:
                    value = Overwrite(value)
            inputs.append((name, value))
        return inputs

    def _defaults(self, current: dict[str, Any], given: dict[str, Any]) -> Writes:
        """The defaults that the thread still lacks. They are also put in `current`, for the next factory."""
        schema, writes = self.schema, []
        for name in schema.starting:
            field = schema.fields[name]
            unset = not current.get(name) if field.delta else name not in current
            replaced = name in given and (field.last_value or schema.nested or name in schema.run_fields)
            if unset and not replaced:
                current[name] = schema.default(name, current | given)
                writes.append((name, field.jump(None, current[name]) if field.last_value else current[name]))
        return writes

    def _resets(self, current: dict[str, Any], written: Collection[str]) -> Writes:
        """Takes the run's fields back to their defaults, other than those that are `written` anyway."""
        writes = []
        for name in self.schema.run_fields:
            if name in current and name not in written:
                field, old, new = self.schema.fields[name], current[name], self.schema.default(name, current)
                if not same(new, old):
                    writes.append((name, field.jump(old, new) if field.last_value else Overwrite(new)))
        return writes


def _keys(update: Any) -> Iterator[Any]:
    """The fields that a node's result names. LangGraph drops the unknown ones without a word."""
    if isinstance(update, dict):
        yield from update
    elif isinstance(update, Command):
        if update.graph != Command.PARENT:
            yield from (name for name, _ in updates_of(update))
    elif isinstance(update, list | tuple) and any(isinstance(item, Command) for item in update):
        for item in update:
            yield from _keys(item)
    elif isinstance(update, BaseModel):
        yield from update.model_fields_set
    elif hasattr(update, "__dataclass_fields__"):
        yield from update.__dataclass_fields__
    elif update is not None and not hasattr(type(update), "__annotations__"):
        raise Violation("", f"a node returns a dict or a Command, not a {type(update).__name__}")
