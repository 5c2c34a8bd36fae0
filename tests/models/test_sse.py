import asyncio
import json
import random

import httpx2
import pytest
from langchain_core.messages import HumanMessage

from tests.models.servers import Server, answer, events, every_api
from threadkeep.models import ModelError, ModelUnavailable
from threadkeep.models.sse import Parser

HI = HumanMessage("hi")


class Body(httpx2.AsyncByteStream):
    """Sends its text, and then raises `then`, or hangs if there is none."""

    def __init__(self, text, then=None):
        self.text, self.then, self.sent, self.is_closed = text, then, asyncio.Event(), False

    async def __aiter__(self):
        yield self.text.encode()
        self.sent.set()
        if self.then:
            raise self.then
        await asyncio.Event().wait()

    async def aclose(self):
        self.is_closed = True

    def response(self):
        return httpx2.Response(200, stream=self, headers={"content-type": "text/event-stream"})


@pytest.mark.parametrize("seed", range(20))
def test_events_are_those_that_httpx_reads_however_the_bytes_are_cut(seed):
    chance = random.Random(seed)
    lines = ["", "", "data: {}", "data:é\u2028\x85", "data:  a: b", "data", "event: ping", ": alive", "id: 1"]
    body = (
        "".join(chance.choice(lines) + chance.choice(["\n", "\r", "\r\n"]) for _ in range(200)).encode()
        + b"\n\n"
    )
    request, headers = httpx2.Request("GET", "http://api.test"), {"content-type": "text/event-stream"}
    expected = httpx2.EventSource(httpx2.Response(200, content=body, headers=headers, request=request))
    cuts, parser = sorted(chance.sample(range(1, len(body)), seed * 40)), Parser()
    found = [
        e for start, end in zip([0, *cuts], [*cuts, None], strict=True) for e in parser.feed(body[start:end])
    ]
    assert [(kind.decode() or "message", data.decode()) for kind, data in found if data] == [
        (event.event, event.data) for event in expected if event.data
    ]


@every_api
async def test_stream_of_another_content_type_is_left_to_the_sdk(api):
    server = Server(api, httpx2.Response(200, text="".join(events(api, answer(api, "Hello")))))
    assert (await server.ask(HI, stream=True)).text == "Hello"


@every_api
async def test_token_may_be_half_of_a_surrogate_pair(api):
    body = "".join(events(api, answer(api, "abc\ud83d\ude00")))
    assert json.dumps("abc\ud83d") in body
    await (server := Server(api, body)).ask(HI, stream=True)
    assert server.shown == ["abc\ud83d", "\ude00"]


@pytest.mark.parametrize("then", [None, httpx2.ReadError("reset")])
async def test_nothing_after_done_spoils_or_holds_up_the_reply(then):
    body = Body(
        "".join(events("openai-chat", answer("openai-chat", "Hi"))) + "data: [DONE]\n\ndata: x\n\n", then
    )
    assert (await Server("openai-chat", body.response()).ask(HI, stream=True)).text == "Hi"
    assert body.is_closed


@every_api
@pytest.mark.parametrize("then", [httpx2.ReadTimeout("slow"), httpx2.ReadError("reset")])
async def test_stream_that_breaks_before_any_text_is_closed_and_unavailable(api, then):
    body = Body(": alive\n\nevent: ping\ndata: ok\n\n", then)
    with pytest.raises(ModelUnavailable, match=r"Timeout|ReadError|Connection"):
        await Server(api, body.response()).ask(HI, stream=True)
    assert body.is_closed


@every_api
async def test_cancel_closes_the_stream(api):
    body = Body("".join(events(api, answer(api, "Hello"))[:-1]))
    asking = asyncio.create_task(Server(api, body.response()).ask(HI, stream=True))
    await body.sent.wait()
    asking.cancel()
    with pytest.raises(asyncio.CancelledError):
        await asking
    assert body.is_closed


@every_api
async def test_error_event_that_is_not_json_is_reported(api):
    with pytest.raises(ModelError, match="The gateway gave up"):
        await Server(api, "event: error\ndata: The gateway gave up\n\n").ask(HI, stream=True)
