"""A graph that adds to a list and a dict at each step. Run with release 0.1.0, this wrote `stored/0.1.0.json`."""

import json
import sys
import tempfile
from typing import Annotated

from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from threadkeep import App
from threadkeep.state import append, merge


class Line(BaseModel):
    number: int
    text: str


class Ledger(BaseModel):
    upto: int = 0
    ask: bool = False
    lines: Annotated[list[Line], append] = []
    index: Annotated[dict[str, str], merge] = {}


def text(number):
    return f"line {number} " * 20


def post(state):
    number = len(state.lines)
    return {"lines": {"number": str(number), "text": text(number)}, "index": {str(number): text(number)}}


def ledger(state=Ledger):
    """With `ask`, it ends in a step where one node waits, and another has posted one more line."""

    def route(state):
        if len(state.lines) < state.upto:
            return "post"
        return ["ask", "last"] if state.ask else END

    graph = StateGraph(state).add_node("post", post).add_node("last", post)
    graph.add_node("ask", lambda state: {"ask": not interrupt("Close it?")})
    return graph.add_conditional_edges(START, route).add_conditional_edges("post", route)


def main():
    with tempfile.TemporaryDirectory() as folder, App({"g": ledger()}, folder) as app:
        app.run("g", {"upto": 4, "ask": True}, thread_id="t")
        json.dump(app.threads.export("t"), sys.stdout)
