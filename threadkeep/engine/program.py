"""A user's graph, with what an App needs to know about it."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore

from threadkeep._compat.langgraph import CONFIG_KEY_CHECKPOINTER, NS_SEP, TASKS
from threadkeep._compat.nodes import owner_of, rebuilt, writers_of
from threadkeep.calls.toolbox import Toolbox
from threadkeep.checkpointers.reader import Reader
from threadkeep.database.read_only import View
from threadkeep.errors import UsageError
from threadkeep.models.answers import AnswerType, answer_in
from threadkeep.nodes.memory import RecallNode
from threadkeep.nodes.model import ModelNode
from threadkeep.nodes.summarize import SummarizeNode
from threadkeep.nodes.tools import CallsNode, ToolsNode
from threadkeep.state import AgentState
from threadkeep.state.declared import Declared, reached
from threadkeep.state.gate import Gate
from threadkeep.state.node import Node
from threadkeep.tables.run_record import Run, Status, StoredRun
from threadkeep.tools.delegation import Delegation
from threadkeep.tools.tool import Tool

MAX_STEPS = 10_000
# In a checkpoint's metadata: its run has written no message, so the last one is an earlier run's.
SILENT = "silent"
# In the metadata of a run's last checkpoint, as a rule: how many messages its transcript has.
LENGTH = "transcript"
_CONVERSING = (ModelNode, CallsNode, RecallNode, SummarizeNode)


class Program:
    def __init__(self, graph: Any) -> None:
        if not isinstance(graph, StateGraph) and not hasattr(graph, "channels"):
            raise UsageError(f"An App runs LangGraph graphs; got {type(graph).__name__}.")
        self.source = graph
        """The graph as its user gave it."""
        self.gate = Gate(graph)
        self.graph = self.gate.graph
        parts = list(_with_subgraphs(self.graph))
        self.tools = Toolbox({name for name, _ in _nodes(self.graph)})
        _find_tools(self.graph, "", self.tools, ())
        self.cancellable: list[Any] = []
        """Nodes with work elsewhere, whose `cancelled(scope)` stops it."""
        self._answer_types: list[AnswerType] = []
        for part in parts:
            for _, node in _nodes(part):
                if isinstance(node, Node) and hasattr(node, "cancelled"):
                    self.cancellable.append(node)
                if isinstance(node, ModelNode) and node.output:
                    self._answer_types.append(node.output)
        self.delegates = any(isinstance(tool, Delegation) for tool in self.tools)
        self.has_breakpoints = any(
            part.interrupt_before_nodes or part.interrupt_after_nodes for part in parts
        )
        self.max_steps: int = (self.graph.config or {}).get("recursion_limit") or MAX_STEPS
        """The limit of a run that names none."""
        self.has_start_step = START in self.graph.nodes
        self.has_transcript = not isinstance(self.graph.channels.get("messages", LastValue(list)), LastValue)
        self._own_nodes = {name: node for name, node in _nodes(self.graph) if isinstance(node, Node)}
        self.only_converses = _only_converses(self.graph)
        """Whether a run does nothing but ask models and make their calls, as one of a `create_agent` does."""
        self._patient = {name for name, _ in _nodes(self.graph) if _is_patient(self.graph, name)}

    def with_store(self, store: BaseStore) -> "Program":
        """A copy for one run, unless the graph brings a store of its own."""
        if self.graph.store is not None:
            return self
        program = copy.copy(self)
        program.graph = copy.copy(self.graph)
        program.graph.store = store
        return program

    @cached_property
    def unrouted(self) -> Any:
        """A copy of the graph that takes an input without asking the routers at `START`."""
        writer = writers_of(self.graph.nodes[START])[0]
        start = rebuilt(self.graph.nodes[START], {}, [writer], writer)
        return self.graph.copy({"nodes": {**self.graph.nodes, START: start}})

    def next_nodes(self, updated_channels: Iterable[str] | None) -> set[str]:
        """The nodes that follow a step. `TASKS` stands for those that it sent work to."""
        updated = list(updated_channels or ())
        triggered = {node for channel in updated for node in self.graph.trigger_to_nodes.get(channel, ())}
        return triggered | {TASKS} if TASKS in updated else triggered

    def commits_first(
        self, nodes: set[str], written: Sequence[Sequence[tuple[str, Any]]], *, took_input: bool
    ) -> bool:
        """Whether these nodes commit before they do anything that a restart could not take back.

        Our own nodes do so after a run's input, which is on disk with the run. So do calls that begin with a commit.
        """
        if took_input and nodes <= self._own_nodes.keys():
            return True
        node = self._own_nodes.get(min(nodes)) if len(nodes) == len(written) == 1 else None
        if not isinstance(node, ToolsNode):
            return False
        messages = dict(written[0]).get("messages")
        reply = messages[-1] if isinstance(messages, list) and messages else None
        return isinstance(reply, AIMessage) and node.commits_first(reply)

    def can_wait(self, nodes: set[str]) -> bool:
        """Whether these nodes may be set going before the last step is on disk, and wait for it in their wrapper."""
        return nodes <= self._patient

    def reading(self, view: View, thread_id: str, checkpoint_id: str | None = None) -> RunnableConfig:
        """The config with which the graph reads a checkpoint, or else the head."""
        place = {"thread_id": thread_id, CONFIG_KEY_CHECKPOINTER: Reader(cast(Any, view), self.gate)}
        return {"configurable": place | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})}

    async def state(self, view: View, thread_id: str, checkpoint_id: str | None) -> dict[str, Any]:
        """The values at a checkpoint, or else at the head, as users get them."""
        state = await self.graph.aget_state(self.reading(view, thread_id, checkpoint_id))
        pruned = checkpoint_id and state.metadata is None
        return self.gate.values(state.values) if isinstance(state.values, dict) and not pruned else {}

    def result(self, run: StoredRun, values: Any, metadata: Any) -> Run:
        """The run with these values as its state, and with its answer if it has succeeded."""
        state = self.gate.values(values) if isinstance(values, dict) and self.has_start_step else None
        if run.status != Status.SUCCEEDED:
            return run.result(state)
        return run.result(state, self._output(values if state is None else state, SILENT in (metadata or ())))

    def _output(self, values: Any, silent: bool) -> Any:
        """A finished run's answer: the model's last words, or else the graph's output."""
        if not hasattr(self.graph, "builder") or not isinstance(values, dict):
            return values
        messages = None if silent else values.get("messages")
        if messages and isinstance(messages[-1], AIMessage) and "messages" in self.graph.output_channels:
            if "structured_response" in values:
                return values["structured_response"]
            return answer_in(messages[-1], self._answer_types)
        return {name: values[name] for name in self.graph.output_channels if name in values}


def placeholder() -> Program:
    """Stands in for a graph whose code this process does not have, so that its run can still be cancelled."""
    return Program(StateGraph(AgentState).add_node("none", lambda state: None).add_edge(START, "none"))


def _only_converses(graph: Any) -> bool:
    nodes = dict(_nodes(graph))
    has_our_middleware = any(hasattr(owner_of(node), "registry_tools") for node in nodes.values())
    return ("model" in nodes and has_our_middleware) or all(
        isinstance(node, _CONVERSING) for node in nodes.values()
    )


def _is_patient(graph: Any, name: str) -> bool:
    """A policy would take a slow or failed write for a fault of the node, or pass over the node."""
    node = graph.nodes[name]
    policies = (node.timeout, node.retry_policy, node.cache_policy, graph.node_error_handler_map.get(name))
    return not any((*policies, graph.step_timeout, graph.retry_policy, graph.cache_policy))


def _find_tools(graph: Any, path: str, toolbox: Toolbox, above: tuple[Any, ...]) -> None:
    """Add the tools of a graph's nodes, and of the graphs that those nodes and tools name in their code."""
    if graph in above:
        return
    for name, node in _nodes(graph) if hasattr(graph, "builder") else _functions(graph):
        # One of a create_agent's nodes is a method of our middleware, which holds the tools of another.
        middleware = owner_of(node)
        if hasattr(middleware, "registry_tools"):
            name, node = "tools", middleware
        if (
            tools := node.tools if isinstance(node, CallsNode) else getattr(node, "registry_tools", None)
        ) is None:
            below, inner = (
                f"{path}{name}",
                [*getattr(graph.nodes.get(name), "subgraphs", ()), *_graphs_in(node)],
            )
        else:
            toolbox.add(f"{path}{name}", tools)
            below, inner = (
                f"{path}{name}{NS_SEP}call",
                [g for tool in tools.values() for g in _graphs_in(tool.fn)],
            )
        for tool in _tools_in([node] if tools is None else [tool.fn for tool in tools.values()]):
            toolbox.called.add(tool)
            toolbox.add_called(f"{path}{name}", tool)
        for subgraph in filter(lambda found: hasattr(found, "channels"), inner):
            _find_tools(subgraph, below + NS_SEP, toolbox, (*above, graph))


def _graphs_in(code: Any) -> list[Any]:
    return Declared().add_code(code)


def _tools_in(code: list[Any]) -> list[Tool[..., Any]]:
    return [found for part in code for found in reached(part) if isinstance(found, Tool)]


def _functions(graph: Any) -> Iterator[tuple[str, Any]]:
    return ((name, node.bound) for name, node in graph.nodes.items())


def _with_subgraphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.nodes.values():
        for subgraph in node.subgraphs:
            if hasattr(subgraph, "channels"):
                yield from _with_subgraphs(subgraph)


def _nodes(graph: Any) -> Iterator[tuple[str, Any]]:
    if builder := getattr(graph, "builder", None):
        yield from ((name, spec.runnable) for name, spec in builder.nodes.items())
