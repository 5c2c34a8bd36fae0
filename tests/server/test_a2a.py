"""The official A2A client against a served graph."""

import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict

from tests.server.shop import APPROVE


@pytest.fixture
async def connect(served):
    opened = []

    async def connect(name="ana", role="admin", streaming=False):
        headers = {"authorization": f"Bearer {served.token(name, role)}"}
        opened.append(http := httpx.AsyncClient(headers=headers, trust_env=False, verify=False))
        return await create_client(
            f"{served.url}/a2a/g", ClientConfig(httpx_client=http, streaming=streaming)
        )

    yield connect
    for http in opened:
        await http.aclose()


async def send(client, id, part, **fields):
    message = {"messageId": id, "role": "ROLE_USER", "parts": [part], **fields}
    return [
        event
        async for event in client.send_message(ParseDict({"message": message}, types.SendMessageRequest()))
    ]


async def test_repeated_message_gets_its_first_task(connect):
    client = await connect()
    [first], [again] = [await send(client, "m", {"text": "hi"}) for _ in range(2)]
    assert first == again
    assert (first.task.status.state, first.task.artifacts[0].parts[0].text) == (
        types.TaskState.TASK_STATE_COMPLETED,
        "You said hi",
    )
    with pytest.raises(errors.TaskNotCancelableError):
        await client.cancel_task(types.CancelTaskRequest(id=first.task.id))


async def test_streamed_task_waits_for_someone_who_may_decide(connect, paid):
    user = await connect("bo", "user", streaming=True)
    events = await send(user, "m", {"text": "5"}, contextId="t")
    task, status = events[0].task, events[-1].status_update.status
    assert status.state == types.TaskState.TASK_STATE_INPUT_REQUIRED
    [waiting] = MessageToDict(status.message.parts[1].data)["interrupts"]
    answer = {"data": {waiting["id"]: APPROVE}}
    with pytest.raises(errors.InvalidParamsError, match="waits for staff"):
        await send(user, "n", answer, taskId=task.id)
    assert paid == []
    await send(await connect("cy", "approver"), "o", answer, taskId=task.id)
    done = await user.get_task(types.GetTaskRequest(id=task.id))
    assert (done.artifacts[0].parts[0].text, paid) == ("It is all done.", [5])


async def test_roles_and_owners_hold(connect):
    user = await connect("bo", "user")
    [sent] = await send(user, "m", {"text": "5"}, contextId="t")
    viewer, other, cancel = (
        await connect("v", "viewer"),
        await connect("eve", "user"),
        types.CancelTaskRequest(id=sent.task.id),
    )
    for refused in (
        viewer.cancel_task(cancel),
        send(viewer, "n", {"text": "hi"}),
    ):
        with pytest.raises(errors.InvalidParamsError):
            await refused
    [own] = await send(other, "n", {"text": "hi"}, contextId="t")
    assert (own.task.context_id, own.task.artifacts[0].parts[0].text) == ("t", "You said hi")
    for refused in (other.cancel_task(cancel), other.get_task(types.GetTaskRequest(id=sent.task.id))):
        with pytest.raises(errors.TaskNotFoundError):
            await refused
    assert (await user.cancel_task(cancel)).status.state == types.TaskState.TASK_STATE_CANCELED
