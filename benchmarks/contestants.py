"""Threadkeep and its peers behind one interface: take a turn, and read back what was stored."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any, TypedDict

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import _messages_delta_reducer
from langgraph.types import Command
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from benchmarks.cast import Cast, scripted
from benchmarks.measure import Bench, require
from benchmarks.script import Thread, Turn, playing, turn_of
from threadkeep import App, AsyncApp
from threadkeep.database.pool import POOL_SIZE
from threadkeep.graphs import agent
from threadkeep.models import Summarize

_STEPS = 10_000


class Contestant:
    """Keeps its tables in `schema`, and whatever it must close in `stack`."""

    def __init__(self, bench: Bench, cast: Cast, schema: str | None = None) -> None:
        self.bench, self.cast = bench, cast
        self.schema = schema or bench.new_schema()
        self.url = bench.url_of(self.schema)
        self.stack = AsyncExitStack()

    async def open(self) -> None:
        raise NotImplementedError

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        """Run one turn to its end, and return the model's last words."""
        raise NotImplementedError

    async def check(self, thread: Thread) -> None:
        """Fail unless the database holds the whole thread."""
        raise NotImplementedError

    async def play(self, thread: Thread, turn: Turn, past: Sequence[BaseMessage] = ()) -> None:
        """Take a turn. `past` is put into the thread first, as if it had happened."""
        thread.begin(turn, past)
        thread.end(await self.answer(thread, [*past, HumanMessage(turn.user)]))


Maker = Callable[..., Contestant]


@asynccontextmanager
async def entered(
    bench: Bench, makers: Mapping[str, Maker], cast: Cast | None = None, warm_up: Turn | None = None
) -> AsyncIterator[dict[str, Contestant]]:
    """The contestants, connected, and warmed up by a turn on a thread of its own."""
    async with AsyncExitStack() as stack:
        contestants = {name: make(bench, cast or Cast()) for name, make in makers.items()}
        for contestant in contestants.values():
            await stack.enter_async_context(contestant.stack)
            await contestant.open()
            await contestant.play(Thread(), warm_up or turn_of(bench.pick(10, 5, 1)))
        yield contestants


def _check_messages(thread: Thread, stored: Sequence[BaseMessage]) -> None:
    require([message.text for message in stored] == thread.texts, "The stored thread is not the one played.")


def _config(thread: Thread) -> Any:
    return {"configurable": {"thread_id": thread.id}, "recursion_limit": _STEPS}


class Threadkeep(Contestant):
    """`agent` under an `AsyncApp`, with its registry, validation and epoch checks."""

    def graph(self) -> Any:
        model, tools = self.cast.our_model(), self.cast.our_tools()
        # It keeps count of tokens, as by default, but never summarizes: the peers send whole threads too.
        never = Summarize(tokens=10**9)
        return agent(model, tools=tools, instructions=self.cast.instructions, summarize=never)

    async def open(self) -> None:
        self.graphs = {"g": self.graph()}
        self.app = await self.stack.enter_async_context(AsyncApp(self.graphs, self.url))
        # Checks go through another App, so that they neither use nor fill this one's caches.
        self.reader = await self.stack.enter_async_context(AsyncApp(self.graphs, self.url))

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        run = await self.app.run("g", {"messages": messages}, thread_id=thread.id)
        while run.status == "awaiting_human":
            [request] = await self.app.approvals.pending(thread.id)
            await self.app.approvals.approve(request.id, by="ana")
            run = await self.app.resume(thread.id)
        return run.output

    async def check(self, thread: Thread) -> None:
        _check_messages(thread, (await self.reader.threads.state(thread.id))["messages"])
        calls = await self.reader.calls.list(thread.id, status="succeeded")
        require(len(calls) == thread.calls, "The registry lacks a call.")
        if self.cast.approval:
            deciders = [request.decided_by for request in await self.reader.approvals.list(thread.id)]
            require(deciders == ["ana"] * thread.calls, "An approval is not on record.")


class Blocking(Threadkeep):
    """The same under the blocking `App`."""

    async def open(self) -> None:
        await super().open()
        self.blocking = self.stack.enter_context(App(self.graphs, self.url))

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        return self.blocking.run("g", {"messages": messages}, thread_id=thread.id).output


class Stock(Contestant):
    """`create_agent` as its docs show it: one connection, the default state and the default durability."""

    saver: Any = AsyncPostgresSaver
    options: Mapping[str, Any] = {}

    async def open(self) -> None:
        saver = await self.stack.enter_async_context(self.saver.from_conn_string(self.url))
        await saver.setup()
        self.build(saver)

    def build(self, saver: Any, state: Any = None) -> None:
        cast = self.cast
        self.graph = create_agent(
            cast.stock_model(),
            cast.stock_tools(),
            system_prompt=cast.instructions,
            middleware=[HumanInTheLoopMiddleware(dict.fromkeys(cast.tools, True))] if cast.approval else [],
            state_schema=state,
            checkpointer=saver,
        )

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        calls, pauses = thread.calls, 0
        state = await self.graph.ainvoke({"messages": messages}, _config(thread), **self.options)
        while "__interrupt__" in state:
            approval = Command(resume={"decisions": [{"type": "approve"}]})
            state, pauses = await self.graph.ainvoke(approval, _config(thread), **self.options), pauses + 1
        require(not self.cast.approval or pauses == thread.calls - calls, "A call ran without a pause.")
        return state["messages"][-1].text

    async def check(self, thread: Thread) -> None:
        _check_messages(thread, (await self.graph.aget_state(_config(thread))).values["messages"])


class BlockingStock(Stock):
    """The same with `invoke`, blocking tools and the blocking saver."""

    saver: Any = PostgresSaver

    async def open(self) -> None:
        saver = self.stack.enter_context(self.saver.from_conn_string(self.url))
        saver.setup()
        self.build(saver)

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        return self.graph.invoke({"messages": messages}, _config(thread))["messages"][-1].text

    async def check(self, thread: Thread) -> None:
        _check_messages(thread, self.graph.get_state(_config(thread)).values["messages"])


class Tuned(Stock):
    """`create_agent` with LangGraph's own delta channel for messages, a pool as large as ours, and `sync`."""

    options: Mapping[str, Any] = {"durability": "sync"}
    channel = DeltaChannel(_messages_delta_reducer)

    async def open(self) -> None:
        class State(AgentState):
            messages: Annotated[list, self.channel]

        settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        pool = AsyncConnectionPool(self.url, kwargs=settings, min_size=1, max_size=POOL_SIZE, open=False)
        saver = AsyncPostgresSaver(await self.stack.enter_async_context(pool))
        await saver.setup()
        self.build(saver, State)
        require(self.graph.channels["messages"] == self.channel, "The delta channel is not in use.")


class RareSnapshots(Tuned):
    """Tuned for space instead: it snapshots as seldom as Threadkeep does, and so replays more on each turn."""

    channel = DeltaChannel(_messages_delta_reducer, snapshot_frequency=5000)


class Floor(Contestant):
    """LangGraph alone: two bare nodes, a plain list, and no checkpointer. A thread lasts for one turn."""

    async def open(self) -> None:
        class State(TypedDict):
            messages: list[Any]

        async def model(state: State) -> Command[Any]:
            reply = scripted(state["messages"])
            return Command(
                update={"messages": [*state["messages"], reply]}, goto="tools" if reply.tool_calls else END
            )

        async def tools(state: State) -> dict[str, Any]:
            [call] = state["messages"][-1].tool_calls
            result = ToolMessage(playing.get().result_of(call["name"], call["args"]), tool_call_id=call["id"])
            return {"messages": [*state["messages"], result]}

        graph = StateGraph(State).add_node(model).add_node(tools)
        self.graph = graph.add_edge(START, "model").add_edge("tools", "model").compile()
        self.ends: dict[str, list[BaseMessage]] = {}

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        self.ends[thread.id] = (await self.graph.ainvoke({"messages": messages}, _config(thread)))["messages"]
        return self.ends[thread.id][-1].text

    async def check(self, thread: Thread) -> None:
        _check_messages(thread, self.ends.pop(thread.id))


def configure_dbos(bench: Bench, schema: str, stack: AsyncExitStack) -> None:
    """Declare its steps next, and then launch it."""
    from dbos import DBOS
    from sqlalchemy import URL

    place: Any = conninfo_to_dict(bench.url)
    url = URL.create("postgresql", place.pop("user"), place.pop("password", None), query=place)
    url = url.set(database=bench.admin.info.dbname)
    stack.callback(DBOS.destroy, destroy_registry=True)
    DBOS(
        config={
            "name": "bench",
            "system_database_url": url.render_as_string(hide_password=False),
            "dbos_system_schema": schema,
            "log_level": "ERROR",
        }
    )


class Dbos(Contestant):
    """A blocking DBOS workflow with two steps a round, on plain dicts. A thread lasts for one turn."""

    async def open(self) -> None:
        from dbos import DBOS

        configure_dbos(self.bench, self.schema, self.stack)

        @DBOS.step()
        def model(texts: list[str]) -> dict[str, Any]:
            reply = playing.get().reply_to(len(texts), texts[-1])
            return {"text": reply.text, "tool": reply.tool, "args": reply.args, "id": reply.call_id}

        @DBOS.step()
        def run_tool(name: str, args: dict[str, Any]) -> str:
            return playing.get().result_of(name, args)

        @DBOS.workflow()
        def converse(question: str) -> str:
            texts = [question]
            while (reply := model(texts))["tool"]:
                texts += [reply["text"], run_tool(reply["tool"], reply["args"])]
            return reply["text"]

        self.converse = converse
        await asyncio.to_thread(DBOS.launch)

    async def answer(self, thread: Thread, messages: list[BaseMessage]) -> object:
        from dbos import SetWorkflowID

        def run() -> str:
            with SetWorkflowID(thread.id):
                return self.converse(messages[-1].text)

        return await asyncio.to_thread(run)

    async def check(self, thread: Thread) -> None:
        from dbos import DBOS

        outputs = [step["output"] for step in await asyncio.to_thread(DBOS.list_workflow_steps, thread.id)]
        texts = [output["text"] if isinstance(output, dict) else output for output in outputs]
        require(texts == thread.texts[1:], "The stored steps are not the ones played.")
