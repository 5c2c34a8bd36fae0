"""`graph`."""

from typing import Annotated

from typer import Option

from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command


@command("Look", database=False)
def graph(
    cli: Cli,
    graph: Annotated[str | None, Option(metavar="NAME", help="Which graph, if the App has several.")] = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
) -> None:
    """Draw a graph, with its tools and their policies."""
    from threadkeep.graphs.drawing import draw

    programs, name = cli.open_async(graphs=True).engine.programs, cli.graph(graph)
    drawing = draw(programs.get(name).source)
    cli.say(drawing, drawing.mermaid() if mermaid else drawing.text())
