"""A support agent whose refunds are kept open, with its effects and events in files, for tests between processes."""

import time
from contextlib import suppress
from pathlib import Path

from langchain_core.messages import HumanMessage

from threadkeep import NOT_APPLIED, AlreadyDecided, App, Approval, Call, tool
from threadkeep.graphs import agent
from threadkeep.testing import FunctionModel, calls


def lines(folder, name):
    file = Path(folder, name)
    return file.read_text().splitlines() if file.exists() else []


def _add(folder, name, line):
    with Path(folder, name).open("a") as file:
        file.write(line + "\n")


@tool(approval=Approval(on_message="keep"), settle=0)
def refund(cents: int, call: Call) -> str:
    _add(call.context, f"{call.thread_id}.paid", call.key)
    return "Refunded."


@refund.reconcile
def _find(call):
    return "Refunded." if call.key in lines(call.context, f"{call.thread_id}.paid") else NOT_APPLIED


def _reply(messages):
    last = messages[-1]
    if isinstance(last, HumanMessage) and last.text == "Refund.":
        return calls("refund", cents=5)
    return "Noted."


def app_on(database, folder):
    def note(event):
        _add(folder, f"{event.thread_id}.events", f"{event.type} {(event.request or event.run).id}")

    return App(
        {"g": agent(FunctionModel(_reply), tools=[refund])},
        database,
        context=lambda run: str(folder),
        on_event=note,
    )


def decide(app, thread, verb):
    for request in app.approvals.pending(thread):
        with suppress(AlreadyDecided):
            getattr(app.approvals, verb)(request.id, by="ana")
    app.resume(thread)


def ask(app, thread, text="Any news?"):
    app.run("g", text, thread_id=thread, request_id=text)


def story(database, folder, thread):
    """Every part is safe to repeat, so after a kill it is simply told again."""
    with app_on(database, folder) as app:
        app.recover()
        ask(app, thread, "Refund.")
        ask(app, thread)
        decide(app, thread, "approve")


def serve(database, folder, orders):
    with app_on(database, folder) as app:
        ask(app, "warm")
        orders.send(None)
        while order := orders.recv():
            delay, move, *args = order
            time.sleep(delay)
            move(app, *args)
            orders.send(None)
