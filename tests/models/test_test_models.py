import asyncio
import threading

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import HumanMessage

from tests.models.servers import Server, every_api
from threadkeep.errors import UsageError
from threadkeep.models import Prompt, resolve
from threadkeep.testing import (
    FunctionModel,
    RealModelForbidden,
    ScriptedModel,
    ScriptError,
    calls,
    forbid_real_models,
    together,
)

PROMPT = Prompt([HumanMessage("hi")])


async def test_function_sees_the_system_prompt_first_on_the_loops_thread():
    def describe(messages):
        return f"{threading.get_ident()} {[(message.type, message.content) for message in messages]}"

    reply = await FunctionModel(describe).reply(Prompt(PROMPT.messages, system=["a", "b"]))
    assert reply.text == f"{threading.get_ident()} {[('system', 'a' + chr(10) * 2 + 'b'), ('human', 'hi')]}"


async def test_async_function_that_returns_one_message_gives_fresh_ones():
    message = calls("pay", tool="card", name="Bo")

    async def same(_):
        return message

    model = FunctionModel(same)
    first, second = await model.reply(PROMPT), await model.reply(PROMPT)
    first.id = "ours"
    assert message.id is second.id is None
    assert second.tool_calls[0]["args"] == {"tool": "card", "name": "Bo"}


async def test_function_that_returns_nothing_is_a_clear_error():
    with pytest.raises(UsageError, match="not NoneType"):
        await FunctionModel(lambda _: None).reply(PROMPT)


async def test_script_streams_and_hands_out_copies():
    pay, shown = calls("pay", items=[1]), []
    with ScriptedModel([together("Paying  twice.", pay, pay), pay]) as model:
        first = await model.reply(Prompt(PROMPT.messages, on_text=shown.append))
        first.tool_calls[0]["args"]["items"].append(2)
        second = await model.reply(PROMPT)
    assert shown == ["Paying  ", "twice."]
    assert len({call["id"] for call in first.tool_calls}) == 2
    assert second.tool_calls[0]["args"] == {"items": [1]}
    assert model.prompts[1] is PROMPT


async def test_unexpected_step_fails_even_if_the_error_was_swallowed():
    model = ScriptedModel([])
    with pytest.raises(ScriptError, match="no reply 1, to answer the human message 'hi'"):
        await model.reply(PROMPT)
    with pytest.raises(ScriptError):
        model.check()


def test_unused_step_fails_but_hides_no_other_error():
    with pytest.raises(ScriptError, match="a call of pay"), ScriptedModel([calls("pay")]):
        pass
    with pytest.raises(KeyError), ScriptedModel(["unused"]):
        raise KeyError


@every_api
async def test_real_models_can_be_forbidden_in_every_thread(api):
    server = Server(api)
    with forbid_real_models():
        for model in (server.model, resolve(FakeListChatModel(responses=["a"]))):
            with pytest.raises(RealModelForbidden):
                await asyncio.to_thread(asyncio.run, model.reply(PROMPT))
        assert (await ScriptedModel(["fine"]).reply(PROMPT)).text == "fine"
    assert not server.requests
    assert (await server.model.reply(PROMPT)).text == "ok"
