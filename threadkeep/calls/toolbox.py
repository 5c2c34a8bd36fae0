"""Finds the tool that made a stored call, among a graph's tools. Two nodes may each have one of the same name."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from threadkeep._compat.langgraph import NS_END, NS_SEP
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tools.tool import Tool

# LangGraph allows no colon in a node's name.
_CALLED = "called:"


def node_path(namespace: str) -> str:
    """The nodes' names in a checkpoint namespace. Unlike their tasks' ids, they are the same in every run."""
    return NS_SEP.join(part.partition(NS_END)[0] for part in namespace.split(NS_SEP) if NS_END in part)


class Toolbox:
    """`roots` names the nodes of the root graph."""

    def __init__(self, roots: Collection[str]) -> None:
        self._roots = roots
        # By node and name. `None` marks different tools that nothing tells apart.
        self._nodes: dict[str, dict[str, Tool[..., Any] | None]] = {}
        self.called: set[Tool[..., Any]] = set()
        """The tools that the graph's code names, and so may call itself."""

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        return (tool for tools in self._nodes.values() for tool in tools.values() if tool)

    def __contains__(self, name: object) -> bool:
        return any(name in tools for tools in self._nodes.values())

    def add(self, node: str, tools: Mapping[str, Tool[..., Any]]) -> None:
        known = self._nodes.setdefault(node, {})
        for name, tool in tools.items():
            if known.setdefault(name, tool) is not tool:
                known[name] = None

    def add_called(self, node: str, tool: Tool[..., Any]) -> None:
        """A tool that code calls, at any depth below this node of the root graph."""
        self.add(_CALLED + node.partition(NS_SEP)[0], {tool.name: tool})

    def find(self, call: CallRecord) -> Tool[..., Any] | None:
        """The call's own tool, never another of its name. For an undo, that is the tool's undo."""
        name = call.tool.removesuffix(".undo") if call.undoes else call.tool
        found = {self._nodes[node][name] for node in self._candidates(call) if name in self._nodes[node]}
        tool = found.pop() if len(found) == 1 else None
        return tool.undo if tool and call.undoes else tool

    def _candidates(self, call: CallRecord) -> list[str]:
        """The call's node or, if a deploy has renamed that or the row does not name it, those that it could be."""
        if call.place:
            own = _CALLED + (call.node or "").partition(NS_SEP)[0]
            return [own] if own in self._nodes else [node for node in self._nodes if node.startswith(_CALLED)]
        if call.node in self._nodes:
            return [call.node]
        graph, nodes = node_path(call.subgraph or ""), [n for n in self._nodes if not n.startswith(_CALLED)]
        if graph and graph.partition(NS_SEP)[0] not in self._roots:
            return nodes
        return [node for node in nodes if node.rpartition(NS_SEP)[0] == graph]
