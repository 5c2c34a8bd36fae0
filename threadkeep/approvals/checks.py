"""Checks what a person gives with a decision, before anything is written."""

from collections.abc import Collection
from typing import Any, TypedDict

from pydantic_core import from_json, to_json

from threadkeep.approvals.approvers import entries_of
from threadkeep.approvals.errors import InvalidDecision, NotAllowed
from threadkeep.database.codec import printable
from threadkeep.tables.request_rows import Kind, Request
from threadkeep.tools.outcomes import MAX_ERROR, MAX_RESULT
from threadkeep.tools.shapes import Shape

_HOW: dict[Kind, str] = {
    "approval": "is an approval: approve or reject it",
    "pause": "is a pause: approve it to go on, or reject it to cancel the run",
    "question": "is a question: answer it, or reject it to cancel the run",
    "doubt": "is a call in doubt: resolve it",
}


class Decider(TypedDict, total=False):
    """What the caller knows of whoever decides, besides their name. It is taken on trust."""

    groups: Collection[str]
    """The groups that they are in."""
    as_user: bool | None
    """Whether they are an end customer, or one of the staff. Left out, their name counts as either."""


def may_decide(
    request: Request, by: str, groups: Collection[str] = (), *, as_user: bool | None = None
) -> bool:
    """`as_user` says whether `by` is an end customer or one of the staff. `None` takes either on trust."""
    own = entries_of(by, groups, as_user)
    if by.casefold() in request.barred:
        return False
    return not as_user if request.approvers is None else not set(own).isdisjoint(request.approvers)


def check_decider(
    request: Request, by: str, *kinds: Kind, groups: Collection[str] = (), as_user: bool | None = None
) -> None:
    if request.kind not in kinds:
        raise InvalidDecision(f"Request {request.id[:8]} {_HOW[request.kind]}.")
    if not may_decide(request, by, groups, as_user=as_user):
        if as_user:  # who the staff are is not theirs to know
            advice = ""
        elif by.casefold() in request.barred:
            advice = " It is their own, and needs someone else."
        else:
            advice = f" Ask {' or '.join(request.approvers or ())}."
        raise NotAllowed(f"{by} may not decide request {request.id[:8]}.{advice}")


def check_editable(
    request: Request, final: dict[str, Any], given: dict[str, Any], *, as_user: bool | None
) -> None:
    """`given` is the edit, and `final` all the arguments after it."""
    if (editable := () if as_user and request.editable is None else request.editable) is None:
        return
    before = request.args or {}
    if fixed := [name for name in given if name not in editable and final.get(name) != before.get(name)]:
        allowed = f"Only {', '.join(editable)} may be." if editable else "Approve it as it is, or reject it."
        raise NotAllowed(f"{fixed[0]!r:.60} may not be changed. {allowed} The request is still open.")


def checked_reason(reason: str | None) -> str | None:
    if reason is not None and (not isinstance(reason, str) or len(reason) > MAX_ERROR):
        raise InvalidDecision(f"A reason is text of at most {MAX_ERROR:,} characters.")
    return reason and printable(reason)


def checked_data(what: str, value: object, schema: dict[str, Any] | None) -> Any:
    """The value as JSON data, which must fit the schema if there is one."""
    try:
        text = to_json(value)
        if len(text) > MAX_RESULT:
            raise ValueError(f"it is over the limit of {MAX_RESULT:,} bytes")
        data = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidDecision(f"{what} cannot be stored as JSON: {error}.") from None
    if schema is not None and (problem := misfit(data, schema)):
        raise InvalidDecision(f"{what} does not fit: {problem}. The request is still open.")
    return data


def checked_edit(args: dict[str, Any], schema: dict[str, Any] | None) -> Any:
    """Edited arguments, where only their schema is at hand. The tool would drop a key that it does not name."""
    data = checked_data("The edit", args, schema)
    if schema and (path := Shape(schema).unknown_key(data)):
        raise InvalidDecision(
            f"The edit does not fit: there is no argument {path!r}. The request is still open."
        )
    return data


def misfit(data: Any, schema: dict[str, Any]) -> str | None:
    """How the data breaks a JSON Schema, if it does."""
    from jsonschema import Draft202012Validator, exceptions
    from referencing import Registry

    # The empty registry keeps a schema's references from being fetched.
    validator = Draft202012Validator(
        schema, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER
    )
    if (error := exceptions.best_match(validator.iter_errors(data))) is None:
        return None
    path = ".".join(map(str, error.absolute_path))
    return f"{path}: {error.message[:300]}" if path else error.message[:300]
