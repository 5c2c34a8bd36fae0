"""`@tool`, which makes a tool of a function or of a LangChain tool."""

from collections.abc import Callable, Collection
from functools import cache
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

from threadkeep.database.ids import check_options
from threadkeep.errors import UsageError
from threadkeep.tools.direct import WITHDRAW, withdraw_call
from threadkeep.tools.tool import Options, P, R, Tool, of_function

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


@overload
def tool(fn: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
@overload
def tool(fn: "BaseTool", /, **options: Unpack[Options]) -> Tool[..., Any]: ...
def tool(fn: Any = None, /, **options: Unpack[Options]) -> Any:
    """Make a tool of a function, sync or async, or of a LangChain tool.

    A function's schema comes from its type hints and docstring.

    Args:
        effect: "read", "idempotent", "once" (the default) or "transaction". It says what may be done when
            a call's outcome is not known.
        approval: `True`, or an `Approval`, to make calls wait for a person.
        timeout: Seconds for one attempt.
        fails_on: The exceptions, besides `ToolError`, which mean that nothing happened. After any other,
            a "once" or "idempotent" call may have acted.
        retries: Further attempts after an error that is neither of those. Left out, there are two: for an
            "idempotent" tool always, and otherwise if the error looks like a request that went unanswered.
            A "once" tool is tried again only when `reconcile` shows that nothing happened.
        backoff: Seconds before the first retry. It doubles each time.
        settle: The longest that a request can take to land, in seconds. Without it, `NOT_APPLIED` from
            `reconcile` is not believed, and a person decides.
        key: A function of the arguments that names the business event, such as an invoice. The effect then
            happens once for each value in a tenant, in whichever thread.
        rate: The most attempts across all processes, such as "20/s". They are spaced evenly.
        requires: The `Lifecycle` phase, or phases, in which the tool may run.
        moves_to: The phase that a successful call moves to.
    """
    check_options("@tool", options, Options)
    if fn is None:
        return lambda fn: tool(fn, **options)
    if _is_langchain(fn):
        from threadkeep.tools.langchain import adapted

        return adapted(fn, options)
    if not callable(fn):
        raise UsageError(f"@tool takes its options by name, such as @tool(effect='read'); got {fn!r}.")
    return of_function(fn, options)


def by_name(tools: Collection[object]) -> dict[str, Tool[..., Any]]:
    """The tools that a node was given. A plain function or a LangChain tool counts as `@tool`."""
    found: dict[str, Tool[..., Any]] = {}
    if not isinstance(tools, Collection) or isinstance(tools, str):
        raise UsageError("tools is a list of tools. Put this one in a list.")
    for given in tools:
        if not callable(given) and not _is_langchain(given):
            raise UsageError(f"{given!r} is not a tool. Decorate a function with @tool.")
        made = given if isinstance(given, Tool) else tool(cast(Any, given))
        if found.setdefault(made.name, made) is not made:
            raise UsageError(f"Two tools are called {made.name!r}. Give one another name.")
    if any(made.approval and made.approval.on_message == "keep" for made in found.values()):
        found.setdefault(WITHDRAW, _withdrawing())
    return found


@cache
def _withdrawing() -> Tool[..., Any]:
    """It changes only the registry, and is safe to repeat."""
    return of_function(withdraw_call, {"effect": "read"})


def _is_langchain(given: object) -> bool:
    """Told without importing LangChain, which is slow."""
    return hasattr(type(given), "tool_call_schema")
