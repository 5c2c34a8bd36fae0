"""An App's graphs, by name. Each is prepared when it is first needed."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from threadkeep.database.ids import checked_name
from threadkeep.database.pool import Sql
from threadkeep.engine.factories import Factory
from threadkeep.errors import UsageError
from threadkeep.runs.errors import UnknownGraph
from threadkeep.tables import call_rows

if TYPE_CHECKING:
    from threadkeep.engine.program import Program
    from threadkeep.tools.tool import Tool


class Programs:
    def __init__(self, graphs: Mapping[str, Any]) -> None:
        if not isinstance(graphs, Mapping):
            raise UsageError("An App takes its graphs by name, such as App({'support': graph}).")
        self.graphs = {checked_name("A graph's name", name): graph for name, graph in graphs.items()}
        self.factories = {
            name: graph if isinstance(graph, Factory) else Factory(name, graph)
            for name, graph in self.graphs.items()
            if inspect.isroutine(graph) or isinstance(graph, partial | Factory)
        }
        self._prepared: dict[str, Program] = {}

    def get(self, name: str) -> "Program":
        if (program := self._prepared.get(name)) is None:
            if name not in self.graphs:
                known = ", ".join(map(repr, self.graphs)) or "none"
                raise UnknownGraph(f"This App has no graph called {name!r}. Its graphs are: {known}.")
            graph = self.factories[name].example() if name in self.factories else self.graphs[name]
            program = self._prepared[name] = self.prepare(graph)
        return program

    def prepare(self, graph: Any) -> "Program":
        # Imported on use: LangGraph takes a second to load, and the inbox does not need it.
        from threadkeep.engine.program import Program

        return Program(graph)

    def find(self, name: str | None) -> "Program | None":
        """`None` if this App lacks the graph, whose threads can then be read only as they are stored."""
        return self.get(name) if name in self.graphs else None

    async def tool_for(self, sql: Sql, request_id: str) -> "Tool[..., Any] | None":
        """The tool of the request's call, if it has one and this App has its code."""
        if not self.graphs or not (found := await call_rows.of_request(sql, request_id)):
            return None
        graph, call = found
        return program.tools.find(call) if (program := self.find(graph)) else None
