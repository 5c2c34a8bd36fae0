"""Graphs as LangGraph's users write them, each with its input. They know nothing of Threadkeep."""

import asyncio
import json
import operator
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, RemoveMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from tests.state.graphs import chain, parallel, writes

HI = {"messages": [("user", "Hi")]}
GRAPHS = {}


def case(input, **settings):
    def register(build):
        GRAPHS[build.__name__] = build, input, settings
        return build

    return register


class Log(TypedDict):
    log: Annotated[list[str], operator.add]
    last: str


def says(word):
    return writes({"log": [word], "last": word})


class Talker(BaseChatModel):
    """Thinks, calls `weather` if it has tools and no result yet, and otherwise answers in three pieces."""

    has_tools: bool = False

    @property
    def _llm_type(self):
        return "talker"

    def bind_tools(self, tools, **_):
        return Talker(has_tools=True)

    def _stream(self, messages, stop=None, run_manager=None, **_):
        pieces = [AIMessageChunk("", additional_kwargs={"reasoning_content": "Hm."})]
        if self.has_tools and messages[-1].type != "tool":
            call = {"name": "weather", "args": json.dumps({"city": "Oslo"}), "id": "call-1", "index": 0}
            pieces.append(AIMessageChunk("", tool_call_chunks=[call]))
        else:
            pieces += [AIMessageChunk(word) for word in ("It ", "is ", "cold.")]
        return (ChatGenerationChunk(message=piece) for piece in pieces)

    def _generate(self, messages, stop=None, run_manager=None, **_):
        return generate_from_stream(self._stream(messages))


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    get_stream_writer()({"looking up": city})
    return "-3"


def talk(state):
    return {"messages": Talker().invoke(state["messages"])}


@case({"log": ["in"]})
def in_a_row():
    return chain(Log, a=says("a"), quiet=writes(None), b=says("b"))


@case({"log": []})
def loop_with_a_router():
    graph = chain(Log, a=says("a"))
    return graph.add_conditional_edges("a", lambda state: END if len(state["log"]) > 2 else "a")


@case({"log": []})
def fan_out_and_join():
    async def slow(state):
        await asyncio.sleep(0.02)
        return {"log": ["slow"]}

    graph = parallel(Log, fast=says("fast"), slow=slow).add_node("join", says("join"), defer=True)
    return graph.add_edge(["fast", "slow"], "join")


@case({"log": []})
def map_with_send():
    graph = StateGraph(Log).add_node("each", lambda item: {"log": [item["word"]]})
    return graph.add_conditional_edges(START, lambda state: [Send("each", {"word": word}) for word in "xyz"])


@case({"log": ["old"]})
def command_and_overwrite():
    graph = chain(Log, a=writes(Command(goto="b", update={"log": Overwrite(["new"])})))
    return graph.add_node("b", says("b"))


@case({"question": "why"})
def input_and_output_schemas():
    Question, Answer = TypedDict("Question", {"question": str}), TypedDict("Answer", {"answer": str})

    class Whole(Question, Answer):
        notes: str

    graph = StateGraph(Whole, input_schema=Question, output_schema=Answer)
    steps = [("a", writes({"notes": "so"})), ("b", lambda state: {"answer": state["notes"]})]
    return graph.add_sequence(steps).add_edge(START, "a")


@case({"count": 1, "seen": ["in"]})
def pydantic_state():
    class State(BaseModel):
        count: int
        seen: Annotated[list[str], operator.add] = []

    return chain(State, a=lambda state: {"count": state.count + 1, "seen": ["a"]})


@case({"count": 1, "seen": ["in"]})
def dataclass_state():
    @dataclass
    class State:
        count: int
        seen: Annotated[list[str], operator.add] = field(default_factory=list)

    return chain(State, a=lambda state: {"count": state.count + 1, "seen": ["a"]})


@case({"log": []}, context={"name": "kim"}, configurable={"tone": "dry"})
def settings():
    @dataclass
    class Context:
        name: str
        title: str = "Dr"

    def greet(state, config, runtime: Runtime[Context]):
        return {"log": [runtime.context.title, runtime.context.name, config["configurable"]["tone"]]}

    return StateGraph(Log, context_schema=Context).add_node(greet).add_edge(START, "greet")


@case({"log": []})
def custom_events_and_the_store():
    def work(state, runtime):
        runtime.stream_writer({"progress": 50})
        runtime.store.put(("notes",), "a", {"text": "kept"})
        return {"last": runtime.store.get(("notes",), "a").value["text"]}

    return chain(Log, work=work)


@case({"log": []})
def retry_policy():
    failures = [ConnectionError()]

    def flaky(state):
        if failures:
            raise failures.pop()
        return {"last": "done"}

    policy = RetryPolicy(initial_interval=0.001, jitter=False)
    return StateGraph(Log).add_node(flaky, retry_policy=policy).add_edge(START, "flaky")


@case({"log": []})
def steps_that_remain():
    class Counted(Log):
        left: RemainingSteps

    graph = chain(Counted, a=lambda state: {"log": [str(state["left"])]})
    return (
        graph.add_conditional_edges("a", lambda state: END if state["left"] <= 2 else "a")
        .compile()
        .with_config(recursion_limit=6)
    )


@case({"log": []})
def question():
    return chain(Log, a=says("a"), ask=lambda state: {"last": interrupt("Go on?")}, b=says("b"))


@case(HI)
def chat():
    return chain(MessagesState, talk=talk)


@case(HI)
def trimmed_chat():
    def trim(state):
        return {"messages": [RemoveMessage(state["messages"][0].id), ("ai", "Trimmed.")]}

    return chain(MessagesState, talk=talk, trim=trim)


@case(HI)
def tool_loop():
    async def model(state):
        return {"messages": await Talker().bind_tools([weather]).ainvoke(state["messages"])}

    graph = chain(MessagesState, model=model).add_node("tools", ToolNode([weather]))
    return graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")


@case(HI)
def prebuilt_agent():
    return create_agent(Talker(), [weather])


@case(HI)
def agent_as_a_subgraph():
    return chain(MessagesState, agent=create_agent(Talker(), [weather]))


@case(HI)
def agent_called_by_a_node():
    inner = create_agent(Talker(), [weather])
    return chain(MessagesState, ask=lambda state: {"messages": inner.invoke(state)["messages"][-1]})


@case({"log": []})
def question_in_a_subgraph():
    class Inner(TypedDict):
        last: str

    inner = chain(Inner, ask=lambda state: {"last": interrupt("Who?")})
    return chain(Log, inner=inner.compile(), b=lambda state: {"log": [state["last"]]})


@case({"log": []})
def hand_over():
    inner = chain(Log, out=writes(Command(graph=Command.PARENT, goto="b", update={"log": ["handed"]})))
    return chain(Log, inner=inner.compile()).add_node("b", says("b"))


@case([1, 2])
def functional_api():
    @task
    def double(number):
        return 2 * number

    @entrypoint()
    def total(numbers):
        doubled = [double(number).result() for number in numbers]
        return {"sum": sum(doubled), "said": interrupt("Fine?")}

    return total
