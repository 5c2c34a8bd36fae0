"""The task envelope: all that a parent keeps of a child's run, and its JSON Schema."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

_closed = with_config(ConfigDict(extra="forbid"))
_Name = Annotated[str, Field(min_length=1)]


@_closed
class Artifact(TypedDict):
    """A call of the child's that took effect, or may have. The registry has its arguments and output."""

    call_id: _Name
    tool: str
    status: str


@_closed
class Task(TypedDict):
    """A piece of work that one run delegated to another."""

    task_id: Annotated[_Name, Field(description="The id of the child's run.")]
    thread_id: Annotated[_Name, Field(description="The child's thread.")]
    graph: _Name
    parent_run_id: _Name
    idempotency_key: Annotated[_Name, Field(description="The parent's call, and the child's request id.")]
    status: Literal[
        "queued", "running", "awaiting_tool", "awaiting_human", "succeeded", "failed", "cancelled"
    ]
    steps: Annotated[int, Field(ge=0)]
    usage: dict[str, float]
    artifacts: list[Artifact]
    output: Annotated[Any, Field(description="The child's answer as JSON data, if it succeeded.")]


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a `Task`."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **TypeAdapter(Task).json_schema()}
