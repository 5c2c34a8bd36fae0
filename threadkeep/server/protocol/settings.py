"""The `config.configurable` and `context` that a client gives a run. Apps read either, so each fills the other."""

from collections.abc import Collection, Mapping
from typing import Any

from threadkeep.access.principal import Principal
from threadkeep.app.app import AsyncApp
from threadkeep.server.errors import Forbidden

# What a RemoteGraph inside another graph passes on of its parent's workings, and what only the server may say.
_NOT_SETTINGS = ("__", "langgraph_", "checkpoint_", "thread_id")


def merged(configurable: Mapping[str, Any], context: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in {**configurable, **context}.items() if not key.startswith(_NOT_SETTINGS)
    }


def check(caller: Principal, given: Mapping[str, Any], user_settings: Collection[str]) -> None:
    """A setting may choose a model, a prompt or an account, so only an admin sets whichever they like."""
    if caller.user and given.get("user_id", caller.user) != caller.user:
        raise Forbidden(f"user_id is the run's user, and {caller.name} may not name another.")
    if not caller.may("manage") and (odd := [key for key in given if key not in (*user_settings, "user_id")]):
        raise Forbidden(
            f"Only an admin may set {odd[0]!r:.60} for a run. To let others, the server needs it among its "
            "user_settings, as in `threadkeep serve --user-setting KEY`."
        )


def options(app: AsyncApp, graph: str, given: Mapping[str, Any], caller: Principal, user: str | None) -> Any:
    """The settings as options of a run. A graph's context gets the fields that its class declares."""
    context = configurable = {key: value for key, value in given.items() if key != "user_id"}
    if schema := app.engine.programs.get(graph).graph.context_schema:
        fields = {name for cls in schema.__mro__ for name in getattr(cls, "__annotations__", ())}
        # Left at its default, a `user_id` would put every user's memories in one place.
        whose = {"user_id": user} if user and not app.engine.settings.context else {}
        context = {key: value for key, value in (context | whose).items() if key in fields}
    both = {"configurable": configurable | caller.settings, "context": context}
    return {name: value for name, value in both.items() if value}
