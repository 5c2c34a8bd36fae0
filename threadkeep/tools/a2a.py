"""A remote agent, through the A2A SDK: sending it a message, following its task, and cancelling that."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from itertools import count, groupby
from typing import Any

from threadkeep.backoff import Backoff
from threadkeep.database.ids import derived_id
from threadkeep.errors import UsageError, needs_extra
from threadkeep.models.wire import compact
from threadkeep.tools.call import Call
from threadkeep.tools.errors import OutcomeUnknown, ToolError
from threadkeep.tools.outcomes import describe

try:
    import httpx
    from a2a import helpers, types
    from a2a.client import Client, ClientConfig, create_client
    from a2a.utils import errors
except ImportError as error:
    raise UsageError(needs_extra("A remote agent", "a2a")) from error

_BUSY = (
    types.TaskState.TASK_STATE_UNSPECIFIED,
    types.TaskState.TASK_STATE_SUBMITTED,
    types.TaskState.TASK_STATE_WORKING,
)
_REFUSALS = (errors.InvalidParamsError, errors.InvalidRequestError, errors.TaskNotFoundError)
_POLL = Backoff(0.03, 2, factor=1.5)
_MAX_PAGES = 100


class AgentClient:
    """A client of one A2A agent. It opens a connection for each operation."""

    def __init__(self, url: str, headers: Mapping[str, str] | None, timeout: float) -> None:
        if not (isinstance(url, str) and url.startswith(("http://", "https://"))):
            raise UsageError("A remote agent's URL starts with https:// or http://.")
        self._url, self._headers, self._timeout = url, dict(headers or {}), timeout
        self._tls: Any = None

    async def send(self, text: str, task_id: str, call: Call) -> dict[str, Any]:
        """Start a task, or answer one. An agent can also reply at once, with no task."""
        message = types.Message(
            message_id=call.key,
            context_id=self._context(call),
            task_id=task_id,
            role=types.Role.ROLE_USER,
            parts=[types.Part(text=text)],
        )
        async with self._client() as client:
            try:
                [reply] = [r async for r in client.send_message(types.SendMessageRequest(message=message))]
            except Exception as error:
                status = getattr(getattr(error.__cause__, "response", None), "status_code", 500)
                if isinstance(error, (ToolError, *_REFUSALS)) or 400 <= status < 500:
                    raise ToolError(f"The message was refused. {describe(error)}") from error
                raise OutcomeUnknown(describe(error)) from error
        if reply.HasField("task"):
            return {"task_id": reply.task.id}
        return {"state": "completed", "text": _text(reply.message.parts)}

    async def find(self, call: Call) -> dict[str, Any]:
        """The task that holds a message of ours. Not finding one proves nothing: an agent need keep no history."""
        asking = types.ListTasksRequest(context_id=self._context(call), history_length=1000)
        async with self._client() as client:
            for _ in range(_MAX_PAGES):
                page = await client.list_tasks(asking)
                for task in page.tasks:
                    if any(message.message_id == call.key for message in task.history):
                        return {"task_id": task.id}
                if not page.next_page_token:
                    break
                asking.page_token = page.next_page_token
        raise ToolError(f"The remote agent lists no task with the message {call.key}.")

    async def follow(self, task_id: str, answered: str, seconds: float) -> dict[str, Any] | None:
        """The task once it has ended or asks anew. `None` if it is still at work after `seconds`."""
        deadline = time.monotonic() + seconds
        async with self._client() as client:
            for polls in count():
                task = await client.get_task(types.GetTaskRequest(id=task_id, history_length=0))
                status = task.status
                # Just after an answer, the task can still show the question.
                mark = f"{status.state} {status.message.message_id} {status.timestamp.ToNanoseconds()}"
                if status.state not in _BUSY and mark != answered:
                    break
                if time.monotonic() > deadline:
                    return None
                await asyncio.sleep(_POLL.delay(polls))
        state = types.TaskState.Name(status.state).removeprefix("TASK_STATE_").lower()
        made = [_joined(artifact.parts) for artifact in task.artifacts if artifact.parts]
        text = "\n".join(made) if made and state == "completed" else _text(status.message.parts)
        return {"state": state, "text": text, "mark": mark}

    async def cancel(self, task_id: str) -> None:
        async with self._client() as client:
            with suppress(errors.TaskNotCancelableError, errors.TaskNotFoundError):
                await client.cancel_task(types.CancelTaskRequest(id=task_id))

    def _context(self, call: Call) -> str:
        return derived_id(call.thread_id, self._url)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[Client]:
        self._tls = self._tls or await asyncio.to_thread(httpx.create_ssl_context)
        async with httpx.AsyncClient(
            headers=self._headers,
            timeout=self._timeout,
            verify=self._tls,
            event_hooks={"request": [self._check]},
        ) as http:
            config = ClientConfig(
                streaming=False,
                polling=True,
                httpx_client=http,
                supported_protocol_bindings=["JSONRPC", "HTTP+JSON"],
            )
            try:
                client = await create_client(self._url, config)
            except Exception as error:
                raise ToolError(f"The remote agent's card could not be read. {describe(error)}") from error
            yield client

    async def _check(self, request: httpx.Request) -> None:
        """The card says where requests go, and must not send our credentials elsewhere."""
        given = httpx.URL(self._url)
        if self._headers and (request.url.scheme, request.url.netloc) != (given.scheme, given.netloc):
            raise ToolError(
                f"The agent's card names {request.url.netloc.decode()}, which your headers are not meant for. "
                "If you trust it, give that address as the URL."
            )


def _text(parts: Iterable[Any]) -> str:
    return "\n".join(map(_shown, parts))


def _joined(parts: Iterable[Any]) -> str:
    """An artifact that was streamed has a part for each chunk of its text, cut anywhere."""
    runs = groupby(parts, lambda part: part.HasField("text"))
    return "\n".join("".join(part.text for part in run) if is_text else _text(run) for is_text, run in runs)


def _shown(part: Any) -> str:
    if part.HasField("data"):
        return compact(helpers.get_data_parts([part])[0])
    if part.HasField("raw"):
        return f"[A file of {len(part.raw):,} bytes, left with the remote task: {part.filename}]"
    return str(part.text or part.url)
