"""Generated threads go through each ready-made graph, and no provider refuses a request."""

import asyncio
import itertools
import json
import random
from collections import Counter

import httpx2
import pytest
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage

from tests.models import rules
from tests.models.servers import Server, answer, events
from tests.nodes.helpers import fetch
from threadkeep import RunFailed, tool
from threadkeep.graphs import Peer, agent, peers, plan_and_execute, supervisor, workflow
from threadkeep.graphs.peers import PeerState
from threadkeep.memory import memory_tools
from threadkeep.models import Summarize
from threadkeep.nodes import ModelNode

PROVIDERS = [("anthropic", "api.anthropic.com")] * 5 + [("openai", rules.OPENAI), ("openai", "localhost")]
PROVIDERS += [
    ("openai-chat", h) for h in (rules.OPENAI, rules.MISTRAL, rules.DEEPSEEK, rules.GEMINI, rules.GROQ)
]
PHOTO = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
SOUND = {"type": "file", "base64": "AAAA", "mime_type": "audio/mpeg"}
WINDOW = 3500


class Shop(PeerState):
    cart: str = ""


@tool(approval=True)
def pay(cents: int) -> str:
    return f"paid {cents}"


@tool(effect="read")
def add(item: tuple[str, int]) -> str:
    return "added"


add.updates(lambda call: {"cart": str(call.args["item"])})
TOOLS = [pay, add, fetch, *memory_tools()]


def an_agent(model, words):
    summarize = Summarize(every=3, keep=2, result_chars=500)
    return agent(model, tools=TOOLS, instructions=words, state=Shop, show=["cart"], summarize=summarize)


GRAPHS = {
    "agent": an_agent,
    "supervisor": lambda m, words: supervisor(
        m, {"clerk": "Helps."}, tools=TOOLS, instructions=words, state=Shop
    ),
    "peers": lambda m, words: peers(
        {"a": Peer(m, "A", TOOLS, words), "b": Peer(m, "B", [fetch])}, state=Shop
    ),
    "plan_and_execute": lambda m, words: plan_and_execute(m, tools=TOOLS, instructions=words, state=Shop),
    "workflow": lambda m, words: workflow(
        {"draft": an_agent(m, words), "check": ModelNode(m, show=["cart"]), "edit": ModelNode(m)}, state=Shop
    ),
}


class World:
    """Plays the providers, the user and the developer. `seen` counts what has happened."""

    def __init__(self, make_app, graph, seed):
        self.make_app, self.graph, self.thread = make_app, GRAPHS[graph], f"{graph}-{seed}"
        self.chance, self.numbers, self.seen = random.Random(self.thread), itertools.count(), Counter()
        self.app, self.provider, self.stalling = None, PROVIDERS[0], False
        self.deploy()

    def decide(self, body):
        (api, host), chance, n = self.provider, self.chance, next(self.numbers)
        sent = json.dumps(body)
        self.seen["thinking sent back"] += '"signature"' in sent
        if "You summarize" in sent:
            self.seen["summary"] += 1
            return answer(api, f"Summary {n}.")
        if self.stalling and body.get("stream"):
            return httpx2.Response(
                200, content=self.stalled(events(api, answer(api, "Let me see now."))[:-1])
            )
        if "DECLINE" in sent:
            return answer(api, stop="refusal")
        thinking = f"{self.thread}-{n}" if host != rules.GROQ and chance.random() < 0.9 else None
        if "one JSON value" in sent:
            return answer(api, '["Do it"]', thinking=thinking)
        names = [tool.get("function", tool)["name"] for tool in body.get("tools", ())]
        if names and chance.random() < 0.5:
            calls = [self.call(chance.choice(names), place) for place in range(chance.randint(1, 2))]
            return answer(api, chance.choice(["", "On it."]), *calls, thinking=thinking)
        return answer(api, *chance.choices(["Done. " * 60, ""], [9, 1]), thinking=thinking)

    async def stalled(self, stream):
        yield "".join(stream).encode()
        await asyncio.Event().wait()

    def call(self, name, place):
        n = next(self.numbers)
        args = {
            "pay": {"cents": n},
            "add": {"item": ["tea", n]},
            "fetch": {"name": "x", "size": self.chance.choice([3, 300])},
            "remember": {"text": f"Fact number {n}"},
            "recall": {"query": "fact"},
            "clerk": {"task": "Help."},
        }
        return self.chance.choice([f"call_{place}", f"toolu_{n}"]), name, json.dumps(args.get(name, {}))

    def deploy(self):
        if self.app:
            self.app.close()
        server = Server(self.provider[0], host=self.provider[1], window=WINDOW)
        server.decide = self.decide
        words = self.chance.choice(["Be brief.", "Be very brief."])
        self.app = self.make_app({"g": self.graph(server.model, words), "clerk": agent(server.model)})

    def change_provider(self):
        self.provider = self.chance.choice(PROVIDERS)
        self.deploy()

    def say(self, *messages, **options):
        given = {"messages": [*messages] or [HumanMessage("Go on. " * 30)]}
        self.settle(lambda: self.app.run("g", given, thread_id=self.thread, user=self.thread, **options))

    def settle(self, go):
        try:
            run = go()
        except RunFailed as failure:
            assert failure.run.stop_reason == "refusal", failure
            return
        if run.status != "awaiting_human":
            return
        choice = self.chance.choice(["approve", "edit", "reject", "cancel", "ignore"])
        self.seen[choice] += 1
        if choice == "cancel":
            self.app.cancel(self.thread)
        elif choice != "ignore":
            for request in self.app.approvals.pending(self.thread):
                decide = self.app.approvals.reject if choice == "reject" else self.app.approvals.approve
                decide(request.id, by="bo", **({"args": {"cents": 1}} if choice == "edit" else {}))
            self.settle(lambda: self.app.resume(self.thread))

    def limit_tools(self):
        self.say(tools=["fetch"])

    def attach(self):
        self.say(HumanMessage([PHOTO, SOUND]))

    def instruct(self):
        self.say(SystemMessage("The order has shipped."))

    def provoke(self):
        self.say(HumanMessage("DECLINE"))
        before = self.app.runs.list(self.thread)
        self.say()
        assert all(
            run.stop_reason != "refusal" for run in self.app.runs.list(self.thread) if run not in before
        )

    def edit_message(self):
        old = self.chance.choice(self.app.threads.state(self.thread)["messages"])
        change = self.chance.choice([RemoveMessage(old.id), old.model_copy(update={"content": "Edited."})])
        self.say(change, HumanMessage("I changed that."))

    def remember(self):
        memory = self.app.memory.remember(f"Likes tea {next(self.numbers)}", user=self.thread)
        given = {"messages": ["Note that."], "memories": [memory.id], "cart": "tea"}
        self.settle(lambda: self.app.run("g", given, thread_id=self.thread, user=self.thread))

    def forget(self):
        for memory in self.app.memory.list(self.thread)[:1]:
            self.app.memory.forget(memory.id)
        self.say()

    def cancel_in_mid_reply(self):
        self.stalling = True
        for event in self.app.stream("g", "Tell me.", thread_id=self.thread, user=self.thread):
            if event.type == "text" and self.stalling:
                self.stalling = False
                self.app.cancel(self.thread)
        assert event.run.status == "cancelled"

    def play(self):
        moves = [self.say] * 3 + [
            self.deploy,
            self.change_provider,
            self.limit_tools,
            self.attach,
            self.instruct,
        ]
        moves += [self.provoke, self.edit_message, self.remember, self.forget, self.cancel_in_mid_reply]
        for move in [self.say, *self.chance.sample(moves * 2, 2 * len(moves)), self.say]:
            move()
            assert not rules.broken, f"after {move.__name__} at {self.provider}"
        self.app.close()


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(
    "seeds", [range(1), pytest.param(range(1, 7), marks=pytest.mark.slow)], ids=["one", "many"]
)
def test_no_request_is_refused(make_app, graph, seeds):
    seen = Counter()
    for seed in seeds:
        (world := World(make_app, graph, seed)).play()
        seen += world.seen
    assert seen["summary"] and seen["thinking sent back"]
