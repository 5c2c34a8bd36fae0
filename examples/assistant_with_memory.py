"""An assistant that remembers a preference in one thread, uses it in another, and then forgets it."""

import argparse
import re
import uuid

from langchain_core.messages import AIMessage, BaseMessage

from threadkeep import App
from threadkeep.graphs import agent
from threadkeep.memory import memory_tools
from threadkeep.testing import FunctionModel, calls

INSTRUCTIONS = """You help with travel. Remember lasting preferences. Before you recommend anything, recall what
you know of the user. When asked to forget something, recall it and forget it."""


def stand_in(messages: list[BaseMessage]) -> AIMessage | str:
    """Plays the model. Like a real one, it knows only what it is shown."""
    asked = next(message.text for message in reversed(messages) if message.type == "human")
    last = messages[-1]
    if last.type == "human" and "always" in asked:
        return calls("remember", text="Prefers an aisle seat on flights", source="user")
    if last.type == "human":
        return calls("recall", query=asked)
    if last.name != "recall":
        return "Noted." if last.name == "remember" else "I have forgotten it."
    if "Forget" in asked and (found := re.search(r"[0-9a-f-]{36}", last.text)):
        return calls("forget", id=found[0])
    knows = any("aisle" in message.text for message in messages if message.type == "system")
    return "Take 14C, on the aisle." if knows else "Do you like the window or the aisle?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="such as anthropic:NAME or openai:NAME; by default, a scripted one")
    model = parser.parse_args().model or FunctionModel(stand_in)
    ana, bo = (f"{name}-{uuid.uuid4().hex[:4]}" for name in ("ana", "bo"))

    with App({"assistant": agent(model, tools=memory_tools(), instructions=INSTRUCTIONS)}) as app:
        for user, message in [
            (ana, "I always want an aisle seat when I fly."),
            (ana, "Which seat should I take to Lisbon?"),
            (bo, "Which seat should I take to Lisbon?"),
            (ana, "Forget my seat preference."),
            (ana, "Which seat should I take to Oslo?"),
        ]:
            run = app.run("assistant", message, user=user)  # with no thread_id, each is a new thread
            print(f"{user}: {message}\nassistant: {run.output}")
            print(f"  remembered: {[memory.text for memory in app.memory.list(user)]}\n")


if __name__ == "__main__":
    main()
