"""Real exchanges with the providers, played to the real SDKs."""

import json

import httpx2
import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from tests.models.servers import DATA, Server, answer, needs_data, restarted, results
from threadkeep.models import AttachmentRefused, ModelError, ModelUnavailable

pytestmark = needs_data

HI = HumanMessage("hi")
EXCHANGES = {
    f"{path.stem}-{number}": exchange
    for path in sorted(DATA.glob("provider-recordings/*.json"))
    for number, exchange in enumerate(json.loads(path.read_text()))
}


def recorded(wanted):
    names = [name for name, exchange in EXCHANGES.items() if wanted(exchange)]
    return pytest.mark.parametrize("exchange", [EXCHANGES[name] for name in names], ids=names)


async def recorded_items(exchange):
    """What the provider said, with streams put together by the SDKs' own helpers."""
    api, reply = exchange["api"], exchange.get("json")
    if reply is None:
        client, asking = Server(api, exchange["sse"]).client, [{"role": "user", "content": "hi"}]
        if api == "openai":
            events = await client.responses.create(model="m", input=asking, stream=True)
            return [
                event.item.to_dict() async for event in events if event.type == "response.output_item.done"
            ]
        if api == "anthropic":
            async with client.beta.messages.stream(model="m", max_tokens=1, messages=asking) as stream:
                reply = (await stream.get_final_message()).to_dict(mode="json", warnings=False)
        else:
            async with client.chat.completions.stream(model="m", messages=asking) as stream:
                reply = (await stream.get_final_completion()).to_dict()
    return (
        [reply["choices"][0]["message"]]
        if api == "openai-chat"
        else reply.get("content", reply.get("output"))
    )


def essence(item, with_ids):
    """An item without the fields that only describe a reply. Reasoning and unknown items stay whole."""
    kind = item.get("type", "message")
    if kind == "message":
        parts = item["content"] if isinstance(item["content"], list) else [{"text": item["content"]}]
        said = [(part["text"], part.get("annotations", [])) for part in parts]
        return (said, item.get("phase"), item.get("tool_calls"), with_ids and item["id"])
    if kind == "function_call":
        return (item["call_id"], item["name"], item["arguments"], with_ids and item["id"])
    if kind == "text":
        return (item["text"], item.get("citations") or None)
    return (item["id"], item["name"], item["input"]) if kind == "tool_use" else item


@recorded(lambda exchange: exchange["status"] == 200)
async def test_reply_goes_back_verbatim_after_a_restart(exchange):
    api, stream = exchange["api"], "sse" in exchange
    server = Server(api, exchange.get("sse") or exchange["json"])
    reply = restarted(await server.ask(HI, stream=stream))
    assert reply.text or reply.tool_calls
    assert reply.usage_metadata["total_tokens"] > 0
    assert "".join(server.shown) == (reply.text if stream else "")
    await server.ask(HI, reply, *results(reply), HI)
    assert len(server.pairs()) == len(reply.tool_calls)

    # Reasoning that is only an id, recorded with `store` on, holds nothing that could go back.
    empty = {"type": "reasoning", "summary": []}
    said = [item for item in await recorded_items(exchange) if item != empty | {"id": item.get("id")}]
    sent = (
        server.history[1]["content"] if api == "anthropic" else server.history[1 : -1 - len(reply.tool_calls)]
    )
    with_ids = any(item.get("type") == "reasoning" for item in said)
    assert [essence(item, with_ids) for item in sent] == [essence(item, with_ids) for item in said]


@recorded(lambda exchange: exchange["status"] != 200)
async def test_error_says_what_the_provider_said(exchange):
    server = Server(exchange["api"], httpx2.Response(exchange["status"], json=exchange["json"]))
    with pytest.raises(ModelError) as caught:
        await server.ask(HI)
    assert exchange["json"]["error"]["message"] in str(caught.value)
    assert type(caught.value) is (AttachmentRefused if "file format" in str(caught.value) else ModelError)


@recorded(lambda exchange: "sse" in exchange)
async def test_stream_cut_before_the_reply_ends_is_an_error(exchange):
    events = [event + "\n\n" for event in exchange["sse"].strip().split("\n\n")]
    ends = ('"message_stop"', '"response.completed"', '"finish_reason":"')
    [last] = [index for index, event in enumerate(events) if any(end in event for end in ends)]
    server = Server(exchange["api"])
    for count in range(last + 1):
        server.replies = ["".join(events[:count])]
        with pytest.raises(ModelUnavailable):
            await server.ask(HI, stream=True)


@pytest.mark.slow
async def test_airline_conversations_are_sent_exactly_as_recorded():
    data = json.loads((DATA / "airline-conversations.json").read_text())
    for conversation in data["conversations"]:
        server, messages = Server("openai-chat"), []
        for said in conversation["messages"]:
            if said["role"] == "assistant":
                server.replies = [
                    answer("openai-chat") | {"choices": [{"message": said, "finish_reason": "stop"}]}
                ]
                messages.append(await server.ask(messages[0]))
            elif said["role"] == "tool":
                messages.append(ToolMessage(said["content"], tool_call_id=said["tool_call_id"]))
                del said["name"]
            else:
                messages.append(HumanMessage(said["content"]))
        await server.ask(*map(restarted, messages), system=[data["system"]])
        assert server.history == [{"role": "system", "content": data["system"]}, *conversation["messages"]]
