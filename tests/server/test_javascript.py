"""Runs javascript/client.test.js, in which LangGraph's JavaScript client talks to a real server."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from tests.server.test_answers import asks_thrice
from threadkeep import tool
from threadkeep.database.ids import new_id
from threadkeep.graphs import agent

FOLDER = Path(__file__).parent / "javascript"


class Clerk(BaseChatModel):
    """Asks to refund a number, and repeats anything else a word at a time."""

    @property
    def _llm_type(self):
        return "clerk"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, *args, **options):
        if (text := messages[-1].text).isdecimal():
            call = {"name": "refund", "args": json.dumps({"cents": int(text)}), "id": new_id(), "index": 0}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[call]))
            return
        for piece in ("You said", f" {text}"):
            yield ChatGenerationChunk(message=AIMessageChunk(piece))
            time.sleep(0.3 if text == "one two" else 0)


@pytest.mark.slow
@pytest.mark.skipif(
    not (FOLDER / "node_modules").is_dir(), reason="Run `npm ci` in tests/server/javascript, as .ci/run does."
)
def test_javascript_client_and_use_stream(serve, paid):
    def refund(cents: int) -> str:
        """Refund an order."""
        paid.append(cents)
        return "refunded"

    served = serve(
        {
            "agent": agent(Clerk(), tools=[tool(refund, approval=True)]),
            "create_agent": create_agent(
                Clerk(), [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})]
            ),
            "questions": asks_thrice(),
        }
    )
    env = os.environ | {
        "SERVER_URL": served.url,
        "SERVER_TOKEN": served.token(),
        "LANGSMITH_TRACING": "false",
    }
    env |= {"OTHER_TOKEN": served.token("bo"), "CUSTOMER_TOKEN": served.token("kim", "user", tenant="acme")}
    node = subprocess.run(
        ["node", "--test", "client.test.js"], cwd=FOLDER, env=env, capture_output=True, text=True, timeout=240
    )
    assert node.returncode == 0, node.stdout + node.stderr
    assert paid == [5, 60, 3, 5, 60, 3, 100]
