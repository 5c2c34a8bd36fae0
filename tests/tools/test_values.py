"""The arguments and results of LangChain's and MCP servers' tools come through whole."""

import sys
from typing import Annotated

import mcp_types as types
import pytest
from langchain_core import tools as lc
from langchain_core.messages import ToolMessage
from langgraph.prebuilt import InjectedState
from langgraph.types import Command
from pydantic import BaseModel, field_validator

from tests.support import results
from tests.tools.test_langchain import in_our_nodes, in_their_agent
from threadkeep import RunFailed, tool
from threadkeep.approvals.errors import InvalidDecision
from threadkeep.testing import calls, together
from threadkeep.tools.mcp import MCPTools
from threadkeep.tools.mcp.content import output_of

PICTURE = {"type": "image", "base64": "A" * 2_000_000, "mime_type": "image/png"}
START = {"messages": ["hi"], "city": "Oslo"}
either = pytest.mark.parametrize("build", [in_our_nodes, in_their_agent])


class Payee(BaseModel):
    name: str = ""
    iban: str = ""


class Order(BaseModel):
    to: Payee
    amount: int
    notify: bool = True

    @field_validator("amount")
    @classmethod
    def capped(cls, amount):
        return min(amount, 50)


class LocalOrder(Order):
    city: Annotated[str, InjectedState("city")]


@either
@pytest.mark.parametrize("schema", [Order, LocalOrder])
@pytest.mark.slow
def test_the_approver_of_a_langchain_tool_sees_what_runs(build, schema, make_app):
    ran = []

    @lc.tool(args_schema=schema)
    def pay(to, amount, notify, city=None):
        """Pay."""
        ran.append({"to": to.model_dump(exclude_unset=True), "amount": amount, "notify": notify})

    app = make_app(build([calls("pay", to='{"name": "Bo"}', amount=100)], [tool(pay, approval=True)]))
    app.run("g", START, thread_id="t")
    [request] = app.approvals.pending()
    for reviewer in (app, make_app()):
        with pytest.raises(InvalidDecision, match=r"to\.ibn"):
            reviewer.approvals.approve(request.id, by="ana", args={"to": {"ibn": "BE1"}})
    app.approvals.approve(request.id, by="ana")
    app.resume("t")
    assert ran == [request.args] == [{"to": {"name": "Bo"}, "amount": 50, "notify": True}]


@either
def test_a_validator_that_needs_an_injected_value_still_runs(build, make_app):
    class Claimant(BaseModel):
        city: Annotated[str, InjectedState("city")]
        street: str

        @field_validator("street")
        @classmethod
        def located(cls, street, info):
            assert info.data["city"].istitle()
            return street

    visit = lc.tool("visit", args_schema=Claimant, description="Go.")(
        lambda city, street: f"{street}, {city}"
    )
    run = make_app(build([calls("visit", street="Storgata")], [visit])).run("g", START)
    assert results(run) == ["Storgata, Oslo"]


def test_a_tools_own_call_of_its_blocking_method_gets_the_value(make_app):
    class Rows(lc.BaseTool):
        name: str = "rows"
        description: str = "List."

        def _run(self):
            return [10, 20]

        async def _arun(self):
            return self._run()[:1]

    assert results(make_app(in_our_nodes([calls("rows")], [Rows()])).run("g", "hi")) == ["[10]"]


@either
def test_an_image_beside_an_artifact_or_in_a_command_reaches_the_model(build, make_app):
    @lc.tool(response_format="content_and_artifact")
    def scan():
        """Scan."""
        return [PICTURE], {"dpi": 300}

    @lc.tool
    def move(id: Annotated[str, lc.InjectedToolCallId]):
        """Move."""
        return Command(update={"city": "Rome", "messages": [ToolMessage([PICTURE], tool_call_id=id)]})

    state = make_app(build([together(calls("scan"), calls("move"))], [scan, move])).run("g", START).state
    scanned, moved = (message for message in state["messages"] if message.type == "tool")
    assert (scanned.content == moved.content == [PICTURE], state["city"]) == (True, "Rome")
    assert scanned.artifact == ({"dpi": 300} if build is in_their_agent else None)


@either
def test_a_command_that_cannot_be_stored_is_not_dropped_in_silence(build, make_app):
    @lc.tool
    def move(id: Annotated[str, lc.InjectedToolCallId]):
        """Move."""
        return Command(update={"city": "x" * 500_000, "messages": [ToolMessage("moved", tool_call_id=id)]})

    app = make_app(build([calls("move")], [move]))
    with pytest.raises(RunFailed, match="'move' ran, but what it returned cannot be stored"):
        app.run("g", START)
    assert app.calls.list()[0].status == "succeeded"


SERVER = """
import mcp_types as t
from mcp.server.mcpserver import MCPServer

server = MCPServer("files", log_level="CRITICAL")

@server.tool()
def report() -> t.CallToolResult:
    pdf = t.BlobResourceContents(uri="file:///a.pdf", blob="cGRm", mime_type="application/pdf")
    parts = [
        t.TextContent(text="Two rows were skipped."),
        t.TextContent(text='{ "rows": 3 }'),
        t.ImageContent(data="cG5n", mime_type="image/png"),
        t.EmbeddedResource(resource=t.TextResourceContents(uri="file:///a.txt", text="A")),
        t.EmbeddedResource(resource=pdf),
        t.ResourceLink(name="all", uri="file:///all.csv"),
    ]
    return t.CallToolResult(content=parts, structured_content={"rows": 3})

server.run()
"""


@pytest.mark.slow
def test_every_part_of_an_mcp_result_reaches_the_model(make_app):
    with MCPTools([sys.executable, "-c", SERVER]) as files:
        app = make_app(in_our_nodes([calls("report")], [*files]))
        content = app.run("g", "hi").state["messages"][2].content
    assert [block.get("text", block) for block in content] == [
        "Two rows were skipped.",
        {"type": "image", "base64": "cG5n", "mime_type": "image/png"},
        "file:///a.txt:\nA",
        "file:///a.pdf:",
        {"type": "file", "base64": "cGRm", "mime_type": "application/pdf"},
        '{"name":"all","uri":"file:///all.csv","type":"resource_link"}',
        '{"rows": 3}',
    ]
    assert app.calls.list()[0].output["rows"] == 3


@pytest.mark.parametrize(
    ("texts", "structured", "output"),
    [
        (["a", "b"], None, "a\nb"),
        (["a"], {"result": "a"}, "a"),
        (["a", '{"n": 1}'], {"result": ["a", {"n": 1}]}, ["a", {"n": 1}]),
        ([], {"result": None}, None),
        (['{\n "n": 1\n}'], {"n": 1}, {"n": 1}),
    ],
)
def test_a_text_that_repeats_the_structured_content_adds_nothing(texts, structured, output):
    parts = [types.TextContent(text=text) for text in texts]
    assert output_of(types.CallToolResult(content=parts, structured_content=structured)) == output
