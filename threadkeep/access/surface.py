"""What a graph's author has declared as its outside: its input, its output, and the nodes that speak for it."""

from collections.abc import Mapping
from typing import Any

from threadkeep.engine.program import Program
from threadkeep.engine.programs import Programs
from threadkeep.nodes.model import ModelNode
from threadkeep.tools.delegation import Delegation

# Set to True in a node's metadata, or in a part of the "custom" stream, that customers may be shown.
PUBLIC = "public"


def front_graphs(programs: Programs) -> list[str]:
    """The graphs that no other delegates to. Running one that is delegated to would skip what comes before it."""
    behind = {
        tool.graph
        for name in programs.graphs
        for tool in programs.get(name).tools
        if isinstance(tool, Delegation) and tool.graph != name
    }
    return [name for name in programs.graphs if name not in behind]


def is_function(program: Program) -> bool:
    """An `@entrypoint`, whose argument and result are its input and output."""
    return not hasattr(program.graph, "builder")


def declared(program: Program) -> list[str]:
    """Which of "input_schema" and "output_schema" are the author's own, and not just the state."""
    both = ["input_schema", "output_schema"]
    if is_function(program):
        return both
    builder = program.graph.builder
    return (
        []
        if _is_create_agent(program)
        else [n for n in both if getattr(builder, n) is not builder.state_schema]
    )


def inputs(program: Program) -> list[str]:
    builder = program.graph.builder
    if "input_schema" in declared(program):
        return list(builder.schemas[builder.input_schema])
    return ["messages"] if "messages" in builder.channels else []


def outputs(program: Program | None) -> list[str]:
    """`messages` are a conversation if a caller writes them, or gets them. Without the graph's code, nobody knows."""
    if program is None or is_function(program):
        return []
    builder = program.graph.builder
    if "output_schema" not in declared(program):
        return ["messages", "structured_response"] if _is_create_agent(program) else ["messages"]
    return [*{"messages"}.intersection(inputs(program)), *builder.schemas[builder.output_schema]]


def speaks(program: Program, about: Mapping[str, Any]) -> bool:
    """Whether the model that streams with this metadata, in a node of the root, writes the conversation's reply."""
    name = about.get("langgraph_node")
    if not (node := program.graph.builder.nodes.get(name)):
        return False
    if isinstance(node.runnable, ModelNode):
        # Its own text has only a place. A model that its instructions ask has all of LangGraph's metadata.
        return "langgraph_step" not in about and node.runnable.into in (None, *outputs(program))
    if _is_create_agent(program) and name == "model":
        return "lc_source" not in about  # which marks a middleware's own question
    return (node.metadata or {}).get(PUBLIC) is True


def _is_create_agent(program: Program) -> bool:
    """It makes both schemas out of all its state, so they do not say what the author meant to show."""
    builder = program.graph.builder
    return all(
        schema.__module__ == "langchain.agents.factory"
        for schema in (builder.input_schema, builder.output_schema)
    )
