"""Small parts that many tests share."""

import time

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from threadkeep.testing import FunctionModel


def replies(*script):
    """A model that gives `script` in order after each user message, then "done".

    It works from the transcript alone, so it can be shared between processes and survives a restart.
    """

    def reply(messages):
        start = max(i for i, m in enumerate(messages) if isinstance(m, HumanMessage) and not m.name)
        given = sum(isinstance(m, AIMessage) for m in messages[start:])
        return script[given] if given < len(script) else "done"

    return FunctionModel(reply)


def results(run):
    """The text of each tool result in the run's thread."""
    return [m.text for m in run.state["messages"] if isinstance(m, ToolMessage)]


def until(condition, seconds=20):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value
