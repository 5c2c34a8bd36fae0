"""One support desk for two shops. Each refund goes to its shop's chat channel, with a link for its approver."""

import argparse
import json
import queue
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import uvicorn
from fastapi import FastAPI, Request
from langchain_core.messages import AIMessage, BaseMessage

from threadkeep import App, Approval, Call, tool
from threadkeep.graphs import agent
from threadkeep.server import Principal, create_app
from threadkeep.testing import FunctionModel, calls

INSTRUCTIONS = (
    "You work at a shop's support desk. Refund an order if the customer asks, and say how it stands."
)

# These stand for your own sessions and your own directory. Each shop has a customer called kim.
SESSIONS = {
    "kim-at-acme": Principal("kim", "user", tenant="acme"),
    "kim-at-zeta": Principal("kim", "user", tenant="zeta"),
    "zed": Principal("zed", "admin", tenant="zeta"),
}
FINANCE = {"acme": "ana", "zeta": "zed"}


@tool(approval=Approval(approvers=["group:finance"], allow_self=False, on_message="keep"))
def refund(order: str, call: Call) -> str:
    """Refund an order in full."""
    print(f"  {call.tenant} refunds {order} to {call.user}")
    return "Refunded."


def clerk(messages: Sequence[BaseMessage]) -> AIMessage | str:
    last = messages[-1].text
    if last.startswith("Refund "):
        return calls("refund", order=last.split()[-1])
    if last == "Any news?":
        return "Not yet: it is being reviewed."
    return "Your refund is on its way." if "Refunded." in last else "Sorry, we cannot refund that order."


def desk(model: Any, url: str, webhook: str) -> App:
    """`url` is where browsers find the server."""

    def on_event(event: Any) -> None:
        if event.type == "request.opened" and event.request.kind == "approval":
            request, approver = event.request, FINANCE[event.tenant]
            link = app.link(request.id, by=approver, groups=["finance"], url=url, expires=3600)
            text = f"{approver}, may we {request.tool} {json.dumps(request.args)}?"
            # If this raises, the event comes again.
            post = {"id": event.id, "text": text, "link": link}
            httpx.post(f"{webhook}/{event.tenant}", json=post, trust_env=False).raise_for_status()

    app = App({"support": agent(model, tools=[refund], instructions=INSTRUCTIONS)}, on_event=on_event)
    return app


def authenticate(request: Request) -> Principal | None:
    return SESSIONS.get(request.headers.get("x-session", ""))


def chat(channels: dict[str, queue.Queue[dict[str, str]]]) -> FastAPI:
    """Stands for the chat service's incoming webhook."""
    api = FastAPI()

    @api.post("/{channel}")
    async def post(channel: str, request: Request) -> None:
        channels[channel].put(await request.json())

    return api


def free_port() -> tuple[socket.socket, str]:
    bound = socket.create_server(("127.0.0.1", 0))
    return bound, f"http://127.0.0.1:{bound.getsockname()[1]}"


@contextmanager
def serving(api: FastAPI, bound: socket.socket) -> Iterator[None]:
    server = uvicorn.Server(uvicorn.Config(api, log_level="warning"))
    thread = threading.Thread(target=server.run, args=[[bound]])
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def say(customer: httpx.Client, text: str) -> None:
    body = {"assistant_id": "support", "input": text, "if_not_exists": "create"}
    seen = customer.post("/threads/help/runs/wait", json=body).raise_for_status().json()
    waits = seen.get("__interrupt__")
    print(
        f"  kim: {text}\n  desk: {waits[0]['value']['status'] if waits else seen['messages'][-1]['content']}"
    )


def click(link: str, decision: str) -> None:
    """What the link's page does when its button is pressed."""
    page, _, secret = link.partition("#")
    body = {"decision": decision, "reason": "Checked against the order."}
    httpx.post(
        f"{page}/request", json=body, headers={"x-api-key": secret}, trust_env=False
    ).raise_for_status()


def next_reply(customer: httpx.Client, after: int, seconds: float) -> str:
    for _ in range(int(seconds * 10)):
        thread = customer.get("/threads/help").json()
        if thread["status"] == "idle" and (new := thread["values"]["messages"][after:]):
            return str(new[-1]["content"])
        time.sleep(0.1)
    raise TimeoutError("Nobody decided in time.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="such as anthropic:NAME or openai:NAME; by default, a scripted one")
    parser.add_argument("--by-hand", action="store_true", help="wait for you to open each link and decide")
    options = parser.parse_args()
    model = options.model or FunctionModel(clerk)
    channels = {tenant: queue.Queue[dict[str, str]]() for tenant in FINANCE}
    (desk_port, url), (chat_port, webhook) = free_port(), free_port()

    with (
        desk(model, url, webhook) as app,
        serving(chat(channels), chat_port),
        serving(create_app(app, authenticate=authenticate), desk_port),
    ):

        def client(session: str) -> httpx.Client:
            return httpx.Client(base_url=url, headers={"x-session": session}, timeout=120, trust_env=False)

        for tenant, order, decision in (("acme", "A-17", "approve"), ("zeta", "Z-4", "reject")):
            print(f"At {tenant}:")
            with client(f"kim-at-{tenant}") as kim, client("zed") as zed:
                say(kim, f"Refund {order}")
                post = channels[tenant].get(timeout=60)
                print(f"  #{tenant}: {post['text']} {post['link']}")
                say(kim, "Any news?")
                print(f"  zeta's admin sees {len(zed.get('/approvals').json())} waiting")
                seen = len(kim.get("/threads/help").json()["values"]["messages"])
                if not options.by_hand:
                    click(post["link"], decision)
                print(f"  desk: {next_reply(kim, seen, 3600 if options.by_hand else 60)}")


if __name__ == "__main__":
    main()
