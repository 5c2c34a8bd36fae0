"""A2A's tasks as runs. Nothing is held in memory, so any server can answer for any task."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, NoReturn, cast

from a2a import types
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors as rpc
from fastapi import Request, Response
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic_core import from_json

from threadkeep.access.principal import Principal
from threadkeep.access.views import view_for
from threadkeep.app.app import AsyncApp
from threadkeep.errors import NotFound, UsageError
from threadkeep.events.durable import wait_is_over
from threadkeep.events.event import Event, PartEvent, TextEvent
from threadkeep.runs.errors import RunFailed
from threadkeep.runs.options import PARENT
from threadkeep.runs.streams import Wanted
from threadkeep.server import errors
from threadkeep.server.protocol import interrupts
from threadkeep.server.protocol.starting import RunRequest, start
from threadkeep.server.protocol.streams import error_of
from threadkeep.server.protocol.wire import dumps
from threadkeep.server.routing import allowed, own
from threadkeep.tables import run_rows
from threadkeep.tables.run_record import Run, RunRecord, Status

_STATES = {
    Status.QUEUED: "SUBMITTED",
    Status.AWAITING_HUMAN: "INPUT_REQUIRED",
    Status.SUCCEEDED: "COMPLETED",
    Status.FAILED: "FAILED",
    Status.CANCELLED: "CANCELED",
}
_OUTPUT = "output"


def card(graph: str, url: str, version: str) -> dict[str, Any]:
    about, modes = f"The {graph} agent.", ["text/plain", "application/json"]
    return {
        "name": graph,
        "description": about,
        "version": version,
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {"streaming": True},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "bearer"}}},
        "securityRequirements": [{"schemes": {"token": {}}}],
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": [{"id": graph, "name": graph, "description": about, "tags": [graph]}],
    }


async def answer(request: Request, app: AsyncApp, caller: Principal, graph: str) -> Response:
    return await JsonRpcDispatcher(Tasks(app, caller, graph)).handle_requests(request)


class Tasks(RequestHandler):
    """Answers one caller's A2A requests to one graph."""

    def __init__(self, app: AsyncApp, caller: Principal, graph: str) -> None:
        self._app, self._caller, self._graph = app, caller, graph
        self._view = view_for(app.engine.programs, caller)

    async def on_message_send(self, params: types.SendMessageRequest, context: Any) -> types.Task:
        with _as_rpc(self._caller):
            run, _ = await self._start(params)
            if not params.configuration.return_immediately:
                with suppress(RunFailed):
                    await self._app.wait(run.id)
            return await self._task(run.id)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: Any
    ) -> AsyncGenerator[Any]:
        with _as_rpc(self._caller):
            async with aclosing(self._follow(*await self._start(params))) as events:
                async for event in events:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: Any
    ) -> AsyncGenerator[Any]:
        with _as_rpc(self._caller):
            async with aclosing(self._follow(await self._run(params.id), "")) as events:
                async for event in events:
                    yield event

    async def on_get_task(self, params: types.GetTaskRequest, context: Any) -> types.Task:
        with _as_rpc(self._caller):
            return await self._task((await self._run(params.id)).id)

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: Any) -> types.Task:
        with _as_rpc(self._caller):
            allowed(self._caller, "run")
            run = await self._run(params.id)
            if (await self._app.cancel(run.thread_id, run_id=run.id)).status != Status.CANCELLED:
                raise rpc.TaskNotCancelableError(message="The task has ended already.")
            return await self._task(run.id)

    async def _unsupported(self, params: Any, context: Any) -> NoReturn:
        raise rpc.UnsupportedOperationError

    async def _no_push(self, params: Any, context: Any) -> NoReturn:
        raise rpc.PushNotificationNotSupportedError

    on_list_tasks = on_get_extended_agent_card = _unsupported
    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def _run(self, id: str) -> RunRecord:
        with suppress(NotFound):
            run = await own(self._app, self._caller, await run_rows.get(self._app.engine.db, id))
            if run.graph == self._graph and not (self._caller.is_customer and PARENT in run.options):
                return run
        raise rpc.TaskNotFoundError

    async def _start(self, params: types.SendMessageRequest) -> tuple[RunRecord, str]:
        """A message for a task is its resume value. Any other starts a run, once for each message id."""
        message, given = params.message, _content(params.message)
        if params.configuration.HasField("task_push_notification_config"):
            raise rpc.PushNotificationNotSupportedError
        thread_id: str | None = message.context_id or None
        asked: dict[str, Any] = {"input": given, "if_not_exists": "create"}
        if message.task_id:
            run = await self._run(message.task_id)
            context = self._caller.name_of(run.thread_id)
            if run.status != Status.AWAITING_HUMAN or thread_id not in (None, context):
                raise UsageError(
                    "That task waits for no answer in this context. Send the message without a taskId."
                )
            thread_id, asked = context, {"command": {"resume": given}}
        request = RunRequest.model_validate({"assistant_id": self._graph, **asked})
        return await start(self._app, self._caller, thread_id, request, message.message_id or None)

    async def _follow(self, run: RunRecord, after: str) -> AsyncGenerator[Any]:
        yield (task := await self._task(run.id))
        if task.status.state not in (
            types.TaskState.TASK_STATE_SUBMITTED,
            types.TaskState.TASK_STATE_WORKING,
        ):
            return
        place, writing = dict[str, Any](task_id=run.id, context_id=task.context_id), None
        wanted = Wanted(frozenset(["messages"]), False) if self._caller.is_customer else None
        async with aclosing(
            cast(AsyncGenerator[Any], self._app.follower.events(run.id, after, wanted))
        ) as events:
            async for found in events:
                if event := self._text(found, writing):
                    # Each reply replaces the one before it, and the run's output replaces the last.
                    piece = types.Artifact(artifact_id=_OUTPUT, parts=[types.Part(text=event.text)])
                    yield types.TaskArtifactUpdateEvent(
                        **place, artifact=piece, append=writing == event.message_id
                    )
                    writing = event.message_id
        task = await self._task(run.id)
        for artifact in task.artifacts:
            yield types.TaskArtifactUpdateEvent(**place, artifact=artifact, last_chunk=True)
        yield types.TaskStatusUpdateEvent(**place, status=task.status)

    def _text(self, event: Event, writing: str | None) -> TextEvent | None:
        if not self._caller.is_customer:
            return event if isinstance(event, TextEvent) and not event.subgraph else None
        part = self._view.part(self._graph, event, [writing]) if isinstance(event, PartEvent) else None
        return TextEvent(part.data[0].content, part.data[0].id) if part and part.data[0].content else None

    async def _task(self, run_id: str) -> types.Task:
        run: Run = await self._app.runs.get(run_id)
        state = _STATES[run.status] if wait_is_over(run) or run.status == Status.QUEUED else "WORKING"
        said: list[Any] = [await error_of(self._app, self._view, run)] if state == "FAILED" else []
        if state == "INPUT_REQUIRED":
            pending = await self._app.approvals.pending(run.thread_id)
            words = [
                r.question
                if isinstance(r.question, str)
                else r.description or f"Waits for a person's {r.kind}."
                for r in pending
                if self._view.reads(r)
            ]
            said = [
                "\n".join(words) or interrupts.WAITING["status"],
                {"interrupts": interrupts.shown(self._view, pending)},
            ]
        status: dict[str, Any] = {"state": f"TASK_STATE_{state}", "timestamp": run.moves[-1][1]}
        if said:
            parts = [_part(value) for value in said]
            status["message"] = {
                "messageId": f"{run.id}-{len(run.moves)}",
                "role": "ROLE_AGENT",
                "parts": parts,
            }
        artifacts = (
            [{"artifactId": _OUTPUT, "parts": [_part(self._view.output(run))]}]
            if state == "COMPLETED"
            else []
        )
        task = {
            "id": run.id,
            "contextId": self._caller.name_of(run.thread_id),
            "status": status,
            "artifacts": artifacts,
        }
        ParseDict(from_json(dumps(task)), parsed := types.Task())
        return parsed


def _part(value: Any) -> dict[str, Any]:
    return {"text" if isinstance(value, str) else "data": value}


def _content(message: types.Message) -> Any:
    """Its text, or its one data part."""
    kinds = [part.WhichOneof("content") for part in message.parts]
    if kinds == ["data"] and (data := MessageToDict(message.parts[0].data)) is not None:
        return _whole_numbers(data)
    if set(kinds) != {"text"}:
        raise rpc.ContentTypeNotSupportedError(message="A message has text parts, or one data part.")
    return "\n".join(part.text for part in message.parts)


def _whole_numbers(value: Any) -> Any:
    """Protobuf makes a float of every number."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


@contextmanager
def _as_rpc(caller: Principal) -> Iterator[None]:
    try:
        yield
    except rpc.A2AError:
        raise
    except Exception as error:  # the SDK would show the caller its text
        status, body = errors.described(error, caller)
        kind = rpc.InternalError if status >= 500 else rpc.InvalidParamsError
        raise kind(message=body["detail"]) from error
